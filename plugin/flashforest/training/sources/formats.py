"""One file of training data, CSV or .npy. Both kinds have the same methods."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.data.csv_table import CHUNK_SIZE, Table
from flashforest.data.numbers import is_missing, is_number
from flashforest.errors import FlashforestError
from flashforest.training.sources.source import VALUE_COST, is_gap, is_word

#: Bytes of memory for each character of CSV in a chunk.
_CSV_COST = 48
_SAMPLE_CHARACTERS, _SAMPLE_ROWS = 1 << 12, 8
#: Times, dates and numbers with a unit or a separator, which would make poor categories.
_NEARLY_A_NUMBER = re.compile(r"\W{0,2}\d+([.,:/' ]\d|-\d+-\d)")


class Block(NamedTuple):
    #: One row for each column that was asked for.
    numbers: NDArray[Any]
    text: list[list[str]]
    #: Takes a row, a column's name and the cause.
    error: Callable[[int, str, str], FlashforestError]


class Kinds(NamedTuple):
    """What a file's first rows suggest."""

    text_features: list[str]
    target_is_text: bool
    expected_rows: int


class CsvFile:
    has_names = True

    def __init__(self, path: Path, wanted: Sequence[str]) -> None:
        self.path, self._table = path, Table(path, wanted)
        self.columns = self._table.columns

    def column(self, name: str) -> str:
        """The file's own spelling of a column."""
        return self._table.column_name(name)

    def kinds(self, features: Sequence[str], target: str) -> Kinds:
        columns: list[list[str]] = [[] for _ in range(len(features) + 1)]
        for rows in self._table.chunks(text=[*features, target], size=_SAMPLE_CHARACTERS):
            for column, cells in zip(columns, rows.text, strict=True):
                column += cells
            if len(columns[0]) >= _SAMPLE_ROWS:
                break
        text = [name for name, cells in zip(features, columns, strict=False) if _are_names(cells)]
        labels = {cell for cell in columns[-1] if not is_gap(cell)}
        # Numbers with a stray word among them are more likely a slip than labels.
        is_wordy = sum(map(is_word, labels)) >= max(1, len(labels) / 2)
        characters = sum(len(cell) + 1 for column in columns for cell in column)
        return Kinds(text, is_wordy, self.path.stat().st_size * len(columns[0]) // characters)

    def blocks(self, numbers: Sequence[str], text: Sequence[str], memory: int) -> Iterator[Block]:
        for rows in self._table.chunks(numbers, text, min(memory // _CSV_COST, 2 * CHUNK_SIZE)):
            yield Block(rows.numbers.T, rows.text, partial(self._error, rows.lines))

    def _error(self, lines: NDArray[Any], row: int, name: str, cause: str) -> FlashforestError:
        return self._table.error(lines[row], name, cause)


def _are_names(cells: Sequence[str]) -> bool:
    known = [cell for cell in cells if not is_missing(cell)]
    names = [cell for cell in known if not is_number(cell) and not _NEARLY_A_NUMBER.match(cell)]
    # One word above empty cells is more likely a unit.
    return 2 * len(names) > max(len(known), 2)


class NpyFile:
    """A table of numbers, whose columns go by number from 0, or records with named fields."""

    def __init__(self, path: Path, wanted: Sequence[str]) -> None:
        try:
            # The map serves only to read the header: mapped pages would count as memory.
            array = np.lib.format.open_memmap(path, "r")
        except OSError:
            raise
        except Exception as error:  # numpy's header parser lets several kinds through.
            raise FlashforestError(
                f"{path}: this is not a whole .npy of numbers: {error}"
            ) from None
        names = array.dtype.names
        if array.ndim != (1 if names else 2) or not array.size:
            raise FlashforestError(f"{path}: its shape is {array.shape}; expected rows of columns")
        if not names and array.shape[1] > limits.MAX_FEATURES + 1:
            raise FlashforestError(f"{path}: it has more than {limits.MAX_FEATURES:,} features")
        self.path, self._array, self.has_names = path, array, bool(names)
        self.columns = tuple(names or map(str, range(array.shape[1])))

    def column(self, name: str) -> str:
        if name in self.columns:
            return name
        with suppress(ValueError, IndexError):
            return self.columns[int(name.removeprefix("f"))]
        named = f", or one of {', '.join(self.columns[:8])}" if self.has_names else ""
        raise FlashforestError(
            f"{self.path}: there is no column {name!r}; "
            f"give a number from 0 to {len(self.columns) - 1}, or -1 for the last{named}"
        )

    def kinds(self, features: Sequence[str], target: str) -> Kinds:
        text = [name for name in features if self._type(name).kind in "US"]
        return Kinds(text, self._type(target).kind in "US", len(self._array))

    def blocks(self, numbers: Sequence[str], text: Sequence[str], memory: int) -> Iterator[Block]:
        array, width, names = self._array, len(self.columns), [*numbers, *text]
        for name in names:
            if self._type(name).kind not in ("biufUS" if name in text else "biuf"):
                raise FlashforestError(
                    f"{self.path}: column {name} holds {self._type(name)}, not numbers"
                )
        step = max(1, memory // max(VALUE_COST * width, 4 * array.itemsize))
        with self.path.open("rb") as file:

            def items(first: int, count: int) -> NDArray[Any]:
                file.seek(array.offset + first * array.itemsize)
                return np.frombuffer(file.read(count * array.itemsize), array.dtype, count)

            for start in range(0, len(array), step):
                count = min(step, len(array) - start)
                part: Any
                if self.has_names:
                    part = items(start, count)
                elif array.flags.c_contiguous:
                    rows = items(start * width, count * width).reshape(count, width)
                    part = dict(zip(self.columns, rows.T, strict=True))
                else:
                    part = {name: items(int(name) * len(array) + start, count) for name in names}
                values = np.array([part[name] for name in numbers]).reshape(len(numbers), count)
                cells = [_as_text(part[name]) for name in text]
                yield Block(values, cells, partial(self._error, start))

    def _type(self, name: str) -> np.dtype[Any]:
        kind: np.dtype[Any] = self._array.dtype
        return kind[name] if self.has_names else kind

    def _error(self, start: int, row: int, name: str, cause: str) -> FlashforestError:
        return FlashforestError(f"{self.path}: row {start + row}, column {name}: {cause}")


def _as_text(column: NDArray[Any]) -> list[str]:
    if column.dtype.kind == "S":
        column = np.char.decode(column, "utf-8", "backslashreplace")
    if column.dtype.kind == "U":
        return [cell.strip() for cell in column.tolist()]
    return [str(number).removesuffix(".0") for number in column.tolist()]
