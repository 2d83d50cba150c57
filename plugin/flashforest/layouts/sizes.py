"""What generated C takes once it is compiled, without a compiler. Enter at `code_bytes`.

A layout's `code_bytes.csv` gives each part's bytes under GCC -Os. tests/layouts/fit_sizes.py fits
them to the linked sizes of many models, as the least that leave every estimate above its model.
"""

from __future__ import annotations

import csv
from collections import Counter
from functools import cache
from pathlib import Path

from flashforest.boards import Board
from flashforest.errors import FlashforestError
from flashforest.layouts.contract import Request

#: How many times the code holds each part.
Parts = Counter[str]

# Large models mix the parts in more ways than were fitted, and can spare a little more.
_CAUTION_SHARE, _MOST_CAUTION = 100, 160
# avr-gcc's largest array, and what a 16-bit pointer reaches behind the interrupt vectors.
_LARGEST_AVR_TABLE, _AVR_TABLES = 32_767, 65_536 - 512


def code_bytes(layout: str, board: Board, parts: Parts, table_bytes: int = 0) -> int:
    """An unknown processor gets the largest figure of any 32-bit one."""
    table = _table(layout)
    columns = [column_of(board)] if column_of(board) in table else table.keys() - {"avr"}
    fitted = max(sum(table[name][part] * n for part, n in parts.items() if n) for name in columns)
    return fitted + min(table_bytes // _CAUTION_SHARE, _MOST_CAUTION)


def table_of(layout: str) -> Path:
    return Path(__file__).with_name(layout) / "code_bytes.csv"


def column_of(board: Board) -> str:
    return board.instruction_set + " with FPU" * board.has_fpu


def check_tables(request: Request, *sizes: int) -> None:
    """Refuse tables of these sizes where the processor could not read them."""
    if request.board.architecture.one_address_space:
        return
    for what, size, most in (
        ("one table", max(sizes), _LARGEST_AVR_TABLE),
        ("its tables", sum(sizes), _AVR_TABLES),
    ):
        if size > most:
            raise FlashforestError(
                f"on AVR, {what} may take {most:,} bytes of program memory, and would take "
                f"{size:,}; make the model smaller with `flashforest shrink --flash 30KiB`"
            )


@cache
def _table(layout: str) -> dict[str, dict[str, int]]:
    rows = list(csv.DictReader(table_of(layout).read_text(encoding="utf-8").splitlines()))
    return {name: {row["part"]: int(row[name]) for row in rows} for name in list(rows[0])[1:]}
