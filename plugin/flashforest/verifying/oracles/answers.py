"""The `Oracle` methods for a library whose one call gives values or probabilities."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.errors import FlashforestError
from flashforest.forest import Forest
from flashforest.verifying.oracles import Absence


class Answers(ABC):
    """Takes only the labels from the `Forest`."""

    absence: Absence | None = None

    def __init__(self, description: str, forest: Forest) -> None:
        self.description = description
        self._labels = np.array(forest.labels)

    @abstractmethod
    def outputs(self, rows: NDArray[Any]) -> NDArray[Any]:
        """The values or probabilities for each row. Of two classes, the second's is enough."""

    def accepts(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        return np.ones(len(rows), np.bool_)

    def chosen(self, rows: NDArray[Any]) -> NDArray[Any]:
        """The place of each row's class among the labels."""
        return np.asarray(self.predict_proba(rows).argmax(axis=1))

    def predict(self, rows: NDArray[Any]) -> NDArray[Any]:
        if len(self._labels):
            return self._labels.take(self.chosen(rows))
        values = self._table(rows)
        return values[:, 0] if values.shape[1] == 1 else values

    def predict_proba(self, rows: NDArray[Any]) -> NDArray[Any]:
        shares = self._table(rows)
        return np.hstack([1 - shares, shares]) if shares.shape[1] < len(self._labels) else shares

    def score_samples(self, rows: NDArray[Any]) -> NDArray[Any]:
        raise FlashforestError(f"{self.description} has no anomaly scores")

    def _table(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(self.outputs(rows), np.float64).reshape(len(rows), -1)
