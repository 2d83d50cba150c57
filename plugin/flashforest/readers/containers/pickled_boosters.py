"""XGBoost and LightGBM objects in a pickle, where each keeps its model in its own file format."""

from __future__ import annotations

from typing import Any

import numpy as np

from flashforest.errors import FlashforestError
from flashforest.forest import Forest
from flashforest.forest.thresholds import Transform
from flashforest.readers.containers.saved import Saved, plain_values
from flashforest.readers.subclasses import check_methods
from flashforest.support.wording import printable

_SUFFIXES = ("Booster", "Classifier", "Regressor", "Ranker")


def convert(saved: Saved, transform: Transform | None) -> Forest:
    """The `Forest` of a pickled Booster, or of an estimator around one."""
    booster, settings = booster_and_settings(saved)
    if saved.package == "xgboost":
        from flashforest.readers.xgboost import from_bytes

        return from_bytes(booster.field("handle", bytes), settings, transform)

    from flashforest.readers.lightgbm import from_text

    best_iteration = booster.field("best_iteration", int)
    return from_text(lightgbm_text(booster), settings or None, transform, best_iteration)


def lightgbm_text(booster: Saved) -> str:
    return booster.field("_handle" if booster.get("_handle") else "handle", str)  # renamed in 4.0


def booster_and_settings(saved: Saved) -> tuple[Saved, dict[str, Any]]:
    """The Booster, and those attributes of any estimator around it that are safe to look into."""
    if not saved.name.endswith(_SUFFIXES) or saved.name == "CVBooster":
        raise FlashforestError(f"{printable(saved.origin)} is not supported")
    check_methods(saved.name, saved.state)
    if saved.name == "Booster":
        return saved, {}
    if saved.get("_Booster") is None:
        raise FlashforestError(f"{saved.name} is not fitted; call fit() first")
    settings = _flat(saved.state)
    settings["_other_params"] = _flat(saved.get("_other_params") or {})
    settings["_estimator_type"] = "classifier" if "Classifier" in saved.name else "regressor"
    for key in ("classes_", "_classes"):
        if saved.get(key) is not None:
            settings[key] = np.array(plain_values(saved.get(key), "class label"), object)
    return saved.field("_Booster", Saved), settings


def _flat(fields: dict[str, Any]) -> dict[str, Any]:
    """`fields`, with an opaque stand-in for each value that is not a number or text."""
    return {
        key: value if isinstance(value, str | int | float | np.number | None) else Saved(key)
        for key, value in fields.items()
    }
