"""`Library`: a training library, asked about float64 rows in its own terms."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.errors import FlashforestError
from flashforest.readers.ensemble import Ensemble

Rows = NDArray[np.float64]


class Library(ABC):
    """It answers as an estimator of scikit-learn's does, so that it can be part of one."""

    description: str
    #: The labels that `predict` gives; none for values or for several outputs.
    classes_: NDArray[Any]

    def accepts(self, rows: Rows) -> NDArray[np.bool_]:
        return np.ones(rows.shape[0], np.bool_)

    @abstractmethod
    def predict(self, rows: Rows) -> NDArray[Any]: ...

    @abstractmethod
    def predict_proba(self, rows: Rows) -> Any: ...

    def score_samples(self, rows: Rows) -> NDArray[Any]:
        raise FlashforestError(f"{self.description} has no anomaly scores")


class OneCall(Library):
    """A library whose one call gives values or probabilities. It takes only labels from `model`."""

    def __init__(self, description: str, model: Ensemble) -> None:
        self.description = description
        self.classes_ = np.array(model.labels)
        self._is_multi_label = bool(model.output_labels)

    @abstractmethod
    def outputs(self, rows: Rows) -> NDArray[Any]:
        """The values or probabilities for each row. Of two classes, the second's is enough."""

    def chosen(self, rows: Rows) -> NDArray[Any]:
        """The place of each row's class among the labels."""
        return np.asarray(self.predict_proba(rows).argmax(axis=1))

    def predict(self, rows: Rows) -> NDArray[Any]:
        if len(self.classes_):
            return self.classes_.take(self.chosen(rows))
        values = self._table(rows)
        if self._is_multi_label:
            return (values > 0.5).astype(np.int64)
        return values[:, 0] if values.shape[1] == 1 else values

    def predict_proba(self, rows: Rows) -> Any:
        shares = self._table(rows)
        if self._is_multi_label:
            return label_tables(shares)
        return np.hstack([1 - shares, shares]) if shares.shape[1] < len(self.classes_) else shares

    def _table(self, rows: Rows) -> NDArray[np.float64]:
        return np.asarray(self.outputs(rows), np.float64).reshape(rows.shape[0], -1)


def label_tables(shares: NDArray[Any]) -> list[NDArray[Any]]:
    """From each label's probability in a column, a table of its absence and presence."""
    return [np.column_stack([1 - column, column]) for column in shares.T]
