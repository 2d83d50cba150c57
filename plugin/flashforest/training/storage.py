"""Temporary bytes, and the stored table that passes read block by block.

Temporary files have no name, so nothing is left of them however the process ends.
"""

from __future__ import annotations

import mmap
import os
import sys
import tempfile
import threading
import weakref
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from operator import sub
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from flashforest.errors import FlashforestError

#: One bit for each block of the table. None stands for them all.
Blocks = NDArray[np.uint8] | None

_BLOCKS_AT_ONCE = 2048
_SEGMENT_BYTES = 4 << 20


def address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def mapped_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """An array that takes memory only as it is written, and gives it all back when dropped."""
    size = max(1, count * np.dtype(dtype).itemsize)
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    if sys.platform == "linux":
        # One byte written to a huge page would cost two megabytes.
        with suppress(OSError):
            pages.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(pages, dtype, count)


@dataclass
class Scratch:
    """The place for temporary files, and the bytes that went to and from any file."""

    folder: Path | None = None
    #: Drop a file's pages from the system's cache before each pass, to time real reads.
    evicts: bool = False
    read: int = 0
    written: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, ()  # Another machine has its own folders.


class Store:
    """Bytes of which the first `kept` stay in memory, and the rest go to a temporary file."""

    def __init__(self, scratch: Scratch, kept: int = 0) -> None:
        self._scratch, self._kept = scratch, max(kept, 0)
        self._segments: list[memoryview] = []
        self._file: Any = None
        self.size = 0

    def append(self, *arrays: NDArray[Any]) -> int:
        """Add the arrays' bytes, and return where they start."""
        start = self.size
        for array in arrays:
            self.write(self.size, array)
        return start

    def write(self, offset: int, array: NDArray[Any]) -> None:
        content = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        self.size = max(self.size, offset + len(content))
        while content and offset < self._kept:
            part = self._in_memory(offset, len(content))
            part[:] = content[: len(part)]
            offset, content = offset + len(part), content[len(part) :]
        if content:
            self._write_file(offset - self._kept, content)

    def read(self, offset: int, count: int, dtype: DTypeLike) -> NDArray[Any]:
        array = np.empty(count, dtype)
        self.read_into(offset, array.view(np.uint8).data)
        return array

    def read_into(self, offset: int, target: memoryview) -> None:
        while target and offset < self._kept:
            part = self._in_memory(offset, len(target))
            target[: len(part)] = part
            offset, target = offset + len(part), target[len(part) :]
        if target:
            with self._scratch.lock:
                self._scratch.read += len(target)
                self._file.seek(offset - self._kept)
                while target:
                    done = self._file.readinto(target)
                    assert done, "only what was written is read"
                    target = target[done:]

    def begin_pass(self) -> None:
        if self._scratch.evicts and self._file and hasattr(os, "posix_fadvise"):
            os.fsync(self._file.fileno())
            os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def _in_memory(self, offset: int, most: int) -> memoryview:
        index, start = divmod(offset, _SEGMENT_BYTES)
        if index == len(self._segments):
            size = min(_SEGMENT_BYTES, self._kept - index * _SEGMENT_BYTES)
            self._segments.append(mapped_zeros(size, np.uint8).data)
        return self._segments[index][start : start + most]

    def _write_file(self, offset: int, content: memoryview) -> None:
        with self._scratch.lock:
            self._scratch.written += len(content)
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0, dir=self._scratch.folder)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._file.seek(offset)
            while content:
                content = content[self._file.write(content) :]
        except OSError as error:
            folder = self._scratch.folder or tempfile.gettempdir()
            raise FlashforestError(
                f"{folder}: cannot write a temporary file there: {error.strerror}"
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return _store_of, (self.read(0, self.size, np.uint8),)


def _store_of(content: NDArray[np.uint8]) -> Store:
    store = Store(Scratch(), len(content))
    store.append(content)
    return store


@dataclass(frozen=True)
class StoredTable:
    """The encoded rows, in memory or in a store."""

    content: NDArray[np.uint32] | Store
    row_count: int
    row_words: int

    @property
    def size(self) -> int:
        return 4 * self.row_count * self.row_words

    def rows(self, start: int, end: int) -> NDArray[np.uint32]:
        if isinstance(self.content, Store):
            width = self.row_words
            words = self.content.read(4 * start * width, (end - start) * width, np.uint32)
            return words.reshape(-1, width)
        return self.content[start:end]


class BlockReader:
    """One job's way into the table. With a `cache`, it keeps the blocks that it used last."""

    def __init__(self, table: StoredTable, block_shift: int, chunk_rows: int, cache: int) -> None:
        self._table, self._shift = table, block_shift
        self.block_count = (table.row_count - 1 >> block_shift) + 1
        self._block_bytes = 4 * table.row_words << block_shift
        self._chunk_blocks = chunk_rows >> block_shift
        self._buffer = np.empty(self._chunk_blocks * self._block_bytes, np.uint8)
        self.cached_blocks = cache // self._block_bytes
        self._cache = mapped_zeros(cache, np.uint8).data
        self._slots: OrderedDict[int, int] = OrderedDict()

    def no_blocks(self) -> NDArray[np.uint8]:
        return np.zeros((self.block_count + 7) // 8, np.uint8)

    def numbers(self, blocks: Blocks) -> Iterator[NDArray[np.int64]]:
        """The blocks' numbers in order, some at a time."""
        for first in range(0, self.block_count, _BLOCKS_AT_ONCE):
            end = min(first + _BLOCKS_AT_ONCE, self.block_count)
            if blocks is None:
                yield np.arange(first, end, dtype=np.int64)
            else:
                marks = np.unpackbits(blocks[first // 8 : (end + 7) // 8], bitorder="little")
                yield np.flatnonzero(marks).astype(np.int64) + first

    def chunks(self, blocks: Blocks) -> Iterator[tuple[int, int, int]]:
        """Each chunk's address, its number of rows, and the address of its blocks' numbers."""
        content, size = self._table.content, self._block_bytes
        if isinstance(content, Store):
            content.begin_pass()
        buffer_address = address(self._buffer)
        for numbers in self.numbers(blocks):
            listed, numbers_address = numbers.tolist(), address(numbers)
            for start in range(0, len(listed), self._chunk_blocks):
                some = listed[start : start + self._chunk_blocks]
                short = max(0, (some[-1] + 1 << self._shift) - self._table.row_count)
                place = buffer_address
                if isinstance(content, Store):
                    (self._fetch_cached if self.cached_blocks else self._fetch)(content, some)
                elif some[-1] - some[0] < len(some):
                    place = address(content) + some[0] * size
                else:
                    rows = (np.array(some)[:, None] << self._shift) + np.arange(1 << self._shift)
                    taken = content.take(rows.ravel(), axis=0, mode="clip")
                    self._buffer[: taken.nbytes] = taken.ravel().view(np.uint8)
                yield place, (len(some) << self._shift) - short, numbers_address + 8 * start

    def _fetch(self, store: Store, numbers: list[int]) -> None:
        """Read each run of neighbouring blocks at once."""
        size, buffer, first = self._block_bytes, self._buffer.data, 0
        # Within a run, a number stays the same distance above its place in the list.
        lead = list(map(sub, numbers, range(len(numbers))))
        while first < len(numbers):
            end, offset = bisect_right(lead, lead[first]), numbers[first] * size
            length = min((end - first) * size, store.size - offset)
            store.read_into(offset, buffer[first * size : first * size + length])
            first = end

    def _fetch_cached(self, store: Store, numbers: list[int]) -> None:
        size, buffer, slots = self._block_bytes, self._buffer.data, self._slots
        for index, number in enumerate(numbers):
            place = slots.pop(number, None)
            if place is None:
                is_full = len(slots) == self.cached_blocks
                place = slots.popitem(last=False)[1] if is_full else len(slots) * size
                length = min(size, store.size - number * size)
                store.read_into(number * size, self._cache[place : place + length])
            slots[number] = place
            buffer[index * size : (index + 1) * size] = self._cache[place : place + size]
