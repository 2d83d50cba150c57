"""What a model's thresholds show of the data that it was trained on.

Enter at `with_scale`, `fractional_features` and `is_finer_than_float32`.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flashforest.forest import Forest, silent_floats
from flashforest.forest.thresholds import count_cuts, grid_step, nodes_by_feature

# Rounding to float32 moves a row across one of 255 thresholds about 64 times in this many, where
# the feature's range holds this many float32 values: so, once in a thousand rows.
_ENOUGH_FLOATS = 2**16
# The same, for a feature that is known to have had more digits than float32 holds.
_ENOUGH_FLOATS_FOR_DIGITS = 2**20
_FEWEST_THRESHOLDS_FOR_A_RANGE = 5


def with_scale(forest: Forest, scale: ArrayLike) -> Forest:
    """The forest in which an integer input `k` stands for the float64 `k * scale`.

    `scale` is positive, and has one number, or one for each feature.
    """
    scales = np.broadcast_to(np.asarray(scale, np.float64), len(forest.feature_names))
    scales = scales[forest.feature]
    counts = count_cuts(forest.in_float64().threshold, scales)
    return replace(forest, whole_threshold=np.where(scales == 1, forest.whole_threshold, counts))


def fractional_features(forest: Forest) -> list[str]:
    """The features that plainly were not whole numbers in training."""
    suspects = []
    for feature, nodes in nodes_by_feature(forest.feature):
        thresholds = forest.threshold[nodes].astype(np.float64)
        distinct, uses = np.unique(thresholds[abs(thresholds) < 2**31], return_counts=True)
        off = _off_halves(distinct)
        # An imputed mean puts two such thresholds among whole numbers.
        if off.any() and off.mean() >= (0.25 if off.sum() > 2 else 0.5):
            # Extra trees draw thresholds at random even for whole numbers: off any grid, once each.
            on_grid = grid_step(2 * distinct, abs(distinct).max() * 2.0**-20)
            not_random = forest.thresholds_from_data or on_grid or uses[off].mean() > 4 / 3
            if not_random or _parts_fractions(forest, feature):
                suspects.append(forest.feature_names[feature])
    return suspects


def is_finer_than_float32(thresholds: NDArray[np.float64], extent: float = 0.0) -> bool:
    """Whether rounding a feature to float32 would often move it across these thresholds.

    `extent` is the width of its range in training, where the model records that.
    """
    distinct = np.unique(thresholds[abs(thresholds) < np.finfo(np.float32).max])
    if len(distinct) < (1 if extent else _FEWEST_THRESHOLDS_FOR_A_RANGE):
        return False
    spacing = float(np.spacing(np.float32(abs(distinct).max())))
    floats = max(extent, np.ptp(distinct)) / spacing
    if floats >= _ENOUGH_FLOATS_FOR_DIGITS:
        return False
    # A threshold is a training value or lies half-way between two, so twice it is on their grid.
    doubled, slack = 2 * distinct, spacing / 2**10
    lesser_spacing = float(np.spacing(np.float32(abs(distinct).min())))
    if (abs(doubled - lesser_spacing * np.round(doubled / lesser_spacing)) <= slack).all():
        return False
    # A folded scaler blurs thresholds by a float32's share of the range.
    step = grid_step(doubled, slack) or grid_step(doubled, floats * spacing * 2.0**-21)
    if step is None:
        return bool(floats < _ENOUGH_FLOATS or spacing > 1)
    steps = np.round(doubled / step).astype(np.int64)
    return bool(step * max(1, np.gcd.reduce(steps) / 2) < spacing)


def _off_halves(thresholds: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which are no whole number or half, even allowing for the rounding of a folded scaler."""
    size = abs(thresholds).max(initial=0)
    slack = np.clip(size / 100, 1e-4, 4e-3) + size * 1e-6
    return np.asarray(abs(thresholds - np.round(2 * thresholds) / 2) > slack)


def _parts_fractions(forest: Forest, feature: int) -> bool:
    """Whether some branch takes neither NaN nor any whole number of the feature."""
    node = np.unique(forest.roots[forest.roots >= 0])
    low, high = np.full(len(node), -np.inf), np.full(len(node), np.inf)
    takes_nan = np.ones(len(node), np.bool_)
    while len(node):
        tests, cut = forest.feature[node] == feature, forest.threshold[node]
        low = np.r_[low, np.where(tests, np.maximum(low, cut), low)]
        high = np.r_[np.where(tests, np.minimum(high, cut), high), high]
        nan_left = forest.nan_left[node]
        takes_nan = np.r_[takes_nan & (nan_left | ~tests), takes_nan & ~(nan_left & tests)]
        with silent_floats():
            if (~takes_nan & (low < high) & (np.floor(low) == np.floor(high))).any():
                return True
        # One path to a shared node is enough.
        node, first = np.unique(np.r_[forest.left[node], forest.right[node]], return_index=True)
        node, kept = node[node >= 0], first[node >= 0]
        low, high, takes_nan = low[kept], high[kept], takes_nan[kept]
    return False
