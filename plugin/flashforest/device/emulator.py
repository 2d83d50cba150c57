"""Calls a function of a linked ELF on many rows. Enter at `results` or `measure`.

`function` is one of a model's, or the name of a `T function(const Input *row)`, or with `outputs`
of a `void function(const Input *row, T *out)`. `rows` has the input's dtype, and `returns` is T's.
A fault or a runaway is an error. So, in Unicorn, is a write to flash or to the row, and a
callee-saved register that is not preserved. AVR code runs in simavr.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from flashforest.boards import Board
from flashforest.cycles.flash import FlashWaits
from flashforest.cycles.model import CycleModel, UnalignedAccess
from flashforest.cycles.trace import BLOCK, SIZE_SHIFT
from flashforest.device import simavr
from flashforest.device.image import read_image
from flashforest.device.machine import MODELS, STACK_SIZE, STACK_TOP, EmulationError, Machine
from flashforest.device.signature import Signature
from flashforest.errors import FlashforestError
from flashforest.layouts.functions import Function

#: A call that takes more instructions, or a tenth as many blocks when traced, has run away.
INSTRUCTION_LIMIT = 50_000_000
_SIMAVR_SECONDS = 300


@dataclass(frozen=True)
class Run:
    """What `measure` found. Each array has an entry for each row.

    simavr gives only `results`, `cycles` and `stack`.
    """

    results: NDArray[Any]
    instructions: NDArray[np.int64]
    #: Modelled, with memory that never waits. The instructions, on a core with no timing rules.
    cycles: NDArray[np.int64]
    #: The part of `cycles` spent on loads and stores, and on waiting for what was loaded.
    memory_cycles: NDArray[np.int64]
    #: `cycles` and the waits for flash, with the cache as other rows left it, for each of the
    #: board's flash timings by name.
    warm_cycles: dict[str, NDArray[np.int64]]
    #: The same with the cache emptied before each row.
    cold_cycles: dict[str, NDArray[np.int64]]
    #: The most bytes of stack that any row took.
    stack: int
    #: For each instruction's address, the times that it ran and its cycles, over all rows.
    profile: dict[int, tuple[int, int]]

    @property
    def memory_share(self) -> float:
        return float(self.memory_cycles.sum() / self.cycles.sum())


def can_run(board: Board) -> bool:
    return board.core in MODELS or board.architecture.emulator == "simavr"


def results(
    elf: Path,
    board: Board,
    function: Function | str,
    rows: NDArray[Any],
    returns: DTypeLike = np.int32,
    outputs: int = 0,
    limit: int = INSTRUCTION_LIMIT,
) -> NDArray[Any]:
    """Only the function's result for each row: much faster, but blind to unaligned accesses."""
    if board.architecture.emulator == "simavr":
        return measure(elf, board, function, rows, returns, outputs, limit).results
    call = _Call(elf, board, Signature.of(function, board, returns, outputs), rows)
    for _ in call.each_row(limit):
        pass
    return call.answers()


def measure(
    elf: Path,
    board: Board,
    function: Function | str,
    rows: NDArray[Any],
    returns: DTypeLike = np.int32,
    outputs: int = 0,
    limit: int = INSTRUCTION_LIMIT,
    setup: str = "",
) -> Run:
    """Results and costs. An unaligned access on which the core would trap is an error too.

    In Unicorn, `setup` names a function to call first, which is not traced.
    """
    signature = Signature.of(function, board, returns, outputs)
    if board.architecture.emulator == "simavr":
        calls = simavr.call_rows(read_image(elf), signature, rows, _SIMAVR_SECONDS)
        nothing = np.zeros_like(calls.cycles)
        return Run(calls.answers, nothing, calls.cycles, nothing, {}, {}, calls.stack, {})
    call = _Call(elf, board, signature, rows)
    if setup:
        call.machine.call(setup, b"", limit)
        # What was translated before there were hooks would otherwise run without them.
        call.machine.cpu.ctl_flush_tb()
    model = CycleModel(board, call.machine.read)
    tracer = _Tracer(call.machine, model, limit // 10)
    costs = []
    waits = {timing.name: FlashWaits(timing, _flash(board)) for timing in board.flash_timings}
    for index in call.each_row(0):
        events = tracer.take()
        try:
            costs.append(model.cost(events))
        except UnalignedAccess as error:
            cause = "the instruction at {:#x} makes an unaligned access to {:#x}"
            raise call.error(index, cause.format(*error.args)) from None
        for each in waits.values():
            each.add(events)
    instructions, cycles, memory_cycles = np.array(costs, np.int64).T
    return Run(
        results=call.answers(),
        instructions=instructions,
        cycles=cycles,
        memory_cycles=memory_cycles,
        warm_cycles={name: cycles + each.warm() for name, each in waits.items()},
        cold_cycles={name: cycles + each.cold for name, each in waits.items()},
        stack=STACK_TOP - tracer.stack_low,
        profile=model.profile(),
    )


def _flash(board: Board) -> range:
    """An image may be larger than the board's flash, so all that lies below RAM counts."""
    start, ram = board.flash_origin or 0, board.ram_origin or 0
    return range(start, ram if ram > start else start + (board.flash_size or 0))


class _Call:
    def __init__(self, elf: Path, board: Board, signature: Signature, rows: NDArray[Any]) -> None:
        if board.core not in MODELS:
            raise FlashforestError(
                f"board {board.name}: cannot emulate its core; known: {', '.join(MODELS)}"
            )
        assert rows.ndim == 2 and len(rows), "expected at least one row"
        self.machine = Machine(elf, board, rows[0].nbytes, signature.out_bytes)
        self._place = f"{elf.name}: {signature.symbol} on {board.name}"
        self._signature, self._rows = signature, rows
        self._returned, self._written = bytearray(), bytearray()

    def each_row(self, limit: int) -> Iterator[int]:
        machine, signature = self.machine, self._signature
        for index, row in enumerate(self._rows):
            try:
                machine.call(signature.symbol, row.tobytes(), limit)
            except EmulationError as error:
                raise self.error(index, str(error)) from None
            if signature.returns is not None:
                self._returned += machine.returned(signature.returns)
            self._written += machine.written()
            yield index

    def answers(self) -> NDArray[Any]:
        return self._signature.answers(bytes(self._returned), bytes(self._written))

    def error(self, index: int, cause: str) -> EmulationError:
        return EmulationError(f"{self._place}, row {index + 1}: {cause}")


class _Tracer:
    """Records the trace, and how far down the stack goes."""

    def __init__(self, machine: Machine, model: CycleModel, limit: int) -> None:
        self._machine, self._model, self._limit = machine, model, limit
        self._events: list[int] = []
        self._has_conditional_access: dict[int, bool] = {}
        self._in_such_a_block = False
        self._lowest_write = self.stack_low = STACK_TOP
        unicorn = machine.unicorn
        machine.cpu.hook_add(unicorn.UC_HOOK_BLOCK, self._on_block)
        machine.cpu.hook_add(unicorn.UC_HOOK_MEM_READ, self._on_read)
        machine.cpu.hook_add(unicorn.UC_HOOK_MEM_WRITE, self._on_write)

    def take(self) -> NDArray[np.int64]:
        """The events since the last `take`."""
        events, self._events = self._events, []
        return np.array(events, np.int64)

    def _on_block(self, cpu: Any, address: int, size: int, _: object) -> None:
        event = BLOCK | size << SIZE_SHIFT | address
        self._events.append(event)
        try:
            self._in_such_a_block = self._has_conditional_access[event]
        except KeyError:
            self._in_such_a_block = self._has_conditional_access[event] = any(
                now.conditional and now.moved for now in self._model.block(event)
            )
            # Reading a register is slow, so look only at new blocks and at new lowest writes.
            self.stack_low = min(self.stack_low, self._machine.stack_pointer())
        if len(self._events) > self._limit:
            cpu.emu_stop()

    def _on_read(self, cpu: Any, kind: int, address: int, size: int, value: int, _: object) -> None:
        self._events.append(size << SIZE_SHIFT | address)
        if self._in_such_a_block:
            self._machine.forget_if_then()

    def _on_write(
        self, cpu: Any, kind: int, address: int, size: int, value: int, _: object
    ) -> None:
        self._on_read(cpu, kind, address, size, value, None)
        if STACK_TOP - STACK_SIZE <= address < self._lowest_write:
            self._lowest_write = address
            self.stack_low = min(self.stack_low, address, self._machine.stack_pointer())
