"""The one CSV reader, for `data`, the R export and training. Enter at `Table`.

The `csv` module finds the dialect and splits the cells, and numpy reads long runs of plain rows.
The columns that the caller wants tell the header from any title above it.
"""

from __future__ import annotations

import csv
import io
import os
import re
import sys
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from flashforest.data.numbers import BadCell, NumberReader, is_number
from flashforest.data.summary_rows import SummaryRows
from flashforest.errors import FlashforestError
from flashforest.support.wording import listing

#: Characters in a chunk. Reading one takes up to about 50 times as many bytes of memory.
CHUNK_SIZE = 1 << 17
LONGEST_LINE = 1 << 20
#: The header must be among this many lines.
TITLE_LINES = 100

# A name may hold a bare comma in a file of semicolons, so the rarer separators come first.
_SEPARATORS = "\t;|,"
_TITLE_CHARACTERS = 1 << 14
_SNIFFED_CHARACTERS = 2000


@dataclass(frozen=True)
class Rows:
    """Rows of a table, with columns in the order they were asked for."""

    #: One column for each name in `numbers`. A missing cell is NaN.
    numbers: NDArray[np.float64]
    #: One list for each name in `text`, without the spaces around a cell.
    text: list[list[str]]
    #: The line of the file on which each row ends, from 1.
    lines: NDArray[np.int64]


class Table:
    """A CSV file whose header has the `wanted` columns. It can be read any number of times."""

    def __init__(self, path: str | os.PathLike[str], wanted: Sequence[str]) -> None:
        self.path = Path(path)
        with self._open() as file:
            # A table of thousands of columns is not read a hundred rows deep.
            start_text = file.read(_TITLE_CHARACTERS) + next(self._lines(file), "")
        head = io.StringIO(start_text).readlines()[:TITLE_LINES]
        if not "".join(head).strip():
            raise FlashforestError(f"{self.path}: the file is empty")
        folded = set(map(_fold, wanted))
        start = max(range(len(head)), key=lambda line: _header_rank(head[line:], folded))
        self._separator = _separator(head[start])
        self._header, header_lines = _first_row(head[start:])
        self._body_start = start + header_lines
        self._least_width = max((i + 1 for i, name in enumerate(self._header) if name), default=0)
        self._alike: dict[str, list[int]] = {}
        for place, cell in enumerate(self._header):
            self._alike.setdefault(_fold(cell), []).append(place)
        #: The text above the header.
        self.title = "".join(head[:start])
        #: The columns that have a name.
        self.columns = tuple(name for name in self._header if name)
        self._places(wanted)

    def column_name(self, name: str) -> str:
        """The header's own spelling of a column."""
        return self._header[self._places([name])[0]]

    def read(
        self, numbers: Sequence[str] = (), text: Sequence[str] = (), most: int = sys.maxsize
    ) -> Rows:
        """Every row at once. A file of more than `most` rows is refused."""
        chunks, count = [], 0
        for chunk in self.chunks(numbers, text):
            chunks.append(chunk)
            count += len(chunk.lines)
            if count > most:
                raise FlashforestError(f"{self.path}: it has more than the limit of {most:,} rows")
        return Rows(
            np.concatenate([chunk.numbers for chunk in chunks]),
            [[cell for chunk in chunks for cell in chunk.text[i]] for i in range(len(text))],
            np.concatenate([chunk.lines for chunk in chunks]),
        )

    def chunks(
        self, numbers: Sequence[str] = (), text: Sequence[str] = (), size: int = CHUNK_SIZE
    ) -> Iterator[Rows]:
        """Every row, about `size` characters at a time. A fault may show only after the last."""
        places = self._places(numbers), self._places(text)
        reader = NumberReader(len(numbers), self._separator)
        summaries = SummaryRows(len(numbers), self._separator)
        done, found = self._body_start, False
        with self._open() as file:
            rest = self._lines(file)
            for _ in range(done):
                next(rest, None)
            try:
                while block := file.read(size):
                    block, before = block + next(rest, ""), done
                    if rows := self._plain_rows(block, done, *places, reader):
                        done = int(rows.lines[-1])
                    else:
                        rows, done = self._any_rows(block, rest, done, *places, reader)
                    if rows:
                        found = True
                        summaries.add(rows.numbers, rows.lines, block, before)
                        yield rows
                reader.finish()
            except BadCell as bad:
                raise self.error(bad.line, numbers[bad.column], str(bad)) from None
        if not found:
            raise FlashforestError(f"{self.path}: there are no rows below the header")
        if summary := summaries.find(self._body):
            raise FlashforestError(f"{self.path}:{summary[0]}: {summary[1]}; remove it")

    def error(self, line: int, column: str, cause: str) -> FlashforestError:
        """The error for one cell."""
        return FlashforestError(f"{self.path}:{line}: column {column!r}: {cause}")

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        try:
            with self.path.open(encoding="utf-8-sig") as file:
                yield file
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 12, 0) : error.end + 12]
            raise FlashforestError(
                f"{self.path}: not UTF-8 text, near {repr(near)[1:]}; save the file as CSV UTF-8"
            ) from None

    def _body(self) -> Iterator[str]:
        with self._open() as file:
            yield from islice(self._lines(file), self._body_start, None)

    def _lines(self, file: TextIO) -> Iterator[str]:
        while line := file.readline(LONGEST_LINE + 1):
            if len(line) > LONGEST_LINE:
                raise FlashforestError(
                    f"{self.path}: a line is longer than the limit of {LONGEST_LINE:,} characters"
                )
            yield line

    def _places(self, names: Sequence[str]) -> list[int]:
        """Where each name is in the header: as spelled, or else in any letter case."""
        asked = set(names)
        places: dict[str, int] = {}
        taken = set()
        for name in names:
            near = self._alike.get(_fold(name), [])
            exact = [place for place in near if self._header[place] == name]
            found = exact or [place for place in near if self._header[place] not in asked]
            if len(found) > 1:
                raise FlashforestError(
                    f"{self.path}:{self._body_start}: columns {found[0] + 1} and {found[1] + 1} "
                    f"could both be {name!r}; rename one"
                )
            if found and found[0] not in taken:
                places[name] = found[0]
                taken.add(found[0])
        if missing := [name for name in names if name not in places]:
            raise FlashforestError(f"{self.path}: {self._why_missing(missing, asked)}")
        return [places[name] for name in names]

    def _why_missing(self, missing: list[str], asked: set[str]) -> str:
        lacks = f"no column is named {_listed(missing)}"
        if all(map(is_number, self.columns)):
            return f"{lacks}; add a header row that names the columns"
        close = get_close_matches(missing[0], set(self.columns) - asked, 1)
        hint = f"; did you mean {close[0]!r}?" if close else ""
        return f"{lacks}; line {self._body_start} has {_listed(self.columns)}{hint}"

    def _any_rows(
        self,
        block: str,
        rest: Iterator[str],
        done: int,
        numbers: list[int],
        text: list[int],
        reader: NumberReader,
    ) -> tuple[Rows | None, int]:
        """The rows that start in `block`, if any do, and the number of the last line read."""
        cells, ends, done = self._split(io.StringIO(block).readlines(), rest, done)
        if not cells:
            return None, done
        columns = list(zip(*cells, strict=False))
        values = reader.read([columns[place] for place in numbers], ends)
        return Rows(values, [_text(columns[place]) for place in text], ends), done

    def _split(
        self, lines: list[str], rest: Iterator[str], done: int
    ) -> tuple[list[list[str]], NDArray[np.int64], int]:
        """The rows that start in `lines`, the line that each ends on, and the last line read."""
        reader = csv.reader(
            chain(lines, rest), delimiter=self._separator, skipinitialspace=True, strict=True
        )
        rows, ends, width = [], [], len(self._header)
        while reader.line_num < len(lines):
            line = done + reader.line_num + 1
            try:
                row = next(reader)
            except csv.Error as error:
                raise FlashforestError(
                    f"{self.path}:{line}: this row is not CSV; check its quotes ({error})"
                ) from None
            if not any(map(str.strip, row)) or self._repeats_header(row):
                continue
            if len(row) < self._least_width or any(map(str.strip, row[width:])):
                if row[0].startswith("#"):
                    continue
                raise FlashforestError(
                    f"{self.path}:{line}: this row has {len(row)} cells and the header has {width}"
                )
            rows.append(row)
            ends.append(done + reader.line_num)
        return rows, np.array(ends, np.int64), done + reader.line_num

    def _repeats_header(self, row: list[str]) -> bool:
        """Logs that were joined end to end have a header each."""
        return row[-1].strip() == self._header[-1] and self._header == [
            cell.strip().lstrip("\ufeff") for cell in row
        ]

    def _plain_rows(
        self, block: str, done: int, numbers: list[int], text: list[int], like: NumberReader
    ) -> Rows | None:
        """`_any_rows` several times faster, for one line a row and no gaps; otherwise None."""
        if not like.plain_types or ' "' in block:
            return None
        separator, width = self._separator, len(self._header)
        parse: Callable[..., Any] = partial(
            np.loadtxt, delimiter=separator, comments=None, quotechar='"', ndmin=1
        )
        types = dict(zip(numbers, like.plain_types, strict=True))
        lines = block.removesuffix("\n").split("\n")
        # Where numbers are respelt, text is taken from the lines as they were.
        respelt = like.for_numpy(block)
        in_one_pass = respelt == block and types.keys().isdisjoint(text)
        if in_one_pass:
            types |= dict.fromkeys(text, "O")
        # numpy before 2.3 only warns as it cuts the fraction off a number in an integer column.
        with warnings.catch_warnings(), suppress(ValueError, Warning, csv.Error):
            warnings.simplefilter("error")
            next(csv.reader(lines[-1:], delimiter=separator, strict=True))  # No quote is open.
            fields = [(str(place), types.get(place, "U1")) for place in range(width)]
            table = parse(lines if in_one_pass else respelt.split("\n"), fields)
            if len(table) == len(lines):
                ends = done + 1 + np.arange(len(lines), dtype=np.int64)
                values = np.array([table[str(place)] for place in numbers], np.float64).T + 0.0
                cells = (
                    table[str(p)] if in_one_pass else parse(lines, "O", usecols=p) for p in text
                )
                return Rows(values, list(map(_text, cells)), ends)
        return None


def has_columns(path: Path, names: Sequence[str]) -> bool:
    """Whether a file is a table with these columns."""
    try:
        Table(path, names)
    except FlashforestError:
        return False
    return True


def _text(cells: Sequence[str]) -> list[str]:
    stripped = map(str.strip, cells)
    if "".join(cells).isascii():
        return list(stripped)
    return [unicodedata.normalize("NFC", cell) for cell in stripped]


def _separator(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    with suppress(csv.Error):
        found = sniffer.sniff(line[:_SNIFFED_CHARACTERS], _SEPARATORS).delimiter
        if found in set(_SEPARATORS):
            return found
    return "\t"  # A single column.


def _first_row(lines: list[str]) -> tuple[list[str], int]:
    """The cells of the row that starts `lines`, and how many lines it takes."""
    reader = csv.reader(lines, delimiter=_separator(lines[0]), skipinitialspace=True)
    with suppress(csv.Error):
        return [cell.strip() for cell in next(reader)] or [""], reader.line_num
    return [""], 1


def _header_rank(lines: list[str], wanted: set[str]) -> tuple[int, int]:
    """The header has the most wanted names, and more words than a title that has as many."""
    cells = _first_row(lines)[0]
    return len(wanted.intersection(map(_fold, cells))), sum(not is_number(c) for c in cells)


def _fold(name: str) -> str:
    """A name without its letter case, numpy's `#`, or what parts words. 1.5 stays apart from 15."""
    plain = unicodedata.normalize("NFKC", name).casefold().lstrip("#")
    return re.sub(r"(?<=\d)[\s._]+(?=\d)|([\s._]+)", lambda gap: "" if gap[1] else ".", plain)


def _listed(names: Sequence[str]) -> str:
    return listing([repr(name[:40]) for name in names], most=8)
