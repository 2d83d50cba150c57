"""Holds each model to its budgets and its board. Enter at `generate_within_limits`."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from flashforest.building.generation import generate_layout
from flashforest.building.remedies import Need, Search
from flashforest.errors import FlashforestError
from flashforest.forest import Task
from flashforest.forest.edits import sample_of_trees
from flashforest.forest.reading import Reading
from flashforest.layouts import plan
from flashforest.layouts.contract import BLOB, Generated, Request
from flashforest.project.models import Model
from flashforest.support.sizes import format_size

#: In less flash there is little room for trees beside their code.
_WORTH_SHRINKING = 512


@dataclass(frozen=True)
class _Limit:
    #: flash, RAM or stack.
    memory: str
    size: int
    title: str
    #: The manifest's key that set it, if one did.
    keys: tuple[str, ...] = ()

    def needed(self, need: Need) -> int:
        # A model in RAM is copied there from flash, so it takes as much of each.
        return need.stack if self.memory == "stack" else need.flash


def generate_within_limits(models: Sequence[Model]) -> dict[str, Generated]:
    """Each model's layout, by name. One that cannot fit is refused with what would."""
    generated = {}
    taken = {"flash": 0, "RAM": 0}
    for model in models:
        limits = _limits(model.request, taken)
        search = Search(
            model.request,
            model.layout,
            flash=min((each.size for each in limits if each.memory != "stack"), default=None),
            stack=model.request.stack_budget,
        )
        if need := search.hopeless_need():
            raise _refusal(model, need, limits, search)
        made = generated[model.request.name] = generate_layout(model)
        need = Need.of(made)
        if not search.fits(need):
            raise _refusal(model, need, limits, search)
        for memory in _memories(model.request):
            taken[memory] += need.flash
    return generated


def summary(model: Model, generated: Generated) -> str:
    """The line that every build prints for a model."""
    request, flash = model.request, Need.of(generated).flash
    board = request.board
    line = f"{request.name}: {model.layout}, {flash:,} bytes of flash (estimate)"
    if board.flash_size:
        line += f", {_share(flash, board.flash_size)} on {board.name}"
    else:
        line += f" on {board.name}"
    if request.placement.in_ram:
        share = f", {_share(flash, board.ram_size)}" if board.ram_size else ""
        line += f"; copied to RAM{share}"
    if request.updatable and BLOB not in request.calls:
        line += "; its blob functions are not counted"
    return line


def _share(part: int, whole: int) -> str:
    percent = 100 * part / whole
    return f"{percent:.{1 if percent >= 0.1 else 3}f}% of {format_size(whole)}"


def _memories(request: Request) -> tuple[str, ...]:
    """The board's memories that hold the model. A user's section may lie in another chip."""
    if request.placement.section:
        return ()
    return ("flash", "RAM") if request.placement.in_ram else ("flash",)


def _limits(request: Request, taken: dict[str, int]) -> list[_Limit]:
    limits = [
        _Limit(memory, size, f"its budget of {size:,}", ("budget", memory))
        for memory, size in (("flash", request.flash_budget), ("stack", request.stack_budget))
        if size is not None
    ]
    board = request.board
    for memory in _memories(request):
        if size := board.flash_size if memory == "flash" else board.ram_size:
            left = size - taken[memory]
            title = f"the {left:,} that the models before it leave on" if taken[memory] else None
            title = title or f"the {size:,} of"
            limits.append(_Limit(memory, left, f"{title} the board {board.name}"))
    return limits


def _refusal(model: Model, need: Need, limits: list[_Limit], search: Search) -> FlashforestError:
    passed = [limit for limit in limits if limit.needed(need) > limit.size]
    shortfalls = ", and ".join(
        f"an estimated {limit.needed(need):,} bytes of {limit.memory}, "
        f"{limit.needed(need) - limit.size:,} more than {limit.title}"
        for limit in passed
    )
    remedies = list(search.remedies())
    if all(limit.memory == "RAM" for limit in passed):
        remedies.insert(0, "placement: flash")
    advice = "No other layout, input type or tolerance was found to fit."
    if remedies:
        advice = "Any one of these would fit:" + "".join(f"\n  {line}" for line in remedies)
    forest = model.request.forest
    shrinks = forest.task is not Task.ANOMALY and not forest.output_labels
    room = min((limit.size for limit in passed if limit.memory != "stack"), default=0)
    if shrinks and room >= _WORTH_SHRINKING:
        layout = "" if model.layout == "packed" else ", for layout: packed"
        advice += f"\nThis makes the most accurate model that fits{layout}:\n  "
        advice += _shrink_command(model, room - _other_code(model.request))
    elif not remedies:
        keyed = any(limit.keys for limit in passed)
        advice += " Raise the budget." if keyed else " Train fewer or smaller trees."
    cause = f"does not fit: as {model.layout} it needs {shortfalls}. {advice}"
    return model.entry.error(cause, *passed[0].keys)


def _other_code(request: Request) -> int:
    """The flash of the functions besides `predict`, which `shrink` does not count."""
    if request.calls == ("predict",):
        return 0
    tree = sample_of_trees(request.forest.member_forests()[-1], 1)
    sample = replace(request, forest=tree, flash_budget=1, rows=None)
    sizes = [plan("packed", each).size for each in (sample, replace(sample, calls=("predict",)))]
    return max(sizes[0] - sizes[1], 0)


def _shrink_command(model: Model, flash: int) -> str:
    entry, forest = model.entry, model.request.forest
    manifest = entry.document.path
    if not manifest.is_file():
        return f"flashforest.shrink(model, X, y, flash={flash})"
    words: list[object] = [model.source]
    # Where the manifest says how to read the model, the file alone is not enough.
    if entry.reading != Reading() or forest is not model.original:
        words = [manifest, "--model", entry.name]
    words += ["--data", manifest.parent / entry.data if entry.data else "ROWS.csv"]
    for column in entry.target or (() if entry.data else ("COLUMN",)):
        words += ["--target", column]
    words += ["--flash", flash, "--out", model.source.with_name(f"{entry.name}-small.forest")]
    return shlex.join(["flashforest", "shrink", *map(str, words)])
