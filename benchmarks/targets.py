"""The project's targets, each beside the figure reached. Enter at `judge_targets`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean

from benchmarks.comparison import Cell
from benchmarks.converters import EMLEARN_8_BIT, EMLEARN_FLOAT, NO_DATA, PAPER_LOOP
from benchmarks.generation_time import NODES, GenerationTime
from benchmarks.subjects import BOOSTED, INTEGERS, PAPER_FORESTS, SOFT_VOTES
from flashforest.boards import find_board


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
        return f"{value:.2f}{self.unit}" if self.unit in ("x", " s") else f"{value:,.0f}{self.unit}"


def judge_targets(cells: Sequence[Cell], times: Sequence[GenerationTime]) -> list[Target]:
    """The targets on which these measurements bear."""
    targets = [*_code_targets(cells), *_packed_targets(cells), *_generation_targets(times)]
    differing: dict[str, float] = {
        f"{name}, {cell.subject}, {cell.board}": result.differing
        for cell in cells
        for name, result in cell.results.items()
        if name.removesuffix(NO_DATA) in ("code", "packed", "paper")
    }
    targets.append(Target("Our answers that differ from the model's", 0, False, differing, ""))
    return [target for target in targets if target.figures]


def speed_up(name: str, cell: Cell, correct: bool = False) -> float:
    """How many times faster a converter is than the fastest peer."""
    return cell.results[cell.fastest_peer(correct)].mean / cell.results[name].mean


def _ratio(column: str, above: str, below: str, cell: Cell) -> float:
    return float(getattr(cell.results[above], column) / getattr(cell.results[below], column))


def _figures(cells: Sequence[Cell], *measures: Callable[[Cell], float]) -> dict[str, float]:
    """For the cells that have the converters needed. A second measure is the one with no `data`."""
    figures = {}
    for cell in cells:
        for note, figure in zip(("", ", no data"), measures, strict=False):
            with suppress(KeyError):
                figures[f"{cell.subject}, {cell.board}{note}"] = figure(cell)
    return figures


def _among(cells: Sequence[Cell], *subjects: str) -> list[Cell]:
    return [cell for cell in cells if cell.subject in subjects]


def _code_targets(cells: Sequence[Cell]) -> Iterator[Target]:
    papers = _among(cells, *PAPER_FORESTS)
    others = [cell for cell in cells if cell.subject not in (*PAPER_FORESTS, BOOSTED)]
    faster = _figures(papers, partial(speed_up, "code"))
    yield Target("`code`, the paper's forests: speed over the fastest peer", 2, True, faster)
    yield Target("The same, by geometric mean", 4, True, faster, averaged=True)
    sizes = (partial(_ratio, "flash", name, EMLEARN_FLOAT) for name in ("code", "code" + NO_DATA))
    yield Target("Its flash over emlearn inline float's", 0.7, False, _figures(papers, *sizes))
    worst = _figures(papers, partial(_ratio, "worst", "code" + NO_DATA, EMLEARN_FLOAT))
    yield Target("Its worst row with no `data` over emlearn inline float's", 1, False, worst)
    for name, note in (("code", ""), ("code" + NO_DATA, ", no `data`")):
        title = f"`code`{note}, scikit-learn forests: speed over the fastest peer, geometric mean"
        yield Target(title, 2, True, _figures(others, partial(speed_up, name)), averaged=True)
    for subject, kind in ((BOOSTED, "boosted"), (INTEGERS, "integer-input")):
        figures = _figures(_among(cells, subject), partial(speed_up, "code", correct=True))
        yield Target(f"`code`, {kind} model: speed over the fastest correct peer", 2, True, figures)


def _packed_targets(cells: Sequence[Cell]) -> Iterator[Target]:
    papers, both = _among(cells, *PAPER_FORESTS), ("packed", "packed" + NO_DATA)
    sizes = _figures(papers, *(partial(_ratio, "flash", name, PAPER_LOOP) for name in both))
    yield Target("`packed`, the paper's forests: flash over the paper's loop", 0.5, False, sizes)
    for has_fpu, bound in ((True, 1.5), (False, 4)):
        chosen = [cell for cell in papers if find_board(cell.board).has_fpu == has_fpu]
        figures = _figures(chosen, *(partial(_ratio, "mean", PAPER_LOOP, name) for name in both))
        title = f"Its speed over the paper's loop, {'with an' if has_fpu else 'with no'} FPU"
        yield Target(title, bound, True, figures)
    for classifies, bound in ((True, 72), (False, 48)):
        chosen = [cell for cell in papers if cell.classifies == classifies]
        figures = _figures(chosen, *(partial(_ram, name) for name in both))
        title = f"Its RAM for {'classification' if classifies else 'regression'}"
        yield Target(title, bound, False, figures, " B")
    sizes = _figures(
        _among(cells, SOFT_VOTES), *(partial(_ratio, "flash", name, EMLEARN_8_BIT) for name in both)
    )
    yield Target("`packed`, digits: flash over emlearn's 8-bit leaves", 1, False, sizes)


def _ram(name: str, cell: Cell) -> float:
    return cell.results[name].ram


def _generation_targets(times: Sequence[GenerationTime]) -> Iterator[Target]:
    seconds = {f"{each.layout}, {each.model}": each.seconds for each in times}
    usual = {place: small for place, (small, _) in seconds.items()}
    yield Target(f"CPU time to generate {NODES[0]:,} nodes", 5, False, usual, " s")
    growth = {place: large / small for place, (small, large) in seconds.items()}
    yield Target(f"The time for {NODES[1]:,} nodes over that", 12, False, growth)
