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
    def of_ranges(cls, lows: ArrayLike, highs: ArrayLike, inside_left: bool) -> Intervals:
        """Inputs with `low <= x <= high` for some pair go one way, and all others the other."""
        starts, ends = np.asarray(lows, np.float64), np.asarray(highs, np.float64)
        if not len(starts):
            return cls(np.empty(0), not inside_left)
        order = np.argsort(starts, kind="stable")
        before, ends = below(starts[order]), np.maximum.accumulate(ends[order])
        apart = before[1:] > ends[:-1]
        edges = np.column_stack([before[np.r_[True, apart]], ends[np.r_[apart, True]]]).ravel()
        starts_inside = bool(np.isnan(edges[0]))
        edges = edges[int(starts_inside) :]
        return cls(edges[edges < np.inf], starts_inside == inside_left)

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
