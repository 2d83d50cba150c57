"""Portable C: the twin of the assembly, and all that other processors get. Enter at `parts`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from flashforest.layouts.code.costs import Cost, Costs
from flashforest.layouts.code.steps import (
    Add,
    Answer,
    Branch,
    Finish,
    Jump,
    Label,
    Lead,
    Pointer,
    Schedule,
    Set,
    Step,
    TreeStart,
)
from flashforest.layouts.code.targets.target import Instruction, Item, Target
from flashforest.layouts.contract import Request

# A compiler's time grows faster than the length of a function. A part ends with a stage if it can.
_USUAL_STEPS, _MOST_STEPS = 600, 1200
_FIRST_ENTRY = -2
# Fitted as `_StepBytes` is: each function, each jump between two, and the stack of them all.
_PART_BYTES, _CROSSING_BYTES, _COMPILED_STACK = 120, 24, 96


class _StepBytes(NamedTuple):
    """Fitted to lie above what GCC -Os makes of thirty varied models, and then rounded up."""

    rank_test: int
    short_test: int
    long_test: int
    add: int
    other: int


class Portable(Target):
    """A compiler selects the instructions, so this only bounds their bytes."""

    condition = ""
    directives = ()
    rank_span = 2**15 - 1
    limb_widths = ()
    costs = Costs(
        small_test=Cost(4.5, 9), short_test=Cost(5.5, 12), long_test=Cost(6.5, 14),
        add=Cost(1.5, 4), spill=Cost(3.5, 5), search=Cost(16, 44), search_step=Cost(6, 14),
        bucket=Cost(14, 50), scan=Cost(4.5, 12), guard=Cost(4, 10), held_totals=0,
    )  # fmt: skip
    step_bytes = _StepBytes(rank_test=9, short_test=12, long_test=17, add=9, other=4)

    def __init__(self, schedule: Schedule, request: Request) -> None:
        super().__init__(schedule, request)
        self.stack = _COMPILED_STACK

    def opening(self) -> list[Item]:
        cut = parts(self.schedule.stages)
        crossings = sum(len(part.entries) + len(part.exits) for part in cut)
        return [Instruction("", _PART_BYTES * len(cut) + _CROSSING_BYTES * crossings)]

    def closing(self) -> list[Item]:
        return []

    def selected(self, step: Step) -> list[Item]:
        rank_test, short_test, long_test, add, size = self.step_bytes
        add = add * self.schedule.word_bits // 32
        if isinstance(step, Branch):
            is_short = step.test and self.input.dtype.itemsize < 4
            size = short_test if is_short else long_test
            size = rank_test if step.test and step.variable.pointer is Pointer.FRAME else size
        elif isinstance(step, Lead):
            size = (long_test + add) * len(step.rivals) + add
        elif isinstance(step, Add):
            size = add + rank_test * bool(step.won)
        elif isinstance(step, Set):
            size = add * len(step.totals)
        # With no literal pool, Thumb-1 builds each constant a byte at a time.
        return [Instruction("", size * 2 if self.board.execute_only else size)]


class EightBit(Portable):
    """For AVR, where every byte of a number takes its own instruction."""

    costs = Costs(
        small_test=Cost(9, 12), short_test=Cost(10, 14), long_test=Cost(18, 24),
        add=Cost(2, 4), spill=Cost(18, 20), search=Cost(70, 130), search_step=Cost(28, 40),
        bucket=Cost(110, 130), scan=Cost(22, 34), guard=Cost(9, 16), held_totals=0,
        record_slowness=8,
    )  # fmt: skip
    extra_thrift = 0.2
    step_bytes = _StepBytes(rank_test=9, short_test=13, long_test=26, add=28, other=4)


class Part(NamedTuple):
    """A function's steps. It has only the labels that are used."""

    #: The label for each number by which it is entered. Numbers count down through the parts.
    entries: dict[int, str]
    #: The number of each label in another part to which it jumps.
    exits: dict[str, int]
    steps: list[Step]


def parts(stages: Sequence[Sequence[Step]]) -> list[Part]:
    pieces = _pieces(stages)
    labels = [{step.name for step in steps if isinstance(step, Label)} for steps in pieces]
    targets = [{target for step in steps for target in _targets(step)} for steps in pieces]
    entered = {"start"}.union(*(wanted - own for wanted, own in zip(targets, labels, strict=True)))
    names = (step.name for steps in pieces for step in steps if isinstance(step, Label))
    numbers = {name: _FIRST_ENTRY - n for n, name in enumerate(filter(entered.__contains__, names))}
    made = []
    for steps, own, wanted in zip(pieces, labels, targets, strict=True):
        entries = sorted(((numbers[name], name) for name in own & entered), reverse=True)
        unused = own - wanted - entered
        kept = [step for step in steps if not (isinstance(step, Label) and step.name in unused)]
        made.append(Part(dict(entries), {name: numbers[name] for name in wanted - own}, kept))
    return made


def _pieces(stages: Sequence[Sequence[Step]]) -> list[list[Step]]:
    pieces: list[list[Step]] = [[Label("start")]]
    for stage in stages:
        for step in stage:
            full = len(pieces[-1]) > (_USUAL_STEPS if isinstance(step, TreeStart) else _MOST_STEPS)
            if full and isinstance(pieces[-1][-1], Jump | Answer | Finish):
                pieces.append([])
            pieces[-1].append(step)
    return pieces


def _targets(step: Step) -> list[str]:
    match step:
        case Branch(target=target) | Jump(target) | Add(won=str(target)):
            return [target]
        case Lead(rivals=rivals):
            return [rival.target for rival in rivals]
    return []
