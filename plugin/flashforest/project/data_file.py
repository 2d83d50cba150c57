"""A model's `data`: its rows, true answers and recorded predictions. Enter at `read_data`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.exactness.judge import predictions
from flashforest.exactness.recorded import Recorded
from flashforest.forest import Forest
from flashforest.forest.input_type import InputType
from flashforest.project.manifest import Entry
from flashforest.project.recording import Recording
from flashforest.project.typical_rows import Columns, read_answers, read_features
from flashforest.project.units import as_input, holds_counts, units_unclear
from flashforest.support.wording import printable
from flashforest.window.values import as_features

#: A value is taken for a whole count if it is this near one, as a float32's spelling is.
_ON_A_COUNT = 1e-7


@dataclass(frozen=True, eq=False)
class Data:
    #: What the firmware would pass.
    rows: NDArray[Any]
    #: As `read_answers` gives them.
    targets: NDArray[Any] | None
    recorded: Recorded | None
    #: The rows with all their digits, where the firmware passes floats.
    typed: NDArray[np.float64] | None = None


def read_data(path: Path, entry: Entry, forest: Forest, scales: NDArray[np.float64] | None) -> Data:
    """The checked file. `forest` has any `scales` folded into its thresholds for integers."""
    if forest.window:
        return _from_recording(Recording(path, entry, forest), entry, forest)
    columns = read_features(path, forest, [*entry.target, *entry.expected])
    if scales is not None and _holds_counts(columns, entry, forest, scales):
        scales = None
    rows = as_input(columns, entry.input, scales)
    targets = read_answers(columns.table, forest, entry.target) if entry.target else None
    typed = columns.values if entry.input.is_float else None
    if not entry.expected:
        return Data(rows, targets, None, typed)

    answers = read_answers(columns.table, forest, entry.expected)
    reachable = np.ones(len(rows), np.bool_)
    if scales is not None:
        reachable = np.isclose(rows * scales, columns.values, _ON_A_COUNT, 0).all(axis=1)
    recorded = Recorded(_as_in_c(forest, answers), reachable)
    _check_reading(columns, entry, forest, rows, recorded)
    return Data(rows, targets, recorded, typed)


def _from_recording(recording: Recording, entry: Entry, forest: Forest) -> Data:
    """A window's recorded prediction is on the row of its last sample."""
    recorded = None
    if entry.expected:
        table, lines = recording.table, recording.lines
        answers = _as_in_c(forest, read_answers(table, forest, entry.expected, lines))
        recorded = Recorded(answers, np.ones(len(answers), np.bool_))
        features = as_features(forest, recording.rows)
        columns = Columns(table, forest.feature_names, features, lines)
        _check_reading(columns, entry, forest, features, recorded)
    return Data(recording.rows, recording.targets, recorded)


def _as_in_c(forest: Forest, answers: NDArray[Any]) -> NDArray[Any]:
    """Places among the labels become class values."""
    if forest.output_labels:
        return np.column_stack(list(map(_as_in_c, forest.output_forests(), answers.T)))
    return np.take(forest.class_values, answers) if forest.labels else answers


def _holds_counts(
    columns: Columns, entry: Entry, forest: Forest, scales: NDArray[np.float64]
) -> bool:
    if entry.data_units:
        return entry.data_units == "counts"
    counts = holds_counts(columns, entry.input, scales, forest)
    if counts is None:
        raise units_unclear(entry, columns.table.path)
    return counts


def _check_reading(
    columns: Columns, entry: Entry, forest: Forest, rows: NDArray[Any], recorded: Recorded
) -> None:
    """Stop unless the model, as it was read, gives every recorded prediction."""
    ours = predictions(forest, rows)
    differs = recorded.differing(forest, rows, ours)
    if not recorded.reachable.all():
        # Rounding to a count may rightly change an answer, so these rows are taken as they are.
        floats = as_input(columns, InputType.FLOAT32)
        between = ~recorded.reachable
        unrounded = predictions(forest, floats)
        differs[between] = recorded.differing(forest, floats, unrounded)[between]
        ours[between] = unrounded[between]
    for row in np.flatnonzero(differs)[:1]:
        raise columns.table.error(
            int(columns.lines[row]),
            entry.expected[0],
            f"the recorded prediction is {_shown(forest, recorded.answers[row])}, but "
            f"{entry.source.name} gives {_shown(forest, ours[row])} as flashforest reads it; "
            f"{differs.sum():,} of {len(rows):,} rows differ. Either the column is from another "
            "model or from features with more digits, or the model file leaves out something that "
            "the manifest must state",
        )


def _shown(forest: Forest, answer: Any) -> str:
    if forest.output_labels:
        return ", ".join(map(_shown, forest.output_forests(), answer))
    if forest.labels:
        return repr(printable(str(forest.labels[forest.class_values.index(answer)])))
    return ", ".join(f"{value:.7g}" for value in answer)
