"""Reads a CSV file as a forest's features and answers. Enter at `read_features`, `read_answers`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.data.csv_table import Table
from flashforest.data.numbers import is_missing
from flashforest.errors import FlashforestError
from flashforest.forest import Forest, Label, Task
from flashforest.support.wording import suggestion


@dataclass(frozen=True, eq=False)
class Columns:
    """Numbers from a file, which can point back at any of their cells."""

    table: Table
    names: tuple[str, ...]
    values: NDArray[np.float64]
    lines: NDArray[np.int64]

    def error(self, row: int, column: int, cause: str) -> FlashforestError:
        return self.table.error(int(self.lines[row]), self.names[column], cause)


def read_features(path: Path, forest: Forest, others: Sequence[str] = ()) -> Columns:
    """The forest's features in its order, with levels as codes. The file must have `others` too."""
    names = forest.feature_names
    levels: dict[str, dict[str, int]] = {}
    for feature, level, code in forest.categories:
        levels.setdefault(feature, {})[level] = code
    table = Table(path, list(dict.fromkeys([*names, *others])))
    numeric = [name for name in names if name not in levels]
    rows = table.read(numeric, list(levels), most=limits.MAX_DATA_VALUES // len(names))
    columns = Columns(table, names, np.empty((len(rows.lines), len(names))), rows.lines)
    columns.values[:, [name not in levels for name in names]] = rows.numbers
    for (name, codes), cells in zip(levels.items(), rows.text, strict=True):
        place = names.index(name)
        columns.values[:, place] = _coded(columns, place, cells, codes)
    return columns


def read_answers(
    table: Table, forest: Forest, names: Sequence[str], lines: NDArray[np.int64] | None = None
) -> NDArray[Any]:
    """For each row, the place of its label; or a row of such places or of values, one an output.

    With `lines`, only the rows that end on those lines of the file count.
    """
    count = 1 if forest.labels else len(forest.output_labels) or forest.score_count
    if len(names) != count:
        raise FlashforestError(
            f"{table.path}: the model gives {count} answer{'s' * (count > 1)} for a row, "
            f"so name as many columns, not {len(names)}"
        )
    rows = table.read(names) if forest.task is Task.REGRESSION else table.read(text=names)
    chosen = np.searchsorted(rows.lines, rows.lines if lines is None else lines)
    if forest.task is Task.REGRESSION:
        for row, column in np.argwhere(~np.isfinite(rows.numbers[chosen]))[:1]:
            line = int(rows.lines[chosen[row]])
            raise table.error(line, names[column], "the answer is missing or infinite")
        return rows.numbers[chosen]
    places = [
        _label_places(table, labels, name, [cells[row] for row in chosen], rows.lines[chosen])
        for labels, name, cells in zip(
            forest.output_labels or [forest.labels], names, rows.text, strict=True
        )
    ]
    return places[0] if forest.labels else np.column_stack(places)


def _label_places(
    table: Table, labels: Sequence[Label], name: str, cells: list[str], lines: NDArray[np.int64]
) -> NDArray[np.intp]:
    spelt = [str(label) for label in labels]
    meanings = [_meaning(label) for label in spelt]
    places = {label.strip(): place for place, label in enumerate(spelt)}
    for line, cell in zip(lines.tolist(), cells, strict=True):
        if cell not in places:
            if meanings.count(_meaning(cell)) != 1:
                hint = suggestion(cell, spelt)
                raise table.error(line, name, f"{cell[:80]!r} is not a label of the model; {hint}")
            places[cell] = meanings.index(_meaning(cell))
    return np.array([places[cell] for cell in cells], np.intp)


def _meaning(label: str) -> str | float:
    """Spreadsheets and data frames respell labels: 1 as 1.0 or 1,0, and True as TRUE or 1."""
    folded = label.strip().casefold()
    try:
        return float({"true": "1", "false": "0"}.get(folded, folded).replace(",", "."))
    except ValueError:
        return folded


def _coded(columns: Columns, place: int, cells: list[str], codes: dict[str, int]) -> list[float]:
    """A factor's cells as codes. A cell may hold the code itself, unless levels are numbers too."""
    known: dict[str, float] = {level.strip().removesuffix(".0"): n for level, n in codes.items()}
    if not any(level.lstrip("-").isdigit() for level in known):
        known |= {str(code): code for code in codes.values()}
    known |= codes
    column = []
    for row, cell in enumerate(cells):
        code = known.get(cell, known.get(cell.removesuffix(".0")))
        if code is None and not is_missing(cell):
            cause = f"{cell[:80]!r} is not one of the model's levels; {suggestion(cell, codes)}"
            raise columns.error(row, place, cause)
        column.append(math.nan if code is None else code)
    return column
