"""What the cells of a table mean as numbers. `csv_table` enters at `NumberReader`."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

_MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?"})
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(_MISSING, math.nan)
_MAY_BE_THOUSANDS = re.compile(r"\s*[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}\s*")
_IN_THOUSANDS = re.compile(r"\s*-?\d{1,3}([.,'\u2019\s])\d{3}(\1\d{3})*(?!\1)[.,]\d+\s*")
_SWAPPED_MARKS = str.maketrans(".,", ",.")
_WHOLE_NUMBERS = re.compile(r"[-+\d\s]*")


class BadCell(Exception):
    """A cell that is no number, or could be two. `column` counts the columns being read."""

    def __init__(self, line: int, column: int, cause: str) -> None:
        super().__init__(cause)
        self.line, self.column = line, column


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or a usual spelling of "no value"."""
    return cell.strip().lower() in _MISSING


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark, or is missing."""
    return _number(_ungrouped(cell)) is not None


def _ungrouped(cell: str) -> str:
    """The cell without its thousands separators, where a decimal mark shows what they are."""
    grouped = _IN_THOUSANDS.fullmatch(cell)
    return cell.replace(grouped[1], "") if grouped else cell


def _number(cell: str) -> float | None:
    with suppress(ValueError):
        return None if "_" in cell else float(cell.replace(",", ".").replace("\u2212", "-"))
    return _WORDS.get(cell.strip().lower())


class NumberReader:
    """Reads one file's columns, chunk after chunk, and holds the file to one decimal mark.

    `1,234` and `1.234` may each be a thousand and more. The mark that is unusual for the file's
    separator counts as decimal only once a cell such as `0,5` has proved it.
    """

    def __init__(self, column_count: int, separator: str) -> None:
        #: numpy types that read the last chunk's columns, where numpy can be left to read on.
        self.plain_types: list[str] = []
        self._separator = separator
        self._all_whole = True
        self._types = ["i8"] * column_count
        self._decimal = {"," if separator == ";" else "."}
        self._first: dict[str, tuple[int, int, str]] = {}

    def read(
        self, columns: Sequence[Sequence[str]], lines: NDArray[np.int64]
    ) -> NDArray[np.float64]:
        """The columns side by side."""
        values = np.empty((len(columns), len(lines)))
        for column, cells in enumerate(columns):
            joined = "\n".join([*cells, ""])
            try:
                values[column] = _usual_numbers(cells, joined)
            except ValueError:
                cells = list(map(_ungrouped, cells))
                joined = "\n".join([*cells, ""])
                values[column] = _any_numbers(cells, lines, column)
            if not _WHOLE_NUMBERS.fullmatch(joined):
                self._types[column] = "f8"
                self._all_whole &= bool(_WHOLE_NUMBERS.fullmatch(joined.replace(".0\n", "\n")))
            for mark in ".,":
                if mark in joined:
                    self._note_mark(mark, cells, lines, column)
        if self._is_settled(".") and self._all_whole:
            self.plain_types = ["i8"] * len(columns)
        elif self._is_settled(".") or self._swaps_marks or "f8" not in self._types:
            self.plain_types = self._types
        else:
            self.plain_types = []
        return values.T + 0.0  # -0 is 0, as it is when numpy reads it as an integer.

    def for_numpy(self, block: str) -> str:
        """Lines with their numbers respelt for `plain_types`. The wrong mark stays unreadable."""
        if self._swaps_marks:
            return block.translate(_SWAPPED_MARKS)
        if self._is_settled(".") and self._all_whole:  # numpy reads 12 six times faster than 12.0.
            return block.replace(f".0{self._separator}", self._separator).replace(".0\n", "\n")
        return block

    def finish(self) -> None:
        """Refuse a mark that the whole file has left in doubt."""
        for mark, (line, column, cell) in self._first.items():
            if mark not in self._decimal:
                raise BadCell(
                    line,
                    column,
                    f"{cell!r} could have decimals or be {cell.replace(mark, '')}; save the file "
                    "with commas between cells, decimal points and no thousands separators",
                )

    @property
    def _swaps_marks(self) -> bool:
        return self._is_settled(",") and self._separator != ","

    def _is_settled(self, mark: str) -> bool:
        return mark in self._first and mark in self._decimal

    def _note_mark(
        self, mark: str, cells: Sequence[str], lines: NDArray[np.int64], column: int
    ) -> None:
        if mark not in self._first:
            row = next(row for row, cell in enumerate(cells) if mark in cell)
            cell = cells[row].strip()
            for other_line, _, other in self._first.values():
                raise BadCell(
                    lines[row],
                    column,
                    f"{cell!r} and {other!r} on line {other_line} have different decimal marks; "
                    "use one mark and no thousands separators",
                )
            self._first[mark] = (lines[row], column, cell)
        if mark not in self._decimal and any(
            mark in cell and not _MAY_BE_THOUSANDS.fullmatch(cell) for cell in cells
        ):
            self._decimal.add(mark)


def _usual_numbers(cells: Sequence[str], joined: str) -> NDArray[np.float64]:
    """`_any_numbers`, faster, for cells that are empty or that Python reads; else ValueError."""
    if "_" in joined:
        raise ValueError("Python would read 2024_01 as a number")
    number_of = {cell: float(cell.replace(",", ".") or "nan") for cell in set(cells)}
    return np.fromiter(map(number_of.__getitem__, cells), np.float64, len(cells))


def _any_numbers(
    cells: Sequence[str], lines: NDArray[np.int64], column: int
) -> NDArray[np.float64]:
    numbers = list(map(_number, cells))
    if None in numbers:
        row = numbers.index(None)
        cell = cells[row].strip()[:40]
        grouped = re.fullmatch(r"-?\d+([.,'\s]\d+)+", cell)
        hint = "; save it without thousands separators" if grouped else ""
        raise BadCell(lines[row], column, f"{cell!r} is not a number{hint}")
    return np.array(numbers, np.float64)
