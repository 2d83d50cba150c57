"""Reads a manifest's `data` file as the rows that the firmware would pass."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.data.csv_table import Rows, Table
from flashforest.data.numbers import is_missing
from flashforest.forest import Forest
from flashforest.forest.input_type import InputType
from flashforest.support.wording import suggestion


def read_rows(path: Path, forest: Forest, input_type: InputType) -> NDArray[Any]:
    """The forest's features, in its order and of the input's type."""
    names = forest.feature_names
    levels: dict[str, dict[str, int]] = {}
    for feature, level, code in forest.categories:
        levels.setdefault(feature, {})[level] = code
    table = Table(path, names)
    numeric = [name for name in names if name not in levels]
    rows = table.read(numeric, list(levels), most=limits.MAX_DATA_VALUES // len(names))
    numbers = np.empty((len(rows.lines), len(names)))
    numbers[:, [name not in levels for name in names]] = rows.numbers
    for (name, codes), cells in zip(levels.items(), rows.text, strict=True):
        numbers[:, names.index(name)] = _coded(table, rows, name, cells, codes)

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


def _coded(
    table: Table, rows: Rows, name: str, cells: list[str], codes: dict[str, int]
) -> list[float]:
    """A factor's cells as codes. A cell may hold the code itself, unless levels are numbers too."""
    known: dict[str, float] = {level.strip().removesuffix(".0"): n for level, n in codes.items()}
    if not any(level.lstrip("-").isdigit() for level in known):
        known |= {str(code): code for code in codes.values()}
    known |= codes
    column = []
    for line, cell in zip(rows.lines.tolist(), cells, strict=True):
        code = known.get(cell, known.get(cell.removesuffix(".0")))
        if code is None and not is_missing(cell):
            hint = suggestion(cell, codes)
            raise table.error(line, name, f"{cell[:80]!r} is not one of the model's levels; {hint}")
        column.append(math.nan if code is None else code)
    return column
