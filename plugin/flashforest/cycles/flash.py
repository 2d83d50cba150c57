"""The cycles that traces wait for flash. Enter at `FlashWaits`."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from flashforest.boards import FlashTiming
from flashforest.cycles.trace import ADDRESS_MASK, BLOCK, SIZE_MASK, SIZE_SHIFT

_WARM_UP_CALLS = 16


class FlashWaits:
    """Give it each call's trace, in order. `flash` holds the addresses behind the cache."""

    def __init__(self, timing: FlashTiming, flash: range) -> None:
        self._timing, self._flash = timing, flash
        self._contents = _Contents(timing)
        # A cache in long use is full, so a program that fits in it never misses.
        first = flash.start // timing.line_bytes
        self._contents.waits(list(range(first, first + timing.lines)))
        self._first_calls: list[list[int]] = []
        self._warm: list[int] = []
        #: Each call's waits when the cache starts empty.
        self.cold: list[int] = []

    def add(self, events: NDArray[np.int64]) -> None:
        lines = self._lines(events)
        in_order = lines[np.diff(lines, prepend=-1) != 0].tolist()
        waits = self._contents.waits(in_order)
        if len(self._first_calls) < _WARM_UP_CALLS:
            self._first_calls.append(in_order)
        else:
            self._warm.append(waits)
        self.cold.append(_Contents(self._timing).waits(in_order))

    def warm(self) -> list[int]:
        """Each call's waits with the cache as other calls left it.

        The first calls had none before them, so they are taken again after the last.
        """
        return [self._contents.waits(lines) for lines in self._first_calls] + self._warm

    def _lines(self, events: NDArray[np.int64]) -> NDArray[np.int64]:
        """The flash lines touched, in order. Code with a cache of its own keeps its `BLOCK` bit."""
        address = events & ADDRESS_MASK
        in_flash = (address >= self._flash.start) & (address < self._flash.stop)
        events, address = events[in_flash], address[in_flash]
        first = address // self._timing.line_bytes
        last = (address + (events >> SIZE_SHIFT & SIZE_MASK) - 1) // self._timing.line_bytes
        count = last - first + 1
        if self._timing.split:
            first |= events & BLOCK
        starts = np.cumsum(count) - count
        return np.asarray(np.repeat(first - starts, count) + np.arange(count.sum()))


class _Contents:
    """What a set-associative cache holds. It starts empty and replaces ways in turn."""

    def __init__(self, timing: FlashTiming) -> None:
        self._timing = timing
        self._held: set[int] = set()
        self._sets: dict[int, list[int]] = {}

    def waits(self, lines: list[int]) -> int:
        timing, held, sets = self._timing, self._held, self._sets
        set_count = timing.lines // timing.ways
        cycles, last_miss = 0, -2
        for line in lines:
            if line in held:
                continue
            cycles += timing.next_line_cycles if line == last_miss + 1 else timing.miss_cycles
            last_miss = line
            ways = sets.setdefault(line % set_count + (line & BLOCK), [])
            if len(ways) == timing.ways:
                held.remove(ways.pop(0))
            ways.append(line)
            held.add(line)
        return cycles
