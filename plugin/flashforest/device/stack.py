"""A bound on a function's stack, from every path through its linked code. Enter at `stack_bound`.

It follows branches and calls, and so sees library routines and hand-written assembly, for which
a compiler reports nothing. A computed jump may land on any code of its own function that no
branch leads to, and a computed call on any function that is not already running.
"""

from __future__ import annotations

from contextlib import suppress

from flashforest.architectures.instruction import Flow, Instruction
from flashforest.device.image import Image
from flashforest.device.program import Program, Unbounded

_MOST_REVISITS = 64


class _Recursion(Unbounded):
    pass


def stack_bound(image: Image, function: str, instruction_set: str) -> int:
    """The most bytes that a call of `function` puts on the stack, for any input."""
    try:
        program = _Bounds(image, instruction_set)
        return image.return_address_bytes + program.bound(image.symbol(function).address)
    except Unbounded as error:
        raise Unbounded(f"the stack of {function} has no bound: {error}") from None


class _Bounds(Program):
    def __init__(self, image: Image, instruction_set: str) -> None:
        super().__init__(image, instruction_set)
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


class _Walk:
    """Finds the depth of the stack at each instruction that one call can reach."""

    def __init__(self, program: _Bounds, entry: int) -> None:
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
        """After a computed jump, code that nothing else reaches is entered at that depth."""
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
            now = program.instruction(address, guarded > 0)
            self.size_at[address] = now.size
            after = depth + self._pushed(now)
            self.most = max(self.most, after)
            address += now.size
            goes_on = now.flow is None
            if not goes_on:
                after, goes_on = self._transfer(now, after)
            if now.conditional:
                after, goes_on = max(after, depth), True
            # The library runs on from one function into the next; nothing else does.
            runs_on = may_run_on and self.is_library and (now.flow is None or now.conditional)
            if not goes_on or (address == self.extent.stop and not runs_on):
                return
            depth, guarded = after, now.guards or max(0, guarded - 1)

    def _pushed(self, now: Instruction) -> int:
        """Compilers load the size of a large frame into a register."""
        operands = 0 if now.pc_relative else now.operands
        if now.constant is not None and (not operands or operands in self.constants):
            self.constants[now.result] = now.constant + self.constants.get(operands, 0)
        if now.counted_by and now.counted_by not in self.constants:
            raise Unbounded(f"{self.function.name} makes a frame of a size that it works out")
        return now.pushed * (self.constants[now.counted_by] if now.counted_by else 1)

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

    def _transfer(self, now: Instruction, depth: int) -> tuple[int, bool]:
        """Deal with a jump, call or return. Give the depth at the next instruction, if it runs."""
        program, target, calls = self.program, now.target, now.flow in (Flow.CALL, Flow.SAVE)
        inside = depth + calls * program.image.return_address_bytes
        if now.flow is Flow.SAVE and target == now.address + now.size:
            self.most = max(self.most, inside)
            return inside, True
        if target is None:
            target = program.veneer_target(self.function)
        elif program.switch_cases(now) is not None:
            self._computed(depth)
        if target is None:
            if now.flow is not Flow.RETURN or not self.is_library:
                self._computed(depth)
            if calls or (now.flow is Flow.JUMP and depth <= 0 and not self.is_library):
                self._call(inside, program.bound_of_any())
        elif calls and not (target in self.extent and target != self.extent.start):
            self._call(inside, program.bound(target))
            if program.is_data(now.address + now.size):  # GCC's Thumb-1 switch, by a helper.
                self._computed(depth)
            if now.flow is Flow.SAVE:
                depth += program.bound(target)
        elif target in self.extent or self.is_library:
            # Thumb-1 has no long branch, and uses a call for one.
            self.pending.append((target, inside))
        else:
            self._call(depth, program.bound(target))
        return depth, calls

    def _call(self, depth: int, bound: int) -> None:
        self.most = max(self.most, depth + bound)

    def _computed(self, depth: int) -> None:
        self.computed_depth = max(self.computed_depth or 0, depth)
