"""Makes many plausible rows from few, by mixing the features of near neighbours."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.shrinking.losses import Doubles, Floats

_NEIGHBOURS = 15
#: The share of rows that are moved, and how far, against the difference of two neighbours.
_MOVED, _STRIDE = 0.7, 0.7
#: A feature with no more values than this may be a category, whose order means nothing.
_FEW_VALUES = 12
_CHOICES_OF_FEATURES = 4093
_VALUES_AT_ONCE = 1 << 17


class Mixture:
    """Each row starts from one of the user's, and holds only values that occur among them.

    Some swap half of their features with a neighbour, which suits features that vary alone. The
    others move by the difference between two neighbours, in ranks, which suits those that vary
    together. It keeps the recipe and not the rows, and so can mix any form of the features.
    """

    def __init__(
        self,
        X: Floats,
        nearest: NDArray[np.uint16],
        ordered: NDArray[np.bool_],
        chances: Doubles,
        count: int,
        random: np.random.Generator,
    ) -> None:
        """`chances` says how often each row is started from."""
        evenly = np.searchsorted(np.cumsum(chances), (np.arange(count) + 0.5) / count)
        start = random.permutation(evenly).astype(np.uint16)
        self._parents = start, *nearest[start, random.integers(nearest.shape[1], size=(2, count))]
        self._ranks, self._row_of_rank = np.empty((2, *X.shape), np.uint16)
        movable = ordered & ~np.isnan(X).any(axis=0)
        for feature, column in enumerate(X.T):
            which, counts = np.unique(column, return_inverse=True, return_counts=True)[1:]
            self._ranks[:, feature] = (np.cumsum(counts) - (counts + 1) // 2)[which]
            self._row_of_rank[:, feature] = np.argsort(column, kind="stable")
            movable[feature] &= len(counts) > _FEW_VALUES
        self._swaps = random.integers(2, size=(_CHOICES_OF_FEATURES, X.shape[1]), dtype=bool)
        self._moves = movable & (random.random((_CHOICES_OF_FEATURES, 1)) < _MOVED)

    def __len__(self) -> int:
        return len(self._parents[0])

    def parts(
        self, columns: NDArray[Any], features: Sequence[int]
    ) -> Iterator[tuple[slice, NDArray[Any]]]:
        """The mixed rows, a few at a time, of `columns` that stand for these `features`."""
        ranks, swaps, moves, row_of_rank = (
            each.take(features, axis=1)
            for each in (self._ranks, self._swaps, self._moves, self._row_of_rank)
        )
        width, step = len(features), _VALUES_AT_ONCE // max(len(features), 16)
        for first in range(0, len(self), step):
            part = slice(first, min(first + step, len(self)))
            choices = np.arange(first, part.stop) % _CHOICES_OF_FEATURES
            own, one, other = (ranks[parents[part]] for parents in self._parents)
            moved = own + _STRIDE * (one.astype(np.float32) - other) + 0.5
            mixed = np.where(swaps[choices], one, own).astype(np.int32)
            np.copyto(mixed, moved.clip(0, len(ranks) - 1), "unsafe", moves[choices])
            across = np.arange(width)
            rows = row_of_rank.take(mixed * width + across).astype(np.int32)
            yield part, columns.take(rows * width + across)


def evened(X: Floats, features: Sequence[int]) -> Floats:
    """Features on one scale: half their rank and half their size, with missing values lowest."""
    places = np.full((len(X), len(features)), -3, np.float32)
    for place, feature in zip(places.T, features, strict=True):
        known = ~np.isnan(X[:, feature])
        if known.any():
            values = np.nan_to_num(X[known, feature]).astype(np.float64)
            _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
            ranks = (np.cumsum(counts) - counts / 2)[which] / len(values)
            sizes = np.clip((values - values.mean()) / (values.std() or 1), -3, 3)
            place[known] = 1.7 * (ranks - 0.5) + sizes / 2
    return places


def neighbours(places: Floats) -> NDArray[np.uint16]:
    """Each row's nearest, itself among them."""
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(places)), algorithm="brute")
    nearest: NDArray[Any] = search.fit(places).kneighbors(places, return_distance=False)
    return nearest.astype(np.uint16)
