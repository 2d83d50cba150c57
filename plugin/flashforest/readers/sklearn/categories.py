"""Categorical features, which a model numbers with an encoder of its own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.forest.checks import check_count
from flashforest.readers.containers.saved import Saved, plain_values
from flashforest.readers.intervals import Intervals
from flashforest.readers.sklearn.fields import describe


@dataclass(frozen=True)
class Categories:
    """A feature's known categories: the trees' code for each, and the inputs that mean it."""

    codes: NDArray[Any]
    lows: NDArray[np.float64]
    highs: NDArray[np.float64]

    @classmethod
    def of_levels(cls, levels: list[Any]) -> Categories:
        codes = np.arange(len(levels))
        inputs = np.array(codes if is_text(levels) else levels, np.float64)
        return cls(codes, inputs, inputs)

    def bit_split(self, words: NDArray[Any], nan_left: bool) -> Intervals:
        """The split in which a category goes left if its bit is set."""
        bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
        return self._split(bits[self.codes], nan_left)

    def hash_split(self, seed: int, nan_left: bool) -> Intervals:
        """An extra tree's split, in which a category goes left if its lowbias32 hash is odd."""
        mixed = self.codes.astype(np.uint32) ^ np.uint32(seed)
        mixed = (mixed ^ mixed >> 16) * np.uint32(0x7FEB352D)
        mixed = (mixed ^ mixed >> 15) * np.uint32(0x846CA68B)
        return self._split((mixed ^ mixed >> 16) & 1, nan_left)

    def _split(self, goes_left: NDArray[Any], nan_left: bool) -> Intervals:
        # An unknown category counts as missing, so only those that go the other way are tested.
        apart = goes_left != nan_left
        return Intervals.of_ranges(self.lows[apart], self.highs[apart], not nan_left)


def encoder_levels(model: Saved) -> dict[int, list[Any]]:
    """By feature, the categories that the model's encoder knows, in the order of their codes."""
    if model.get("_preprocessor") is None:
        return {}
    _, encoder, _ = describe(model.get("_preprocessor")).field("transformers_", list)[0]
    listed = describe(encoder).field("categories_", list)
    check_count(sum(map(len, listed)), limits.MAX_CATEGORIES, "categories")
    features = np.flatnonzero(categorical_flags(model)).tolist()
    # NaN comes last where it occurs, and is no category.
    return {
        feature: [level for level in plain_values(levels, "category name") if level == level]
        for feature, levels in zip(features, listed, strict=True)
    }


def categorical_flags(model: Saved) -> NDArray[np.bool_]:
    flags = model.numbers("is_categorical_").astype(np.bool_)
    if flags.shape != (model.field("n_features_in_", int),):
        raise model.damaged("is_categorical_")
    return flags


def text_levels(model: Saved) -> dict[int, list[Any]]:
    """The features for which the firmware passes a category's code, with their categories."""
    return {at: levels for at, levels in encoder_levels(model).items() if is_text(levels)}


def is_text(levels: list[Any]) -> bool:
    """Whether the firmware passes these categories' codes, since it cannot pass themselves."""
    return not all(isinstance(level, int | float) for level in levels)
