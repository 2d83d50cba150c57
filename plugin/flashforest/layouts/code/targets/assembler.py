"""What the instruction sets share: registers, literal pools and branches that reach.

Enter at `assembled`. To add an instruction set, subclass `InstructionSet` and list it in
`tuning.INSTRUCTION_SETS`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from flashforest.layouts.code.schedule import Schedule
from flashforest.layouts.code.steps import Jump, Label, Pointer, Step, Variable
from flashforest.layouts.contract import Request

#: The reach of a branch that has no limit.
ANYWHERE = 2**31
# A literal must lie within 1020 bytes after its load.
_POOL_DUE, _POOL_FORCED = 640, 940


class Instruction(NamedTuple):
    """An instruction. `{}` in its text stands for the label of `literal`."""

    text: str
    #: In bytes, at most.
    size: int
    literal: int | None = None
    #: Whether execution never runs on into what follows.
    ends: bool = False


Forms = Sequence[tuple[int, Instruction]]


class Relaxable(NamedTuple):
    """A branch in several forms, shortest first: how far each reaches, and what it is.

    `{}` in a form's text stands for the target.
    """

    target: str
    forms: Forms


Item = Label | Instruction | Relaxable


class InstructionSet(ABC):
    """Prints one schedule. An instance knows where each of that schedule's values lives."""

    #: As a board profile gives it.
    name: ClassVar[str]
    #: The preprocessor test under which this assembly is used, rather than its twin in C.
    condition: ClassVar[str]
    #: What the assembler is told first.
    directives: ClassVar[tuple[str, ...]]
    #: How many ranks one compare instruction can tell apart.
    window: ClassVar[int]
    #: The best ways to add a number by instructions that each hold a signed part of it.
    limb_widths: ClassVar[tuple[tuple[int, ...], ...]]
    #: The cycles that a byte is worth, and the share of its size that a model spends on speed.
    byte_price: ClassVar[float] = 1 / 128
    spare_share: ClassVar[float] = 0.28
    #: The cycles for one step of a binary search.
    search_cycles: ClassVar[int] = 4
    #: The usual bytes for a test of a rank, for a test of a float, and for adding to a total.
    sizes: ClassVar[tuple[int, int, int]]

    def __init__(self, schedule: Schedule, request: Request) -> None:
        self.schedule, self.totals = schedule, schedule.limbs.values
        self.input, self.board = request.input, request.board
        self.registers: dict[Variable, str] = {}
        self.stack = 0

    def held(self, most: int) -> list[Variable]:
        """The values that most deserve a register: those used more often than it costs to load."""
        ordered = sorted(self.schedule.uses, key=lambda value: -self.schedule.uses[value])
        return [value for value in ordered[:most] if self.schedule.uses[value] > 2]

    def element(self, value: Variable) -> tuple[int, int, bool]:
        """A value's offset from its pointer, its size, and whether it is signed."""
        dtype = np.dtype(np.int32) if value.pointer is Pointer.FRAME else self.input.dtype
        return value.place * dtype.itemsize, dtype.itemsize, dtype.kind != "u"

    @abstractmethod
    def opening(self) -> list[Item]:
        """Saves registers and loads the values that they hold."""

    @abstractmethod
    def closing(self) -> list[Item]:
        """The label `finish`, which stores the totals and returns -1."""

    @abstractmethod
    def printed(self, step: Step) -> list[Item]: ...


@dataclass(frozen=True)
class Assembly:
    items: list[Item]
    #: Each item, with the form chosen for it.
    lines: list[Label | Instruction]
    size: int

    @property
    def text(self) -> str:
        used = {item.target for item in self.items if isinstance(item, Relaxable)}
        text = []
        for item, line in zip(self.items, self.lines, strict=True):
            if isinstance(line, Instruction):
                target = f".L{item.target}" if isinstance(item, Relaxable) else ""
                text.append("    " + (line.text.format(target) if target else line.text))
            elif line.name in used or line.name.startswith("pool"):
                text.append(f".L{line.name}:")
        return "\n".join(text)


def assembled(printer: InstructionSet) -> Assembly:
    steps = [step for stage in printer.schedule.stages for step in stage]
    items = printer.opening()
    for step, following in zip(steps, [*steps[1:], Label("finish")], strict=True):
        if isinstance(step, Label):
            items.append(step)
        elif not (isinstance(step, Jump) and _is_label(following, step.target)):
            items += printer.printed(step)
    items += printer.closing()
    items = _with_pools(_aligned(items), printer)
    lines = _reaching(items)
    return Assembly(items, lines, sum(line.size for line in lines if isinstance(line, Instruction)))


def _is_label(step: Step, name: str) -> bool:
    return isinstance(step, Label) and step.name == name


def _aligned(items: list[Item]) -> list[Item]:
    """A jump to a long instruction costs a cycle more if it straddles two words."""
    placed = items[:1]
    for before, item, after in zip(items, items[1:], [*items[2:], None], strict=False):
        if (
            isinstance(item, Label)
            and item.busy
            and isinstance(after, Instruction)
            and after.size == 4
        ):
            before = before.forms[0][1] if isinstance(before, Relaxable) else before
            if isinstance(before, Instruction) and before.ends:
                placed.append(Instruction(".balign 4", 2))
        placed.append(item)
    return placed


def _with_pools(items: list[Item], printer: InstructionSet) -> list[Item]:
    """The items, with each literal in a pool soon after its load, out of execution's way."""
    placed: list[Item] = []
    pool: dict[int, str] = {}
    pools = distance = 0
    for number, item in enumerate(items):
        if isinstance(item, Instruction) and item.literal is not None:
            label = pool.setdefault(item.literal, f"pool{pools}_{len(pool)}")
            item = item._replace(text=item.text.format(f".L{label}"))
        placed.append(item)
        if isinstance(item, Label) or not pool:
            continue
        longest = item if isinstance(item, Instruction) else item.forms[-1][1]
        distance += longest.size
        due = distance + 4 * len(pool)
        if (longest.ends and due > _POOL_DUE) or due > _POOL_FORCED or number + 1 == len(items):
            if not longest.ends:
                placed += printer.printed(Jump(f"past{pools}"))
            placed.append(Instruction(".balign 4", 2))
            for literal, label in pool.items():
                placed += [Label(label), Instruction(f".word {literal & 0xFFFFFFFF:#x}", 4)]
            placed.append(Label(f"past{pools}"))
            pool, pools, distance = {}, pools + 1, 0
    return placed


def _reaching(items: list[Item]) -> list[Label | Instruction]:
    """Each branch in the shortest form that reaches. Forms only grow, so this ends."""
    places = {item.name: number for number, item in enumerate(items) if isinstance(item, Label)}
    branches = {number: item for number, item in enumerate(items) if isinstance(item, Relaxable)}
    lines = [item.forms[0][1] if isinstance(item, Relaxable) else item for item in items]
    sizes = np.array([line.size if isinstance(line, Instruction) else 0 for line in lines])
    sources = np.array(list(branches), np.int64)
    targets = np.array([places[branch.target] for branch in branches.values()], np.int64)
    reach = np.array([branch.forms[0][0] for branch in branches.values()], np.int64)
    while True:
        address = np.cumsum(sizes) - sizes
        distance = np.abs(address[targets] - address[sources])
        if not len(short := np.flatnonzero(distance > reach)):
            return lines
        for branch, number in zip(short.tolist(), sources[short].tolist(), strict=True):
            reach[branch], line = next(
                f for f in branches[number].forms if f[0] >= distance[branch]
            )
            lines[number], sizes[number] = line, line.size
