"""Instruction selection and register allocation for each instruction set. Enter at `target_for`.

To add one, subclass `Target` and list it here.
"""

from __future__ import annotations

from flashforest.boards import Board
from flashforest.layouts.code.targets.portable import EightBit, Portable
from flashforest.layouts.code.targets.rv32 import RV32
from flashforest.layouts.code.targets.target import Target
from flashforest.layouts.code.targets.thumb1 import Thumb1
from flashforest.layouts.code.targets.thumb2 import Thumb2, Thumb2WithFPU

__all__ = ["Target", "target_for"]

_BY_PRINTER: dict[str, type[Target]] = {"thumb1": Thumb1, "thumb2": Thumb2, "rv32": RV32}


def target_for(board: Board) -> type[Target]:
    """Portable C serves where we have no assembly, or none that obeys the project's flags."""
    target = _BY_PRINTER.get(board.architecture.printer)
    if target and target.suits(board):
        return Thumb2WithFPU if target is Thumb2 and board.has_fpu else target
    return Portable if board.int_bits >= 32 else EightBit
