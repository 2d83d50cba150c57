"""The arguments that name a manifest and a board, which several commands share."""

from __future__ import annotations

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from flashforest.errors import FlashforestError
from flashforest.support.sizes import parse_size

if TYPE_CHECKING:
    from flashforest.boards import Board

DEFAULT_MANIFEST = Path("forest.yml")
BOARD_OPTIONS = (
    "board",
    "platformio_mcu",
    "zephyr_target",
    "project_flags",
    "flash_size",
    "ram_size",
    "mpu_padding",
)
#: The flags that affect a model's code: the core, registers, optimisation and floating point.
_CODE_FLAG = re.compile(
    r"""(?:^|(?<=[\s;:,>"']))
    (?: -m[a-z][\w=+.-]* | -O\w* | -f[\w-]*math[\w-]* | -ffp-[\w=-]+ | -ffixed-\w+ | -frwpi
      | -DFLASHFOREST_NO_ASSEMBLY(?:=\w+)? )
    (?=$|[\s;>,"'])""",
    re.VERBOSE,
)
_RESPONSE_FILE = re.compile(r'(?<![^\s;])(?:@"([^"]+)"|"@([^"]+)"|@([^\s;]+))')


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
        help="a profile's name, such as cortex-m4, samd21, avr or generic, or the path of your own",
    )
    group = parser.add_argument_group("for build systems")
    group.add_argument("--platformio-mcu", metavar="MCU", help="choose the board by build.mcu")
    group.add_argument("--zephyr-target", metavar="TARGET", help="choose it by board/soc/core")
    group.add_argument(
        "--project-flags",
        type=_code_flags,
        metavar="FLAGS",
        help="choose its core and FPU by the C compiler's flags, written --project-flags='-m...'",
    )
    group.add_argument("--flash-size", type=_size, metavar="SIZE", help="the real board's flash")
    group.add_argument("--ram-size", type=_size, metavar="SIZE", help="the real board's RAM")
    group.add_argument(
        "--mpu-padding",
        action="store_const",
        const=True,
        help="the MPU rounds code in RAM up to a power of two",
    )


def compiler_flags(options: argparse.Namespace) -> list[str]:
    """The project's flags, and then any that the user adds."""
    return [*(options.project_flags or ()), *(getattr(options, "cflag", None) or ())]


def chosen_board(options: argparse.Namespace) -> Board | None:
    """The board that the options describe, or None if none of them is given."""
    from dataclasses import replace

    from flashforest.boards import find_board
    from flashforest.boards.selection import core_of, select_board, with_flags

    flags = compiler_flags(options)
    if all(getattr(options, name) is None for name in BOARD_OPTIONS) and not core_of(flags):
        return None
    if options.board is not None:
        board = find_board(options.board)
    else:
        board = select_board(options.platformio_mcu or "", options.zephyr_target or "", flags)
    # Build systems say 0 where they do not know.
    return replace(
        with_flags(board, flags),
        pads_ram_code=bool(options.mpu_padding),
        flash_size=options.flash_size or board.flash_size,
        ram_size=options.ram_size or board.ram_size,
    )


def _code_flags(text: str) -> list[str]:
    """Build systems pass all that they have, in their own syntax."""

    def contents(found: re.Match[str]) -> str:
        path = Path(found[1] or found[2] or found[3])
        return path.read_text(errors="replace") if path.is_file() else ""

    return _CODE_FLAG.findall(_RESPONSE_FILE.sub(contents, text))


def _size(text: str) -> int:
    try:
        return parse_size(text)
    except FlashforestError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
