"""Reads a manifest's `data` file as the rows that the firmware would pass."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.input_type import InputType
from flashforest.tables import Table


def read_rows(path: Path, names: Sequence[str], input_type: InputType) -> NDArray[Any]:
    """The named columns, in that order and of the input's type."""
    table = Table(path, names)
    rows = table.read(names)
    numbers = rows.numbers
    if not input_type.is_float:
        bounds = np.iinfo(input_type.dtype)
        fits = (numbers == np.floor(numbers)) & (numbers >= bounds.min) & (numbers <= bounds.max)
        if not fits.all():
            row, column = np.argwhere(~fits)[0]
            value = numbers[row, column]
            cell = "a missing value" if np.isnan(value) else f"{value:.15g}"
            raise table.error(
                int(rows.lines[row]),
                names[column],
                f"{cell} does not fit input: {input_type.value}, which takes whole numbers from "
                f"{bounds.min} to {bounds.max}",
            )
    with np.errstate(over="ignore"):
        return numbers.astype(input_type.dtype)
