"""Finds whether a pipeline's scalers were fitted on float32. Enter at `settle_row_types`.

scikit-learn scales float32 rows in float32. A threshold is often a scaled training value, or the
very middle of two, so a row that repeats such a value changes sides with the last bit. Where no
field has the type, the scaler's means and the trees' thresholds still show it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from flashforest.forest.reading import Reading
from flashforest.forest.thresholds import Precision, nodes_by_feature
from flashforest.readers.columns import Column, Floats, raw_limits
from flashforest.readers.containers.saved import Saved
from flashforest.readers.ensemble import Ensemble
from flashforest.readers.sklearn.evidence import Tests, by_scaler_alone, likeliest
from flashforest.readers.sklearn.scalers import RowType, Scaler
from flashforest.readers.sklearn.traces import Trace

# A sample this large leaves no doubt that a larger one would settle.
_MOST_COLUMNS, _MOST_THRESHOLDS = 32, 150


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
        if len(options) > 1 and ensemble.is_folded:
            rows = by_scaler_alone(list(options), chain[0].saved)
        elif len(options) > 1:
            tested = [at for at in places if at in thresholds and not traces[at].is_discrete]
            tested = sorted(tested, key=lambda at: -len(thresholds[at]))[:_MOST_COLUMNS]
            columns = [
                {rows: traces[at].column(each) for rows, each in options.items()} for at in tested
            ]
            tests = _sampled(columns, [thresholds[at] for at in tested], ensemble.precision)
            rows = likeliest(list(options), chain[0].saved, tests)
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
        return [RowType.FLOAT64, RowType.WIDENED]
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
) -> list[Tests]:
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
            tests.append(Tests(sample[usable], raw[usable], slack, each, precision))
    return tests
