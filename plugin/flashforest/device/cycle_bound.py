"""A bound on a function's zero-wait cycles, for every input. Enter at `cycle_bound`.

Each loop holds a note of how often a call can pass it. Cut at the notes, the linked code has no
loops, so the longest path from each note to the next can be found. A small linear program then
takes each of those paths as often as the notes allow: implicit path enumeration.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from flashforest.architectures.instruction import Flow, Instruction, Jump, Kind
from flashforest.boards import Board
from flashforest.cycles import counting
from flashforest.cycles.model import TIMED_CORES
from flashforest.device.image import Image
from flashforest.device.notes import Note, Place, read_notes
from flashforest.device.program import Program, Unbounded

#: A loop in the compiler's arithmetic takes at least a bit of a 64-bit number in each turn.
_ARITHMETIC_TURNS = 65
#: What these can take beyond the cycles that the timing rules give them.
_UNALIGNED_CYCLES, _DIVISION_CYCLES = 2, 5
#: A jump to the helper, its longest form, and a jump that the linker may add.
_AVR_SWITCH_CYCLES = 3 + 13 + 3
_DEEPEST_CALLS = 32
_COSTLIEST_TARGET = Instruction(2, 4, Kind.ALU)
_RETURN = Instruction(0, 2, Kind.BRANCH, jump=Jump.RETURN)

#: The notes that are passed at one point. A call starts and ends at the empty one.
_Cut = tuple[Note, ...]


class _Point(NamedTuple):
    address: int
    #: Where the calls in progress return to.
    returns: tuple[int, ...]
    pipeline: Hashable
    #: How many instructions from here on are conditional.
    guarded: int = 0


class _Step(NamedTuple):
    cycles: int
    #: None at the end of the call.
    to: _Point | None
    cut: _Cut = ()


class _Loop(Exception):
    """The argument is the address of a loop that passes no note."""


def cycle_bound(image: Image, function: str, board: Board) -> int:
    """In instructions, on a core that has no timing rules. See `read_notes` for how to compile."""
    code = _Code(image, board)
    paths = _Paths(code, read_notes(image), in_library=False)
    try:
        cycles = paths.longest(_Point(image.symbol(function).address, (), code.core.START))
    except _Loop as loop:
        name = code.function_at(loop.args[0])[0].name
        raise Unbounded(f"{name} has a loop that states no bound") from None
    unaligned = sum(note.most for note in paths.seen if note.what == "unaligned")
    is_slower = board.architecture.allows_unaligned and code.core is not counting
    return cycles + _UNALIGNED_CYCLES * unaligned * is_slower


class _Code(Program):
    def __init__(self, image: Image, board: Board) -> None:
        super().__init__(image, board.instruction_set)
        self.core = TIMED_CORES.get(board.core, counting)
        self.branches_by_calling = board.instruction_set == "thumb1"
        self._routines: dict[_Point, int | None] = {}

    def is_library(self, address: int) -> bool:
        return any(s.kind == "library" and s.holds(address) for s in self.image.sections)

    def routine_cycles(self, entry: _Point) -> int:
        """The bound for one call of a library routine, whose loops have no notes."""
        if entry not in self._routines:
            self._routines[entry] = None
            notes: dict[int, list[Place]] = {}
            while self._routines[entry] is None:
                try:
                    self._routines[entry] = _Paths(self, notes, in_library=True).longest(entry)
                except _Loop as loop:
                    name = self.function_at(entry.address)[0].name
                    if not name.startswith("__") or "mem" in name:
                        raise Unbounded(f"the loop in {name} has no known bound") from None
                    note = Note("passes", _ARITHMETIC_TURNS, str(loop.args[0]))
                    notes[loop.args[0]] = [Place(note, takes_jumps=True)]
        if (cycles := self._routines[entry]) is None:
            raise Unbounded(f"{self.function_at(entry.address)[0].name} calls itself")
        return cycles


class _Paths:
    def __init__(self, code: _Code, notes: dict[int, list[Place]], in_library: bool) -> None:
        self._code, self._notes, self._in_library = code, notes, in_library
        self._starts: list[tuple[_Cut, _Point]] = []
        #: From each point, the most cycles to each cut that can come next.
        self._onward: dict[_Point, dict[_Cut, int]] = {}
        self._branching_by_calls: set[int] = set()
        self.seen: set[Note] = set()

    def longest(self, entry: _Point) -> int:
        self._starts.append(((), entry))
        self._cut_at(entry.address, jumped=True)
        segments: dict[tuple[_Cut, _Cut], int] = {}
        while self._starts:
            cut, point = self._starts.pop()
            for end, cycles in self._explore(point).items():
                segments[cut, end] = max(cycles, segments.get((cut, end), 0))
        return _costliest_flow(segments)

    def _explore(self, start: _Point) -> dict[_Cut, int]:
        """Depth first, on a stack of its own since paths are long."""
        stack, onward = [start], self._onward
        open_steps: dict[_Point, list[_Step]] = {}
        while stack:
            point = stack[-1]
            if point in onward:
                stack.pop()
            elif point not in open_steps:
                open_steps[point] = list(self._steps(point))
                for _, to, cut in open_steps[point]:
                    if to and cut:
                        self._starts.append((cut, to))
                    elif to in open_steps:
                        raise _Loop(to.address)
                    elif to:
                        stack.append(to)
            else:
                most = onward[point] = {}
                for cycles, to, cut in open_steps.pop(point):
                    for end, rest in onward[to].items() if to and not cut else [(cut, 0)]:
                        most[end] = max(cycles + rest, most.get(end, 0))
        return onward[start]

    def _steps(self, point: _Point) -> Iterator[_Step]:
        """Each way in which the instruction at a point can go."""
        code = self._code
        if code.is_data(point.address):
            return
        now = code.instruction(point.address, point.guarded > 0)
        following = now.address + now.size
        if now.flow is None or now.conditional:
            guarded = now.guards or max(0, point.guarded - 1)
            for runs in (True, False) if now.conditional and now.moved else (True,):
                cycles, pipeline = self._timed(point, now, runs, None)
                to = _Point(following, point.returns, pipeline, guarded)
                yield _Step(cycles, to, self._cut_at(following, jumped=False))
        if now.flow is Flow.RETURN:
            function = code.function_at(now.address)[0]
            if now.kind is Kind.BRANCH and function.address in self._branching_by_calls:
                raise Unbounded(f"the calls within {function.name} may be jumps")
            back = code.instruction(point.returns[-1]) if point.returns else _COSTLIEST_TARGET
            yield self._return(*self._timed(point, now, True, back), point.returns)
        elif now.flow:
            yield from self._jump(point, now)

    def _jump(self, point: _Point, now: Instruction) -> Iterator[_Step]:
        code, following = self._code, now.address + now.size
        function, extent = code.function_at(now.address)
        target = code.veneer_target(function) if now.target is None else now.target
        cases = code.switch_cases(now)
        if target is None or cases == []:
            yield from self._switch(point, now, 0)
            return
        if cases:
            for case in cases:
                to = _Point(case, point.returns, point.pipeline)
                yield _Step(_AVR_SWITCH_CYCLES, to, self._cut_at(case, jumped=True))
            return
        cycles, pipeline = self._timed(point, now, True, code.instruction(target))
        calls = now.flow is not Flow.JUMP
        if calls and target == following:  # AVR's way to make a frame
            calls, cycles = False, cycles + 1
        elif calls and code.branches_by_calling and target in extent[1:] and not self._in_library:
            self._branching_by_calls.add(function.address)
            calls = False
        returns = (*point.returns, following) if calls else point.returns
        if len(returns) > _DEEPEST_CALLS:
            raise Unbounded(f"{function.name} calls itself")
        if not code.is_library(target) or (self._in_library and not calls):
            yield _Step(
                cycles, _Point(target, returns, pipeline), self._cut_at(target, jumped=True)
            )
            return
        cycles += code.routine_cycles(_Point(target, (), pipeline))
        if calls and code.is_data(following):  # GCC's Thumb-1 switch, by a helper.
            yield from self._switch(point, now, cycles)
        else:
            pipeline = code.core.step(code.core.START, _RETURN, True, _COSTLIEST_TARGET)[2]
            yield self._return(cycles, pipeline, returns)

    def _switch(self, point: _Point, now: Instruction, cycles: int) -> Iterator[_Step]:
        """A library routine's table of cases is used once, and may lead to any of its code."""
        code = self._code
        function, extent = code.function_at(now.address)
        if not self._in_library or (now.flow is not Flow.JUMP and not cycles):
            raise Unbounded(f"{function.name} jumps to an address that it works out")
        own, pipeline = self._timed(point, now, True, _COSTLIEST_TARGET)
        address, cut = extent.start, (Note("passes", 1, str(now.address)),)
        while address < extent.stop:
            yield _Step(cycles + own, _Point(address, point.returns, pipeline), cut)
            address += 2 if code.is_data(address) else code.instruction(address).size

    def _return(self, cycles: int, pipeline: Hashable, returns: tuple[int, ...]) -> _Step:
        if not returns:
            return _Step(cycles, None)
        to = _Point(returns[-1], returns[:-1], pipeline)
        return _Step(cycles, to, self._cut_at(to.address, jumped=False))

    def _timed(
        self, point: _Point, now: Instruction, runs: bool, target: Instruction | None
    ) -> tuple[int, Hashable]:
        core, image = self._code.core, self._code.image
        stall, cycles, pipeline = getattr(core, "worst_step", core.step)(
            point.pipeline, now, runs, target
        )
        if now.kind is Kind.DIVIDE and core is not counting:
            cycles += _DIVISION_CYCLES
        if now.flow not in (None, Flow.JUMP) and image.return_address_bytes == 3:
            cycles += 1
        return stall + cycles, pipeline

    def _cut_at(self, address: int, jumped: bool) -> _Cut:
        """The notes that control passes as it arrives. All that are there count as `seen`."""
        if not (places := self._notes.get(address)):
            return ()
        self.seen.update(place.note for place in places)
        passed = {place.note for place in places if place.takes_jumps or not jumped}
        return tuple(sorted(note for note in passed if note.what == "passes"))


def _costliest_flow(segments: dict[tuple[_Cut, _Cut], int]) -> int:
    """One call's worth of flow, which enters each cut as often as it leaves it."""
    cuts = {cut for pair in segments for cut in pair if cut}
    if not any(not end for _, end in segments):
        raise Unbounded("no path through it is known to return")
    if not cuts:
        return segments[(), ()]
    from scipy.optimize import linprog

    notes = {note for cut in cuts for note in cut}
    balances = [[(end == cut) - (start == cut) for start, end in segments] for cut in cuts]
    solution = linprog(
        [-cycles for cycles in segments.values()],
        A_ub=[[note in end for _, end in segments] for note in notes],
        b_ub=[note.most for note in notes],
        A_eq=[*balances, [not start for start, _ in segments]],
        b_eq=[0] * len(cuts) + [1],
    )
    if not solution.success:
        raise Unbounded("its loops state bounds that no call can keep")
    return math.floor(0.5 - float(solution.fun))
