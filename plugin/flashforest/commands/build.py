"""`flashforest build`: generate C for the models in a manifest."""

from __future__ import annotations

import argparse
import gc
import os
from pathlib import Path

from flashforest.building.output_folder import generated_paths, update_folder
from flashforest.building.stamp import Stamp, current_stamp, input_digests, own_files, stamp_key
from flashforest.commands.options import (
    BOARD_OPTIONS,
    add_board_arguments,
    add_manifest_argument,
    chosen_board,
)
from flashforest.support.files import atomic_write, refuse_to_replace
from flashforest.support.gc_tuning import collecting_rarely


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_manifest_argument(parser)
    add_board_arguments(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the folder for the C files"
    )
    parser.add_argument(
        "--arduino",
        action="store_true",
        help="write DIR as a library for the Arduino IDE, with an example sketch",
    )
    parser.add_argument(
        "--list-inputs",
        type=Path,
        metavar="FILE",
        help="write the path of every file that the output depends on, one a line",
    )


def run(options: argparse.Namespace) -> int:
    settings = {name: getattr(options, name) for name in BOARD_OPTIONS}
    files = [options.manifest, *own_files()]
    if options.board and os.path.isfile(options.board):  # noqa: PTH113 (never raises)
        files.append(Path(options.board))
        settings["board"] = Path(options.board).name
    key = stamp_key(list(settings.values()), files)

    home = options.manifest.parent
    # An Arduino library is made by hand, so it keeps no stamp.
    current = None if options.arduino else current_stamp(options.out, key, home)
    stamp = current or _generate(options, key)
    if options.list_inputs:
        inputs = [*(home / path for path in stamp.inputs), *files]
        refuse_to_replace(options.list_inputs, [*inputs, *generated_paths(options.out)])
        _list_inputs(options.list_inputs, inputs)
    for line in stamp.lines:
        print(line)
    return 0


@collecting_rarely()
def _generate(options: argparse.Namespace, key: str) -> Stamp:
    from flashforest.boards import find_board
    from flashforest.building.arduino import write_library
    from flashforest.building.budgets import generate_within_limits, summary
    from flashforest.building.generation import folder_files
    from flashforest.building.placement import check_placement
    from flashforest.project.manifest import read_manifest
    from flashforest.project.models import models_of

    board = chosen_board(options) or find_board("generic")
    manifest = read_manifest(options.manifest)
    # Taken before the files are read, so that one saved meanwhile makes the stamp out of date.
    inputs = input_digests(manifest.path.parent, (path.as_posix() for path in manifest.inputs))
    models = models_of(manifest, board)
    generated = generate_within_limits(models)
    lines = [summary(model, generated[model.request.name]) for model in models]
    stamp = Stamp(key, inputs, lines + check_placement(models, generated))
    if options.arduino:
        write_library(options.out, models, folder_files(models, generated))
    else:
        update_folder(options.out, folder_files(models, generated), stamp._asdict())
    # The process is about to end, and looking for garbage first would take a twelfth of its time.
    gc.freeze()
    return stamp


def _list_inputs(listing: Path, paths: list[Path]) -> None:
    # Links are not resolved: pointing one at another model is a change too.
    lines = sorted(f"{path.absolute().as_posix()}\n" for path in paths)
    content = "".join(lines).encode(errors="surrogateescape")
    if not listing.is_file() or listing.read_bytes() != content:
        listing.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(listing) as file:
            file.write(content)
