"""Finds whether a pipeline's scalers were fitted on float32. Enter at `settle_row_types`.

scikit-learn scales float32 rows in float32. A threshold is often a scaled training value, or the
very middle of two, so a row that repeats such a value changes sides with the last bit. Where no
field has the type, the scaler's means and the trees' thresholds still show it.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest.forest.reading import KeyNeeded, Reading
from flashforest.forest.thresholds import (
    Precision,
    are_float32_midpoints,
    grid_step,
    nodes_by_feature,
)
from flashforest.readers.columns import Column, Floats, raw_limits
from flashforest.readers.containers.saved import Saved
from flashforest.readers.ensemble import Ensemble
from flashforest.readers.sklearn.scalers import RowType, Scaler
from flashforest.readers.sklearn.traces import Trace

# A sample this large leaves no doubt that a larger one would settle.
_MOST_COLUMNS, _MOST_THRESHOLDS = 32, 150
#: How many steps of the data's grid to look on each side of a threshold for its two values.
_REACH = 64
#: What a threshold costs a row type that cannot reproduce it, as a log-likelihood.
_UNEXPLAINED = math.log(_REACH) + 2


class _Tests(NamedTuple):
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


def settle_row_types(
    traces: Sequence[Trace], ensemble: Ensemble, reading: Reading, settled: dict[Saved, RowType]
) -> list[Column]:
    """The columns that the trees read. Each scaler's row type is added to `settled`."""
    thresholds = _thresholds(ensemble)
    chains = defaultdict(list)
    for at, trace in enumerate(traces):
        chains[trace.scalers].append(at)
    for chain, places in chains.items():
        if all(scaler.saved in settled for scaler in chain):
            continue
        options = {rows: _typed(chain, rows) | settled for rows in _possible(chain, reading)}
        rows = next(iter(options))
        if len(options) > 1:
            tested = [at for at in places if at in thresholds and not traces[at].is_discrete]
            tested = sorted(tested, key=lambda at: -len(thresholds[at]))[:_MOST_COLUMNS]
            columns = [
                {rows: traces[at].column(each) for rows, each in options.items()} for at in tested
            ]
            tests = _sampled(columns, [thresholds[at] for at in tested], ensemble.precision)
            rows = _likeliest(list(options), chain[0], tests)
        settled |= options[rows]
    # A scaler has no usable numbers for a column that was always missing.
    return [
        trace.column(settled) if at in thresholds else Column(trace.feature)
        for at, trace in enumerate(traces)
    ]


def _thresholds(ensemble: Ensemble) -> dict[int, Floats]:
    is_split = np.concatenate([np.asarray(tree.left) >= 0 for tree in ensemble.trees])
    feature, threshold = (
        np.concatenate([tree.array(name, kind) for tree in ensemble.trees])[is_split]
        for name, kind in (("feature", np.int64), ("threshold", np.float64))
    )
    distinct = {at: np.unique(threshold[nodes]) for at, nodes in nodes_by_feature(feature)}
    return {at: values[abs(values) < 1e30] for at, values in distinct.items()}


def _possible(chain: Sequence[Scaler], reading: Reading) -> list[RowType]:
    recorded = next((each.is_float32 for each in chain if each.is_float32 is not None), None)
    if reading.fitted_on == "float64":
        return [RowType.FLOAT64]
    if reading.fitted_on == "float32":
        return [RowType.WIDENED if recorded is False else RowType.FLOAT32]
    if recorded is None:
        return list(RowType)
    return [RowType.FLOAT32] if recorded else [RowType.FLOAT64, RowType.WIDENED]


def _typed(chain: Sequence[Scaler], first: RowType) -> dict[Saved, RowType]:
    """Each scaler hands its type on, unless float64 columns have joined by the next."""
    types: dict[Saved, RowType] = {}
    for scaler in chain:
        if types and (first is RowType.WIDENED or scaler.is_float32 is False):
            first = RowType.FLOAT64
        types[scaler.saved] = first
    return types


def _sampled(
    columns: list[dict[RowType, Column]], thresholds: list[Floats], precision: Precision
) -> list[_Tests]:
    if not columns:
        return []
    # XGBoost casts even where sparse rows have made it compare in float64. Its `<` shows it.
    above = np.nextafter(np.concatenate(thresholds), np.inf)
    precision = Precision.FLOAT32 if (above == above.astype(np.float32)).all() else precision
    # The raw value that is scaled to 0 takes part in the rounding.
    samples = [np.append(each[:: 1 + len(each) // _MOST_THRESHOLDS], 0) for each in thresholds]
    sizes = [len(sample) for sample in samples]
    exact = [each[RowType.FLOAT64] for each in columns]
    at = np.repeat(np.arange(len(columns)), sizes)
    found = raw_limits(exact, at, np.concatenate(samples), Precision.FLOAT64)
    tests = []
    for sample, raw, each in zip(samples, np.split(found, np.cumsum(sizes)), columns, strict=False):
        usable = abs(raw) < 1e30
        slack = float(abs(raw[usable]).max(initial=0)) * 2.0**-21
        usable[-1] = False
        if usable.any():
            tests.append(_Tests(sample[usable], raw[usable], slack, each, precision))
    return tests


def _likeliest(possible: list[RowType], scaler: Scaler, tests: list[_Tests]) -> RowType:
    sums = _sums_are_float32(scaler.saved)
    if sums is False or not tests:
        return RowType.FLOAT64
    if RowType.FLOAT32 in possible and tests[0].precision is Precision.FLOAT64:
        # Such a library keeps every bit of the values that it halves.
        short = are_float32_midpoints(np.concatenate([each.thresholds for each in tests]))
        if short.mean() > 0.9:
            return RowType.FLOAT32
        if short.mean() < 0.1:
            possible.remove(RowType.FLOAT32)

    grids = [_grid(each) for each in tests]
    off_grid = [each for each, grid in zip(tests, grids, strict=True) if grid is None]
    on_grid = [(each, grid) for each, grid in zip(tests, grids, strict=True) if grid is not None]
    costs = _costs_as_values(off_grid, possible)
    for rows in possible:
        costs[rows] = np.concatenate(
            [costs[rows], *(_costs(each, grid, rows) for each, grid in on_grid)]
        )

    def beats(one: RowType, other: RowType, doubt: float = 1.0) -> bool:
        lead = costs[other] - costs[one]
        return bool(lead.sum() > doubt * (1 + math.sqrt((lead**2).sum())))

    usual = RowType.FLOAT32 if sums and RowType.FLOAT32 in possible else RowType.FLOAT64
    if RowType.FLOAT32 in possible and not sums:
        if beats(RowType.FLOAT32, RowType.FLOAT64):
            usual = RowType.FLOAT32
        elif not beats(RowType.FLOAT64, RowType.FLOAT32) and any(
            _differ(*each) for each in on_grid
        ):
            raise KeyNeeded(
                f"its {scaler.saved.name} does not show which type it was fitted on, and that "
                "decides on which side of a threshold some ordinary values fall",
                "fitted_on",
                ["float64", "float32"],
            )
    return RowType.WIDENED if beats(RowType.WIDENED, usual, doubt=2.0) else usual


def _sums_are_float32(scaler: Saved) -> bool | None:
    """What StandardScaler's means show. A sum of float32s ends far above a float64's last bit.

    Sums of whole numbers show nothing, and nor do those of very many rows.
    """
    if scaler.name != "StandardScaler" or scaler.get("var_") is None:
        return None
    mean, spread = scaler.numbers("mean_"), np.sqrt(scaler.numbers("var_"))
    counts = scaler.get("n_samples_seen_")
    sums = abs(
        mean
        * (
            counts
            if isinstance(counts, np.ndarray | np.number)
            else scaler.field("n_samples_seen_", float)
        )
    )
    # Multiplying by the count may have moved the last two bits.
    last = np.spacing(sums)
    eighths = np.round(np.nan_to_num(sums / last) / 8).astype(np.int64)
    lowest_bit = 8 * last * (eighths & -eighths)
    usual_bit = np.spacing((abs(mean) + spread).astype(np.float32)).astype(np.float64)
    least_bit = usual_bit * 2.0**-16
    float32 = (lowest_bit >= np.maximum(least_bit, 2**11 * last)) & (lowest_bit <= 8 * usual_bit)
    float64 = (sums > 0) & (lowest_bit < np.minimum(least_bit, 2**8 * last)) | (sums > 0) & (
        lowest_bit < least_bit / 2**8
    )
    lead = np.count_nonzero(float32) - np.count_nonzero(float64)
    return None if lead == 0 else bool(lead > 0)


def _grid(tests: _Tests) -> tuple[Floats, float] | None:
    """For rounded readings: twice each threshold in their steps, and the steps in a unit."""
    # Some thresholds stand apart, such as those that part missing values from all others.
    step = grid_step(2 * tests.raw, 2 * tests.slack, share=0.8)
    if step is None:
        return None
    doubled = np.round(2 * tests.raw / step)
    doubled[abs(doubled * step - 2 * tests.raw) > 2 * tests.slack] = np.nan
    return doubled, round(1 / step)


def _reproduced(tests: _Tests, low: Floats, high: Floats) -> NDArray[np.bool_]:
    """Whether each threshold is the middle of the scaled values in its row of `low` and `high`."""
    middle, thresholds = (low + high) / 2, tests.thresholds[:, None]
    nearest = thresholds.astype(np.float32)
    if np.allclose(nearest, thresholds, rtol=1e-14, atol=1e-40):
        middle = middle.astype(np.float32).astype(np.float64)
    return np.asarray(abs(middle - thresholds) <= 1e-12 * (1 + abs(thresholds)))


def _costs(tests: _Tests, grid: tuple[Floats, float], rows: RowType) -> Floats:
    """For each threshold, how far apart two readings must be for it to be their scaled middle."""
    doubled, per_unit = grid
    known = doubled[~np.isnan(doubled)].astype(np.int64)
    coarse = max(1, np.gcd.reduce(known)) if len(known) >= 8 else 1
    apart = coarse * np.maximum(0, 2 * np.arange(_REACH) - doubled[:, None] / coarse % 2)
    low, high = (
        tests.seen(rows, (doubled[:, None] + side) / 2 / per_unit) for side in (-apart, apart)
    )
    found = _reproduced(tests, low, high)
    return np.where(found.any(axis=1), np.log(1 + found.argmax(axis=1)), _UNEXPLAINED)


def _costs_as_values(tests: list[_Tests], possible: list[RowType]) -> dict[RowType, Floats]:
    """XGBoost's thresholds are scaled training values, and few float32s are scaled float32s."""
    costs: dict[RowType, list[Floats]] = {rows: [np.empty(0)] for rows in possible}
    for each in tests:
        nearest = each.raw.astype(np.float32)[:, None]
        near = nearest + np.spacing(nearest) * np.arange(-3.0, 4.0)
        for rows in possible:
            if rows is RowType.FLOAT64:
                gap = np.ptp(each.columns[rows].seen(near.ravel()).reshape(near.shape), axis=1) / 6
                chance = np.spacing(abs(each.thresholds).astype(np.float32)) / gap
                costs[rows].append(-np.log(np.clip(chance, 1e-3, 1)))
            else:
                # Where many values are scaled to each float32, some are scaled to the threshold.
                seen = each.seen(rows, near)
                spans = (seen.min(axis=1) < each.thresholds) & (each.thresholds < seen.max(axis=1))
                found = _reproduced(each, seen, seen).any(axis=1) | ~spans
                costs[rows].append(np.where(found, 0, _UNEXPLAINED))
    joined = {rows: np.concatenate(parts) for rows, parts in costs.items()}
    others = [each for rows, each in joined.items() if rows is not RowType.FLOAT64]
    are_values = any(np.count_nonzero(each) <= len(each) / 20 for each in others)
    return joined if are_values else dict.fromkeys(possible, np.empty(0))


def _differ(tests: _Tests, grid: tuple[Floats, float]) -> bool:
    """Whether the row type decides the side of a reading that lies on a threshold."""
    doubled, per_unit = grid
    readings = np.where(doubled % 2 == 0, doubled / 2 / per_unit, np.nan)
    one, other = (
        tests.seen(rows, readings) <= tests.thresholds
        for rows in (RowType.FLOAT64, RowType.FLOAT32)
    )
    return bool((one != other).any())
