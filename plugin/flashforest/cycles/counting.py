"""Rules for a core whose manual gives none: each instruction counts as one."""

from __future__ import annotations

from flashforest.architectures.instruction import Instruction

START = None


def step(
    state: None, now: Instruction, runs: bool, target: Instruction | None
) -> tuple[int, int, None]:
    return 0, 1, state
