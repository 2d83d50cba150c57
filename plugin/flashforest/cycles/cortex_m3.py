"""Cortex-M3, after the instruction summary of Arm's manual: an M4 with a slower multiplier."""

from __future__ import annotations

from flashforest.architectures.instruction import Instruction, Kind
from flashforest.cycles import cortex_m4

START = cortex_m4.START


def step(
    state: cortex_m4.State, now: Instruction, runs: bool, target: Instruction | None
) -> tuple[int, int, cortex_m4.State]:
    stall, cycles, state = cortex_m4.step(state, now, runs, target)
    return stall, now.cycles if runs and now.kind is Kind.MULTIPLY else cycles, state
