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
from benchmarks.measure import Result
from benchmarks.subjects import BOOSTED, INTEGERS, PAPER_FORESTS, SOFT_VOTES
from flashforest.boards import find_board

_CODE, _PACKED = ("code", "code" + NO_DATA), ("packed", "packed" + NO_DATA)


@dataclass(frozen=True)
class Target:
    title: str
    bound: float
    at_least: bool
    #: The figure for each place where it was measured.
    figures: dict[str, float]
    #: Its heading in the table of cases. Targets that share one have no place in common.
    column: str = ""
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
        return f"{value:.2f}{self.unit}" if self.unit in ("x", " s") else f"{value:,.0f}{self.unit}"


def judge_targets(cells: Sequence[Cell], times: Sequence[GenerationTime]) -> list[Target]:
    """The targets on which these measurements bear."""
    targets = [
        *_code_targets(cells),
        *_packed_targets(cells),
        *_generation_targets(times),
        *_exactness_targets(cells),
    ]
    return [target for target in targets if target.figures]


def speed_up(cell: Cell, name: str, correct: bool = False) -> float:
    """How many times faster a converter is than the fastest peer."""
    return cell.results[cell.fastest_peer(correct)].mean / cell.results[name].mean


def _over(column: str, peer: str, cell: Cell, name: str) -> float:
    return float(getattr(cell.results[name], column) / getattr(cell.results[peer], column))


def _waits_over(peer: str | None, cell: Cell, name: str) -> float:
    """Cycles spent waiting for flash, over a peer's, in the cache state that suits us least."""
    ours, theirs = (_waits(cell.results[each]) for each in (name, peer or cell.fastest_peer()))
    return max(our / max(their, 1) for our, their in zip(ours, theirs, strict=True))


def _waits(result: Result) -> list[float]:
    totals = [result.cold, *(mean for mean, _ in result.with_flash.values())]
    return [total - result.mean for total in totals]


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


def _among(cells: Sequence[Cell], *subjects: str) -> list[Cell]:
    return [cell for cell in cells if cell.subject in subjects]


def _code_targets(cells: Sequence[Cell]) -> Iterator[Target]:
    papers = _among(cells, *PAPER_FORESTS)
    tuned, untuned = _CODE[:1], _CODE[1:]
    faster = _figures(papers, tuned, speed_up)
    title = "`code`, the paper's forests: speed over the fastest peer"
    yield Target(title, 2, True, faster, "`code` speed")
    yield Target("The same, by geometric mean", 4, True, faster, averaged=True)
    sizes = _figures(papers, _CODE, partial(_over, "flash", EMLEARN_FLOAT))
    yield Target("Its flash over emlearn inline float's", 0.7, False, sizes, "`code` flash")
    worst = _figures(papers, untuned, partial(_over, "worst", EMLEARN_FLOAT))
    title = "Its worst row with no `data` over emlearn inline float's"
    yield Target(title, 1, False, worst, "`code` worst row")
    waits = _figures(papers, _CODE, partial(_waits_over, None))
    yield Target("Its waits for flash over the fastest peer's", 1, False, waits, "`code` waits")

    others = [cell for cell in cells if cell.subject not in (*PAPER_FORESTS, BOOSTED)]
    title = "`code`, scikit-learn forests: speed over the fastest peer, by geometric mean"
    for words, names in ((title, tuned), ("The same, with no `data`", untuned)):
        faster = _figures(others, names, speed_up)
        yield Target(words, 2, True, faster, "`code` speed", averaged=True)
    for subject, kind in ((BOOSTED, "boosted"), (INTEGERS, "integer-input")):
        faster = _figures(_among(cells, subject), tuned, partial(speed_up, correct=True))
        title = f"`code`, {kind} model: speed over the fastest correct peer"
        yield Target(title, 2, True, faster, "Over a correct peer")


def _packed_targets(cells: Sequence[Cell]) -> Iterator[Target]:
    papers = _among(cells, *PAPER_FORESTS)
    sizes = _figures(papers, _PACKED, partial(_over, "flash", PAPER_LOOP))
    title = "`packed`, the paper's forests: flash over the paper's loop"
    yield Target(title, 0.5, False, sizes, "`packed` flash")
    for has_fpu, bound in ((True, 1.5), (False, 4)):
        chosen = [cell for cell in papers if find_board(cell.board).has_fpu == has_fpu]
        faster = _figures(chosen, _PACKED, lambda *at: 1 / _over("mean", PAPER_LOOP, *at))
        title = f"Its speed over the paper's loop, {'with an' if has_fpu else 'with no'} FPU"
        yield Target(title, bound, True, faster, "`packed` speed")
    for kind, bound in (("classification", 72), ("regression", 48)):
        chosen = [cell for cell in papers if cell.classifies == (kind == "classification")]
        ram = _figures(chosen, _PACKED, lambda cell, name: cell.results[name].ram)
        yield Target(f"Its RAM for {kind}", bound, False, ram, "`packed` RAM", " B")
    waits = _figures(papers, _PACKED, partial(_waits_over, PAPER_LOOP))
    yield Target("Its waits for flash over the paper's loop", 1, False, waits, "`packed` waits")
    sizes = _figures(_among(cells, SOFT_VOTES), _PACKED, partial(_over, "flash", EMLEARN_8_BIT))
    title = "`packed`, digits: flash over emlearn's 8-bit leaves"
    yield Target(title, 1, False, sizes, "`packed` flash")


def _generation_targets(times: Sequence[GenerationTime]) -> Iterator[Target]:
    seconds = {f"{each.layout}, {each.model}": each.seconds for each in times}
    usual = {place: small for place, (small, _) in seconds.items()}
    yield Target(f"CPU time to generate {NODES[0]:,} nodes", 5, False, usual, unit=" s")
    growth = {place: large / small for place, (small, large) in seconds.items()}
    yield Target(f"The time for {NODES[1]:,} nodes over that", 12, False, growth)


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
