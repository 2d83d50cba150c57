"""The few steps that a plan is made of. Each instruction set prints them in its own way."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple


class Source(IntEnum):
    """The walk's three pointer arguments, in order."""

    #: 32-bit words: the totals, then the ranks.
    BLOCK = 0
    #: The features, with NaN replaced by a value that every test sends right, or left.
    NAN_RIGHT = 1
    NAN_LEFT = 2


class Value(NamedTuple):
    """An integer that the walk reads: an element of one of its arguments."""

    source: Source
    place: int


class Label(NamedTuple):
    name: str
    #: Whether it is reached so often that a few more bytes are worth a cycle.
    busy: bool = False


class Branch(NamedTuple):
    """Go to `target` if `(value > limit) == above`. The limit is a signed 32-bit number."""

    value: Value
    limit: int
    signed: bool
    above: bool
    target: str
    busy: bool = False


class Jump(NamedTuple):
    target: str


class Set(NamedTuple):
    total: Value
    amount: int


class Add(NamedTuple):
    """Add to a total, wrapping round, and go to `won`, if given, unless it is still negative."""

    total: Value
    amount: int
    won: str | None = None


class Answer(NamedTuple):
    """End the walk with a class's position."""

    place: int


class Finish(NamedTuple):
    """End the walk with -1, and the totals in the block."""


Step = Label | Branch | Jump | Set | Add | Answer | Finish
