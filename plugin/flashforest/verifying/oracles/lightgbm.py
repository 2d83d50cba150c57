"""LightGBM's own predictions for a saved model."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from flashforest.forest.reading import Reading
from flashforest.readers.ensemble import Ensemble
from flashforest.verifying.oracles.library import OneCall, Rows


class LightGBM(OneCall):
    def __init__(self, text: str, model: Ensemble, best_iteration: int = 0) -> None:
        super().__init__(f"LightGBM {lightgbm.__version__}", model)
        # tree_sizes counts bytes, and LightGBM aborts the process where an editor has changed them.
        self._booster = lightgbm.Booster(model_str=re.sub(r"\ntree_sizes=.*", "", text))
        self._rounds = best_iteration

    def outputs(self, rows: Rows) -> NDArray[Any]:
        return np.asarray(self._booster.predict(rows, num_iteration=self._rounds))


def open_library(path: Path, model: Ensemble, reading: Reading) -> LightGBM:
    return LightGBM(path.read_text(encoding="utf-8-sig"), model)
