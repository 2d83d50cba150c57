"""Hazard3, after section 3.8.7 of the RP2350 datasheet."""

from __future__ import annotations

from typing import NamedTuple

from flashforest.architectures.instruction import Instruction, Kind

_DIVIDE_CYCLES = 18


class State(NamedTuple):
    #: The register that the last instruction loaded.
    loaded: int = 0
    #: The address of the one branch that is predicted taken.
    predicted: int | None = None


START = State()


def step(
    state: State, now: Instruction, runs: bool, target: Instruction | None
) -> tuple[int, int, State]:
    stall = int(bool(now.operands & state.loaded))
    predicted = now.address == state.predicted
    if target:
        # The predictor never sees a loop whose whole body is one word.
        unseen = target.address == now.address - 2 and target.address % 4 == 0
        remembered = now.conditional and target.address <= now.address and not unseen
        after = State(0, now.address if remembered else state.predicted)
        return stall, (1 if predicted else 2) + target.straddles_words, after
    if predicted:
        return stall, 2, START
    cycles = _DIVIDE_CYCLES if now.kind is Kind.DIVIDE else 1
    return stall, cycles, State(now.result if now.kind is Kind.LOAD else 0, state.predicted)


def worst_step(
    state: State, now: Instruction, runs: bool, target: Instruction | None
) -> tuple[int, int, State]:
    """`step` for the bound on cycles: the slowest, whatever the predictor holds."""
    may_be_predicted = now.conditional and (now.target or 0) <= now.address
    mispredicted = now.address if may_be_predicted and not target else None
    stall, cycles, after = step(state._replace(predicted=mispredicted), now, runs, target)
    return stall, cycles, after._replace(predicted=None)
