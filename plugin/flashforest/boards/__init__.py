"""Board profiles: the data files in this folder. Enter at `find_board`."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Board:
    name: str
    #: cortex-m0plus, cortex-m4, cortex-m33 or hazard3; empty where unknown.
    core: str
    #: thumb1, thumb2 or rv32; empty where only portable C will do.
    instruction_set: str
    has_fpu: bool
    #: The prefix of its GCC, such as arm-none-eabi-; empty for the host's compiler.
    toolchain: str
    flags: tuple[str, ...]
    clock_hz: int | None
    flash_origin: int | None
    flash_size: int | None
    ram_origin: int | None
    ram_size: int | None
