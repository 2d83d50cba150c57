"""From a data file's numbers to what the firmware would pass. Enter at `as_input`.

With `scale`, a file may hold counts or values in the model's units. `holds_counts` tells which.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest, silent_floats
from flashforest.forest.input_type import InputType
from flashforest.project.typical_rows import Columns

#: A reading is ruled out where the other agrees this many times as well with the thresholds.
_DECISIVE = 4


def as_input(columns: Columns, input_type: InputType, scales: Any = None) -> NDArray[Any]:
    """The rows in the input's type. With `scales` they are rounded from the model's units."""
    with silent_floats():
        if input_type.is_float:
            return columns.values.astype(np.float32)
        counts = columns.values if scales is None else np.rint(columns.values / scales)
    bounds = np.iinfo(input_type.dtype)
    fits = (counts == np.floor(counts)) & (counts >= bounds.min) & (counts <= bounds.max)
    for row, column in np.argwhere(~fits)[:1]:
        value, count = columns.values[row, column], counts[row, column]
        cell = "a missing value" if np.isnan(value) else f"{value:.15g}"
        if scales is not None and np.isfinite(count):
            cell += f", which is {count:.15g} counts,"
        hint = "; for fractions, say what one count is with `scale`" if 0 < count % 1 < 1 else ""
        raise columns.error(
            row,
            column,
            f"{cell} does not fit input: {input_type.value}, which takes whole numbers from "
            f"{bounds.min} to {bounds.max}{hint}",
        )
    return counts.astype(input_type.dtype)


def holds_counts(
    columns: Columns, input_type: InputType, scales: NDArray[np.float64], scaled: Forest
) -> bool | None:
    """Whether the file has counts and not the model's units. None if it could be either."""
    with silent_floats():
        readings = columns.values, np.rint(columns.values / scales)
    if np.array_equal(*readings, equal_nan=True):
        return True
    as_counts, as_units = (_agreement(scaled, rows, scales != 1) for rows in readings)
    if max(as_counts, as_units) > _DECISIVE * min(as_counts, as_units):
        return as_counts > as_units
    bounds = np.iinfo(input_type.dtype)
    if (columns.values != np.floor(columns.values)).any():
        return False
    return True if readings[1].min() < bounds.min or readings[1].max() > bounds.max else None


def _agreement(forest: Forest, counts: NDArray[np.float64], differs: NDArray[np.bool_]) -> float:
    """How far the rows and the thresholds span the same range, from 0 to 1.

    Thresholds lie among the training rows, so typical rows in the wrong units miss them.
    """
    overlaps = []
    finite = np.isfinite(forest.threshold)
    tested, thresholds = forest.feature[finite], forest.whole_threshold[finite]
    for feature in np.intersect1d(tested, np.flatnonzero(differs)):
        cuts, values = thresholds[tested == feature], counts[:, feature]
        spans = np.array([[cuts.min(), cuts.max() + 1], [values.min(), values.max() + 1]])
        shared = spans[:, 1].min() - spans[:, 0].max()
        overlaps.append(max(shared, 0) / np.ptp(spans))
    return float(np.mean(overlaps)) if overlaps else 0.0
