"""Cortex-M33, after section 3.7.4.9 of the RP2350 datasheet."""

from __future__ import annotations

from typing import NamedTuple

from flashforest.architectures.instruction import Instruction, Jump, Kind

_CORE_REGISTERS = 0xFFFF
_CYCLES = {Kind.DIVIDE: 7, Kind.FLOAT_ACCUMULATE: 3, Kind.FLOAT_DIVIDE: 14}
_DELAYED = (Kind.MULTIPLY, Kind.FLOAT_ARITHMETIC, *_CYCLES)


class State(NamedTuple):
    """What the last instruction leaves in the pipeline."""

    #: A result that is a cycle late.
    delayed: int = 0
    #: It can share its cycle with a branch or a NOP that follows.
    foldable: bool = False
    #: It is an IT or a NOP, whose cycle a 16-bit instruction that follows can share.
    idle: bool = False
    set_flags: bool = False
    pushed_or_popped: bool = False
    jumped: bool = False


START = State()


def step(
    state: State, now: Instruction, runs: bool, target: Instruction | None
) -> tuple[int, int, State]:
    narrow = now.size == 2
    stall = int(runs and bool(now.operands & state.delayed))
    # The datasheet folds wide branches too, but measurements on a board do not.
    can_fold = now.kind is Kind.NOP or now.jump in (Jump.BRANCH, Jump.RETURN)
    folded = narrow and ((state.foldable and can_fold) or (state.idle and not now.jump))
    if target:
        known = not (now.conditional and state.set_flags)
        load = now.moved + 1 + (now.jump is Jump.TABLE) if now.kind is Kind.LOAD else 0
        unaligned = target.straddles_words and not state.pushed_or_popped
        return stall, load + 2 + unaligned - (known and folded), State(jumped=True)
    cycles = max(now.moved, _CYCLES.get(now.kind, 1)) + (now.shifted and now.sets_flags)
    idle = now.kind in (Kind.IF_THEN, Kind.NOP) and narrow and not folded
    after = State(
        # An IT that shares the next instruction's cycle gives a late result no time to arrive.
        delayed=state.delayed if idle else now.result if runs and _is_late(now) else 0,
        foldable=narrow and not folded and (not state.jumped or now.address % 4 == 0),
        idle=idle,
        set_flags=now.sets_flags,
        pushed_or_popped=now.pushes_or_pops,
    )
    return 0 if state.idle and not folded else stall, (cycles if runs else 1) - folded, after


def _is_late(now: Instruction) -> bool:
    if now.kind is Kind.LOAD:
        return not now.floating
    if now.kind is Kind.FLOAT_MOVE:
        return bool(now.result & _CORE_REGISTERS)
    return now.kind in _DELAYED or (now.shifted and not now.sets_flags)
