"""A saved pipeline's scalers, as the installed scikit-learn runs them."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.forest.thresholds import stands_for
from flashforest.readers.containers.saved import Saved
from flashforest.verifying.oracles.sklearn_rebuild import rebuild


class Scalers:
    def __init__(self, steps: list[Saved]) -> None:
        self.steps = [rebuild(step) for step in steps]

    def accepts(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        """Every scaler refuses infinities."""
        return np.asarray(~np.isinf(rows).any(axis=1) | (not self.steps))

    def transform(self, rows: NDArray[Any]) -> NDArray[Any]:
        """What the model sees. Rows that are not accepted come out as something else."""
        seen = stands_for(rows)
        for step in self.steps:
            seen = quietly(step.transform, np.nan_to_num(seen, nan=np.nan))
        return seen


def quietly(function: Any, argument: Any) -> NDArray[Any]:
    """A library's answer, without its warnings: probes overflow on purpose."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return np.asarray(function(argument))
