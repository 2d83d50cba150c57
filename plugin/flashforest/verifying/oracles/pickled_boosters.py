"""XGBoost's or LightGBM's own predictions for one of its objects in a pickle."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest
from flashforest.readers.containers.pickled_boosters import booster_and_settings, lightgbm_text
from flashforest.readers.containers.saved import Saved
from flashforest.verifying.oracles import OracleUnavailable
from flashforest.verifying.oracles.answers import Answers
from flashforest.verifying.oracles.sklearn_scalers import Scalers, quietly

#: A library's oracle, and its outputs for rows that scalers have already turned into float64.
_Library = tuple[Answers, Callable[[NDArray[Any]], Any]]


def booster_oracle(saved: Saved, scalers: Scalers, forest: Forest) -> Answers:
    library = _xgboost(saved, forest) if saved.package == "xgboost" else _lightgbm(saved, forest)
    return _Scaled(library, scalers, forest) if scalers.steps else library[0]


class _Scaled(Answers):
    def __init__(self, library: _Library, scalers: Scalers, forest: Forest) -> None:
        super().__init__(f"{library[0].description}, after scikit-learn's scalers", forest)
        self._outputs, self._scalers = library[1], scalers

    def accepts(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        return self._scalers.accepts(rows)

    def outputs(self, rows: NDArray[Any]) -> NDArray[Any]:
        return quietly(self._outputs, self._scalers.transform(rows))


def _xgboost(saved: Saved, forest: Forest) -> _Library:
    import xgboost

    from flashforest.verifying.oracles.xgboost import XGBoostOracle

    state, settings = booster_and_settings(saved)
    booster = xgboost.Booster()
    try:
        booster.__setstate__({"handle": bytearray(state.field("handle", bytes))})
    except xgboost.core.XGBoostError as error:
        raise OracleUnavailable(f"XGBoost {xgboost.__version__} cannot load the model") from error
    missing = None if settings.get("missing") is None else float(settings["missing"])
    booster.set_attr(scikit_learn=json.dumps({"missing": missing}) if settings else None)
    oracle = XGBoostOracle(bytes(booster.save_raw("json")), forest)
    return oracle, oracle.outputs


def _lightgbm(saved: Saved, forest: Forest) -> _Library:
    import lightgbm

    from flashforest.verifying.oracles.lightgbm import LightGBMOracle

    state, _ = booster_and_settings(saved)
    try:
        whole = lightgbm.Booster(model_str=lightgbm_text(state))
    except lightgbm.basic.LightGBMError as error:
        raise OracleUnavailable(f"LightGBM {lightgbm.__version__} cannot load the model") from error
    text = whole.model_to_string(num_iteration=state.field("best_iteration", int))
    return LightGBMOracle(text, forest), lightgbm.Booster(model_str=text).predict
