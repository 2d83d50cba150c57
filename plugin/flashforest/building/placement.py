"""Holds `placement` to what the board can do. Enter at `check_placement`.

What depends on the platform's linker script is in boards/templates/code_section.j2.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from flashforest.layouts.contract import Generated
from flashforest.project.models import Model
from flashforest.support.sizes import format_size

#: What a pointer reaches of an AVR's flash, less the largest table of interrupt vectors.
_NEAR_FLASH = 65536 - 512
_SELF_TEST_BYTES = 1280
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_TABLE = re.compile(r"FLASHFOREST_ROM\([^)]*\)\s+(?:static )?const (\w+) \w+\[\w*\] = \{([^{}]*)\}")


def check_placement(models: Sequence[Model], generated: dict[str, Generated]) -> list[str]:
    """Refuse what would not work. Returns lines to print about memory that no estimate shows."""
    board = models[0].request.board
    code_in_ram = [m for m in models if m.layout == "code" and m.request.placement.in_ram]
    if not board.architecture.one_address_space:
        if code_in_ram:
            raise code_in_ram[0].entry.error(
                "an AVR cannot run code from RAM; use placement: flash", "placement"
            )
        _check_near_flash(models, generated)
    if not (board.pads_ram_code and code_in_ram):
        return []
    in_ram = sum(generated[m.request.name].size for m in models if m.request.placement.in_ram)
    code = sum(generated[model.request.name].size for model in code_in_ram)
    padded = 1 << (code - 1).bit_length()
    fact = f"the MPU pads the code in RAM to {padded:,} bytes, which it takes of flash too"
    if board.ram_size and in_ram - code + padded > board.ram_size:
        raise code_in_ram[-1].entry.error(
            f"does not fit: {fact}, and the board has {format_size(board.ram_size)} of RAM; "
            f"use placement: flash, or hold that code to {format_size(padded // 2)} with a budget",
            "placement",
        )
    share = f"; that is {padded / board.ram_size:.1%} of RAM" if board.ram_size else ""
    return [f"{', '.join(model.request.name for model in code_in_ram)}: {fact}{share}"]


def _check_near_flash(models: Sequence[Model], generated: dict[str, Generated]) -> None:
    """A table beyond it would link, and then be read from the wrong place."""
    taken = 0
    for model in models:
        made = generated[model.request.name]
        # Only `paper` has a table of structures, which all its functions share.
        is_paper = model.layout == "paper" and not model.request.placement.in_ram
        taken += _SELF_TEST_BYTES + (made.size if is_paper else _table_bytes(made))
        if taken > _NEAR_FLASH:
            others = " with those of the models before it" if model is not models[0] else ""
            raise model.entry.error(
                f"its tables{others} may take {taken:,} bytes, and an AVR reads only the first "
                "64 KiB of flash as tables; use layout: code, or make it smaller with "
                "`flashforest shrink`"
            )


def _table_bytes(made: Generated) -> int:
    """From the source, since the estimate leaves out the functions that are not in `calls`."""
    source = _COMMENT.sub("", "".join(made.files.values()))
    total = 0
    for name, items in _TABLE.findall(source):
        alias = re.search(rf"typedef (\w+) {name};", source)
        width = re.fullmatch(r"u?int(\d+)_t", alias[1] if alias else name)
        total += (int(width[1]) // 8 if width else 4) * items.count(",")
    return total
