"""Finds a node's best test from histograms of its rows. Enter at `best_split` or `best_test`.

`tolls` has what each test would cost to use, in units of loss.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest.shrinking.lanes import LANES, load, magnitude, prefetch, splat, store, sum_of
from flashforest.shrinking.losses import (
    LEAST_SUM,
    LOGISTIC,
    POISSON,
    SOFTMAX,
    SQUARED,
    Doubles,
    Floats,
    RowNumbers,
    Rows,
    as_shift,
    caution,
    compiled,
    lowest,
)

#: Most rows are sure of most classes. Of terms below this, only some are added, and scaled up.
_FAINT = 0.1


class Bins(NamedTuple):
    """Bins are numbered across all columns. A test is the number of the last bin that goes left."""

    #: `[column, row]`, counted from the column's first bin.
    dense: NDArray[np.uint8]
    #: Each row's bins other than the `commonest`, from `starts[row]` on.
    sparse: NDArray[np.uint16]
    starts: NDArray[np.uint32]
    #: For each column; `first` has an extra entry for the end.
    first: NDArray[np.intp]
    commonest: NDArray[np.intp]


@compiled
def best_split(
    data: Rows, bins: Bins, rows: RowNumbers, value: Doubles, ridge: float, tolls: Doubles
) -> tuple[int, float]:
    """The test that gains most after its toll by a Newton step on each side, and that gain."""
    histogram, costs = _histogram(data, bins, rows, value), tolls.copy()
    # A slope and a curve travel together, as one complex number.
    sums, left = np.empty(len(tolls) + 1, np.complex128), np.empty(len(tolls), np.complex128)
    for k in range(len(value)):
        group, lane = divmod(k, LANES)
        for test in range(len(sums)):
            sums[test] = complex(histogram[group, test, 0, lane], histogram[group, test, 1, lane])
        total = sums[-1]
        if total == 0:
            continue
        _accumulate(bins, sums, total, left)
        pull = ridge * value[k]
        slopes, curves = total.real + pull, total.imag + ridge
        unsplit = slopes**2 / curves + pull * value[k]
        for test in range(len(tolls)):
            slope, curve = left[test].real, max(left[test].imag, 0.0)
            on_left = (slope + pull) ** 2 / (curve + ridge)
            on_right = (slopes - slope) ** 2 / max(curves - curve, ridge)
            costs[test] -= (on_left + on_right - unsplit) / 2
    best = lowest(costs)
    return best, -costs[best]


@compiled
def _histogram(data: Rows, bins: Bins, rows: RowNumbers, value: Doubles) -> Floats:
    """Sums by group of scores, bin, slope or curve, and score. A last bin is for all the rows."""
    width, count = len(value), bins.first[-1] + 1
    groups = (width + LANES - 1) // LANES
    histogram, owed = np.zeros((groups, count, 2, LANES), np.float32), np.zeros(groups, np.float32)
    # The last group of lanes runs on into the next row. Zeros in these two keep that row out.
    shift, used = as_shift(data.loss, value), np.zeros(groups * LANES, np.float32)
    used[:width] = 1
    faint, one, care = np.float32(_FAINT), splat(1), splat(caution(data.loss))
    for done, row in enumerate(rows):
        _look_ahead(data, bins, rows, done)
        start, inverse = row * width, one
        if data.loss == SOFTMAX:
            scales = splat(LEAST_SUM)
            for k in range(0, width, LANES):
                scales = scales + load(data.rest, start + k) * load(shift, k)
            inverse = one / splat(sum_of(scales))
        for group in range(groups):
            k = group * LANES
            answers = curves = load(data.rest, start + k) * load(shift, k) * inverse
            if data.loss == SQUARED:
                answers, curves = load(data.rest, start + k) + load(shift, k), one
            elif data.loss != POISSON:
                if data.loss == LOGISTIC:
                    answers = answers / (one + answers)
                curves = care * answers * (one - answers)
            slopes = answers - load(data.targets, start + k)
            size = sum_of((magnitude(slopes) + curves) * load(used, k))
            if size < faint:
                owed[group] += size
                if owed[group] < faint:
                    continue
                owed[group] -= faint
                slopes, curves = slopes * splat(faint / size), curves * splat(faint / size)
            _add(histogram, group * count + count - 1, slopes, curves)
            for at in range(bins.starts[row], bins.starts[row + np.uint32(1)]):
                _add(histogram, group * count + bins.sparse[np.uint32(at)], slopes, curves)
    return histogram


@compiled
def _look_ahead(data: Rows, bins: Bins, rows: RowNumbers, at: int) -> None:
    """A node's rows lie far apart, so ask early for those that will soon be needed."""
    later, sooner = rows[min(at + 16, len(rows) - 1)], rows[min(at + 8, len(rows) - 1)]
    prefetch(data.rest, later * data.rest.shape[1])
    prefetch(data.targets, later * data.rest.shape[1])
    prefetch(bins.starts, later)
    prefetch(bins.sparse, bins.starts[sooner])


@compiled
def _add(histogram: Floats, cell: int, slopes: Any, curves: Any) -> None:
    at = 2 * LANES * cell
    store(histogram, at, load(histogram, at) + slopes)
    store(histogram, at + LANES, load(histogram, at + LANES) + curves)


@compiled
def best_test(
    data: Rows,
    bins: Bins,
    rows: RowNumbers,
    tree: tuple[NDArray[np.int32], Doubles, Floats],
    at: int,
    tolls: Doubles,
) -> int:
    """The test for the node `at` that makes the best use of its two subtrees as they are.

    In preorder, `tree` has each node's column, last bin on the left and right child (0 in a leaf);
    then their values, and the exponentials of those.
    """
    nodes, values, shifts = tree
    histogram, total = np.zeros(len(tolls)), 0.0
    for done, row in enumerate(rows):
        _look_ahead(data, bins, rows, done)
        a, b = at + 1, int(nodes[at, 2])
        while nodes[a, 2]:
            a += 1 + (bins.dense[nodes[a, 0], row] > nodes[a, 1]) * (nodes[a, 2] - a - 1)
        while nodes[b, 2]:
            b += 1 + (bins.dense[nodes[b, 0], row] > nodes[b, 1]) * (nodes[b, 2] - b - 1)
        dearer_left, on_left, on_right = 0.0, LEAST_SUM, LEAST_SUM
        for k in range(values.shape[1]):
            rest, change = data.rest[row, k], values[a, k] - values[b, k]
            dearer_left -= data.targets[row, k] * change
            if data.loss == SQUARED:
                dearer_left += change * (rest + values[b, k] + change / 2)
            elif data.loss == LOGISTIC:
                ratio = (1 + rest * shifts[a, k]) / (1 + rest * shifts[b, k])
                dearer_left += math.log(np.float32(ratio))
            else:
                on_left += rest * shifts[a, k]
                on_right += rest * shifts[b, k]
        if data.loss == POISSON:
            dearer_left += on_left - on_right
        elif data.loss == SOFTMAX:
            dearer_left += math.log(np.float32(on_left / on_right))
        total += dearer_left
        for place in range(bins.starts[row], bins.starts[row + np.uint32(1)]):
            histogram[bins.sparse[np.uint32(place)]] += dearer_left
    costs = np.empty(len(tolls))
    _accumulate(bins, histogram, total, costs)
    for test in range(len(tolls)):
        costs[test] += tolls[test]
    return lowest(costs)


@compiled
def _accumulate(bins: Bins, histogram: NDArray[Any], total: Any, left: NDArray[Any]) -> None:
    """Fill in what goes left of each test, from a histogram that lacks the commonest bins."""
    for column in range(len(bins.commonest)):
        running = total * 0
        for test in range(bins.first[column], bins.commonest[column]):
            running += histogram[test]
            left[test] = running
        running = total
        for test in range(bins.first[column + 1] - 1, bins.commonest[column] - 1, -1):
            left[test] = running
            running -= histogram[test]


@compiled
def partition(
    column: NDArray[np.uint8], last_left: int, rows: RowNumbers
) -> tuple[RowNumbers, RowNumbers]:
    left, right, count = np.empty(len(rows), np.uint32), np.empty(len(rows), np.uint32), 0
    for done, row in enumerate(rows):
        left[np.uint32(count)] = right[np.uint32(done - count)] = row
        count += column[row] <= last_left
    return left[:count], right[: len(rows) - count]
