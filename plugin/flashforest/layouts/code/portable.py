"""The plan as portable C: the twin of the assembly, and all that other targets get."""

from __future__ import annotations

from typing import NamedTuple

from flashforest.layouts.code.plan import Plan
from flashforest.layouts.code.steps import Add, Answer, Branch, Jump, Label, Set, Source, Step

# A compiler's time grows faster than the length of a function.
_STEPS_IN_A_PART = 600
_FIRST_ENTRY = -2


class Part(NamedTuple):
    """A function's statements, and the label for each number by which it is entered."""

    entries: dict[int, str]
    body: str


def parts(plan: Plan) -> list[Part]:
    """The plan's stages as functions to call in turn, in the macros of `portable.c.j2`."""
    pieces: list[list[Step]] = [[Label("start")]]
    for stage in plan.stages:
        if len(pieces[-1]) > _STEPS_IN_A_PART:
            pieces.append([])
        pieces[-1] += stage
    numbers = {"start": _FIRST_ENTRY}
    made = []
    for steps in pieces:
        labels = {step.name for step in steps if isinstance(step, Label)}
        targets = [target for step in steps if (target := _target(step))]
        entries = {number: name for name, number in numbers.items() if name in labels}
        ways = {
            name: f"goto {name}"
            if name in labels
            else f"return {numbers.setdefault(name, _FIRST_ENTRY - len(numbers))}"
            for name in targets
        }
        used = ways.keys() | entries.values()
        lines = (
            f"{step.name}:" if isinstance(step, Label) else f"    {_statement(step, ways)};"
            for step in steps
            if not isinstance(step, Label) or step.name in used
        )
        made.append(Part(entries, "\n".join(lines)))
    return made


def _target(step: Step) -> str | None:
    if isinstance(step, Branch | Jump):
        return step.target
    return step.won if isinstance(step, Add) else None


def _statement(step: Step, ways: dict[str, str]) -> str:
    match step:
        case Branch(value, limit, signed, above, target):
            view = "WORD" if value.source is Source.BLOCK else value.source.name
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
