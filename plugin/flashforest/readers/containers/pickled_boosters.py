"""The boosting libraries' objects, each of which keeps its model in its own file format."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.errors import FlashforestError
from flashforest.forest.reading import Reading
from flashforest.readers import catboost, lightgbm, xgboost
from flashforest.readers.containers.live import as_saved
from flashforest.readers.containers.saved import Saved, plain_values
from flashforest.readers.ensemble import Ensemble
from flashforest.support.wording import printable

_SUFFIXES = ("Booster", "Classifier", "Regressor", "Ranker", "Model")


def convert(saved: Saved, reading: Reading) -> Ensemble:
    """A Booster, or an estimator around one."""
    if saved.package == "catboost":
        if saved.get("json") is None:
            raise FlashforestError(
                f"a {saved.name} is pickled in CatBoost's binary format, or is not fitted; "
                "write it with save_model('model.json', format='json')"
            )
        return catboost.from_bytes(saved.field("json", bytes))
    booster, settings = booster_and_settings(saved)
    if saved.package == "xgboost":
        return xgboost.from_bytes(booster.field("handle", bytes), reading, settings)
    best_iteration = booster.field("best_iteration", int)
    return lightgbm.from_text(lightgbm_text(booster), settings or None, best_iteration)


def importances(saved: Saved) -> NDArray[Any]:
    """An estimator's `feature_importances_`, where they are of the default type."""
    booster, settings = booster_and_settings(saved)
    kind = settings.get("importance_type")
    if saved.package == "xgboost" and kind in (None, "gain"):
        gains = xgboost.gains(booster.field("handle", bytes))
        return np.asarray(gains / gains.sum())
    if saved.package == "lightgbm" and kind == "split":
        model = convert(saved, Reading())
        tested = [np.asarray(tree.feature)[np.asarray(tree.left) >= 0] for tree in model.trees]
        counts = Counter(np.concatenate(tested).tolist())
        return np.array([counts[at] for at in range(model.feature_count)])
    raise FlashforestError(
        f"SelectFromModel supports only the default importance_type of {saved.name}"
    )


def lightgbm_text(booster: Saved) -> str:
    return booster.field("_handle" if booster.get("_handle") else "handle", str)  # renamed in 4.0


def booster_and_settings(saved: Saved) -> tuple[Saved, dict[str, Any]]:
    """The Booster, and those attributes of any estimator around it that are safe to look into."""
    if not saved.name.endswith(_SUFFIXES) or saved.name == "CVBooster":
        raise FlashforestError(f"{printable(saved.origin)} is not supported")
    booster = saved if saved.name == "Booster" else as_saved(saved.get("_Booster"))
    if not booster.state:
        raise FlashforestError(f"{saved.name} is not fitted; call fit() first")
    if booster is saved:
        return saved, {}
    settings = _flat(saved.state)
    settings["_other_params"] = _flat(saved.get("_other_params") or {})
    settings["_estimator_type"] = "classifier" if "Classifier" in saved.name else "regressor"
    for key in ("classes_", "_classes"):
        if saved.get(key) is not None:
            settings[key] = np.array(plain_values(saved.get(key), "class label"), object)
    return booster, settings


def _flat(fields: dict[str, Any]) -> dict[str, Any]:
    """`fields`, with an opaque stand-in for each value that is not a number or text."""
    return {
        key: value if isinstance(value, str | int | float | np.number | None) else Saved(key)
        for key, value in fields.items()
    }
