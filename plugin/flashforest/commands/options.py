"""The arguments that name a manifest and a board, which several commands share."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from flashforest.errors import FlashforestError
from flashforest.support.sizes import parse_size

if TYPE_CHECKING:
    from flashforest.boards import Board

DEFAULT_MANIFEST = Path("forest.yml")
BOARD_OPTIONS = ("board", "platformio_mcu", "zephyr_target", "flash_size", "ram_size")


def add_manifest_argument(parser: argparse.ArgumentParser) -> None:
    """Add `manifest`, a path."""
    parser.add_argument(
        "manifest",
        nargs="?",
        type=Path,
        default=DEFAULT_MANIFEST,
        metavar="MANIFEST",
        help="default: %(default)s",
    )


def add_board_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that `chosen_board` reads."""
    parser.add_argument(
        "--board",
        metavar="B",
        help="a profile's name, such as samd21, rp2350-arm or generic, or the path of your own",
    )
    group = parser.add_argument_group("for build systems")
    group.add_argument("--platformio-mcu", metavar="MCU", help="choose the board by build.mcu")
    group.add_argument("--zephyr-target", metavar="TARGET", help="choose it by board/soc/core")
    group.add_argument("--flash-size", type=_size, metavar="SIZE", help="the real board's flash")
    group.add_argument("--ram-size", type=_size, metavar="SIZE", help="the real board's RAM")


def chosen_board(options: argparse.Namespace) -> Board | None:
    """The board that the options describe, or None if none of them is given."""
    from dataclasses import replace

    from flashforest.boards import find_board, select_board

    if all(getattr(options, name) is None for name in BOARD_OPTIONS):
        return None
    if options.board is not None:
        board = find_board(options.board)
    else:
        board = select_board(options.platformio_mcu or "", options.zephyr_target or "")
    # Build systems say 0 where they do not know.
    return replace(
        board,
        flash_size=options.flash_size or board.flash_size,
        ram_size=options.ram_size or board.ram_size,
    )


def _size(text: str) -> int:
    try:
        return parse_size(text)
    except FlashforestError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
