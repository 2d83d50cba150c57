"""From a library's comparison to the greatest float32, float64 and int32 inputs that go left.

Every library's test is first written as `x <= threshold` with a float64 threshold: `below` does
that for a strict `<`. `untransformed` takes it back through scalers, and `find_cuts` applies the
library's `Precision`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterator
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flashforest.forest import WHOLE_HIGHEST, WHOLE_LOWEST, silent_floats

#: Takes feature numbers and one raw value for each, and gives what the trees see. It never falls.
Transform = Callable[[NDArray[Any], NDArray[np.float64]], NDArray[np.float64]]

_INFINITY = np.float32(np.inf)
# The steps that data is recorded in: decimal places, and the binary fractions of a converter.
_STEPS = sorted({*(10.0**-n for n in range(12)), *(2.0**-n for n in range(25))}, reverse=True)
# What random values would do less often than this is taken as a fact about the data.
_COINCIDENCE = 1e-3


class Precision(Enum):
    """The type in which a library holds an input when it compares it."""

    FLOAT32 = "float32"
    FLOAT64 = "float64"


class Cuts(NamedTuple):
    """The greatest inputs that go left. `threshold` is NaN where not even -inf does."""

    threshold: NDArray[np.float32]
    whole_threshold: NDArray[np.int64]
    #: None where that is the greatest float64 whose cast to float32 goes left.
    double_threshold: NDArray[np.float64] | None


def below(threshold: ArrayLike) -> NDArray[np.float64]:
    """The thresholds for which `<=` means `< threshold`; NaN where nothing is below."""
    values = np.asarray(threshold, np.float64)
    return np.where(values == -np.inf, np.nan, np.nextafter(values, -np.inf))


def widened(threshold: ArrayLike) -> NDArray[np.float64]:
    """The thresholds for which a float64's `<=` means that of its cast to float32."""
    with silent_floats():
        cut = _rounded_down(np.asarray(threshold, np.float64))
        # A cast rounds as if the infinities were the next powers of two.
        low, high = (
            np.clip(each.astype(np.float64), -(2.0**128), 2.0**128)
            for each in (cut, np.nextafter(cut, _INFINITY))
        )
        middle = np.where(cut == _INFINITY, np.inf, (low + high) / 2)
        return np.where(middle.astype(np.float32) > cut, below(middle), middle)


def shortest_decimal(values: ArrayLike) -> NDArray[np.float64]:
    """Each float32 as the float64 of its shortest decimal spelling, so 1.6f gives 1.6."""
    floats = np.asarray(values, np.float32)
    distinct, place = np.unique(floats.ravel().view(np.uint32), return_inverse=True)
    spelt = [float(np.format_float_scientific(value)) for value in distinct.view(np.float32)]
    return np.array(spelt, np.float64)[place].reshape(floats.shape)


def grid_step(values: NDArray[np.float64], slack: float, share: float = 1.0) -> float | None:
    """The coarsest usual step of which a `share` of `values` are multiples, if not by chance."""
    for step in _STEPS:
        hits = np.count_nonzero(abs(values - step * np.round(values / step)) <= slack)
        if hits >= share * len(values) and 0 < 4 * slack < step:
            log_chance = hits * math.log(2 * slack / step)
            if hits < len(values):  # times the ways to choose the values that miss
                log_chance += len(values) * (1 - share) * (1 - math.log(1 - share))
            if log_chance < math.log(_COINCIDENCE):
                return step
    return None


def are_float32_midpoints(limits: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which end in a long run of zero bits, or are next to such a number, as LightGBM's are."""
    return np.asarray((np.ascontiguousarray(limits).view(np.int64) + 1) & 0x3FF <= 2)


def nodes_by_feature(feature: NDArray[Any]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each feature that is tested, with the nodes that test it."""
    order = np.argsort(feature, kind="stable")
    tested, starts = np.unique(feature[order], return_index=True)
    return zip(tested.tolist(), np.split(order, starts[1:]), strict=False)


def stands_for(values: NDArray[np.float32], limits: NDArray[np.float64]) -> NDArray[np.float64]:
    """What a feature's float32 values mean to a library that compares float64s with `limits`.

    Each is its shortest decimal, as typed in a CSV. It is itself where it is one of the limits, or
    where they show that the model was fitted on rounded readings held as float32.
    """
    with silent_floats():
        exact = values.astype(np.float64)
        usual = np.unique(limits[(abs(limits) > 1e-30) & (abs(limits) < 1e30)])
        # Both meanings go the same way at a limit where a cast to float32 changes its result.
        usual = usual[widened(usual) != usual]
        fitted_so = len(usual) and are_float32_midpoints(usual).all()
        if fitted_so and grid_step(2 * usual, float(abs(usual).max()) * 2.0**-22):
            return exact
        return np.where(np.isin(exact, limits), exact, shortest_decimal(values))


def find_cuts(
    feature: ArrayLike, threshold: ArrayLike, precision: Precision, scaled: Container[int] = ()
) -> Cuts:
    """The cuts of all of a model's tests `precision(x[feature]) <= threshold`.

    Pass the whole model at once: what an input stands for depends on all its feature's thresholds,
    unless those are not the library's own because the feature is `scaled`.
    """
    limits = np.asarray(threshold, np.float64)
    with silent_floats():
        cut = _rounded_down(limits)
        if precision is Precision.FLOAT32:
            limits = widened(limits)
        casts = np.array_equal(limits, widened(cut), equal_nan=True)
        if not casts:
            for at, nodes in nodes_by_feature(np.asarray(feature)):
                own = limits[:0] if at in scaled else limits[nodes]
                cut[nodes] = _settled(cut[nodes], limits[nodes], own)
        # Both zeros go the same way, and +0.0 is the greater.
        return Cuts(cut + np.float32(0), _whole_floor(limits), None if casts else limits + 0.0)


def count_cuts(limits: NDArray[Any], scales: NDArray[np.float64]) -> NDArray[np.int64]:
    """For each test, the greatest int32 `k` for which the float64 `k * scale <= limit`."""
    with silent_floats():
        return _bisect(lambda k: k * scales <= limits, len(limits), WHOLE_LOWEST, WHOLE_HIGHEST)


def _rounded_down(limits: NDArray[np.float64]) -> NDArray[np.float32]:
    nearest = limits.astype(np.float32)
    return np.where(nearest > limits, np.nextafter(nearest, -_INFINITY), nearest)


def _whole_floor(limits: NDArray[np.float64]) -> NDArray[np.int64]:
    return np.floor(np.fmin(np.fmax(limits, WHOLE_LOWEST), WHOLE_HIGHEST)).astype(np.int64)


def untransformed(
    features: NDArray[Any], limits: NDArray[np.float64], transform: Transform
) -> NDArray[np.float64]:
    """The greatest float64 for which `transform(feature, x) <= limit`, or NaN if there is none."""
    # Trees repeat their tests, and the search takes 64 passes.
    pairs = np.column_stack([features.astype(np.int64), limits.view(np.int64)]).view("V16").ravel()
    _, first, place = np.unique(pairs, return_index=True, return_inverse=True)
    features, limits = features[first], limits[first]

    def goes_left(values: NDArray[np.float64]) -> NDArray[np.bool_]:
        return transform(features, values) <= limits

    # A float64's bits rise with its size, so the search is on the side of zero that holds the cut.
    negative = ~goes_left(np.zeros(len(limits)))
    sign = np.where(negative, -1.0, 1.0)
    infinity = int(np.float64(np.inf).view(np.int64))
    size = _bisect(
        lambda bits: goes_left(sign * bits.view(np.float64)) != negative, len(limits), 0, infinity
    )
    # One past infinity is a NaN's bits.
    return np.asarray(sign * (size + negative).view(np.float64))[place]


def _bisect(
    goes_left: Callable[[NDArray[np.int64]], NDArray[np.bool_]], count: int, none: int, highest: int
) -> NDArray[np.int64]:
    """For each of `count` tests, the greatest integer in (none, highest] going left, or `none`."""
    found = np.full(count, none, np.int64)
    for bit in reversed(range((highest - none).bit_length())):
        trial = found + np.minimum(1 << bit, highest - found)
        found = np.where(goes_left(trial), trial, found)
    return found


def _settled(
    cut: NDArray[np.float32], limits: NDArray[np.float64], own: NDArray[np.float64]
) -> NDArray[np.float32]:
    """Correct one feature's cuts for exact values: a decimal spelling moves one a step at most."""
    lower, higher = np.nextafter(cut, -_INFINITY), np.nextafter(cut, _INFINITY)
    higher_goes, cut_goes = stands_for(np.stack([higher, cut]), own) <= limits
    return np.where(higher_goes, higher, np.where(cut_goes, cut, lower))
