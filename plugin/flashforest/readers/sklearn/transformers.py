"""Follows each column through the steps before a model. Enter at `trace_steps`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest.checks import check_count, check_limit
from flashforest.readers.columns import Lookup, check_columns
from flashforest.readers.containers.saved import Saved, object_array, plain_values
from flashforest.readers.sklearn import encoders, selectors
from flashforest.readers.sklearn.fields import check_version, describe, input_names
from flashforest.readers.sklearn.pipelines import MOST_STEPS, steps_of
from flashforest.readers.sklearn.scalers import ARITHMETIC, Scaler
from flashforest.readers.sklearn.traces import Scaled, TextFill, Trace
from flashforest.support.wording import printable

_KNOWN = (
    *ARITHMETIC,
    *encoders.ENCODERS,
    *selectors.SELECTORS,
    "SimpleImputer",
    "ColumnTransformer",
)


@dataclass
class Table:
    """What the model after some steps is given."""

    feature_count: int
    traces: list[Trace]
    #: By feature, the text that its codes stand for.
    levels: dict[int, list[Any]] = field(default_factory=dict)
    extents: dict[int, float] = field(default_factory=dict)
    #: Of all steps together, which measures the work.
    columns_read: int = 0

    @property
    def is_sparse(self) -> bool:
        return any(trace.is_sparse for trace in self.traces)


def trace_steps(steps: Sequence[Saved], is_sparse: bool) -> Table:
    count = _checked_inputs(steps[0])
    table = Table(count, [Trace(at, is_sparse=is_sparse) for at in range(count)])
    table.traces = _through(steps, table.traces, table)
    return table


def _checked_inputs(step: Saved) -> int:
    if step.package != "sklearn" or step.name not in _KNOWN:
        name = step.name if step.package in ("sklearn", "flashforest") else printable(step.origin)
        raise FlashforestError(
            f"the pipeline step {name} is not supported; scalers, feature selectors, "
            "SimpleImputer, ordinal and one-hot encoders and a ColumnTransformer of them are. "
            "Compute it in the firmware, and save the steps after it"
        )
    check_version(step)
    # In 0.24 an encoder did not count its inputs, nor did a selector that was fitted beforehand.
    if step.get("n_features_in_") is not None:
        count = step.field("n_features_in_", int)
    elif step.get("categories_") is not None:
        count = len(step.field("categories_", list))
    elif step.name == "SelectFromModel":
        count = len(selectors.support(step))
    else:
        raise FlashforestError(f"{step.name} is not fitted; call fit() first")
    check_count(count, limits.MAX_FEATURES, "features")
    return count


def _through(steps: Sequence[Saved], traces: list[Trace], table: Table) -> list[Trace]:
    for step in steps:
        table.columns_read += len(traces) + 1
        check_count(table.columns_read, limits.MAX_PARSE_STEPS, "columns in all its steps")
        check_columns(len(traces), _checked_inputs(step))
        if step.name in ARITHMETIC:
            traces = _scaled(step, traces, table)
        elif step.name in encoders.ENCODERS:
            traces = encoders.encoded(step, traces, table.levels)
        elif step.name == "SimpleImputer":
            traces = _imputed(step, traces)
        elif step.name == "ColumnTransformer":
            traces = _side_by_side(step, traces, table)
        else:
            marked = zip(traces, selectors.support(step), strict=True)
            traces = [trace for trace, is_kept in marked if is_kept]
    return traces


def _joined_type(traces: Sequence[Trace]) -> bool | None:
    """A table is float32 only if every column is."""
    types = {trace.is_float32 for trace in traces}
    return False if False in types else None if None in types else True


def _scaled(step: Saved, traces: list[Trace], table: Table) -> list[Trace]:
    scaler = Scaler(step, len(traces), any(trace.is_sparse for trace in traces))
    if scaler.is_float32 is None:
        scaler.is_float32 = _joined_type(traces)
    for at, trace in enumerate(traces):
        if not trace.scalers and not trace.is_discrete:
            table.extents[trace.feature] = scaler.extent(at)
    return [
        trace.then(Scaled(scaler, at), is_float32=scaler.is_float32)
        for at, trace in enumerate(traces)
    ]


def imputer_parts(imputer: Saved) -> tuple[float, list[Any], list[int]]:
    """The number that counts as missing, each column's filling, and the columns to flag.

    The firmware passes NaN for missing text, however the data spelt it.
    """
    marker, fills = imputer.get("missing_values"), imputer.field("statistics_", np.ndarray)
    if fills.dtype.kind == "f" and _fitted_type(imputer) == np.float32:
        fills = fills.astype(np.float32)
    listed = plain_values(fills, "filling")
    is_number = isinstance(marker, int | float | np.number)
    indicator = imputer.get("indicator_")
    flagged = [] if indicator is None else describe(indicator).numbers("features_").tolist()
    return float(marker) if is_number else np.nan, listed, flagged


def _fitted_type(imputer: Saved) -> np.dtype[Any] | None:
    recorded = imputer.get("_fit_dtype")  # since 1.1
    return recorded if isinstance(recorded, np.dtype) else None


def _imputed(step: Saved, traces: list[Trace]) -> list[Trace]:
    marker, fills, flagged = imputer_parts(step)
    fitted = _fitted_type(step)
    is_float32 = _joined_type(traces) if fitted is None else fitted == np.float32

    def replacing(value: float, other: float | None = None) -> Lookup:
        if marker != marker:
            return Lookup(nan=value, other=other)
        return Lookup({marker: value}, np.nan if other is None else other, other)

    columns = []
    for trace, fill in zip(traces, fills, strict=True):
        # A column that was never seen has NaN for its filling, and is dropped.
        if fill == fill or step.get("keep_empty_features"):
            stage = replacing(float(fill)) if isinstance(fill, int | float) else TextFill(fill)
            columns.append(trace.then(stage, is_float32=is_float32))
    return columns + [traces[at].then(replacing(1, 0), is_float32=is_float32) for at in flagged]


def column_parts(step: Saved) -> Iterator[tuple[list[Saved], list[int]]]:
    """Each part of a ColumnTransformer that gives anything: its steps, and the columns it takes."""
    parts = step.field("transformers_", list)
    check_count(len(parts), 10 * MOST_STEPS, "parts in a ColumnTransformer")
    if step.get("transformer_weights"):
        raise FlashforestError("transformer_weights is not supported; trees gain nothing by it")
    for name, transformer, listed in parts:
        is_dropped = isinstance(transformer, str) and transformer == "drop"
        if not is_dropped and (columns := _columns(step, name, listed)):
            yield steps_of([transformer], needs_last=False), columns


def _columns(step: Saved, name: str, listed: Any) -> list[int]:
    count = step.field("n_features_in_", int)
    if step.get("_transformer_to_input_indices") is not None:  # since 1.0
        listed = step.field("_transformer_to_input_indices", dict)[name]
    elif isinstance(listed, Saved) and listed.name == "_new_Index":
        listed = listed.arguments[1]["data"]
    elif isinstance(listed, Saved) and listed.name == "slice":
        if any(isinstance(end, str) for end in listed.arguments):
            raise FlashforestError("a slice of column names needs scikit-learn 1.0; list them")
        listed = list(range(count)[slice(*listed.arguments)])
    if not len(listed):
        return []
    chosen = plain_values(object_array(list(listed), [len(listed)]), "column")
    if all(isinstance(each, bool) for each in chosen):
        return np.flatnonzero(chosen).tolist()
    names = input_names(step) if any(isinstance(each, str) for each in chosen) else []
    return [names.index(each) if isinstance(each, str) else range(count)[each] for each in chosen]


def _side_by_side(step: Saved, traces: list[Trace], table: Table) -> list[Trace]:
    joined: list[Trace] = []
    for steps, columns in column_parts(step):
        joined += _through(steps, [traces[at] for at in columns], table)
        check_limit(len(joined), limits.MAX_FEATURES, "columns")
    is_float32, is_sparse = _joined_type(joined), bool(step.field("sparse_output_", int))
    return [replace(each, is_float32=is_float32, is_sparse=is_sparse) for each in joined]
