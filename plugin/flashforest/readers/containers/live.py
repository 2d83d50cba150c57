"""Describes a fitted object as a file would, so one reader serves both. Enter at `as_saved`."""

from __future__ import annotations

import re
import sys
import tempfile
from pathlib import Path
from typing import Any

from flashforest.errors import FlashforestError
from flashforest.readers.containers.saved import Saved

_PACKAGES = ("flashforest", "sklearn", "imblearn", "xgboost", "lightgbm", "catboost")
# Methods that a subclass may replace, since predicting never calls them.
_HARMLESS = re.compile(r"__\w+__|fit\w*|score|[gs]et_params|set_\w+_request|_more_tags|_repr_\w+")
_PREDICTING = ("predict", "predict_proba", "decision_function", "score_samples", "transform")


def as_saved(value: Any) -> Saved:
    """`value`, whose fields may still be fitted objects. It is refused if it has been altered."""
    saved = value if isinstance(value, Saved) else _described(value)
    for method in _PREDICTING:
        if saved.get(method) is not None:
            raise FlashforestError(f"this {saved.name} has had its {method} replaced")
    return saved


def _described(value: Any) -> Saved:
    own = next((each for each in type(value).__mro__ if _package(each) in _PACKAGES), None)
    if own is None or own.__module__ == "sklearn.base":
        return Saved(f"{type(value).__module__}.{type(value).__name__}")
    _refuse_overrides(type(value), own)
    state = dict(vars(value) if hasattr(value, "__dict__") else value.__getstate__())
    if _package(own) == "sklearn":
        state["_sklearn_version"] = sys.modules["sklearn"].__version__
    elif _package(own) == "catboost" and value.is_fitted():
        with tempfile.TemporaryDirectory() as folder:
            value.save_model(str(path := Path(folder, "model.json")), format="json")
            state = {"json": path.read_bytes()}
    elif own.__name__ == "Booster" and _package(own) == "lightgbm":
        # Like predict(), this stops at the best iteration.
        state = {"handle": value.model_to_string(), "best_iteration": 0}
    elif own.__name__ == "Booster":
        state = {"handle": bytes(value.save_raw("json"))} if _has_rounds(value) else {}
    return Saved(f"{own.__module__}.{own.__name__}", state=state)


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _refuse_overrides(kind: type, own: type) -> None:
    for added in (each for each in kind.__mro__ if each not in own.__mro__):
        for name in vars(added):
            inherited = getattr(own, name, None)
            is_code = callable(inherited) or isinstance(inherited, property)
            if is_code and not _HARMLESS.fullmatch(name):
                raise FlashforestError(
                    f"{added.__name__} overrides {name} of {own.__name__}, "
                    "so its predictions may not be those of its trees"
                )


def _has_rounds(booster: Any) -> bool:
    try:
        return bool(booster.num_boosted_rounds())
    except ValueError:
        return False
