"""Turns a forest over features into one over the device's integers. Enter at `Keys`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest
from flashforest.forest.input_type import InputType
from flashforest.forest.window import Window
from flashforest.layouts.window.expressions import Expression, storage_type
from flashforest.layouts.window.sums import Operands, Sums
from flashforest.window.statistics import BASIC, Feature, feature_names, features_named
from flashforest.window.values import cuts_of, key_rows


@dataclass(eq=False)
class Key:
    """One input of the inner forest: an integer, or else how many of `cuts` are below it."""

    #: Those that stand on it, as `ax_std` and `ax_var` do on one.
    features: list[Feature]
    expression: Expression
    #: In order, the greatest keys that go left at some test. None if the key is passed as it is.
    cuts: NDArray[np.int64] | None = None

    @property
    def cut_type(self) -> str:
        """Few types, since each takes a function to search it."""
        low, high = self.expression.low, self.expression.high
        return storage_type(min(low, -(2**15)), high)


class Keys:
    """With `ranks`, every key becomes a rank, and otherwise only those that pass 32 bits.

    With `fixed`, the keys and their type do not depend on the trees, so a blob can follow.
    """

    def __init__(self, forest: Forest, window: Window, ranks: bool, fixed: bool = False) -> None:
        self.window = window
        features = features_named(forest.feature_names, window)
        cuts, self.open_tests = node_cuts(forest, features, window)
        tested = np.unique(forest.feature[self.open_tests]).tolist()
        self.used_features = tuple(tested)
        computed = [features[number] for number in tested] or features[:1]
        if fixed:
            names = {*forest.feature_names, *feature_names(window.channels, BASIC)}
            computed = features_named(sorted(names), window)
        self.sums = Sums(computed, window)

        by_text: dict[str, Key] = {}
        for feature in computed:
            expression = self.sums.key(feature)
            by_text.setdefault(expression.text, Key([], expression)).features.append(feature)
        self.keys = list(by_text.values())
        place = {f.name: number for number, key in enumerate(self.keys) for f in key.features}
        key_of = np.array([place.get(f.name, 0) for f in features], np.int32)[forest.feature]
        distinct = [np.unique(cuts[self.open_tests & (key_of == n)]) for n in range(len(by_text))]

        self.input = InputType.INT32
        if ranks and not fixed:
            most = max(map(len, distinct))
            self.input = InputType(storage_type(0, most).removesuffix("_t"))
        bounds = np.iinfo(self.input.dtype)
        wide = [k.expression.low < bounds.min or k.expression.high > bounds.max for k in self.keys]
        if fixed:
            # One table serves every wide key, so the device has nothing in it to check.
            shared = np.unique(cuts[self.open_tests & np.array(wide)[key_of]])
            distinct = [shared] * len(self.keys)
        # A test that cannot go both ways gets a threshold at one end of the type.
        whole = np.where(cuts >= 0, bounds.max, bounds.min - 1)
        for number, key in enumerate(self.keys):
            tests = self.open_tests & (key_of == number)
            key.cuts = distinct[number] if wide[number] else None
            whole[tests] = self._reduced(key, cuts[tests])
        self.forest = replace(
            forest,
            feature_names=tuple(f"{key.features[0].name} of {window}" for key in self.keys),
            feature=key_of,
            threshold=whole.astype(np.float32),
            whole_threshold=whole,
            double_threshold=None,
            fine_features=(),
            categories=(),
            window=None,
        )

    def rows(self, windows: NDArray[Any]) -> NDArray[Any]:
        """What the inner forest is given for each window."""
        keys = key_rows(windows, [key.features[0] for key in self.keys], self.window)
        columns = [self._reduced(key, each) for key, each in zip(self.keys, keys.T, strict=True)]
        return np.stack(columns, axis=1).astype(self.input.dtype)

    @staticmethod
    def _reduced(key: Key, values: NDArray[np.int64]) -> NDArray[Any]:
        return values if key.cuts is None else np.searchsorted(key.cuts, values)


def node_cuts(
    forest: Forest, features: list[Feature], window: Window
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """For each node, the greatest key that goes left, and whether a key could go either way.

    Where none could, the cut is 0 if all go left and -1 if all go right.
    """
    cuts = np.zeros(len(forest.feature), np.int64)
    is_open = np.zeros(len(cuts), np.bool_)
    for number in np.unique(forest.feature).tolist():
        feature, tests = features[number], forest.feature == number
        key = feature.statistic.key(Operands(feature.signal, window))
        # What has a square in it is never negative, though the range of its terms would allow it.
        low = 0 if feature.statistic.degree == 2 else key.low
        thresholds, places = np.unique(forest.threshold[tests], return_inverse=True)
        found = cuts_of(thresholds, feature, window, low, key.high)[places]
        is_open[tests] = (found >= low) & (found < key.high)
        cuts[tests] = np.where(is_open[tests], found, -1 * (found < low))
    return cuts, is_open
