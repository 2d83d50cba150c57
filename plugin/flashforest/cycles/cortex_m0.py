"""Cortex-M0, after Arm DDI 0432C table 3-1: an M0+ with one more stage to refill."""

from __future__ import annotations

from flashforest.architectures.instruction import Instruction
from flashforest.cycles import cortex_m0plus

START = None


def step(
    state: None, now: Instruction, runs: bool, target: Instruction | None
) -> tuple[int, int, None]:
    stall, cycles, state = cortex_m0plus.step(state, now, runs, target)
    return stall, cycles + bool(target), state
