"""The few steps that a walk is made of. Each target has its own instructions for them."""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from flashforest.rewrites.graph import Test

#: The words that a short load instruction reaches, in Thumb and in RISC-V.
NEAR_WORDS = 32
#: Totals that reach no further fit 16 bits, even less a bias, or a doubt and a limit.
SHORT_REACH = 10_000


class Pointer(IntEnum):
    """The walk's three arguments, in order."""

    #: Words: the totals, a few that steer the walk, and the ranks.
    FRAME = 0
    FEATURES = 1
    #: Another view of the features. See `Operands`.
    SECOND = 2


class Variable(NamedTuple):
    """An element of one of the walk's arguments."""

    pointer: Pointer
    place: int


#: What a register may hold throughout a walk: a variable, or a constant that many tests use.
Held = Variable | int


class Label(NamedTuple):
    name: str
    #: Whether it is reached so often that a few more bytes are worth a cycle.
    busy: bool = False


class TreeStart(NamedTuple):
    """Marks the steps of one tree, for those who read the output. The front has no number."""

    tree: int | None


class Branch(NamedTuple):
    """Go to `target` if `(variable > limit) == above`. The limit is an int32."""

    variable: Variable
    limit: int
    signed: bool
    above: bool
    target: str
    busy: bool = False
    #: The model's test that it makes, if any.
    test: Test | None = None
    #: Whether it looks for NaN in the variable that the branch before it has just loaded.
    guards: bool = False


class Rival(NamedTuple):
    total: Variable
    limit: int
    target: str


class Lead(NamedTuple):
    """Go to the target of the first rival that `total - doubt - limit` is not above."""

    total: Variable
    doubt: Variable | None
    rivals: tuple[Rival, ...]


class Jump(NamedTuple):
    target: str


class Set(NamedTuple):
    totals: tuple[Variable, ...]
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


Step = Label | TreeStart | Branch | Lead | Jump | Set | Add | Answer | Finish


class Schedule(NamedTuple):
    #: Lists of steps that run on into nothing, and jump to no earlier list.
    stages: tuple[tuple[Step, ...], ...]
    #: The variables that the walk sets and adds to.
    totals: tuple[Variable, ...]
    #: What a register for each would be worth, in uses a row.
    uses: Mapping[Held, float]
    most_nodes_visited: int
    #: The width of a word of the frame.
    word_bits: int
