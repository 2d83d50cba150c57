"""Holds each model to its budgets and its board. Enter at `generate_within_limits`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from flashforest.building.generation import generate_layout
from flashforest.building.remedies import Need, Search
from flashforest.errors import FlashforestError
from flashforest.layouts.contract import Generated, Request
from flashforest.project.models import Model
from flashforest.support.sizes import format_size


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
    remedies = list(search.remedies(need))
    if all(limit.memory == "RAM" for limit in passed):
        remedies.insert(0, "placement: flash")
    if remedies:
        advice = "Any one of these would fit:" + "".join(f"\n  {line}" for line in remedies)
    else:
        advice = "No other layout, input type, tolerance or number of trees was found to fit."
        if any(limit.keys for limit in passed):
            advice += " Raise the budget."
        else:
            advice += " Train smaller trees (max_leaf_nodes), or choose a larger board."
    cause = f"does not fit: as {model.layout} it needs {shortfalls}. {advice}"
    return model.entry.error(cause, *passed[0].keys)
