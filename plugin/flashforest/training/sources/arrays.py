"""The estimators' data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.errors import FlashforestError
from flashforest.training.sources.source import TARGET, VALUE_COST, WEIGHT, Chunk, Source, checked


class Arrays(Source):
    """Checked arrays of numbers. `X` may be a mapped file."""

    target_place = "y"

    def __init__(
        self,
        X: NDArray[Any],
        y: NDArray[Any],
        names: Sequence[str] | None,
        weights: NDArray[Any] | None = None,
    ) -> None:
        self._X, self._y, self._weights = X, y, weights
        self.has_weights = weights is not None
        self.expected_rows = self.most_rows = len(X)
        self.naming = "position" if names is None else "model"
        self.feature_names = tuple(names or (f"f{index}" for index in range(X.shape[1])))

    def chunks(self, memory: int) -> Iterator[Chunk]:
        step = max(1, memory // VALUE_COST // (self._X.shape[1] + 1))
        for start in range(0, len(self._X), step):
            part = slice(start, start + step)
            weights = None if self._weights is None else self._weights[part]
            target = self._y[part].astype(np.float64)
            yield checked(self._X[part].T, target, weights, partial(_error, start))


def _error(start: int, row: int, column: int, cause: str) -> FlashforestError:
    others = {TARGET: f"y[{start + row}]", WEIGHT: f"sample_weight[{start + row}]"}
    return FlashforestError(f"{others.get(column, f'X[{start + row}, {column}]')}: {cause}")
