"""What the readers of R's two forest packages hand to `rds`, and what they share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest.checks import check_count
from flashforest.forest.thresholds import below
from flashforest.readers.ensemble import Tree
from flashforest.readers.intervals import Intervals

#: A factor split is a bit mask held in a double.
MOST_LEVELS = 53


@dataclass(frozen=True)
class RModel:
    package: str
    trees: list[Tree]
    features: int | list[str]
    #: By feature, the names of a factor's codes 1, 2, ..., where the file records them.
    levels: dict[int, list[str]]
    #: By feature, the highest code of a factor that R does not compare as a number.
    highest_codes: dict[int, int]
    classes: list[str] = field(default_factory=list)
    class_weights: Sequence[float] = ()
    base: float = 0.0
    #: Whether the package that trained it predicts for NA.
    takes_nan: bool = False
    thresholds_from_data: bool = True

    @property
    def feature_count(self) -> int:
        return self.features if isinstance(self.features, int) else len(self.features)


def factor_split(goes_left: ArrayLike) -> Intervals:
    """A split with a side for each code from 1. Codes beyond either end follow that end."""
    sides = np.asarray(goes_left, np.bool_)
    return Intervals(below(np.flatnonzero(sides[1:] != sides[:-1]) + 2), bool(sides[0]))


def mask_bits(mask: float, count: int) -> NDArray[np.bool_]:
    """The lowest `count` bits of a factor split, the first level's first."""
    if not 0 <= mask < 2.0**64 or not 0 < count <= 64:
        raise FlashforestError("a factor split is not a set of levels")
    return np.array([int(mask) >> bit & 1 for bit in range(count)], np.bool_)


def votes(chosen: NDArray[Any], classes: ArrayLike) -> NDArray[np.bool_]:
    """For each node, a row that marks which of `classes` it chose."""
    check_count(len(chosen) * np.size(classes), limits.MAX_LEAF_VALUES, "leaf values")
    return np.asarray(np.equal.outer(chosen, classes))
