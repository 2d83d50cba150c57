"""Cortex-M4F, after Arm DDI 0439D tables 3-1 and 7-1 and sections 3.3.2 and 7.2.3."""

from __future__ import annotations

from typing import NamedTuple

from flashforest.architectures.instruction import Instruction, Jump, Kind

_LONGEST_REFILL = 3
_CYCLES = {Kind.DIVIDE: 7, Kind.FLOAT_ACCUMULATE: 3, Kind.FLOAT_DIVIDE: 14}
_DELAYED = (Kind.FLOAT_ARITHMETIC, Kind.FLOAT_ACCUMULATE, Kind.FLOAT_DIVIDE)


class State(NamedTuple):
    """What the last instruction leaves in the pipeline."""

    #: A register that it computed, too late to be the next instruction's address.
    computed: int = 0
    #: The registers that it wrote, if it is a single load, which the next one may overlap.
    loaded: int = 0
    #: A floating-point result that is a cycle late.
    delayed: int = 0
    narrow: bool = False


START = State()


def step(
    state: State, now: Instruction, runs: bool, target: Instruction | None
) -> tuple[int, int, State]:
    if now.kind is Kind.IF_THEN:
        return (0, 0, state._replace(narrow=False, loaded=0)) if state.narrow else (0, 1, START)
    after = State(narrow=now.size == 2)
    if not runs:
        return 0, 1, after
    stall = int(bool(now.operands & state.delayed))
    if now.kind in (Kind.LOAD, Kind.STORE):
        stall += bool(now.operands & state.computed)
        cycles = _transfer(state, now)
        if now.kind is Kind.LOAD and not now.multiple:
            after = after._replace(loaded=now.result | now.stepped)
    else:
        cycles = _CYCLES.get(now.kind, 1)
        late = now.result if now.kind in _DELAYED else 0
        after = after._replace(computed=now.result, delayed=late)
    if target:
        return stall, cycles + _refill(now, target), START
    return stall, cycles, after


def _transfer(state: State, now: Instruction) -> int:
    if now.multiple:
        return 1 + now.moved
    if now.jump:
        return 3 if now.jump is Jump.TABLE else 2
    if now.kind is Kind.STORE and not now.register_offset and not now.floating:
        return 1
    # The manual says that these two may lose the overlap, so they always do here.
    if now.pc_relative or now.straddles_words:
        return 2
    return 1 if state.loaded and not now.operands & state.loaded else 2


def _refill(now: Instruction, target: Instruction) -> int:
    """The manual's P: least where the target is in the instruction, most where it is loaded."""
    if now.kind is Kind.LOAD:
        return _LONGEST_REFILL
    return (2 if now.jump in (Jump.REGISTER, Jump.RETURN) else 1) + target.straddles_words
