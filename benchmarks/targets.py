"""The project's targets, each beside the figure reached. Enter at `judge_targets`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean

from benchmarks.comparison import Cell
from benchmarks.converters import CONVERTERS, EMLEARN_8_BIT, EMLEARN_FLOAT, NO_DATA, PAPER_LOOP
from benchmarks.generation_time import NODES, GenerationTime
from benchmarks.results import Result
from benchmarks.subjects import Group
from flashforest.boards import find_board

_CODE, _PACKED = ("code", "code" + NO_DATA), ("packed", "packed" + NO_DATA)
_PAPER_REGRESSORS = ("bikesharing", "airfoil")


@dataclass(frozen=True)
class Target:
    title: str
    bound: float
    at_least: bool
    #: The figure for each place where it was measured.
    figures: dict[str, float]
    unit: str = "x"
    #: Whether the bound is on the geometric mean rather than on each figure.
    averaged: bool = False

    @property
    def reached(self) -> float:
        summary = geometric_mean if self.averaged else min if self.at_least else max
        return float(summary(self.figures.values()))

    @property
    def met(self) -> bool:
        return self.holds_for(self.reached)

    @property
    def misses(self) -> dict[str, float]:
        figures = {} if self.averaged else self.figures
        return {place: value for place, value in figures.items() if not self.holds_for(value)}

    def holds_for(self, value: float) -> bool:
        return value >= self.bound if self.at_least else value <= self.bound

    def shown(self, value: float) -> str:
        return f"{value:.2f}{self.unit}" if self.unit == "x" else f"{value:,.0f}{self.unit}"


def judge_targets(cells: Sequence[Cell], times: Sequence[GenerationTime]) -> list[Target]:
    """The targets on which these measurements bear."""
    targets = [
        *_ordinary_targets(cells),
        *_code_targets(cells),
        *_packed_targets(cells),
        *_generation_targets(times),
        *_exactness_targets(cells),
    ]
    return [target for target in targets if target.figures]


def speed_up(cell: Cell, name: str, correct: bool = False) -> float:
    """How many times faster a converter is than the fastest peer."""
    return cell.results[cell.fastest_peer(correct)].mean / cell.results[name].mean


def speed_up_with_waits(cell: Cell, name: str) -> float:
    """The same behind a warm cache, against whichever peer is then the fastest."""
    return min(peer.warm for peer in cell.peers.values()) / cell.results[name].warm


def flash_over_peer(cell: Cell, name: str) -> float:
    return _over("flash", cell.fastest_peer(), cell, name)


def _all_functions(cell: Cell, name: str) -> float:
    return cell.results[name].all_flash / cell.results[name].flash


def _over(column: str, peer: str, cell: Cell, name: str) -> float:
    return float(getattr(cell.results[name], column) / getattr(cell.results[peer], column))


def _waits_over(peer: str | None, cell: Cell, name: str) -> float:
    """Cycles spent waiting for flash, over a peer's, in the cache state that suits us least."""
    ours, theirs = (_waits(cell.results[each]) for each in (name, peer or cell.fastest_peer()))
    return max(our / max(their, 1) for our, their in zip(ours, theirs, strict=True))


def _waits(result: Result) -> list[float]:
    return [total - result.mean for total in (result.cold, result.warm, result.least_cached)]


def _figures(
    cells: Sequence[Cell], names: Sequence[str], figure: Callable[[Cell, str], float]
) -> dict[str, float]:
    """Each named layout's figure, in the cells that have the converters needed."""
    figures = {}
    for cell in cells:
        for name in names:
            note = ", no data" if name.endswith(NO_DATA) else ""
            with suppress(KeyError):
                figures[f"{cell.subject}, {cell.board}{note}"] = figure(cell, name)
    return figures


def _among(cells: Sequence[Cell], wanted: Group | str) -> list[Cell]:
    return [cell for cell in cells if wanted in (cell.group, cell.subject)]


def _ordinary_targets(cells: Sequence[Cell]) -> Iterator[Target]:
    for group, which in ((Group.ORDINARY, "ordinary"), (Group.FURTHER, "further")):
        chosen = _among(cells, group)
        faster = _figures(chosen, ["code"], speed_up)
        yield Target(f"`code`, {which} forests: speed over the fastest peer", 1.2, True, faster)
        yield Target("The same, by geometric mean", 2, True, faster, averaged=True)
        sizes = _figures(chosen, ["code"], flash_over_peer)
        yield Target("Its flash over that peer's", 2.5, False, sizes)
        yield Target("The same, by geometric mean", 1.25, False, sizes, averaged=True)
        sizes = _figures(chosen, ["packed"], flash_over_peer)
        yield Target(f"`packed`, {which} forests: flash over that peer's", 1, False, sizes)
    faster = _figures([cell for cell in cells if cell.peers], ["code"], speed_up_with_waits)
    yield Target("`code`, all models: speed over any peer, with flash waits", 1, True, faster)
    for layout in ("code", "packed"):
        together = _figures(cells, [layout], _all_functions)
        yield Target(f"`{layout}`: flash of all functions over `predict`'s", 1.4, False, together)


def _code_targets(cells: Sequence[Cell]) -> Iterator[Target]:
    papers = _among(cells, Group.PAPER)
    tuned, untuned = _CODE[:1], _CODE[1:]
    faster = _figures(papers, tuned, speed_up)
    yield Target("`code`, the paper's forests: speed over the fastest peer", 2, True, faster)
    yield Target("The same, by geometric mean", 4, True, faster, averaged=True)
    sizes = _figures(papers, _CODE, partial(_over, "flash", EMLEARN_FLOAT))
    yield Target("Its flash over emlearn inline float's", 0.7, False, sizes)
    worst = _figures(papers, untuned, partial(_over, "worst", EMLEARN_FLOAT))
    yield Target("Its worst row with no `data` over emlearn inline float's", 1, False, worst)
    waits = _figures(papers, _CODE, partial(_waits_over, None))
    yield Target("Its waits for flash over the fastest peer's", 1, False, waits)

    others = [cell for cell in _among(cells, Group.VARIED) if cell.subject != "boosted"]
    title = "`code`, other random forests: speed over the fastest peer, by geometric mean"
    for words, names in ((title, tuned), ("The same, with no `data`", untuned)):
        yield Target(words, 2, True, _figures(others, names, speed_up), averaged=True)
    for subject in ("boosted", "integers"):
        faster = _figures(_among(cells, subject), tuned, partial(speed_up, correct=True))
        yield Target(f"`code`, {subject}: speed over the fastest correct peer", 2, True, faster)


def _packed_targets(cells: Sequence[Cell]) -> Iterator[Target]:
    papers = _among(cells, Group.PAPER)
    sizes = _figures(papers, _PACKED, partial(_over, "flash", PAPER_LOOP))
    yield Target("`packed`, the paper's forests: flash over the paper's loop", 0.5, False, sizes)
    for has_fpu, bound in ((True, 1.5), (False, 4)):
        chosen = [cell for cell in papers if find_board(cell.board).has_fpu == has_fpu]
        faster = _figures(chosen, _PACKED, lambda *at: 1 / _over("mean", PAPER_LOOP, *at))
        title = f"Its speed over the paper's loop, {'with an' if has_fpu else 'with no'} FPU"
        yield Target(title, bound, True, faster)
    for kind, bound in (("classification", 72), ("regression", 48)):
        chosen = [c for c in papers if (c.subject in _PAPER_REGRESSORS) == (kind == "regression")]
        ram = _figures(chosen, _PACKED, lambda cell, name: cell.results[name].ram)
        yield Target(f"Its RAM for {kind}", bound, False, ram, " B")
    waits = _figures(papers, _PACKED, partial(_waits_over, PAPER_LOOP))
    yield Target("Its waits for flash over the paper's loop", 1, False, waits)
    sizes = _figures(_among(cells, "digits"), _PACKED, partial(_over, "flash", EMLEARN_8_BIT))
    yield Target("`packed`, digits: flash over emlearn's 8-bit leaves", 1, False, sizes)


def _generation_targets(times: Sequence[GenerationTime]) -> Iterator[Target]:
    places = {f"{each.layout}, {each.model}": each for each in times}
    shares = {
        place: each.seconds[0] / each.released_seconds
        for place, each in places.items()
        if each.layout == "code"
    }
    title = f"CPU time to generate `code` for {NODES[0]:,} nodes, over version 0.1.0's"
    yield Target(title, 0.5, False, shares)
    growth = {place: each.seconds[1] / each.seconds[0] for place, each in places.items()}
    yield Target(f"The time for {NODES[1]:,} nodes over that for {NODES[0]:,}", 12, False, growth)


def _exactness_targets(cells: Sequence[Cell]) -> Iterator[Target]:
    differing: dict[str, float] = {}
    failed: dict[str, float] = {}
    for cell in cells:
        for name in (*cell.results, *cell.failures):
            if CONVERTERS[name].ours:
                place = f"{name}, {cell.subject}, {cell.board}"
                failed[place] = name in cell.failures
                if name in cell.results:
                    differing[place] = cell.results[name].differing
    yield Target("Our answers that differ from the model's", 0, False, differing, unit="")
    yield Target("Our layouts that fail to build or run", 0, False, failed, unit="")
