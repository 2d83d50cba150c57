"""`flashforest build`: generate C for the models in a manifest."""

from __future__ import annotations

import argparse
from pathlib import Path

from flashforest.commands.options import add_board_arguments, add_manifest_argument, chosen_board


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_manifest_argument(parser)
    add_board_arguments(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write")
    parser.add_argument("--list-inputs", type=Path, metavar="FILE")


def run(options: argparse.Namespace) -> int:
    from flashforest.boards import find_board
    from flashforest.generation import generate_files
    from flashforest.output_folder import update_folder
    from flashforest.project import load_models

    board = chosen_board(options) or find_board("generic")
    update_folder(options.out, generate_files(load_models(options.manifest, board)).files)
    return 0
