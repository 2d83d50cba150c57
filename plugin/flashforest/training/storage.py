"""Temporary bytes, and the stored table that passes read.

Temporary files have no name, so nothing is left of them however the process ends.
"""

from __future__ import annotations

import mmap
import os
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from flashforest.errors import FlashforestError

_SEGMENT_BYTES = 4 << 20


def address(array: NDArray[Any]) -> int:
    return array.ctypes.data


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
        self._reading = threading.Lock()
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
            with self._reading:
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
    #: The row of the store at which it starts.
    first: int = 0

    @property
    def size(self) -> int:
        return 4 * self.row_count * self.row_words

    def chunks(self, buffer: NDArray[np.uint32]) -> Iterator[NDArray[np.uint32]]:
        """Every row, as many at a time as `buffer` holds."""
        if isinstance(self.content, Store):
            self.content.begin_pass()
        for start in range(0, self.row_count, len(buffer)):
            rows = buffer[: self.row_count - start]
            if isinstance(self.content, Store):
                offset = 4 * self.row_words * (self.first + start)
                self.content.read_into(offset, rows.data.cast("B"))
                yield rows
            else:
                yield self.content[start : start + len(rows)]
