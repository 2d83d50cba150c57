"""A bound on a function's stack, from every path through its linked code. Enter at `stack_bound`.

It follows branches and calls, and so sees library routines and hand-written assembly, for which
a compiler reports nothing. A computed jump may land on any code of its own function that no
branch leads to, and a computed call on any function that is not already running.
"""

from __future__ import annotations

from bisect import bisect_right
from contextlib import suppress

from flashforest.device.effects import Flow, riscv_effect, thumb_effect
from flashforest.device.image import Image, Symbol
from flashforest.errors import FlashforestError

_MOST_REVISITS = 64


class Unbounded(FlashforestError):
    """The code recurses, or moves the stack pointer by an amount that it works out."""


class _Recursion(Unbounded):
    pass


def stack_bound(image: Image, function: str, instruction_set: str) -> int:
    """The most bytes that a call of `function` puts on the stack, for any input."""
    try:
        return _Program(image, instruction_set).bound(image.symbol(function).address)
    except Unbounded as error:
        raise Unbounded(f"the stack of {function} has no bound: {error}") from None


class _Program:
    def __init__(self, image: Image, instruction_set: str) -> None:
        self.effect = riscv_effect if instruction_set == "rv32" else thumb_effect
        self.sections = image.sections
        # Of several names for one address, the longest comes first and is kept.
        named = {s.address: s for s in reversed(image.symbols) if s.is_function}
        self.functions = sorted(named.values(), key=lambda symbol: symbol.address)
        marks = [s for s in image.symbols if s.name[:2] in ("$d", "$t", "$x")]
        self.mark_addresses = [mark.address for mark in marks]
        self.marks_data = [mark.name.startswith("$d") for mark in marks]
        self.bounds: dict[int, int] = {}
        self.running: set[int] = set()

    def bound(self, entry: int) -> int:
        if entry in self.running:
            raise _Recursion(f"{self.function_at(entry)[0].name} calls itself")
        if entry not in self.bounds:
            self.running.add(entry)
            try:
                self.bounds[entry] = _Walk(self, entry).deepest()
            finally:
                self.running.remove(entry)
        return self.bounds[entry]

    def bound_of_any(self) -> int:
        """The bound for a call through a pointer."""
        bounds = [0]
        for function in self.functions:
            with suppress(_Recursion):
                bounds.append(self.bound(function.address))
        return max(bounds)

    def function_at(self, address: int) -> tuple[Symbol, range]:
        index = bisect_right(self.functions, address, key=lambda symbol: symbol.address)
        function = self.functions[max(0, index - 1)]
        end = function.address + function.size
        if not function.size:
            section = next(s for s in self.sections if s.holds(function.address))
            later = [each.address for each in self.functions[index : index + 1]]
            end = min([section.address + len(section.data), *later])
        return function, range(function.address, end)

    def is_data(self, address: int) -> bool:
        index = bisect_right(self.mark_addresses, address)
        return index > 0 and self.marks_data[index - 1]

    def word_at(self, address: int) -> int:
        for section in self.sections:
            if section.holds(address):
                offset = address - section.address
                return int.from_bytes(section.data[offset : offset + 4], "little")
        return 0


class _Walk:
    """Finds the depth of the stack at each instruction that one call can reach."""

    def __init__(self, program: _Program, entry: int) -> None:
        self.program = program
        self.function, self.extent = program.function_at(entry)
        self.is_library = self.function.section == ".library"
        self.pending = [(entry, 0)]
        self.depth_at: dict[int, int] = {}
        self.size_at: dict[int, int] = {}
        self.revisits: dict[int, int] = {}
        self.constants: dict[int, int] = {}
        self.most = 0
        #: The greatest depth at which control went where the instruction does not say.
        self.computed_depth: int | None = None

    def deepest(self) -> int:
        self._drain(may_run_on=True)
        landings: list[int] = []
        seeded = None
        while self.computed_depth != seeded:
            seeded = self.computed_depth or 0
            self.pending = [(address, seeded) for address in landings]
            self._drain(may_run_on=False)
            address = self.extent.start
            while address < self.extent.stop:
                if address not in self.depth_at and not self.program.is_data(address):
                    landings.append(address)
                    self.pending.append((address, seeded))
                    self._drain(may_run_on=False)
                address += self.size_at.get(address, 2)
        return self.most

    def _drain(self, may_run_on: bool) -> None:
        while self.pending:
            self._follow(*self.pending.pop(), may_run_on)

    def _follow(self, address: int, depth: int, may_run_on: bool) -> None:
        """Go on from `address` until the path ends, or meets one that was at least as deep."""
        program, guarded = self.program, 0
        while self._is_new(address, depth):
            word = program.word_at(address)
            size, pushed, flow, target, guards = program.effect(
                address, word & 0xFFFF, word >> 16, self.constants, program.word_at
            )
            if pushed is None:
                raise Unbounded(f"{self.function.name} makes a frame of a size that it works out")
            self.size_at[address] = size
            after = depth + pushed
            self.most = max(self.most, after)
            address += size
            goes_on = flow is Flow.NEXT
            if not goes_on:
                after, goes_on = self._transfer(flow, target, after, address)
            if guarded:
                after, goes_on = max(after, depth), True
            # Arm's library runs on from one function into the next; nothing else does.
            runs_on = may_run_on and self.is_library and flow in (Flow.NEXT, Flow.BRANCH)
            if not goes_on or (address == self.extent.stop and not runs_on):
                return
            depth, guarded = after, guards or max(0, guarded - 1)

    def _is_new(self, address: int, depth: int) -> bool:
        before = self.depth_at.get(address)
        if before is not None:
            if depth <= before:
                return False
            self.revisits[address] = self.revisits.get(address, 0) + 1
            if self.revisits[address] > _MOST_REVISITS:
                raise Unbounded(f"{self.function.name} pushes in a loop")
        elif self.program.is_data(address):
            return False
        self.depth_at[address] = depth
        return True

    def _transfer(self, flow: Flow, target: int, depth: int, following: int) -> tuple[int, bool]:
        """Deal with a jump, call or return. Give the depth at the next instruction, if it runs."""
        program = self.program
        is_local = target in self.extent and target != self.extent.start
        if flow in (Flow.BRANCH, Flow.JUMP) or (flow in (Flow.CALL, Flow.SAVE) and is_local):
            # Thumb-1 has no long branch, and uses a call for one.
            if target in self.extent or self.is_library:
                self.pending.append((target, depth))
            else:
                self._call(depth, program.bound(target))
            return depth, flow is not Flow.JUMP
        if flow in (Flow.CALL, Flow.SAVE):
            self._call(depth, program.bound(target))
            if program.is_data(following):  # GCC's Thumb-1 switch: a helper reads the table.
                self._computed(depth)
            return depth + (program.bound(target) if flow is Flow.SAVE else 0), True
        if self.function.name.endswith("_veneer"):  # The linker's way to reach far-off code.
            words = map(program.word_at, self.extent[::2])
            starts = {function.address + 1 for function in program.functions}
            self._call(depth, max(program.bound(word - 1) for word in words if word in starts))
            return depth, False
        if flow is not Flow.RETURN or not self.is_library:
            self._computed(depth)
        is_tail_call = flow is Flow.COMPUTED_JUMP and depth <= 0 and not self.is_library
        if flow is Flow.COMPUTED_CALL or is_tail_call:
            self._call(depth, program.bound_of_any())
        return depth, flow is Flow.COMPUTED_CALL

    def _call(self, depth: int, bound: int) -> None:
        self.most = max(self.most, depth + bound)

    def _computed(self, depth: int) -> None:
        self.computed_depth = max(self.computed_depth or 0, depth)
