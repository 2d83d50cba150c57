"""Cortex-M0: an M0+ whose pipeline has one more stage to refill, so a branch takes 3 cycles."""

from __future__ import annotations

from flashforest.architectures.instruction import Instruction
from flashforest.cycles import cortex_m0plus

START = None


def step(
    state: None, now: Instruction, runs: bool, target: Instruction | None
) -> tuple[int, int, None]:
    stall, cycles, state = cortex_m0plus.step(state, now, runs, target)
    return stall, cycles + bool(target), state
