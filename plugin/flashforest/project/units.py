"""From a data file's numbers to what the firmware would pass. Enter at `as_input`.

With `scale`, a file may hold counts or values in the model's units. `holds_counts` tells which.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.errors import FlashforestError
from flashforest.forest import Forest, silent_floats
from flashforest.forest.input_type import InputType
from flashforest.project.manifest import Entry
from flashforest.project.typical_rows import Columns
from flashforest.window.counts import as_counts, shows_counts

#: A reading is ruled out where the other agrees this many times as well with the thresholds.
DECISIVE = 4


def as_input(columns: Columns, input_type: InputType, scales: Any = None) -> NDArray[Any]:
    """The rows in the input's type. With `scales` they are rounded from the model's units."""
    if input_type.is_float:
        with silent_floats():
            return columns.values.astype(np.float32)
    return as_counts(columns.values, input_type.value, scales, columns.error)


def holds_counts(
    columns: Columns, input_type: InputType, scales: NDArray[np.float64], scaled: Forest
) -> bool | None:
    """Whether the file has counts and not the model's units. None if it could be either."""
    with silent_floats():
        readings = columns.values, np.rint(columns.values / scales)
    if np.array_equal(*readings, equal_nan=True):
        return True
    same, other = (agreement(scaled, rows, scales != 1, whole=True) for rows in readings)
    if max(same, other) > DECISIVE * min(same, other):
        return same > other
    return shows_counts([columns.values], input_type.value, scales)


def units_unclear(entry: Entry, path: Path) -> FlashforestError:
    """The error for a `data` file that could be in either units."""
    return entry.error(
        f"the whole numbers in {path} could be counts or values in the model's units; "
        "add data_units: counts or data_units: model",
        "data",
    )


def agreement(
    forest: Forest, rows: NDArray[np.float64], judged: NDArray[np.bool_], whole: bool = False
) -> float:
    """How far the rows and the thresholds of the `judged` features span one range, from 0 to 1.

    Thresholds lie among the training rows, so typical rows in the wrong units miss them. With
    `whole`, the thresholds are those for integer inputs.
    """
    overlaps = []
    finite = np.isfinite(forest.threshold)
    tested = forest.feature[finite]
    thresholds = (forest.whole_threshold if whole else forest.threshold)[finite]
    for feature in np.intersect1d(tested, np.flatnonzero(judged)):
        cuts, values = thresholds[tested == feature], rows[:, feature]
        spans = np.array([[cuts.min(), cuts.max() + whole], [values.min(), values.max() + whole]])
        shared = spans[:, 1].min() - spans[:, 0].max()
        overlaps.append(shared / np.ptp(spans) if shared > 0 else 0.0)
    return float(np.mean(overlaps)) if overlaps else 0.0
