"""Places literal pools, and gives each branch a form that reaches. Enter at `assembled`."""

from __future__ import annotations

from itertools import chain
from typing import NamedTuple

import numpy as np

from flashforest.layouts.code.steps import Jump, Label, TreeStart
from flashforest.layouts.code.targets.target import Instruction, Item, Relaxable, Target

# A literal must lie within 1020 bytes after its load.
_POOL_DUE, _POOL_FORCED = 640, 940
_ALIGN = Instruction(".balign 4", 2)


class Assembly(NamedTuple):
    #: Only the labels that something refers to are here.
    lines: tuple[Label | TreeStart | Instruction, ...]
    size: int


def assembled(target: Target) -> Assembly:
    items = target.opening()
    for step in chain.from_iterable(target.schedule.stages):
        if isinstance(step, Label):
            _drop_jump_to(step.name, items)
        items += [step] if isinstance(step, Label | TreeStart) else target.selected(step)
    _drop_jump_to("finish", items)
    items += target.closing()
    lines = _relaxed(_with_pools(_aligned(items), target))
    instructions = [line for line in lines if isinstance(line, Instruction)]
    used = {instruction.target for instruction in instructions}
    kept = (line for line in lines if not isinstance(line, Label) or line.name in used)
    return Assembly(tuple(kept), sum(instruction.size for instruction in instructions))


def _drop_jump_to(label: str, items: list[Item]) -> None:
    """Removes a last jump that would only lead to this next label."""
    last = len(items) - 1
    while last >= 0 and isinstance(items[last], Label | TreeStart):
        last -= 1
    jump = items[last] if last >= 0 else None
    if isinstance(jump, Relaxable) and jump.target == label and _longest(jump).ends:
        del items[last]


def _aligned(items: list[Item]) -> list[Item]:
    """A jump to a long instruction costs a cycle more if it straddles two words."""
    placed: list[Item] = []
    ended = False
    for item, after in zip(items, [*items[1:], None], strict=True):
        if isinstance(item, Label):
            if ended and item.busy and isinstance(after, Instruction) and after.size == 4:
                placed.append(_ALIGN)
            ended = False
        elif not isinstance(item, TreeStart):
            ended = _longest(item).ends
        placed.append(item)
    return placed


def _longest(item: Instruction | Relaxable) -> Instruction:
    return item if isinstance(item, Instruction) else item.forms[-1][1]


def _with_pools(items: list[Item], target: Target) -> list[Item]:
    """The items, with each literal in a pool soon after its load, out of execution's way."""
    placed: list[Item] = []
    pool: dict[int, str] = {}
    pools = distance = 0
    for number, item in enumerate(items):
        if isinstance(item, Instruction) and item.literal is not None:
            label = pool.setdefault(item.literal, f"pool{pools}_{len(pool)}")
            item = Instruction(item.form, item.size, target=label)
        placed.append(item)
        if not pool or isinstance(item, Label | TreeStart):
            continue
        longest = _longest(item)
        distance += longest.size
        due = distance + 4 * len(pool)
        if (longest.ends and due > _POOL_DUE) or due > _POOL_FORCED or number + 1 == len(items):
            if not longest.ends:
                placed += target.selected(Jump(f"past{pools}"))
            placed.append(_ALIGN)
            for literal, label in pool.items():
                placed += [Label(label), Instruction(f".word {literal & 0xFFFFFFFF:#x}", 4)]
            placed.append(Label(f"past{pools}"))
            pool, pools, distance = {}, pools + 1, 0
    return placed


def _relaxed(items: list[Item]) -> list[Label | TreeStart | Instruction]:
    """Each branch in the shortest form that reaches. Forms only grow, so this ends."""
    places = {item.name: number for number, item in enumerate(items) if isinstance(item, Label)}
    branches = {number: item for number, item in enumerate(items) if isinstance(item, Relaxable)}
    lines = [item.forms[0][1] if isinstance(item, Relaxable) else item for item in items]
    sizes = np.array([line.size if isinstance(line, Instruction) else 0 for line in lines])
    sources = np.array(list(branches), np.int64)
    targets = np.array([places[branch.target] for branch in branches.values()], np.int64)
    reach = np.array([branch.forms[0][0] for branch in branches.values()], np.int64)
    chosen = {number: branch.forms[0][1] for number, branch in branches.items()}
    while True:
        address = np.cumsum(sizes) - sizes
        distance = np.abs(address[targets] - address[sources])
        if not len(short := np.flatnonzero(distance > reach)):
            break
        for branch, number in zip(short.tolist(), sources[short].tolist(), strict=True):
            forms = branches[number].forms
            reach[branch], chosen[number] = next(f for f in forms if f[0] >= distance[branch])
            sizes[number] = chosen[number].size
    for number, (form, size, _, ends, _) in chosen.items():
        lines[number] = Instruction(form, size, None, ends, branches[number].target)
    return lines
