"""LightGBM's own predictions for a saved model."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest
from flashforest.forest.thresholds import stands_for
from flashforest.verifying.oracles import OracleUnavailable
from flashforest.verifying.oracles.answers import Answers


class LightGBMOracle(Answers):
    def __init__(self, text: str, forest: Forest) -> None:
        super().__init__(f"LightGBM {lightgbm.__version__}", forest)
        # tree_sizes counts bytes, and LightGBM aborts the process where an editor has changed them.
        self._booster = lightgbm.Booster(model_str=re.sub(r"\ntree_sizes=.*", "", text))
        self._thresholds = defaultdict(list)
        tests = zip(_lines(text, "split_feature"), _lines(text, "threshold"), strict=True)
        for feature, threshold in tests:
            self._thresholds[int(feature)].append(float(threshold))

    def outputs(self, rows: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self._booster.predict(stands_for(rows, self._thresholds)))


def open_oracle(path: Path, forest: Forest) -> LightGBMOracle:
    try:
        return LightGBMOracle(path.read_text(encoding="utf-8-sig"), forest)
    except lightgbm.basic.LightGBMError as error:
        raise OracleUnavailable(f"LightGBM {lightgbm.__version__} cannot load the model") from error


def _lines(text: str, key: str) -> list[str]:
    """The entries of every tree's line `key`."""
    return " ".join(re.findall(rf"\n{key}=(.*)", text)).split()
