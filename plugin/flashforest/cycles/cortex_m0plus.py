"""Cortex-M0+ with the one-cycle multiplier, after Arm DDI 0484C table 3-1."""

from __future__ import annotations

from flashforest.architectures.instruction import Instruction, Jump, Kind

START = None


def step(
    state: None, now: Instruction, runs: bool, target: Instruction | None
) -> tuple[int, int, None]:
    if now.kind in (Kind.LOAD, Kind.STORE):
        return 0, 1 + now.moved + (2 if target else 0), state
    if target:
        return 0, 3 if now.jump is Jump.CALL else 2, state
    return 0, 1, state
