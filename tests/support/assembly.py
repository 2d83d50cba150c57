"""Builds a few lines of assembly or C for a board, for tests of the emulator and cycle model."""

from pathlib import Path

import numpy as np

from flashforest.boards import find_board
from flashforest.device import emulator
from flashforest.device.toolchain import find_compiler

BOARDS = ("samd21", "samd51", "rp2350-arm", "rp2350-riscv")
ONE_ROW = np.zeros((1, 16), np.int32)


def build(folder: Path, board: str, name: str, source: str, float_abi: str = "") -> Path:
    """An ELF of the function `f`."""
    (folder / name).write_text(source)
    profile = find_board(board)
    flags = [
        f"-mfloat-abi={float_abi}" if float_abi and flag.startswith("-mfloat-abi") else flag
        for flag in profile.flags
    ]
    compiler = find_compiler(profile, flags=flags)
    return compiler.build(folder, ["f"], folder / "work").path


def assemble(folder: Path, board: str, lines: str) -> Path:
    """An ELF whose `f`, on a 16-byte boundary, is these lines, which semicolons may part."""
    head = "" if board == "rp2350-riscv" else ".syntax unified; .thumb;"
    source = f"{head} .text; .balign 16; .global f; .type f, %function\nf: {lines}\n"
    return build(folder, board, "f.S", source)


def run_assembly(folder: Path, board: str, lines: str, rows=ONE_ROW, **options):
    elf = assemble(folder, board, lines)
    return emulator.measure(elf, find_board(board), "f", rows, **options)
