"""The plan as portable C: the twin of the assembly, and all that other targets get."""

from __future__ import annotations

from flashforest.layouts.code.plan import Plan, Routine
from flashforest.layouts.code.steps import (
    Add,
    Answer,
    Branch,
    Call,
    Clear,
    Jump,
    Label,
    Source,
    Step,
)


def statements(plan: Plan) -> list[str]:
    """Each routine's body, in the macros that `portable.c.j2` defines."""
    homes = {
        entry: (number, place)
        for number, routine in enumerate(plan.routines)
        for place, entry in enumerate(routine.entries)
    }
    return [_body(routine, homes) for routine in plan.routines]


def _body(routine: Routine, homes: dict[str, tuple[int, int]]) -> str:
    used = {step.target for step in routine.steps if isinstance(step, Branch | Jump)}
    used |= {step.won for step in routine.steps if isinstance(step, Add) and step.won}
    used |= set(routine.entries)
    return "\n".join(
        f"{step.name}:" if isinstance(step, Label) else f"    {_statement(step, homes)};"
        for step in routine.steps
        if not isinstance(step, Label) or step.name in used
    )


def _statement(step: Step, homes: dict[str, tuple[int, int]]) -> str:
    match step:
        case Branch(value, limit, signed, above, target):
            read = f"{value.source.name if value.source is not Source.BLOCK else 'WORD'}({value.place})"
            test = f"{read} {{}} {limit}" if signed else f"(uint32_t){read} {{}} {limit % 2**32}u"
            return f"if ({test.format('>' if above else '<=')}) goto {target}"
        case Add(total, amount, won):
            added = f"WORD({total.place}) += {amount}"
            return f"if (({added}) >= 0) goto {won}" if won else added
        case Clear(total):
            return f"WORD({total.place}) = 0"
        case Call(target):
            return "RUN(tree{}, {})".format(*homes[target])
        case Jump(target):
            return f"goto {target}"
        case Answer(place):
            return f"return {place}"
    return "return UNSETTLED"
