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
        help="fail if a model's own layout is refused, or breaks a budget, min_score or the board",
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
    from flashforest.project.manifest import read_manifest
    from flashforest.project.models import models_of
    from flashforest.reporting.check import failures
    from flashforest.reporting.measure import measure_models
    from flashforest.reporting.page import report_page
    from flashforest.reporting.table import report_text
    from flashforest.support.files import atomic_write, refuse_to_replace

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
    manifest = read_manifest(options.manifest)
    if options.html:
        _check_destination(options.html)
        inputs = [manifest.path.parent / path for path in manifest.inputs]
        refuse_to_replace(
            options.html, [manifest.path, *inputs, Path(options.board or manifest.path)]
        )
    models = models_of(manifest, boards[0])
    targets = [_target(options, each) for each in boards]
    report = measure_models(models, targets, rows=options.rows, jobs=options.jobs)

    if options.html:
        with atomic_write(options.html) as file:
            file.write(report_page(report).encode(errors="backslashreplace"))
    print(json.dumps(asdict(report), indent=2) if options.json else report_text(report))
    if options.check and (found := failures(report)):
        raise FlashforestError("; ".join(found))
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
        unused = f", so {options.cc} was not used" if options.cc else ""
        return Target(board, f"nothing here links code for {board.name}{unused}")
    try:
        return Target(board, chosen_compiler(options, board))
    except MissingTool as error:
        if options.cc:
            raise
        return Target(board, str(error))
