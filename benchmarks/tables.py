"""The results as Markdown tables, for the terminal and the page."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import groupby

from tabulate import tabulate

from benchmarks.comparison import BOARDS, Cell
from benchmarks.converters import CONVERTERS, PAPER_LOOP
from benchmarks.generation_time import NODES, GenerationTime
from benchmarks.subjects import SUBJECTS
from benchmarks.targets import Target, flash_over_peer, speed_up, speed_up_with_waits
from flashforest.boards import find_board

_MISSES_SHOWN = 4
# The paper's Tables IV and III: predictions a second on SAMD51, and the percentage of cycles spent
# on memory there and on RP2350 Arm.
_PUBLISHED = {
    "skydive": (3892, 13.4, 27.0),
    "iris": (5411, 12.1, 16.5),
    "bikesharing": (3517, 13.9, 19.9),
    "airfoil": (3511, 10.6, 24.1),
}


def markdown_table(headers: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> str:
    body = list(rows)
    align = ["left" if column < text_columns else "right" for column in range(len(headers))]
    return (
        str(tabulate(body, headers, "pipe", colalign=align, disable_numparse=True)) if body else ""
    )


def target_table(targets: Sequence[Target]) -> str:
    """Each target, its worst figure, and where it is missed."""

    def row(target: Target) -> list[str]:
        misses = [f"{place}: {target.shown(value)}" for place, value in target.misses.items()]
        if len(misses) > _MISSES_SHOWN:
            misses[_MISSES_SHOWN:] = [f"and {len(misses) - _MISSES_SHOWN} more"]
        verdict = "met" if target.met else f"**missed** {'; '.join(misses)}".strip()
        bound = f"{'at least' if target.at_least else 'at most'} {target.bound:g}{target.unit}"
        return [target.title, bound, target.shown(target.reached), verdict]

    return markdown_table(["Target", "Bound", "Reached", ""], map(row, targets), 4)


def summary_table(cells: Sequence[Cell]) -> str:
    """For each subject, the range over the boards of our figures beside the fastest peer's."""
    columns = {
        "`code` speed": (speed_up, "code"),
        "With flash waits": (speed_up_with_waits, "code"),
        "`code` flash": (flash_over_peer, "code"),
        "`packed` speed": (speed_up, "packed"),
        "`packed` flash": (flash_over_peer, "packed"),
    }
    rows = []
    for group, members in groupby(cells, lambda cell: cell.group):
        rows.append([f"**{group.value}**"])
        for subject, own in groupby(members, lambda cell: cell.subject):
            compared = [cell for cell in own if cell.peers]
            spans = (
                _span([figure(cell, name) for cell in compared if name in cell.results])
                for figure, name in columns.values()
            )
            rows.append([f"{subject}: {SUBJECTS[subject].description}", *spans])
    return markdown_table(["Model", *columns], rows, 1)


def _span(ratios: list[float]) -> str:
    ends = sorted({min(ratios), max(ratios)}) if ratios else []
    return " to ".join(dict.fromkeys(f"{end:.{2 if end < 2 else 1}f}" for end in ends))


def figure_table(cells: Sequence[Cell]) -> str:
    """The main figures of our layouts and of the fastest peer. The data file has the rest."""
    headers = ["Model", "Board", "Converter", "Mean", "Worst", "Mean with flash", "Flash"]
    headers += ["All functions", "RAM", "Differ"]
    rows, failures = [], ""
    for cell in cells:
        for name, got in cell.results.items():
            if CONVERTERS[name].ours or name == cell.fastest_peer():
                numbers = got.mean, got.worst, got.warm, got.flash, got.all_flash, got.ram
                place = cell.subject, BOARDS[cell.board], CONVERTERS[name].title
                differ = f"{got.differing}/{got.judged}"
                rows.append([*place, *(f"{number:,.0f}" for number in numbers), differ])
        for name, cause in cell.failures.items():
            failures += f"\n\n{name} failed on {cell.subject}, {cell.board}: {cause}"
    return markdown_table(headers, rows, 3) + failures


def paper_loop_table(cells: Sequence[Cell]) -> str:
    """The model's figures for the paper's loop, beside those that the paper measured on boards."""
    loops = {
        (cell.subject, cell.board): cell.results[PAPER_LOOP]
        for cell in cells
        if PAPER_LOOP in cell.results
    }

    def row(subject: str) -> list[str]:
        arm, samd = loops[subject, "rp2350-arm"], loops[subject, "samd51"]
        arm_hz, samd_hz = (find_board(name).clock_hz or 0 for name in ("rp2350-arm", "samd51"))
        cached, uncached = samd.warm, samd.least_cached
        rate, samd_share, arm_share = _PUBLISHED[subject]
        return [
            subject,
            f"{arm.mean / arm_hz * 1e6:.0f} µs",
            f"{arm.memory_share:.0%} ({arm_share}%)",
            f"{samd_hz / cached:,.0f} / {samd_hz / uncached:,.0f} ({rate:,})",
            f"{samd.memory_share * samd.mean / uncached:.0%} ({samd_share}%)",
        ]

    headers = ["Forest", "RP2350 Arm, time", "Its memory share"]
    headers += ["SAMD51, predictions a second, CMCC on / off", "Its memory share, CMCC off"]
    present = [s for s in _PUBLISHED if {(s, "rp2350-arm"), (s, "samd51")} <= set(loops)]
    return markdown_table(headers, map(row, present), 1)


def generation_table(times: Sequence[GenerationTime]) -> str:
    rows = ([f"`{t.layout}`", t.model, *(f"{s:.2f} s" for s in t.seconds)] for t in times)
    return markdown_table(["Layout", "Model", *(f"{nodes:,} nodes" for nodes in NODES)], rows, 2)
