"""Rewrites the parts of a page that lie between `<!-- begin NAME -->` and `<!-- end NAME -->`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from benchmarks import tables
from benchmarks.chart import draw_chart
from benchmarks.comparison import BOARDS, Cell
from benchmarks.generation_time import GenerationTime
from benchmarks.subjects import SUBJECTS
from benchmarks.targets import judge_targets
from flashforest.boards import find_board
from flashforest.device.toolchain import find_compiler
from flashforest.support.files import atomic_write

_PACKAGES = ("emlearn", "m2cgen", "micromlgen", "tl2cgen", "scikit-learn")


def rewrite_page(page: Path, cells: Sequence[Cell], times: Sequence[GenerationTime]) -> None:
    """Put the tables into the page, and the chart beside it."""
    compilers = {find_compiler(find_board(cell.board)).description for cell in cells}
    tools = sorted(each.removesuffix(" -Os") for each in compilers)
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            tools.append(f"{package} {version(package)}")
    subjects, boards = list(SUBJECTS), list(BOARDS)
    cells = sorted(cells, key=lambda cell: (subjects.index(cell.subject), boards.index(cell.board)))
    parts = {
        "tools": f"Measured with {', '.join(tools)}.",
        "summary": tables.summary_table(cells),
        "targets": tables.target_table(judge_targets(cells, times)),
        "paper": tables.paper_loop_table(cells),
    }
    text = with_parts(page.read_text(encoding="utf-8"), parts)
    draw_chart(cells, page.with_suffix(".svg"))
    with atomic_write(page) as file:
        file.write(text.encode())


def with_parts(text: str, parts: dict[str, str]) -> str:
    """The page with each named part replaced."""
    for name, part in parts.items():
        begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
        text = f"{text[: text.index(begin)]}{begin}\n\n{part}\n\n{text[text.index(end) :]}"
    return text
