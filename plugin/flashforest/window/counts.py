"""From a file's numbers to the integers that firmware would pass. Enter at `as_counts`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.errors import FlashforestError
from flashforest.forest import silent_floats


def as_counts(
    values: NDArray[Any],
    input_type: str,
    scales: Any,
    error: Callable[[int, int, str], FlashforestError],
) -> NDArray[Any]:
    """The rows in an integer type. Unless `scales` is None, they are rounded from its units.

    `error` makes the error for a row, a column and a cause.
    """
    with silent_floats():
        counts = values if scales is None else np.rint(values / scales)
    bounds = np.iinfo(input_type)
    fits = (counts == np.floor(counts)) & (counts >= bounds.min) & (counts <= bounds.max)
    for row, column in np.argwhere(~fits)[:1]:
        value, count = float(values[row, column]), float(counts[row, column])
        cell = "a missing value" if np.isnan(value) else f"{value:.15g}"
        if scales is not None and np.isfinite(count):
            cell += f", which is {count:.15g} counts,"
        hint = "; for fractions, say what one count is with `scale`" if 0 < count % 1 < 1 else ""
        raise error(
            row,
            column,
            f"{cell} does not fit input: {input_type}, which takes whole numbers from "
            f"{bounds.min} to {bounds.max}{hint}",
        )
    return counts.astype(input_type)


def shows_counts(chunks: Iterable[NDArray[Any]], input_type: str, scales: Any) -> bool | None:
    """Whether rows are counts and not in the units of `scales`. None if they could be either."""
    if (np.asarray(scales) == 1).all():
        return True
    bounds = np.iinfo(input_type)
    for values in chunks:
        with silent_floats():
            if (values % 1 > 0).any():
                return False
            counts = np.rint(values / scales)
        if ((counts < bounds.min) | (counts > bounds.max)).any():
            return True
    return None
