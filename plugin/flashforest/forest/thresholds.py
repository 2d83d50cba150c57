"""From a library's comparison to the greatest float32, float64 and int32 inputs that go left.

Every library's test is first written as `x <= threshold` with a float64 threshold: `below` does
that for a strict `<`. `find_cuts` then applies the library's `Precision` and any scalers.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flashforest.forest import WHOLE_HIGHEST, WHOLE_LOWEST

#: Takes feature numbers and one raw value for each, and gives what the trees see. It never falls.
Transform = Callable[[NDArray[Any], NDArray[np.float64]], NDArray[np.float64]]

_INFINITY = np.float32(np.inf)
_MOST_PLACES = 12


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
    with np.errstate(all="ignore"):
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


def decimal_places(values: NDArray[np.float64], slack: float) -> int | None:
    """The fewest decimal places that spell all `values` to within `slack`, if not by chance."""
    for places in range(_MOST_PLACES):
        if slack * 10**places > 0.1:
            break
        if (abs(values - np.round(values, places)) <= slack).all():
            return places
    return None


def stands_for(
    rows: ArrayLike, thresholds: Mapping[int, ArrayLike] | Sequence[ArrayLike] = ()
) -> NDArray[np.float64]:
    """The float64 rows to give a library that works in float64, for the device's `rows`.

    An integer or a float64 is itself. A float32 is its shortest decimal, or itself when it is one
    of `thresholds[column]`, which are the library's own. Behind a scaler, pass no thresholds.
    """
    inputs = np.asarray(rows)
    if inputs.dtype != np.float32:
        return inputs.astype(np.float64)
    with np.errstate(invalid="ignore"):  # a signalling NaN
        exact = inputs.astype(np.float64)
    meant = shortest_decimal(inputs)
    columns = thresholds.items() if isinstance(thresholds, Mapping) else enumerate(thresholds)
    for column, values in columns:
        on_threshold = np.isin(exact[:, column], np.asarray(values, np.float64))
        meant[on_threshold, column] = exact[on_threshold, column]
    return meant


def find_cuts(
    feature: ArrayLike,
    threshold: ArrayLike,
    precision: Precision,
    transform: Transform | None = None,
) -> Cuts:
    """The cuts of all of a model's tests `precision(transform(x[feature])) <= threshold`.

    Pass the whole model at once: what an input stands for depends on all its feature's thresholds.
    """
    features = np.asarray(feature, np.int64)
    limits = np.asarray(threshold, np.float64)
    with np.errstate(all="ignore"):
        if transform is not None:
            limits = _untransformed(features, limits, precision, transform)
            cut = _settle(_rounded_down(limits), lambda values: shortest_decimal(values) <= limits)
        elif precision is Precision.FLOAT32:
            cut, limits = _rounded_down(limits), widened(limits)
        else:
            cut = _float64_cut(features, limits)
        casts = np.array_equal(limits, widened(cut), equal_nan=True)
        # Both zeros go the same way, and +0.0 is the greater.
        return Cuts(cut + np.float32(0), _whole_floor(limits), None if casts else limits + 0.0)


def count_cuts(limits: NDArray[Any], scales: NDArray[np.float64]) -> NDArray[np.int64]:
    """For each test, the greatest int32 `k` for which the float64 `k * scale <= limit`."""
    with np.errstate(all="ignore"):
        return _bisect(lambda k: k * scales <= limits, len(limits), WHOLE_LOWEST, WHOLE_HIGHEST)


def _rounded_down(limits: NDArray[np.float64]) -> NDArray[np.float32]:
    nearest = limits.astype(np.float32)
    return np.where(nearest > limits, np.nextafter(nearest, -_INFINITY), nearest)


def _whole_floor(limits: NDArray[np.float64]) -> NDArray[np.int64]:
    return np.floor(np.fmin(np.fmax(limits, WHOLE_LOWEST), WHOLE_HIGHEST)).astype(np.int64)


def _float64_cut(features: NDArray[np.int64], limits: NDArray[np.float64]) -> NDArray[np.float32]:
    def keys(values: NDArray[np.float32]) -> NDArray[np.int64]:
        return np.asarray(features << 32 | (values + np.float32(0)).view(np.uint32))

    floor = _rounded_down(limits)
    own_thresholds = keys(floor)[floor == limits]

    def goes_left(values: NDArray[np.float32]) -> NDArray[np.bool_]:
        itself = np.isin(keys(values), own_thresholds)
        return np.where(itself, values, shortest_decimal(values)) <= limits

    return _settle(floor, goes_left)


def _untransformed(
    features: NDArray[np.int64],
    limits: NDArray[np.float64],
    precision: Precision,
    transform: Transform,
) -> NDArray[np.float64]:
    """The greatest raw float64 that goes left, or NaN where none does."""
    # Trees repeat their tests, and the search takes 64 passes.
    pairs = np.column_stack([features, limits.view(np.int64)]).view("V16").ravel()
    _, first, place = np.unique(pairs, return_index=True, return_inverse=True)
    features, limits = features[first], limits[first]

    def goes_left(values: NDArray[np.float64]) -> NDArray[np.bool_]:
        return transform(features, values).astype(precision.value).astype(np.float64) <= limits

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


def _settle(
    cut: NDArray[np.float32], goes_left: Callable[[NDArray[np.float32]], NDArray[np.bool_]]
) -> NDArray[np.float32]:
    """Correct a cut found for exact values: a decimal spelling moves it one step at most."""
    lower, higher = np.nextafter(cut, -_INFINITY), np.nextafter(cut, _INFINITY)
    return np.where(goes_left(higher), higher, np.where(goes_left(cut), cut, lower))
