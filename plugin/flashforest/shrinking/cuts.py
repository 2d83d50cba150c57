"""The tests that the student may choose from, and rows as bins between them. Enter at `Cuts`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from flashforest.shrinking.losses import Floats
from flashforest.shrinking.mixing import Mixture
from flashforest.shrinking.splits import Bins

_BINS_IN_ALL, _FEWEST_BINS, _MOST_BINS = 1536, 48, 250
#: A feature with few cuts loses none to rounding. Others may lose this share.
_FEW_CUTS, _LOST_SHARE = 32, 0.2
_MANTISSA_BITS = 23


class Cuts:
    """A column for each feature, and a second where values are missing, which sends them left."""

    def __init__(self, X: Floats, features: Sequence[int]) -> None:
        most = min(max(_BINS_IN_ALL // len(features), _FEWEST_BINS), _MOST_BINS)
        #: Each column's feature, whether NaN goes left, and its thresholds.
        self.columns: list[tuple[int, bool, Floats]] = []
        for feature in features:
            values = X[:, feature]
            thresholds = _thresholds(values[np.isfinite(values)], most)
            if has_gaps := bool(np.isnan(values).any()):
                self.columns.append((feature, False, np.append(thresholds, np.float32(np.inf))))
            self.columns.append((feature, has_gaps, thresholds))
        sizes = [len(thresholds) + 1 for _, _, thresholds in self.columns]
        self.first = np.cumsum([0, *sizes])
        self.column_of = np.repeat(np.arange(len(sizes)), sizes)

    def test(self, number: int) -> tuple[int, float, bool]:
        """A test's feature, its threshold, and whether NaN goes left."""
        column = self.column_of[number]
        feature, nan_left, thresholds = self.columns[column]
        return feature, float(thresholds[number - self.first[column]]), nan_left

    def bins(self, X: Floats, mixture: Mixture) -> Bins:
        """The bins of a mixture of the rows `X`."""
        own = np.empty((len(X), len(self.columns)), np.uint8)
        for column, (feature, nan_left, thresholds) in zip(own.T, self.columns, strict=True):
            values = X[:, feature]
            column[:] = np.searchsorted(thresholds, values) * ~(nan_left & np.isnan(values))
        commonest = np.array([np.bincount(column).argmax() for column in own.T], np.uint8)
        features = [feature for feature, _, _ in self.columns]
        dense = np.empty((len(features), len(mixture)), np.uint8)
        starts = np.zeros(len(mixture) + 1, np.uint32)
        for part, rows in mixture.parts(own, features):
            dense[:, part], starts[1:][part] = rows.T, (rows != commonest).sum(axis=1)
        np.cumsum(starts, out=starts)
        sparse, first = np.empty(starts[-1], np.uint16), self.first[:-1].astype(np.uint16)
        for part, rows in mixture.parts(own, features):
            sparse[starts[part.start] : starts[part.stop]] = (rows + first)[rows != commonest]
        return Bins(dense, sparse, starts, self.first, self.first[:-1] + commonest)


def _thresholds(values: Floats, most: int) -> Floats:
    """Midpoints between values, with the fewest mantissa bits that will do: they pack smaller."""
    ordered, distinct = np.sort(values), np.unique(values)
    gaps = np.arange(len(distinct) - 1)
    if len(gaps) > most:
        # Half are spread over the rows, and half over the distinct values, which reach the tails.
        shares = np.linspace(0, 1, most // 2 + 2)[1:-1]
        by_rows = np.searchsorted(distinct, ordered[(shares * len(ordered)).astype(np.intp)])
        by_values = gaps[((shares - shares[0] / 2) * len(gaps)).astype(np.intp)]
        gaps = np.intersect1d(gaps, np.append(by_rows, by_values))
    low, high = distinct[gaps], distinct[gaps + 1]
    middles = np.where((middles := low / 2 + high / 2) < high, middles, low)
    wanted = len(gaps) * (1 - _LOST_SHARE * (len(gaps) > _FEW_CUTS))
    for dropped in range(_MANTISSA_BITS, -1, -1):
        rounded = _without_low_bits(middles, dropped)
        places, first = np.unique(np.searchsorted(distinct, rounded, "right"), return_index=True)
        parting = first[(places > 0) & (places < len(distinct))]
        if len(parting) >= wanted:
            break
    thresholds: Floats = rounded[parting]
    return thresholds


def _without_low_bits(values: Floats, count: int) -> NDArray[np.float32]:
    bits = values.view(np.uint32) + np.uint32(1 << count >> 1)
    return (bits >> np.uint32(count) << np.uint32(count)).view(np.float32)
