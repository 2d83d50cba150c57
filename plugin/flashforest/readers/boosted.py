"""What XGBoost and LightGBM share: whole-number categories, and numbers that count as missing."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from math import inf, nextafter

import numpy as np
from numpy.typing import ArrayLike

from flashforest.forest.thresholds import below
from flashforest.readers.intervals import Intervals


def category_split(codes: ArrayLike, inside_left: bool, zero_from: float = 0.0) -> Intervals:
    """A split on the whole part of an input. Category 0 starts at `zero_from`."""
    whole = np.asarray(codes, np.float64)
    return Intervals.of_ranges(np.where(whole, whole, zero_from), below(whole + 1), inside_left)


def threshold_split(threshold: float) -> Intervals:
    """The plain test `x <= threshold`, which no number passes if that is NaN."""
    return Intervals(np.array([threshold] if threshold < inf else []), threshold >= -inf)


def redirected(split: Intervals, low: float, high: float, to_left: bool) -> Intervals:
    """`split`, except that inputs from `low` to `high` go left, or else right."""
    edges = split.edges.tolist()

    def goes_left(value: float) -> bool:
        if low <= value <= high:
            return to_left
        return split.first_left == (bisect_left(edges, value) % 2 == 0)

    tops = sorted({*edges, nextafter(low, -inf), high, inf})
    sides = [goes_left(top) for top in tops]
    kept = [top for top, side, after in zip(tops, sides, sides[1:], strict=False) if side != after]
    return Intervals(np.array(kept), sides[0])


def named_features(names: Sequence[str], placeholder: str) -> int | Sequence[str]:
    """The names, or their number where the library made them up as `placeholder` 0, 1, ..."""
    made_up = all(name == f"{placeholder}{index}" for index, name in enumerate(names))
    return len(names) if made_up else names
