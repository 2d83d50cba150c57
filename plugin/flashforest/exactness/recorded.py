"""Holds answers to the predictions that a user recorded. Enter at `Recorded`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.exactness.judge import VOTE_ERROR, Answers, judge, value_error
from flashforest.forest import Forest, Task, silent_floats

_FEWEST_DIGITS, _MOST_DIGITS = 3, 12


@dataclass(frozen=True, eq=False)
class Recorded:
    #: For each row of data, a class value or a row of values.
    answers: NDArray[Any]
    #: The rows whose inputs the device can be given as they were; others lie between two counts.
    reachable: NDArray[np.bool_]

    def differing(
        self, forest: Forest, rows: NDArray[Any], got: NDArray[Any], tolerance: float = 0.0
    ) -> NDArray[np.bool_]:
        """The rows on which `got` is not the recorded answer, by the rules of "exact"."""
        if forest.task is not Task.REGRESSION:
            # Two classes may both be right where they all but tie. The library's own rounding
            # settles even an exact tie, so this always has some tolerance.
            tolerance = max(tolerance, VOTE_ERROR / 2)
            wrong = [
                judge(forest, rows, Answers(predict=classes), tolerance=tolerance).wrong["predict"]
                for classes in (got, self.answers)
            ]
            unequal = (got != self.answers).reshape(len(got), -1).any(axis=1)
            differs = unequal & np.any(wrong, axis=0)
        else:
            allowed = value_error(forest, rows, self.answers, tolerance) + _rounding(self.answers)
            differs = ~(np.abs(got.reshape(allowed.shape) - self.answers) <= allowed).all(axis=1)
        return np.asarray(differs)


def _rounding(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """How far printing may have moved each value, to so many decimals or significant digits."""
    with silent_floats():
        decades = 10.0 ** np.floor(np.log10(np.where(values == 0, 1e-99, np.abs(values))))
        by_decimals = _last_place(values, 0)
        by_digits = decades * _last_place(values / decades, _FEWEST_DIGITS - 1)
    return np.maximum(by_decimals, by_digits) / 2


def _last_place(values: NDArray[np.float64], fewest: int) -> float:
    """The value of the last decimal that any of the numbers needs, or 0 if they are in full."""
    for decimals in range(fewest, _MOST_DIGITS):
        if np.allclose(values.round(decimals), values, rtol=1e-14, atol=0):
            return 10.0**-decimals
    return 0.0
