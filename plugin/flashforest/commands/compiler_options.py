"""The arguments that name a project's own compiler, which `verify` and `report` share."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from flashforest.commands.options import compiler_flags

if TYPE_CHECKING:
    from flashforest.boards import Board
    from flashforest.device.toolchain import Compiler


def add_compiler_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that `chosen_compiler` reads."""
    group = parser.add_argument_group("the project's own compiler")
    group.add_argument("--cc", metavar="PATH", help="a GCC or Clang; default: the board's GCC")
    group.add_argument(
        "--cflag",
        action="append",
        metavar="FLAG",
        help="one flag, written --cflag=-O2; repeat it for more. They follow the board's flags "
        "and -Os, and so override them",
    )


def chosen_compiler(options: argparse.Namespace, board: Board) -> Compiler:
    """The compiler that the options describe, held to instructions that the emulators know."""
    from flashforest.device.renode import runnable_flags
    from flashforest.device.toolchain import find_compiler

    own = compiler_flags(options)
    # A project that names its core says all that there is to say about it.
    names_core = any(flag.startswith(("-mcpu=", "-march=", "-mmcu=")) for flag in own)
    flags = own if names_core else [*board.flags, *own]
    if not board.toolchain and not options.cc:
        flags = options.cflag or []  # The project's are for another compiler than this computer's.
    return find_compiler(board, options.cc, flags=runnable_flags(flags))
