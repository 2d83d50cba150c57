"""The results as Markdown tables, for the terminal and the page."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import groupby

from tabulate import tabulate

from benchmarks.comparison import BOARDS, Cell
from benchmarks.converters import (
    CONVERTERS,
    EMLEARN_8_BIT,
    EMLEARN_FLOAT,
    EMLEARN_INT16,
    NO_DATA,
    PAPER_LOOP,
)
from benchmarks.generation_time import NODES, GenerationTime
from benchmarks.measure import Result
from benchmarks.targets import Target, speed_up
from flashforest.boards import find_board

_MISSES_SHOWN = 8
_SUMMARISED = ("code", "code" + NO_DATA, "packed", PAPER_LOOP)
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
        return [
            target.title,
            bound,
            target.shown(target.reached),
            str(len(target.figures)),
            verdict,
        ]

    return markdown_table(["Target", "Bound", "Reached", "Cases", ""], map(row, targets), 5)


def case_table(targets: Sequence[Target]) -> str:
    """Each target's figure for each subject and board. Those that miss are bold."""
    cases: dict[str, dict[str, str]] = {}
    columns = list(dict.fromkeys(target.column for target in targets if target.column))
    for target in (each for each in targets if each.column):
        for place, value in target.figures.items():
            mark = "**" if place in target.misses else ""
            cases.setdefault(place, {})[target.column] = f"{mark}{target.shown(value)}{mark}"
    rows = ([place, *(cases[place].get(name, "") for name in columns)] for place in sorted(cases))
    return markdown_table(["Case", *columns], rows, 1)


def summary_table(cells: Sequence[Cell]) -> str:
    """Mean zero-wait cycles of our layouts beside the fastest peer's."""

    def row(cell: Cell) -> list[str]:
        peer, gains = "", ["", ""]
        with suppress(KeyError):
            peer = cell.fastest_peer()
            peers = [got for name, got in cell.results.items() if not CONVERTERS[name].ours]
            warm = min(got.warm for got in peers) / cell.results["code"].warm
            gains = [f"{speed_up(cell, 'code'):.1f}x", f"{warm:.1f}x"]
        title = CONVERTERS[peer].title if peer else ""
        cycles = _each(cell, (peer, *_SUMMARISED), "mean")
        return [cell.subject, BOARDS[cell.board], title, *cycles, *gains]

    headers = ["Model", "Board", "Fastest peer", "Its cycles", *_titles(_SUMMARISED)]
    return markdown_table([*headers, "`code`'s gain", "With flash"], map(row, cells), 3)


def flash_table(cells: Sequence[Cell]) -> str:
    """Bytes of flash on one board, which stands for the others."""
    names = ("packed", "code", PAPER_LOOP, EMLEARN_FLOAT, EMLEARN_INT16, EMLEARN_8_BIT, "m2cgen")
    rows = ([c.subject, *_each(c, names, "flash")] for c in cells if c.board == "samd51")
    return markdown_table(["Model", *_titles(names)], rows, 1)


def _titles(names: Sequence[str]) -> list[str]:
    return [CONVERTERS[name].title for name in names]


def _each(cell: Cell, names: Sequence[str], column: str) -> list[str]:
    found = {name: f"{getattr(result, column):,.0f}" for name, result in cell.results.items()}
    return [found.get(name, "") for name in names]


def subject_tables(cells: Sequence[Cell]) -> dict[str, str]:
    """Every figure, in a table for each subject, under its heading."""
    headers = ["Board", "Converter", "Mean", "Worst", "Mean with flash", "Worst with flash"]
    headers += ["Cold", "Memory", "Flash", "RAM", "Differ", "Level", "Rows"]
    tables = {}
    for heading, group in groupby(cells, lambda cell: f"{cell.subject} ({cell.description})"):
        rows, failures = [], ""
        for cell in group:
            board = BOARDS[cell.board]
            for name, result in cell.results.items():
                rows.append([board, CONVERTERS[name].title, *_columns(result)])
            for name, cause in cell.failures.items():
                failures += f"\n\n{CONVERTERS[name].title} failed on {board}: {cause}"
        tables[heading] = markdown_table(headers, rows, 2) + failures
    return tables


def _columns(result: Result) -> list[str]:
    means, worsts = zip(*result.with_flash.values(), strict=True)
    return [
        f"{result.mean:,.0f}",
        f"{result.worst:,}",
        " / ".join(f"{mean:,.0f}" for mean in means),
        " / ".join(f"{worst:,}" for worst in worsts),
        f"{result.cold:,.0f}",
        f"{result.memory_share:.0%}",
        f"{result.flash:,}",
        f"{result.ram:,}",
        f"{result.differing}/{result.judged}",
        result.level,
        str(result.traced),
    ]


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
        cached, uncached = (mean for mean, _ in samd.with_flash.values())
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
