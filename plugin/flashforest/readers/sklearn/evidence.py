"""What a scaler's means and the trees' thresholds show of its row type. Enter at `likeliest`.

A threshold is a scaled training value, or the middle of two. Where the values were rounded
readings we can guess them, and only the true row type then gives the threshold to the last bit.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest.forest.reading import KeyNeeded
from flashforest.forest.thresholds import (
    Precision,
    are_float32_midpoints,
    grid_step,
    shortest_decimal,
)
from flashforest.readers.columns import Column, Floats
from flashforest.readers.containers.saved import Saved
from flashforest.readers.sklearn.scalers import RowType

#: How many readings to try on each side of a threshold.
_REACH = 64
#: What a threshold costs a row type that cannot reproduce it. Costs are negative log-likelihoods.
_UNEXPLAINED = math.log(_REACH) + 2
#: By how many standard deviations a row type must lead: an equal, and one that is more likely.
_EVEN, _AGAINST_ODDS = 1.0, 2.5
#: Fields that hold values of the rows, or the middle of two.
_TRAINING_VALUES = ("data_min_", "data_max_", "max_abs_", "center_")
#: The last bits of a float64 that are 0 in the middle of two float32s, and in a 16-bit reading.
_SPARE_BITS_OF_FLOAT32, _SPARE_BITS_OF_FRACTION = 22, 36


class Tests(NamedTuple):
    """Some of one column's thresholds, and the column under each row type."""

    thresholds: Floats
    #: The same in the feature's own units.
    raw: Floats
    #: How far from its true place rounding may have put each of those.
    slack: float
    columns: Mapping[RowType, Column]
    precision: Precision

    def seen(self, rows: RowType, values: Floats) -> Floats:
        seen = self.columns[rows].seen(values.ravel()).astype(self.precision.value)
        return seen.astype(np.float64).reshape(values.shape)

    def are_middles(self, low: Floats, high: Floats) -> NDArray[np.bool_]:
        """Whether each threshold is the middle of the scaled values in its row of each."""
        middle, thresholds = (low + high) / 2, self.thresholds[:, None]
        if np.allclose(thresholds.astype(np.float32), thresholds, rtol=1e-14, atol=1e-40):
            middle = middle.astype(np.float32).astype(np.float64)
        return np.asarray(abs(middle - thresholds) <= 1e-12 * (1 + abs(thresholds)))


class _Grid(NamedTuple):
    """The readings that a column can have had: `stride` times a whole number, over `per_unit`."""

    tests: Tests
    #: Twice each threshold, times `per_unit`. NaN for one that is off the grid.
    doubled: Floats
    per_unit: int
    stride: int

    def costs(self, rows: RowType) -> Floats:
        """A threshold costs more, the further apart the readings whose scaled middle it is."""
        doubled, found = self.doubled[:, None], []
        for stride in {1, self.stride}:
            apart = stride * np.maximum(0, 2 * np.arange(_REACH) - doubled / stride % 2)
            ends = [(doubled + side) / 2 / self.per_unit for side in (-apart, apart)]
            found.append(self.tests.are_middles(*(self.tests.seen(rows, end) for end in ends)))
        hits = np.any(found, axis=0)
        return np.where(hits.any(axis=1), np.log(1 + hits.argmax(axis=1)), _UNEXPLAINED)

    def depends_on_type(self) -> bool:
        """Whether the row type decides the side of a reading that lies on a threshold."""
        is_reading = self.doubled % (2 * self.stride) == 0
        readings = np.where(is_reading, self.doubled / 2 / self.per_unit, np.nan)
        one, other = (
            self.tests.seen(rows, readings) for rows in (RowType.FLOAT64, RowType.FLOAT32)
        )
        return bool(((one <= self.tests.thresholds) != (other <= self.tests.thresholds)).any())


class _Evidence:
    """How well each row type reproduces the thresholds."""

    def __init__(self, tests: list[Tests], possible: list[RowType]) -> None:
        found = [_grid(each) for each in tests]
        self._grids = [grid for grid in found if grid]
        off_grid = [each for each, grid in zip(tests, found, strict=True) if not grid]
        self._costs = {
            rows: np.concatenate([own, *(grid.costs(rows) for grid in self._grids)])
            for rows, own in _costs_as_values(off_grid, possible).items()
        }
        self.are_whole = all(grid and grid.per_unit == 1 for grid in found)

    @property
    def type_matters(self) -> bool:
        return any(grid.depends_on_type() for grid in self._grids)

    def is_explained_by(self, rows: RowType) -> bool:
        return not self._costs[rows].any()

    def favours(self, one: RowType, other: RowType, deviations: float) -> bool:
        lead = self._costs[other] - self._costs[one]
        # One or two thresholds may be reproduced by chance.
        if deviations == _EVEN and len(lead) > 2 and lead.any() and self.is_explained_by(one):
            return True
        return bool(lead.sum() > deviations * (1 + math.sqrt((lead**2).sum())))


def likeliest(possible: list[RowType], scaler: Saved, tests: list[Tests]) -> RowType:
    """Float64 where nothing shows the type and no reading depends on it."""
    if not tests:
        return RowType.FLOAT64
    may_be_float32 = RowType.FLOAT32 in possible
    if may_be_float32 and tests[0].precision is Precision.FLOAT64:
        # Such a library keeps every bit of the values that it halves.
        short = are_float32_midpoints(np.concatenate([each.thresholds for each in tests])).mean()
        if short > 0.9:
            return RowType.FLOAT32
        may_be_float32 = short > 0.1

    evidence, held_float32 = _Evidence(tests, possible), _held_float32(scaler)
    chosen = RowType.FLOAT64
    if may_be_float32 and held_float32 is None:
        if evidence.favours(RowType.FLOAT32, RowType.FLOAT64, _EVEN):
            chosen = RowType.FLOAT32
        elif evidence.type_matters and not evidence.favours(chosen, RowType.FLOAT32, _EVEN):
            raise _type_needed(scaler)
    elif may_be_float32 and (
        held_float32 or evidence.favours(RowType.FLOAT32, chosen, _AGAINST_ODDS)
    ):
        chosen = RowType.FLOAT32

    if held_float32 and chosen is RowType.FLOAT64:
        # Large whole numbers can look like float32s, and are the same in either type.
        is_widened = not (evidence.are_whole or evidence.favours(chosen, RowType.WIDENED, _EVEN))
    else:
        is_even = held_float32 and evidence.is_explained_by(RowType.WIDENED)
        is_widened = evidence.favours(RowType.WIDENED, chosen, _EVEN if is_even else _AGAINST_ODDS)
    return RowType.WIDENED if is_widened else chosen


def by_scaler_alone(possible: list[RowType], scaler: Saved) -> RowType:
    """For trees whose thresholds are no longer their library's own."""
    held_float32 = _held_float32(scaler)
    if RowType.FLOAT32 not in possible:
        return RowType.WIDENED if held_float32 else RowType.FLOAT64
    if held_float32 is None:
        raise _type_needed(scaler)
    return RowType.FLOAT32 if held_float32 else RowType.FLOAT64


def _type_needed(scaler: Saved) -> KeyNeeded:
    return KeyNeeded(
        f"its {scaler.name} does not show which type it was fitted on, and that decides on "
        "which side of a threshold some ordinary values fall",
        "fitted_on",
        ["float64", "float32"],
    )


def _held_float32(scaler: Saved) -> bool | None:
    """Whether the values that it was fitted on were float32s, in whatever type. None if unknown."""
    if scaler.name == "StandardScaler":
        return None if scaler.get("mean_") is None else _sums_are_float32(scaler)
    keys = [key for key in _TRAINING_VALUES if scaler.get(key) is not None]
    values = np.concatenate([np.empty(0), *map(scaler.numbers, keys)])
    # Short decimals and short binary fractions could have been of either type.
    bits = values[values != shortest_decimal(values)].view(np.int64)
    bits = bits[bits % 2**_SPARE_BITS_OF_FRACTION != 0]
    return bool((bits % 2**_SPARE_BITS_OF_FLOAT32 == 0).all()) if len(bits) else None


def _sums_are_float32(scaler: Saved) -> bool | None:
    """What StandardScaler's means show: a sum of float32s ends far above a float64's last bit.

    Sums of whole numbers show nothing, and nor do those of very many rows.
    """
    mean, counts = scaler.numbers("mean_"), scaler.get("n_samples_seen_")
    if not isinstance(counts, np.ndarray | np.number | int):
        raise scaler.damaged("n_samples_seen_")
    sums = np.nan_to_num(abs(mean * counts))
    size = abs(mean) + (1 if scaler.get("var_") is None else np.sqrt(scaler.numbers("var_")))
    # Dividing by the count and multiplying again may have moved the last bits.
    last_bit = 8 * np.spacing(sums)
    units = np.round(sums / last_bit).astype(np.int64)
    lowest_bit = last_bit * (units & -units)
    # The last bit of a float32 of the usual size, and of one that is about as small as any will be.
    usual_bit = np.spacing(size.astype(np.float32)).astype(np.float64)
    least_bit = usual_bit / 2**16
    float32 = (np.maximum(least_bit, 2**8 * last_bit) <= lowest_bit) & (lowest_bit <= 8 * usual_bit)
    float64 = (sums > 0) & (lowest_bit < np.clip(2**5 * last_bit, least_bit / 2**8, least_bit))
    lead = np.count_nonzero(float32) - np.count_nonzero(float64)
    return None if lead == 0 else bool(lead > 0)


def _grid(tests: Tests) -> _Grid | None:
    doubled, slack = 2 * tests.raw, 2 * tests.slack
    # Whole numbers are so common that one threshold is enough.
    is_whole = slack < 0.02 and (abs(doubled - np.round(doubled)) <= slack).all()
    # Some thresholds stand apart, such as those that part missing values from all others.
    step = 1.0 if is_whole else grid_step(doubled, slack, share=0.8)
    if step is None:
        return None
    steps = np.round(doubled / step)
    is_on = abs(steps * step - doubled) <= slack
    stride = np.gcd.reduce(steps[is_on].astype(np.int64)) if is_on.sum() >= 4 else 1
    return _Grid(tests, np.where(is_on, steps, np.nan), round(1 / step), max(1, int(stride)))


def _costs_as_values(tests: list[Tests], possible: list[RowType]) -> dict[RowType, Floats]:
    """Off any grid. XGBoost's thresholds are scaled values, and few numbers are scaled float32s."""
    costs: dict[RowType, list[Floats]] = {rows: [np.empty(0)] for rows in possible}
    for each in tests:
        nearest = each.raw.astype(np.float32)[:, None]
        near = nearest + np.spacing(nearest) * np.arange(-3.0, 4.0)
        for rows in possible:
            seen = each.seen(rows, shortest_decimal(near) if rows is RowType.FLOAT64 else near)
            # Where many values are scaled to each float32, some are scaled to the threshold.
            spans = (seen.min(axis=1) < each.thresholds) & (each.thresholds < seen.max(axis=1))
            found = each.are_middles(seen, seen).any(axis=1) | ~spans
            # Some float64 gives any threshold, so all that speaks against those is coincidence.
            chance = np.spacing(abs(each.thresholds).astype(np.float32)) / np.ptp(seen, axis=1) * 6
            cost = -np.log(np.clip(chance, 1e-3, 1)) if rows is RowType.FLOAT64 else _UNEXPLAINED
            costs[rows].append(np.where(found, 0, cost))
    joined = {rows: np.concatenate(parts) for rows, parts in costs.items()}
    others = [each for rows, each in joined.items() if rows is not RowType.FLOAT64]
    are_values = any(np.count_nonzero(each) <= len(each) / 20 for each in others)
    return joined if are_values else dict.fromkeys(possible, np.empty(0))
