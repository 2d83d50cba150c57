"""The schedule as portable C: the twin of the assembly, and all that other targets get."""

from __future__ import annotations

from typing import NamedTuple

from flashforest.layouts.code.steps import (
    Add,
    Answer,
    Branch,
    Finish,
    Jump,
    Label,
    Pointer,
    Set,
    Step,
)

# A compiler's time grows faster than the length of a function. A part ends with a stage if it can.
_USUAL_STEPS, _MOST_STEPS = 600, 1200
_FIRST_ENTRY = -2


class Part(NamedTuple):
    """A function's statements, and the label for each number by which it is entered."""

    entries: dict[int, str]
    body: str


def parts(stages: list[list[Step]]) -> list[Part]:
    """The steps as functions, in the macros of `portable.c.j2`. Entries count down through them."""
    pieces = _pieces(stages)
    labels = [{step.name for step in steps if isinstance(step, Label)} for steps in pieces]
    targets = [{target for step in steps if (target := _target(step))} for steps in pieces]
    entered = {"start"}.union(*(wanted - own for wanted, own in zip(targets, labels, strict=True)))
    names = (step.name for steps in pieces for step in steps if isinstance(step, Label))
    numbers = {name: _FIRST_ENTRY - n for n, name in enumerate(filter(entered.__contains__, names))}
    made = []
    for steps, own, wanted in zip(pieces, labels, targets, strict=True):
        ways = {
            name: f"goto {name}" if name in own else f"return {numbers[name]}" for name in wanted
        }
        lines = (
            f"{step.name}:" if isinstance(step, Label) else f"    {_statement(step, ways)};"
            for step in steps
            if not isinstance(step, Label) or step.name in wanted or step.name in entered
        )
        entries = sorted(((numbers[name], name) for name in own & entered), reverse=True)
        made.append(Part(dict(entries), "\n".join(lines)))
    return made


def _pieces(stages: list[list[Step]]) -> list[list[Step]]:
    pieces: list[list[Step]] = [[Label("start")]]
    for stage in stages:
        for place, step in enumerate(stage):
            full = len(pieces[-1]) > (_MOST_STEPS if place else _USUAL_STEPS)
            if full and isinstance(pieces[-1][-1], Jump | Answer | Finish):
                pieces.append([])
            pieces[-1].append(step)
    return pieces


def _target(step: Step) -> str | None:
    if isinstance(step, Branch | Jump):
        return step.target
    return step.won if isinstance(step, Add) else None


def _statement(step: Step, ways: dict[str, str]) -> str:
    match step:
        case Branch(value, limit, signed, above, target):
            view = "WORD" if value.pointer is Pointer.FRAME else value.pointer.name
            read, sign = f"{view}({value.place})", ">" if above else "<="
            if signed:
                return f"if ({read} {sign} {limit}) {ways[target]}"
            return f"if ((uint32_t){read} {sign} {limit % 2**32}u) {ways[target]}"
        case Add(total, amount, won):
            added = f"ADD({total.place}, {amount})"
            return f"if ({added} >= 0) {ways[won]}" if won else added
        case Set(total, amount):
            return f"WORD({total.place}) = {amount}"
        case Jump(target):
            return ways[target]
        case Answer(place):
            return f"return {place}"
    return "return UNSETTLED"
