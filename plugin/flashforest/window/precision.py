"""What a float32 feature means to a library that compares float64s. Enter at `fitted_on`.

Such a library's thresholds are often feature values, or the midpoints of two, so real windows meet
them exactly. One goes the library's way only if its feature is read as it was in training.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest, silent_floats
from flashforest.forest.thresholds import nodes_by_feature
from flashforest.window.statistics import features_named

#: Twice the midpoint of two float32s, or of their decimal spellings, needs no more than these.
_BITS, _DIGITS = 36, 12
_LEAST_SHARE = 0.1


def fitted_on(forest: Forest) -> str | None:
    """float32 or float64, by the digits of the thresholds.

    None for the decimal spellings in a CSV file, which is what a forest's thresholds assume.
    """
    assert forest.double_threshold is not None
    limits = np.unique(abs(forest.double_threshold))
    limits = 2 * limits[(limits > 1e-30) & (limits < 1e30)]
    many_bits, many_digits = _is_longer(limits, 2.0, _BITS), _is_longer(limits, 10.0, _DIGITS)
    if (many_bits & many_digits).sum() > _LEAST_SHARE * len(limits):
        return "float64"
    return None if many_bits.sum() > _LEAST_SHARE * len(limits) else "float32"


def with_features_as(forest: Forest, precision: str) -> Forest:
    """The forest that takes each float32 feature as `as_fitted` does."""
    assert forest.double_threshold is not None
    with silent_floats():
        threshold = forest.double_threshold.astype(np.float32)
        for number, tests in nodes_by_feature(forest.feature):
            meant = _meant(forest, number, threshold[tests], precision)
            above = tests[meant > forest.double_threshold[tests]]
            threshold[above] = np.nextafter(threshold[above], np.float32(-np.inf))
    return replace(forest, threshold=threshold)


def as_fitted(forest: Forest, rows: NDArray[np.float32], precision: str) -> NDArray[np.float64]:
    """The float64 features that rows of float32 features stand for."""
    with silent_floats():
        return np.column_stack([_meant(forest, *column, precision) for column in enumerate(rows.T)])


def _is_longer(values: NDArray[np.float64], base: float, places: int) -> NDArray[np.bool_]:
    """Which need more than so many digits in a base, apart from a change in their last bits."""
    whole = values * base ** (places - np.ceil(np.log(values) / np.log(base)))
    return np.asarray(abs(whole - np.rint(whole)) > 4 * np.spacing(whole))


def _meant(
    forest: Forest, number: int, values: NDArray[np.float32], precision: str
) -> NDArray[np.float64]:
    """In float64, a least or greatest sample is known, and another value may be a threshold."""
    assert forest.window and forest.double_threshold is not None
    [feature] = features_named([forest.feature_names[number]], forest.window)
    doubles = values.astype(np.float64)
    if precision == "float32":
        return doubles
    if feature.statistic.is_a_sample:
        scale = forest.window.scales[feature.signal.channels[0]]
        samples = np.rint(doubles / scale) * scale
        return np.where(samples.astype(np.float32) == values, samples, doubles)
    limits = np.unique(np.append(forest.double_threshold[forest.feature == number], np.inf))
    near = limits[np.searchsorted(limits.astype(np.float32), values)]
    return np.where(near.astype(np.float32) == values, near, doubles)
