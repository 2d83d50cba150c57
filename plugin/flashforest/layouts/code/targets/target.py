"""What every target provides, and the instructions that it selects. Enter at `Target`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from flashforest.boards import Board
from flashforest.layouts.code.costs import Costs
from flashforest.layouts.code.steps import Held, Label, Pointer, Schedule, Step, TreeStart, Variable
from flashforest.layouts.contract import Request

#: The reach of a branch that has no limit.
ANYWHERE = 2**31

# The uses a row that repay filling a register. A constant's cost more to set than to use in place.
_WORTH_HOLDING, _WORTH_HOLDING_CONSTANT = 2, 4


class Instruction(NamedTuple):
    """`{}` in its form stands for the label `target`, or for that of `literal`."""

    form: str
    #: In bytes, at most.
    size: int
    literal: int | None = None
    #: Whether execution never runs on into what follows.
    ends: bool = False
    target: str = ""


Forms = Sequence[tuple[int, Instruction]]


class Relaxable(NamedTuple):
    """A branch in several forms, shortest first: how far each reaches, and what it is."""

    target: str
    forms: Forms


Item = Label | TreeStart | Instruction | Relaxable


class Target(ABC):
    """Selects the instructions of one schedule. An instance knows where each variable lives."""

    #: The preprocessor test under which this assembly is used, rather than its twin in C.
    condition: ClassVar[str]
    #: What the assembler is told first.
    directives: ClassVar[tuple[str, ...]]
    #: How many ranks one compare instruction can tell apart.
    rank_span: ClassVar[int]
    #: The best ways to add a number by instructions that each hold a signed part of it.
    limb_widths: ClassVar[tuple[tuple[int, ...], ...]]
    costs: ClassVar[Costs]
    #: Added to the usual thrift, where chips have little flash. See planning.py.
    extra_thrift: ClassVar[float] = 0.0
    #: Whether an FPU can look for NaN in two features at once.
    scans_in_pairs: ClassVar[bool] = False

    def __init__(self, schedule: Schedule, request: Request) -> None:
        self.schedule, self.totals = schedule, schedule.totals
        self.input, self.board = request.input, request.board
        self.registers: dict[Held, str] = {}
        self.stack = 0

    @staticmethod
    def suits(board: Board) -> bool:
        return True

    def takes_directly(self, limit: int) -> bool:
        """Whether a test needs no register for this limit."""
        return True

    def most_used(self) -> list[Held]:
        """What deserves a register, best first."""
        uses = self.schedule.uses
        worthy = (
            held
            for held, count in uses.items()
            if count > _WORTH_HOLDING
            if isinstance(held, Variable)
            or (count > _WORTH_HOLDING_CONSTANT and not self.takes_directly(held))
        )
        return sorted(worthy, key=lambda held: -uses[held])

    def element(self, variable: Variable) -> tuple[int, int, bool]:
        """A variable's offset from its pointer, its size, and whether it is signed."""
        if variable.pointer is Pointer.FRAME:
            return 4 * variable.place, 4, True
        dtype = self.input.dtype
        return variable.place * dtype.itemsize, dtype.itemsize, dtype.kind != "u"

    @abstractmethod
    def opening(self) -> list[Item]:
        """Saves registers and fills them."""

    @abstractmethod
    def closing(self) -> list[Item]:
        """The label `finish`, which stores the totals and returns -1."""

    @abstractmethod
    def selected(self, step: Step) -> list[Item]: ...
