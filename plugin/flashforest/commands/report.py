"""`flashforest report`: compare flash, stack and modelled cycles across layouts and boards."""

from __future__ import annotations

import argparse
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

from flashforest.commands.compiler_options import add_compiler_arguments, chosen_compiler
from flashforest.commands.options import add_board_arguments, add_manifest_argument, chosen_board
from flashforest.errors import FlashforestError

if TYPE_CHECKING:
    from flashforest.boards import Board
    from flashforest.reporting.measure import Target

_MOST_DEFAULT_JOBS = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_manifest_argument(parser)
    add_board_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a page with charts")
    parser.add_argument(
        "--check",
        action="store_true",
        help="fail if a model's own layout is refused, over its budget or too large for a board",
    )
    parser.add_argument(
        "--rows",
        type=int,
        metavar="N",
        help="how many rows of data, and how many probes, to model the cycles over "
        "(default: 50, or fewer for more than 100 trees)",
    )
    parser.add_argument(
        "--jobs",
        type=int,
        default=min(os.cpu_count() or 1, _MOST_DEFAULT_JOBS),
        metavar="N",
        help=f"processes to use (default: one for each core, up to {_MOST_DEFAULT_JOBS})",
    )
    add_compiler_arguments(parser)


def run(options: argparse.Namespace) -> int:
    from dataclasses import asdict

    from flashforest.boards import board_names, find_board
    from flashforest.project.models import load_models
    from flashforest.reporting.measure import measure_models
    from flashforest.reporting.page import report_page
    from flashforest.reporting.table import report_text
    from flashforest.support.files import atomic_write

    for name, most in (("rows", 1_000_000), ("jobs", 61)):  # Windows waits on 61 at most.
        if (value := getattr(options, name)) is not None and not 1 <= value <= most:
            raise FlashforestError(f"--{name} must be from 1 to {most:,}")
    if board := chosen_board(options):
        boards = [board]
    elif options.cc or options.cflag:
        raise FlashforestError("--cc and --cflag describe one board's compiler, so give --board")
    else:
        boards = [each for each in map(find_board, board_names()) if each.flash_timings]
        boards.sort(key=lambda each: each.clock_hz or 0)
    models = load_models(options.manifest, boards[0])
    if options.html:
        _check_destination(options.html)
    targets = [_target(options, each) for each in boards]
    report = measure_models(models, targets, rows=options.rows, jobs=options.jobs)

    if options.html:
        with atomic_write(options.html) as file:
            file.write(report_page(report).encode(errors="backslashreplace"))
    print(json.dumps(asdict(report), indent=2) if options.json else report_text(report))
    failures = [
        f"{model.name} on {cell.board}: {cell.status}"
        for model in report.models
        for cell in model.results
        if cell.layout == model.layout and cell.status != "ok"
    ]
    if options.check and failures:
        raise FlashforestError("; ".join(failures))
    return 0


def _check_destination(page: Path) -> None:
    """A slip such as `report --html forest.yml` must not cost the user a file."""
    if page.exists() and page.suffix.lower() not in (".html", ".htm"):
        raise FlashforestError(f"{page}: exists and is not an .html file; name another for --html")
    if not page.absolute().parent.is_dir():
        raise FlashforestError(f"{page}: there is no folder {page.parent}")


def _target(options: argparse.Namespace, board: Board) -> Target:
    from flashforest.device.toolchain import MissingTool
    from flashforest.reporting.measure import Target

    if not board.toolchain:
        return Target(board, f"the profile of {board.name} names no core or compiler")
    try:
        return Target(board, chosen_compiler(options, board))
    except MissingTool as error:
        if options.cc:
            raise
        return Target(board, str(error))
