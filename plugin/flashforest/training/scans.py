"""Ways to read less than a table for each pass: with other jobs, or only some of its blocks."""

from __future__ import annotations

import threading
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from operator import sub
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.training.monitor import Stopped
from flashforest.training.storage import Store, StoredTable, address, mapped_zeros

#: One bit for each block of the table. It is empty where blocks are not marked.
Marks = NDArray[np.uint8]
#: The address of some rows, how many they are, and the address of their blocks' numbers or 0.
Chunk = tuple[int, int, int]

_BLOCKS_AT_ONCE = 2048


class SharedScan:
    """Goes round and round a table, and shows each chunk to all the jobs that have joined it.

    No count depends on the order of the rows, so a job's pass starts wherever the scan is.
    """

    def __init__(self, table: StoredTable, chunk_rows: int) -> None:
        self.table, self._chunk_rows = table, chunk_rows
        self._rows = self._go_round()
        self._changed = threading.Condition()
        self._members = self._arrived = self._turn = 0
        self._chunk: Chunk = (0, 0, 0)

    @contextmanager
    def joined(self) -> Iterator[None]:
        with self._changed:
            self._members += 1
        try:
            yield
        finally:
            with self._changed:
                self._members -= 1
                self._changed.notify_all()

    def chunks(self, marks: Marks) -> Iterator[Chunk]:
        for _ in range(0, self.table.row_count, self._chunk_rows):
            with self._changed:
                self._arrived += 1
                turn = self._turn
                while turn == self._turn:
                    if self._arrived < self._members:
                        self._changed.wait()
                        continue
                    rows = next(self._rows, None)
                    if rows is None:
                        raise Stopped  # Another job's read failed.
                    self._chunk, self._arrived = (address(rows), len(rows), 0), 0
                    self._turn += 1
                    self._changed.notify_all()
            yield self._chunk

    def _go_round(self) -> Iterator[NDArray[np.uint32]]:
        buffer = np.empty((self._chunk_rows, self.table.row_words), np.uint32)
        while True:
            yield from self.table.chunks(buffer)

    def __sizeof__(self) -> int:
        return self.table.size  # joblib sends a large argument to a Dask cluster once, by itself.

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedScan, (self.table, self._chunk_rows)  # Another process reads for itself.


class BlockReader:
    """Reads marked blocks, where an optimisation is off. A `cache` keeps those used last."""

    def __init__(self, table: StoredTable, shift: int, buffer: NDArray[Any], cache: int) -> None:
        assert isinstance(table.content, Store)
        self._store, self._row_count, self._shift = table.content, table.row_count, shift
        self._block_count = (table.row_count - 1 >> shift) + 1
        self._block_bytes = 4 * table.row_words << shift
        self._buffer = buffer.reshape(-1).view(np.uint8)
        self.mark_bytes = (self._block_count + 7) // 8
        self._cached_blocks = cache // self._block_bytes
        self._cache = mapped_zeros(cache, np.uint8).data
        self._slots: OrderedDict[int, int] = OrderedDict()

    def overflows_cache(self, marks: Marks) -> bool:
        return 0 < self._cached_blocks < sum(map(len, self._numbers(marks)))

    def chunks(self, marks: Marks) -> Iterator[Chunk]:
        self._store.begin_pass()
        place, step = address(self._buffer), len(self._buffer) // self._block_bytes
        for numbers in self._numbers(marks):
            listed, numbers_address = numbers.tolist(), address(numbers)
            for start in range(0, len(listed), step):
                some = listed[start : start + step]
                short = max(0, (some[-1] + 1 << self._shift) - self._row_count)
                (self._fetch_cached if self._cached_blocks else self._fetch)(self._store, some)
                yield place, (len(some) << self._shift) - short, numbers_address + 8 * start

    def _numbers(self, marks: Marks) -> Iterator[NDArray[np.int64]]:
        """The blocks' numbers in order, some at a time."""
        for first in range(0, self._block_count, _BLOCKS_AT_ONCE):
            count = min(_BLOCKS_AT_ONCE, self._block_count - first)
            bits = np.unpackbits(marks[first // 8 :], count=count, bitorder="little")
            yield np.flatnonzero(bits).astype(np.int64) + first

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
                is_full = len(slots) == self._cached_blocks
                place = slots.popitem(last=False)[1] if is_full else len(slots) * size
                length = min(size, store.size - number * size)
                store.read_into(number * size, self._cache[place : place + length])
            slots[number] = place
            buffer[index * size : (index + 1) * size] = self._cache[place : place + size]
