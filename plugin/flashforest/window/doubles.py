"""For a library that compares float64s, and was trained on numpy's unrounded features.

Its thresholds are often feature values themselves, which a window then meets exactly. Rounding that
feature to float32 must not carry it across. Enter at `trained_on_doubles`.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest, silent_floats
from flashforest.window.statistics import features_named

#: Twice the midpoint of two float32s, or of their decimal spellings, needs no more than these.
_BITS, _DIGITS = 36, 12
_LEAST_SHARE = 0.1


def trained_on_doubles(forest: Forest) -> bool:
    """Whether the thresholds have more digits than training on float32 features would leave."""
    if forest.double_threshold is None:
        return False
    limits = np.unique(abs(forest.double_threshold))
    limits = 2 * limits[(limits > 1e-30) & (limits < 1e30)]
    is_long = np.ones(len(limits), np.bool_)
    for base, places in ((2.0, _BITS), (10.0, _DIGITS)):
        whole = limits * base ** (places - np.ceil(np.log(limits) / np.log(base)))
        is_long &= abs(whole - np.rint(whole)) > 4 * np.spacing(whole)
    return bool(is_long.sum() > _LEAST_SHARE * len(limits))


def with_double_features(forest: Forest) -> Forest:
    """The forest that takes each float32 feature as `as_doubles` does."""
    assert forest.double_threshold is not None
    with silent_floats():
        threshold = forest.double_threshold.astype(np.float32)
        for number in np.unique(forest.feature).tolist():
            tests = np.flatnonzero(forest.feature == number)
            above = _meant(forest, number, threshold[tests]) > forest.double_threshold[tests]
            threshold[tests[above]] = np.nextafter(threshold[tests[above]], np.float32(-np.inf))
    return replace(forest, threshold=threshold)


def as_doubles(forest: Forest, rows: NDArray[np.float32]) -> NDArray[np.float64]:
    """The float64 features that rows of float32 features stand for."""
    with silent_floats():
        return np.column_stack([_meant(forest, *column) for column in enumerate(rows.T)])


def _meant(forest: Forest, number: int, values: NDArray[np.float32]) -> NDArray[np.float64]:
    """A least or greatest sample is known exactly. Another value may be a threshold, rounded."""
    assert forest.window and forest.double_threshold is not None
    [feature] = features_named([forest.feature_names[number]], forest.window)
    doubles = values.astype(np.float64)
    if feature.statistic.is_a_sample:
        scale = forest.window.scales[feature.signal.channels[0]]
        samples = np.rint(doubles / scale) * scale
        return np.where(samples.astype(np.float32) == values, samples, doubles)
    limits = np.unique(np.append(forest.double_threshold[forest.feature == number], np.inf))
    near = limits[np.searchsorted(limits.astype(np.float32), values)]
    return np.where(near.astype(np.float32) == values, near, doubles)
