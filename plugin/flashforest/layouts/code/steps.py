"""The few steps that a schedule is made of. Each instruction set prints them in its own way."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple


class Pointer(IntEnum):
    """The walk's three pointer arguments, in order."""

    #: 32-bit words: the totals, then the ranks.
    FRAME = 0
    #: The features, with NaN replaced by a value that every test sends right, or left.
    NAN_RIGHT = 1
    NAN_LEFT = 2


class Variable(NamedTuple):
    """An integer that the walk reads: an element of one of its arguments."""

    pointer: Pointer
    place: int


class Label(NamedTuple):
    name: str
    #: Whether it is reached so often that a few more bytes are worth a cycle.
    busy: bool = False


class Branch(NamedTuple):
    """Go to `target` if `(value > limit) == above`. The limit is a signed 32-bit number."""

    value: Variable
    limit: int
    signed: bool
    above: bool
    target: str
    busy: bool = False


class Jump(NamedTuple):
    target: str


class Set(NamedTuple):
    total: Variable
    amount: int


class Add(NamedTuple):
    """Add to a total, wrapping round, and go to `won`, if given, unless it is still negative."""

    total: Variable
    amount: int
    won: str | None = None


class Answer(NamedTuple):
    """End the walk with a class's position."""

    place: int


class Finish(NamedTuple):
    """End the walk with -1, and the totals in the frame."""


Step = Label | Branch | Jump | Set | Add | Answer | Finish
