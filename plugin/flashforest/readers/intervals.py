"""Splits that one threshold cannot express, such as categories, as a few `x <= t` tests."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flashforest.forest.thresholds import below

#: Where a `Test` leads when it does not lead to another test: the split's own children.
LEFT, RIGHT = -1, -2


class Test(NamedTuple):
    threshold: float
    left: int
    right: int
    nan_left: bool


@dataclass(frozen=True)
class Intervals:
    """The number line cut at rising `edges`, with pieces that go left and right in turn.

    An edge belongs to the piece below it.
    """

    edges: NDArray[np.float64]
    first_left: bool

    @classmethod
    def of_edges(cls, edges: NDArray[np.float64], first_left: bool) -> Intervals:
        """Edges may repeat, be NaN where no number is below, or be inf where all are."""
        distinct, count = np.unique(edges[edges < np.inf], return_counts=True)
        return cls(distinct[count % 2 == 1], first_left != bool(np.isnan(edges).sum() % 2))

    @classmethod
    def up_to(cls, threshold: float) -> Intervals:
        """The plain test `x <= threshold`, which no number passes if that is NaN."""
        return cls(np.array([threshold] if threshold < np.inf else []), bool(threshold >= -np.inf))

    @classmethod
    def of_codes(cls, codes: ArrayLike, inside_left: bool, zero_from: float = 0.0) -> Intervals:
        """A split on the whole part of an input. Code 0 starts at `zero_from`."""
        whole = np.asarray(codes, np.float64)
        return cls.of_ranges(np.where(whole, whole, zero_from), below(whole + 1), inside_left)

    @classmethod
    def of_ranges(cls, lows: ArrayLike, highs: ArrayLike, inside_left: bool) -> Intervals:
        """Inputs with `low <= x <= high` for some pair go one way, and all others the other."""
        starts, ends = np.asarray(lows, np.float64), np.asarray(highs, np.float64)
        if not len(starts):
            return cls(np.empty(0), not inside_left)
        order = np.argsort(starts, kind="stable")
        before, ends = below(starts[order]), np.maximum.accumulate(ends[order])
        apart = before[1:] > ends[:-1]
        edges = np.column_stack([before[np.r_[True, apart]], ends[np.r_[apart, True]]]).ravel()
        return cls.of_edges(edges, not inside_left)

    def goes_left(self, values: ArrayLike) -> NDArray[np.bool_]:
        return np.asarray(
            (np.searchsorted(self.edges, np.asarray(values)) % 2 == 0) == self.first_left
        )

    def redirected(self, lows: ArrayLike, highs: ArrayLike, to_left: ArrayLike) -> Intervals:
        """The same, except that each of some rising ranges goes left, or else right."""
        starts, ends = np.asarray(lows, np.float64), np.asarray(highs, np.float64)
        tops = np.unique(np.r_[self.edges, below(starts[starts > -np.inf]), ends, np.inf])
        place = np.searchsorted(ends, tops)
        inside = np.append(starts, np.nan)[place] <= tops
        sides = np.where(inside, np.append(to_left, False)[place], self.goes_left(tops))
        return Intervals(tops[:-1][sides[1:] != sides[:-1]], bool(sides[0]))

    def tests(self, nan_left: bool) -> list[Test]:
        """A balanced search for the piece. It starts at test 0, and only leads to later tests."""
        sides = (LEFT, RIGHT) if self.first_left else (RIGHT, LEFT)
        nan_side = LEFT if nan_left else RIGHT
        if not len(self.edges):
            return [Test(np.inf, *sides, sides[0] == nan_side)]
        spans = [(0, len(self.edges))]

        def lead_to(first: int, last: int) -> int:
            if first == last:
                return sides[first % 2]
            spans.append((first, last))
            return len(spans) - 1

        tests = []
        for first, last in spans:
            middle = (first + last) // 2
            left, right = lead_to(first, middle), lead_to(middle + 1, last)
            # Pieces alternate, so NaN can still reach its side from any further test.
            nan_goes_left = left == nan_side or (left >= 0 and right != nan_side)
            tests.append(Test(float(self.edges[middle]), left, right, nan_goes_left))
        return tests
