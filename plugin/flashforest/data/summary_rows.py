"""Notices a row of totals or means at either end of a table, which would pass for data."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)
_MEAN = re.compile(r"(average|avg|mean):?", re.IGNORECASE)
#: A spreadsheet saves a total as it shows it, rounded.
_ROUNDING = 1e-3
#: With fewer other values than this, a column could add up by chance.
_FEWEST_VALUES = 5


class _End(NamedTuple):
    line: int
    numbers: NDArray[np.float64]
    #: The chunk that holds it, and the lines before that.
    block: str
    before: int


class SummaryRows:
    """Give it every chunk with `add`, and then ask `find`."""

    def __init__(self, column_count: int, separator: str) -> None:
        self._separator = separator
        self._sums, self._values, self._nonzero = np.zeros((3, column_count))
        self._ends: list[_End] = []

    def add(
        self, numbers: NDArray[np.float64], lines: NDArray[np.int64], block: str, before: int
    ) -> None:
        """`block` is the text of these rows, and `before` the number of lines above it."""
        known = np.isfinite(numbers)
        with np.errstate(over="ignore", invalid="ignore"):
            self._sums += numbers.sum(axis=0, where=known)
        self._values += known.sum(axis=0)
        self._nonzero += (known & (numbers != 0)).sum(axis=0)
        first, last = (_End(int(lines[at]), numbers[at].copy(), block, before) for at in (0, -1))
        self._ends = [self._ends[0] if self._ends else first, last]

    def find(self, all_lines: Callable[[], Iterable[str]]) -> tuple[int, str] | None:
        """The line of such a row, and what it is."""
        for end in reversed(self._ends):
            text = end.block.split("\n")[end.line - end.before - 1 :][:1]
            for word in self._cells("".join(text)):
                is_mean = _MEAN.fullmatch(word) and self._matches(end, self._values - 1)
                # A word that other rows have too is a label.
                if (is_mean or _TOTAL.fullmatch(word)) and self._is_alone(word, all_lines()):
                    return end.line, f"the row {word!r} sums up the others"
            if self._matches(end, np.ones(1)):
                return end.line, "this row holds the totals of the others"
        return None

    def _matches(self, end: _End, divisor: NDArray[np.float64]) -> bool:
        """Whether most of the row's numbers are the sums of the other rows', over `divisor`."""
        telling = np.isfinite(end.numbers) & (self._nonzero > _FEWEST_VALUES)
        with np.errstate(all="ignore"):
            others = (self._sums - end.numbers) / divisor
            equal = (abs(end.numbers - others) <= _ROUNDING * abs(others)) & (others != 0)
        # One small whole number is too easily the sum of others of both signs.
        is_plain = equal[telling].sum() > 1 or (abs(others) > self._nonzero)[telling].all()
        return bool(is_plain and 2 * equal[telling].sum() > telling.sum())

    def _is_alone(self, word: str, lines: Iterable[str]) -> bool:
        rows = (line for line in lines if word in line and word in self._cells(line))
        next(rows, None)
        return next(rows, None) is None

    def _cells(self, line: str) -> list[str]:
        return [cell.strip(' "\n') for cell in line.split(self._separator)]
