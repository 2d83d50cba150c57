"""Features of windows, in numpy. Enter at `feature_rows`; `cuts_of` goes the other way."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest, silent_floats
from flashforest.forest.window import Window
from flashforest.window import spectrum
from flashforest.window.statistics import TOTALS, Feature, Fold, Signal, bins_of, features_named

_FOLDS: dict[Fold, Any] = {Fold.ADD: np.sum, Fold.LEAST: np.min, Fold.GREATEST: np.max}
_SAMPLES_AT_ONCE = 1 << 16
#: Far above the error of three operations in float64.
_DOUBT = 2.0**-48


def as_features(forest: Forest, rows: NDArray[Any]) -> NDArray[Any]:
    """What the forest's trees see of the rows that its C functions are given."""
    if forest.window is None:
        return rows
    return feature_rows(rows, features_named(forest.feature_names, forest.window), forest.window)


def feature_rows(
    windows: NDArray[Any], features: Sequence[Feature], window: Window
) -> NDArray[np.float32]:
    """A row of features for each window of counts, whether that is flat or a row to a sample."""
    keys = key_rows(windows, features, window)
    rows = np.empty(keys.shape, np.float32)
    for column, feature in enumerate(features):
        rows[:, column] = values_of(keys[:, column], feature, window)
    return rows


def key_rows(
    windows: NDArray[Any], features: Sequence[Feature], window: Window
) -> NDArray[np.int64]:
    """The keys that `feature_rows` stands on."""
    keys = np.empty((len(windows), len(features)), np.int64)
    step = max(1, _SAMPLES_AT_ONCE // window.length)
    for start in range(0, len(windows), step):
        some = windows[start : start + step].reshape(-1, window.length, len(window.channels))
        totals = {each: _Totals(some, each) for each in {feature.signal for feature in features}}
        for column, feature in enumerate(features):
            keys[start : start + step, column] = feature.statistic.key(totals[feature.signal])[:, 0]
    return keys


def values_of(keys: NDArray[np.int64], feature: Feature, window: Window) -> NDArray[np.float32]:
    """For each key, the float32 nearest to the feature's exact value. Ties go to even."""
    statistic, scale = feature.statistic, window.scales[feature.signal.channels[0]]
    factor = Fraction(scale) ** statistic.degree / statistic.divisor(window.length)
    with silent_floats():
        rough = np.sqrt(keys * float(factor)) if statistic.root else keys * float(factor)
        values = np.asarray(rough, np.float32)
        if statistic.is_a_sample:
            return values
        inner, outer = (np.asarray(rough * (1 + by), np.float32) for by in (-_DOUBT, _DOUBT))
    # So near the midpoint of two float32s, only exact arithmetic can tell the side.
    for place in np.flatnonzero(inner != outer):
        sides = inner[place], outer[place]
        middle = sum(Fraction(min(abs(float(side)), 2.0**128)) for side in sides) / 2
        beyond = abs(int(keys[place])) * factor - middle ** (1 + statistic.root)
        values[place] = sides[beyond > 0 if beyond else int(sides[0].view(np.uint32)) % 2]
    return values


def cuts_of(
    thresholds: NDArray[np.float32], feature: Feature, window: Window, low: int, high: int
) -> NDArray[np.int64]:
    """For each threshold, the greatest key from `low` to `high` that goes left, or `low - 1`."""
    cuts = np.full(len(thresholds), low - 1, np.int64)
    for bit in reversed(range((high - low + 1).bit_length())):
        trial = cuts + np.minimum(1 << bit, high - cuts)
        cuts = np.where(values_of(trial, feature, window) <= thresholds, trial, cuts)
    return cuts


class _Totals:
    """What a formula is given: each total of one signal as a column, worked out on first use."""

    def __init__(self, windows: NDArray[Any], signal: Signal) -> None:
        self.n = windows.shape[1]
        channels = [windows[:, :, channel].astype(np.int64) for channel in signal.channels]
        self.x = channels[0]
        if not signal.is_channel:
            self.x = np.sum([channel * channel for channel in channels], axis=0)
            if not signal.squared:
                self.x = np.rint(np.sqrt(self.x)).astype(np.int64)

    @cached_property
    def last(self) -> NDArray[np.int64]:
        return np.concatenate([self.x[:, :1], self.x[:, :-1]], axis=1)

    @cached_property
    def _halved(self) -> NDArray[np.int64]:
        return spectrum.halved(self.x)

    def __getattr__(self, name: str) -> Any:
        if name in TOTALS:
            total = _FOLDS[TOTALS[name].fold](TOTALS[name].of(self), axis=1, keepdims=True)
        else:
            total = spectrum.power(self._halved, bins_of(name))
        setattr(self, name, total)
        return total
