"""Turns a forest over features into one over the device's integers. Enter at `Keys`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest
from flashforest.forest.input_type import InputType
from flashforest.forest.thresholds import nodes_by_feature
from flashforest.forest.window import Window
from flashforest.layouts.window.expressions import Expression, storage_type
from flashforest.layouts.window.sums import Operands, Sums
from flashforest.window.statistics import BASIC, Feature, feature_names, features_named
from flashforest.window.values import cuts_of, key_rows


class Ranking(Enum):
    """Which keys the inner forest gets as ranks: the number of their cuts that lie below them."""

    ALL = auto()
    #: Those that do not fit int32.
    WIDE = auto()
    #: The same keys, each ranked among the cuts of them all. A blob then holds a single table,
    #: which needs no check on the device.
    WIDE_TOGETHER = auto()


@dataclass(eq=False)
class Key:
    """One input of the inner forest."""

    #: Features may share a key, as `ax_std` and `ax_var` do.
    features: list[Feature]
    expression: Expression
    #: In order, the greatest keys that go left at some test. None if the key is passed as it is.
    cuts: NDArray[np.int64] | None = None

    @property
    def cut_type(self) -> str:
        """Few types, since each takes a function to search it."""
        return storage_type(min(self.expression.low, -(2**15)), self.expression.high)

    def reduced(self, values: NDArray[np.int64]) -> NDArray[Any]:
        return values if self.cuts is None else np.searchsorted(self.cuts, values)


class Keys:
    """With `updatable`, the keys are those that any later model may need, whatever the trees."""

    def __init__(self, forest: Forest, ranking: Ranking, updatable: bool) -> None:
        assert forest.window
        self.window = window = forest.window
        features = features_named(forest.feature_names, window)
        cuts, is_open = node_cuts(forest, features, window)
        self.used_features = tuple(np.unique(forest.feature[is_open]).tolist())
        computed = [features[number] for number in self.used_features] or features[:1]
        if updatable:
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
        tests = {key: is_open & (key_of == number) for number, key in enumerate(self.keys)}
        self.input = self._rank(ranking, {key: cuts[each] for key, each in tests.items()})

        # A test that cannot go both ways gets a threshold at one end of the type.
        bounds = np.iinfo(self.input.dtype)
        whole = np.where(cuts >= 0, bounds.max, bounds.min - 1)
        for key, each in tests.items():
            whole[each] = key.reduced(cuts[each])
        self.forest = replace(
            forest,
            feature_names=tuple(map(self._name, self.keys)),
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
        columns = [key.reduced(each) for key, each in zip(self.keys, keys.T, strict=True)]
        return np.stack(columns, axis=1).astype(self.input.dtype)

    def _rank(self, ranking: Ranking, cuts: dict[Key, NDArray[np.int64]]) -> InputType:
        """Gives their cuts to the keys that are ranked. Returns the type that holds every key."""
        if ranking is Ranking.ALL:
            for key in self.keys:
                key.cuts = np.unique(cuts[key])
            most = max(len(key.cuts) for key in self.keys if key.cuts is not None)
            types = InputType.UINT8, InputType.UINT16, InputType.INT32
            return next(each for each in types if most <= np.iinfo(each.dtype).max)
        wide = [key for key in self.keys if key.cut_type == "int64_t"]
        for key in wide:
            sharing = wide if ranking is Ranking.WIDE_TOGETHER else [key]
            key.cuts = np.unique(np.concatenate([cuts[each] for each in sharing]))
        return InputType.INT32

    def _name(self, key: Key) -> str:
        """Firmware takes a blob only if these agree."""
        feature, window = key.features[0], self.window
        scale = window.scales[feature.signal.channels[0]]
        return f"{feature.name} of {window.length} {window.input} counts of {scale!r}"


def node_cuts(
    forest: Forest, features: list[Feature], window: Window
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """For each node, the greatest key that goes left, and whether a key could go either way.

    Where none could, the cut is 0 if all go left and -1 if all go right.
    """
    cuts = np.zeros(len(forest.feature), np.int64)
    is_open = np.zeros(len(cuts), np.bool_)
    for number, tests in nodes_by_feature(forest.feature):
        feature = features[number]
        key = feature.statistic.key(Operands(feature.signal, window))
        # What has a square in it is never negative, though the range of its terms would allow it.
        low = 0 if feature.statistic.degree == 2 else key.low
        thresholds, places = np.unique(forest.threshold[tests], return_inverse=True)
        found = cuts_of(thresholds, feature, window, low, key.high)[places]
        is_open[tests] = (found >= low) & (found < key.high)
        cuts[tests] = np.where(is_open[tests], found, -1 * (found < low))
    return cuts, is_open
