"""Replays traces through a core's timing rules. Enter at `CycleModel`.

A core is a module with a state `START` and a function `step(state, now, runs, target)`. `runs` is
false for a conditional instruction that is skipped, and `target` is where a taken jump lands. It
gives the stall before the instruction, its own cycles and the next state.

Each way through a block is costed once, instruction by instruction, and looked up after that.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest.architectures.instruction import Instruction, Kind, Read
from flashforest.boards import Board
from flashforest.cycles import (
    avr,
    cortex_m0,
    cortex_m0plus,
    cortex_m3,
    cortex_m4,
    cortex_m33,
    counting,
    hazard3,
)
from flashforest.cycles.trace import ADDRESS_MASK, BLOCK, SIZE_MASK, SIZE_SHIFT

#: The cores whose manuals give timing rules. On any other, instructions are counted.
TIMED_CORES: dict[str, ModuleType] = {
    "cortex-m0": cortex_m0,
    "cortex-m0plus": cortex_m0plus,
    "cortex-m3": cortex_m3,
    "cortex-m4": cortex_m4,
    "cortex-m33": cortex_m33,
    "hazard3": hazard3,
    "avr": avr,
}

_CALLER = Instruction(0, 2, Kind.ALU)


class UnalignedAccess(Exception):
    """The core would trap. The arguments are the instruction's address and the data's."""


class Cost(NamedTuple):
    instructions: int
    cycles: int
    #: The cycles of loads and stores, and of waiting for what was loaded.
    memory_cycles: int


@dataclass
class _Passage:
    """One way through a block: from one state, with so many accesses, to one next block."""

    next_state: int
    cost: Cost
    cycles_at: list[tuple[int, int]]
    times: int = 0


class CycleModel:
    """The zero-wait cycles of one program on one core. `read` gives the program's bytes."""

    def __init__(self, board: Board, read: Read) -> None:
        self._core = TIMED_CORES.get(board.core, counting)
        self._decode, self._read = board.architecture.decoder, read
        self._allows_unaligned = board.architecture.allows_unaligned
        # A block may end inside an IT block, so the next one must know how much of it is left.
        self._guarded_at: dict[int, int] = {}
        self._blocks: dict[int, list[Instruction]] = {0: [_CALLER]}
        self._states: list[Hashable] = [self._core.START]
        self._state_numbers = {self._core.START: 0}
        self._passages: dict[tuple[int, int, int, int], _Passage] = {}
        self._unaligned_at: Counter[int] = Counter()

    def block(self, event: int) -> list[Instruction]:
        """The instructions of a trace's block."""
        if event not in self._blocks:
            address, instructions = event & ADDRESS_MASK, []
            end = address + (event >> SIZE_SHIFT & SIZE_MASK)
            guarded = self._guarded_at.get(address, 0)
            while address < end:
                instructions.append(now := self._decode(self._read, address, guarded > 0))
                address, guarded = address + now.size, now.guards or max(0, guarded - 1)
            if guarded:
                self._guarded_at[address] = guarded
            self._blocks[event] = instructions
        return self._blocks[event]

    def cost(self, events: NDArray[np.int64]) -> Cost:
        """What one call takes, from its first instruction to the end of its return."""
        starts = np.flatnonzero(events >= BLOCK)
        blocks = events[starts].tolist()
        accesses = np.diff(starts, append=len(events)) - 1
        passages, state, costs = self._passages, 0, []
        for block, following, count in zip(
            blocks, [*blocks[1:], 0], accesses.tolist(), strict=True
        ):
            key = (state, block, following, count)
            passage = passages.get(key) or passages.setdefault(key, self._passage(*key))
            passage.times += 1
            state = passage.next_state
            costs.append(passage.cost)
        instructions, cycles, memory = map(sum, zip(*costs, strict=True))
        unaligned = self._unaligned_cycles(events, starts, accesses)
        return Cost(instructions, cycles + unaligned, memory + unaligned)

    def profile(self) -> dict[int, tuple[int, int]]:
        """For each instruction's address, the times that it ran and its cycles, over all calls."""
        times: Counter[int] = Counter()
        total = self._unaligned_at.copy()
        for passage in self._passages.values():
            for address, cycles in passage.cycles_at:
                times[address] += passage.times
                total[address] += passage.times * cycles
        return {address: (times[address], total[address]) for address in sorted(times)}

    def _passage(self, state_number: int, block: int, following: int, accesses: int) -> _Passage:
        last = self.block(block)[-1]
        after = self.block(following)[0]
        falls_through = last.conditional and after.address == last.address + last.size
        state, cycles_at, memory, loaded = self._states[state_number], [], 0, False
        for now, made in self._accesses_made(block, accesses):
            target = after if now is last and now.jump and not falls_through else None
            stall, cycles, state = self._core.step(state, now, made > 0 or not now.moved, target)
            cycles_at.append((now.address, stall + cycles))
            memory += (stall if loaded else 0) + (cycles if made else 0)
            loaded = now.kind is Kind.LOAD
        if self._state_numbers.setdefault(state, len(self._states)) == len(self._states):
            self._states.append(state)
        cost = Cost(len(cycles_at), sum(cycles for _, cycles in cycles_at), memory)
        return _Passage(self._state_numbers[state], cost, cycles_at)

    def _accesses_made(self, block: int, accesses: int) -> Iterator[tuple[Instruction, int]]:
        """Each instruction and its accesses. Their total tells which ones an IT block skipped."""
        instructions = self.block(block)
        spare = accesses - sum(now.moved for now in instructions if not now.conditional)
        for now in instructions:
            made = 0 if now.conditional and now.moved > spare else now.moved
            spare -= made * now.conditional
            yield now, made

    def _unaligned_cycles(
        self, events: NDArray[np.int64], starts: NDArray[np.intp], accesses: NDArray[np.intp]
    ) -> int:
        """An unaligned access takes two bus cycles, or three for a word at an odd address."""
        size = np.minimum(events >> SIZE_SHIFT, 4)
        total = 0
        found = np.flatnonzero((events < BLOCK) & (events & (size - 1) != 0))
        for index, owner in zip(found.tolist(), np.searchsorted(starts, found) - 1, strict=True):
            made = self._accesses_made(int(events[starts[owner]]), int(accesses[owner]))
            now = [now for now, count in made for _ in range(count)][index - starts[owner] - 1]
            address = int(events[index]) & ADDRESS_MASK
            if not self._allows_unaligned or now.multiple or now.floating:
                raise UnalignedAccess(now.address, address)
            cycles = 2 if size[index] == 4 and address % 2 else 1
            self._unaligned_at[now.address] += cycles
            total += cycles
        return total
