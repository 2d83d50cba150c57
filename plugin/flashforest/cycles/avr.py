"""The AVR core of the ATmega parts. The tests hold these rules to simavr's."""

from __future__ import annotations

from flashforest.architectures.instruction import Instruction

START = None


def step(
    state: None, now: Instruction, runs: bool, target: Instruction | None
) -> tuple[int, int, None]:
    """A branch takes a cycle more when it is taken, and a skip one for each word that it skips."""
    if target and now.conditional:
        skips_two_words = target.address == now.address + 6
        return 0, now.cycles + 1 + skips_two_words, state
    return 0, now.cycles, state
