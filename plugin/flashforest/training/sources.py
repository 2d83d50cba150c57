"""Training data, chunk by chunk and as often as needed: CSV files, .npy files or arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.data.csv_table import CHUNK_SIZE, Table
from flashforest.data.numbers import is_missing, is_number
from flashforest.data.paths import expanded
from flashforest.errors import FlashforestError
from flashforest.forest import Task

#: Bytes of memory for each character of CSV, and for each value of an array, in a chunk.
_CSV_COST, _VALUE_COST = 48, 32
#: As a feature these are a number or a gap. As a target they are more likely the name of a class.
_LABEL_WORDS = frozenset({"true", "false", "none", "null"})
_SAMPLE_CHARACTERS = 1 << 12


class Chunk(NamedTuple):
    #: One row for each feature.
    features: NDArray[np.float32]
    #: Floats, or text in an array of objects.
    target: NDArray[Any]


class Source(Protocol):
    feature_names: tuple[str, ...]
    naming: str
    #: How a message names the target.
    target_place: str
    #: Bytes in one pass over its files.
    size: int
    #: A guess, for the progress bar, and a bound.
    expected_rows: int
    most_rows: int

    def chunks(self, memory: int) -> Iterator[Chunk]: ...


def open_files(
    patterns: Sequence[str], target: str, ignored: Sequence[str], task: Task | None
) -> CsvFiles | NpyFiles:
    """The files named, in that order. A folder or a pattern stands for its files, sorted."""
    paths = [path for pattern in patterns for path in expanded(pattern, (".csv", ".npy"))]
    kinds = {path.suffix.lower() == ".npy" for path in paths}
    if len(kinds) > 1:
        raise FlashforestError("give either CSV files or .npy files, not both")
    if kinds == {True}:
        return NpyFiles(paths, target, ignored)
    return CsvFiles(paths, target, ignored, task)


def _features_among(path: Path, columns: Sequence[str], others: Sequence[str]) -> list[str]:
    names = [name for name in columns if name not in others]
    if not 0 < len(names) <= limits.MAX_FEATURES:
        raise FlashforestError(
            f"{path}: it has {len(names):,} columns of features; "
            f"from 1 to {limits.MAX_FEATURES:,} will do"
        )
    return names


def _checked(
    features: NDArray[Any], target: NDArray[Any], error: Callable[[int, int, str], Exception]
) -> Chunk:
    """`error` takes a row, a feature or -1 for the target, and the cause."""
    with np.errstate(over="ignore"):
        narrowed = features.astype(np.float32, order="C")
        numbers = np.zeros(0) if target.dtype.kind == "O" else target.astype(np.float32)
    if np.isinf(narrowed).any():
        row, feature = np.argwhere(np.isinf(narrowed.T))[0]
        raise error(row, feature, f"{features[feature, row]} is beyond the range of float32")
    gaps = np.isnan(numbers)
    if target.dtype.kind == "O":
        cells = {cell for cell in set(target) if is_missing(cell) and not _is_word(cell)}
        gaps = np.array([cell in cells for cell in target] if cells else [], bool)
    for row in np.flatnonzero(gaps)[:1]:
        raise error(row, -1, "the target is missing; give it a value or remove the row")
    for row in np.flatnonzero(np.isinf(numbers))[:1]:
        raise error(row, -1, f"{target[row]} is beyond the range of float32")
    return Chunk(narrowed, target)


def _is_word(cell: str) -> bool:
    return cell.lower() in _LABEL_WORDS or not is_number(cell)


class CsvFiles:
    """Files with the same columns, in any order."""

    naming = "model"

    def __init__(
        self, paths: list[Path], target: str, ignored: Sequence[str], task: Task | None
    ) -> None:
        first = Table(paths[0], [target, *ignored])
        self.paths, self._target = paths, first.column_name(target)
        others = [self._target, *map(first.column_name, ignored)]
        self.feature_names = tuple(_features_among(paths[0], first.columns, others))
        self.target_place = f"{paths[0]}: column {self._target!r}"
        self.size = sum(path.stat().st_size for path in paths)
        self._ignored, self._task = ignored, task
        names = [*self.feature_names, self._target]
        *columns, cells = next(first.chunks(text=names, size=_SAMPLE_CHARACTERS)).text
        for name, column in zip(self.feature_names, columns, strict=True):
            if 2 * sum(map(is_number, column)) < len(column):
                try:
                    next(first.chunks([name], size=_SAMPLE_CHARACTERS))
                except FlashforestError as error:
                    raise FlashforestError(
                        f"{error}; number its values, or leave the column out with --ignore"
                    ) from None
        characters = sum(len(cell) + 1 for column in (*columns, cells) for cell in column)
        self.expected_rows = self.size * len(cells) // characters
        self.most_rows = self.size // len(first.columns)
        sample = {cell for cell in cells if _is_word(cell) or not is_missing(cell)}
        # Numbers with a stray word among them are more likely a slip than labels.
        is_wordy = sum(map(_is_word, sample)) >= max(1, len(sample) / 2)
        self._target_is_text = is_wordy if task is None else task is Task.CLASSIFICATION

    def chunks(self, memory: int) -> Iterator[Chunk]:
        for path in self.paths:
            try:
                yield from self._read(path, min(memory // _CSV_COST, 2 * CHUNK_SIZE))
            except FlashforestError as error:
                text = str(error)
                is_word = f"column {self._target!r}" in text and text.endswith("is not a number")
                if self._task or not is_word:
                    raise
                hint = "if it is a label, add --task classification"
                raise FlashforestError(f"{text}; {hint}") from None

    def _read(self, path: Path, size: int) -> Iterator[Chunk]:
        names = [*self.feature_names, self._target]
        table = Table(path, names)
        columns = set(table.columns)
        known = {name if name in columns else table.column_name(name) for name in names}
        for name in self._ignored:
            with suppress(FlashforestError):
                known.add(table.column_name(name))
        for name in sorted(columns - known)[:1]:
            raise FlashforestError(
                f"{path}: column {name!r} is not in {self.paths[0]}; leave it out with --ignore"
            )
        numbers, text = (names[:-1], names[-1:]) if self._target_is_text else (names, [])
        for rows in table.chunks(numbers, text, size):
            lines = rows.lines
            yield _checked(
                rows.numbers.T[: len(self.feature_names)],
                np.array(rows.text[0], object) if text else rows.numbers[:, -1].copy(),
                lambda row, column, cause, lines=lines: table.error(  # type: ignore[misc]
                    lines[row], names[column], cause
                ),
            )


class NpyFiles:
    """Tables of numbers, whose columns go by number from 0, or records with named fields."""

    def __init__(self, paths: list[Path], target: str, ignored: Sequence[str]) -> None:
        self.paths = paths
        self._columns = self._open(paths[0])[1]
        self._target = self._column(target)
        others = [self._target, *map(self._column, ignored)]
        self._features = _features_among(paths[0], self._columns, others)
        self.naming = "model" if self._open(paths[0])[0].dtype.names else "position"
        self.feature_names = tuple(
            name if self.naming == "model" else f"f{index}"
            for index, name in enumerate(self._features)
        )
        self.target_place = f"{paths[0]}: column {self._target}"
        self.expected_rows = self.most_rows = sum(len(self._open(path)[0]) for path in paths)
        self.size = sum(path.stat().st_size for path in paths)

    def chunks(self, memory: int) -> Iterator[Chunk]:
        for path in self.paths:
            yield from self._read(path, max(1, memory // _VALUE_COST // len(self._columns)))

    def _column(self, name: str) -> str:
        count = len(self._columns)
        if name in self._columns:
            return name
        with suppress(ValueError, IndexError):
            return self._columns[int(name.removeprefix("f"))]
        named = "" if self._columns[0] == "0" else f", or one of {', '.join(self._columns[:8])}"
        raise FlashforestError(
            f"{self.paths[0]}: there is no column {name!r}; "
            f"give a number from 0 to {count - 1}, or -1 for the last{named}"
        )

    @staticmethod
    def _open(path: Path) -> tuple[Any, list[str]]:
        """The map serves only to read the header: mapped pages would count as memory."""
        try:
            array = np.lib.format.open_memmap(path, "r")
        except Exception as error:  # numpy's header parser lets several kinds through.
            raise FlashforestError(
                f"{path}: this is not a whole .npy of numbers: {error}"
            ) from None
        names = array.dtype.names
        if array.ndim != (1 if names else 2) or not array.size:
            raise FlashforestError(f"{path}: its shape is {array.shape}; expected rows of columns")
        if not names and array.shape[1] > limits.MAX_FEATURES + 1:
            raise FlashforestError(f"{path}: it has more than {limits.MAX_FEATURES:,} features")
        return array, list(names or map(str, range(array.shape[1])))

    def _read(self, path: Path, step: int) -> Iterator[Chunk]:
        array, columns = self._open(path)
        if columns != self._columns:
            raise FlashforestError(f"{path}: its columns are not those of {self.paths[0]}")
        names = [*self._features, self._target]
        for name in names:
            kind = array.dtype[name] if array.dtype.names else array.dtype
            is_label = name == self._target and array.dtype.names and kind.kind in "US"
            if kind.kind not in "biuf" and not is_label:
                raise FlashforestError(f"{path}: column {name} holds {kind}, not numbers")
        with path.open("rb") as file:

            def items(first: int, count: int) -> NDArray[Any]:
                file.seek(array.offset + first * array.itemsize)
                return np.frombuffer(file.read(count * array.itemsize), array.dtype, count)

            for start in range(0, len(array), step):
                count, width = min(step, len(array) - start), len(columns)
                part: Any
                if array.dtype.names:
                    part = items(start, count)
                elif array.flags.c_contiguous:
                    rows = items(start * width, count * width).reshape(count, width)
                    part = dict(zip(columns, rows.T, strict=True))
                else:
                    part = {name: items(int(name) * len(array) + start, count) for name in names}
                target = part[self._target]
                if target.dtype.kind == "S":
                    target = np.char.decode(target, "utf-8", "backslashreplace")
                yield _checked(
                    np.array([part[name] for name in self._features]),
                    target.astype(object if target.dtype.kind == "U" else np.float64),
                    lambda row, column, cause, start=start: FlashforestError(  # type: ignore[misc]
                        f"{path}: row {start + row}, column {names[column]}: {cause}"
                    ),
                )


class Arrays:
    """Checked arrays of numbers. `X` may be a mapped file."""

    size = 0
    target_place = "y"

    def __init__(self, X: NDArray[Any], y: NDArray[Any], names: Sequence[str] | None) -> None:
        self._X, self._y = X, y
        self.expected_rows = self.most_rows = len(X)
        self.naming = "position" if names is None else "model"
        self.feature_names = tuple(names or (f"f{index}" for index in range(X.shape[1])))

    def chunks(self, memory: int) -> Iterator[Chunk]:
        step = max(1, memory // _VALUE_COST // (self._X.shape[1] + 1))
        for start in range(0, len(self._X), step):
            features, target = self._X[start : start + step].T, self._y[start : start + step]
            yield _checked(features, target.astype(np.float64), partial(self._error, start))

    @staticmethod
    def _error(start: int, row: int, column: int, cause: str) -> FlashforestError:
        place = f"y[{start + row}]" if column < 0 else f"X[{start + row}, {column}]"
        return FlashforestError(f"{place}: {cause}")
