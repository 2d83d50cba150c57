"""CatBoost's own predictions for its JSON."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import catboost
import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Task
from flashforest.forest.reading import Reading
from flashforest.readers.ensemble import Ensemble
from flashforest.verifying.oracles.library import OneCall, Rows


class CatBoost(OneCall):
    def __init__(self, path: Path, model: Ensemble) -> None:
        super().__init__(f"CatBoost {catboost.__version__}", model)
        self._classifies = model.task is Task.CLASSIFICATION
        kind = catboost.CatBoostClassifier if self._classifies else catboost.CatBoostRegressor
        self._model = kind()
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "model.json")
            copy.write_bytes(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
            self._model.load_model(str(copy), format="json")

    def outputs(self, rows: Rows) -> NDArray[Any]:
        ask = self._model.predict_proba if self._classifies else self._model.predict
        return np.asarray(ask(rows.astype(np.float32)))

    def predict(self, rows: Rows) -> NDArray[Any]:
        if not len(self.classes_):
            return super().predict(rows)
        return np.ravel(self._model.predict(rows.astype(np.float32)))


def open_library(path: Path, model: Ensemble, reading: Reading) -> CatBoost:
    return CatBoost(path, model)
