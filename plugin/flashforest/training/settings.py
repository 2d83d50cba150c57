"""What the user chooses: `Recipe` decides the forest, and `Resources` only how it is made."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from flashforest import limits
from flashforest.errors import FlashforestError

#: The class weights that give every class the same weight in all.
BALANCED = "balanced"


@dataclass(frozen=True)
class Recipe:
    trees: int = 100
    max_depth: int | None = None
    max_leaves: int | None = None
    #: A count, a fraction, "sqrt", "log2" or "all". None is "sqrt" to classify, "all" to regress.
    max_features: int | float | str | None = None
    #: Whether a feature that is constant in a node is left out of the count of those tried.
    skip_constant_features: bool = False
    bootstrap: bool = True
    seed: int = 0
    #: `BALANCED`, or the weight of each class that does not weigh 1.
    class_weights: Mapping[Any, float] | str | None = None

    def __post_init__(self) -> None:
        _check_whole("the number of trees", self.trees, 1, limits.MAX_TREES)
        _check_whole("the seed", self.seed, 0, 2**63 - 1)
        if self.max_depth is not None:
            _check_whole("the greatest depth", self.max_depth, 1, 2**31)
        if self.max_leaves is not None:
            _check_whole("the number of leaves", self.max_leaves, 2, limits.MAX_NODES)
        weights = self.class_weights
        is_listed = isinstance(weights, Mapping) and all(
            isinstance(weight, Real) and 0 <= float(weight) < 1e30 for weight in weights.values()
        )
        if not (is_listed or weights is None or weights == BALANCED):
            raise FlashforestError(
                f"the class weights cannot be {weights!r}; give {BALANCED}, or a number from 0 up "
                "for each class that is to weigh other than 1"
            )

    def features_tried(self, feature_count: int, classifies: bool) -> int:
        wanted = self.max_features
        if wanted is None:
            wanted = "sqrt" if classifies else "all"
        named = {
            "sqrt": math.isqrt(feature_count),
            "log2": max(1, feature_count.bit_length() - 1),
            "all": feature_count,
        }
        if isinstance(wanted, str) and wanted in named:
            return named[wanted]
        if isinstance(wanted, Integral):
            if 1 <= int(wanted) <= feature_count:
                return int(wanted)
        elif isinstance(wanted, Real) and 0 < float(wanted) <= 1:
            return max(1, int(float(wanted) * feature_count))
        raise FlashforestError(
            f"the features tried at a split cannot be {wanted!r}; give a count from 1 to "
            f"{feature_count}, a fraction up to 1.0, sqrt, log2 or all"
        )


@dataclass(frozen=True)
class Resources:
    #: Bytes above the interpreter's floor. None is half of what is free.
    memory: int | None = None
    #: As joblib counts them: -1 is one for each core.
    jobs: int | None = None
    #: The paper's two optimisations.
    reorder: bool = True
    on_demand: bool = True
    #: Where temporary files go. None is the system's folder for them.
    scratch: Path | None = None
    #: For the paper's experiments: drop our files from the system's cache before each pass.
    evicts: bool = False
    #: For their baseline: with `on_demand` off, the cache of blocks has all of `memory` to itself.
    whole_cache: bool = False

    def __post_init__(self) -> None:
        if self.jobs == 0:
            raise FlashforestError("the number of jobs cannot be 0; -1 is one for each core")


def _check_whole(what: str, value: object, lowest: int, highest: int) -> None:
    if not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        raise FlashforestError(
            f"{what} cannot be {value!r}; give a whole number from {lowest} to {highest:,}"
        )
