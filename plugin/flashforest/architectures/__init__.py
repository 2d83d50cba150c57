"""What differs between instruction sets, in one record for each. Enter at `ARCHITECTURES`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flashforest.architectures.instruction import Decoder


@dataclass(frozen=True)
class Architecture:
    #: Also the name of its decoder in this folder, and of its start-up code in `templates`.
    name: str = ""
    #: Which assembly layouts may write; empty for portable C.
    printer: str = ""
    #: What `verify` runs it in: Renode or simavr.
    emulator: str = ""
    #: What makes Clang compile as the board's GCC does.
    clang_flags: tuple[str, ...] = ()
    #: Whether C reads constants from flash as it does from RAM.
    one_address_space: bool = True
    #: Whether a single load or store need not be aligned.
    allows_unaligned: bool = False
    #: Whether flash starts with a table that says where to start, and not with code.
    starts_with_vectors: bool = False
    #: The numbers of two registers, as a debugger counts them.
    stack_pointer: int = 0
    link_register: int = 0

    @property
    def decoder(self) -> Decoder:
        decode: Decoder = import_module(f"{__name__}.{self.name}").decode
        return decode


_THUMB1 = Architecture(
    "arm",
    printer="thumb1",
    emulator="Renode",
    clang_flags=("--target=arm-none-eabi", "-fshort-enums"),
    starts_with_vectors=True,
    stack_pointer=13,
    link_register=14,
)

#: By a profile's `instruction_set`. The first is for any processor that is none of the others.
ARCHITECTURES = {
    "": Architecture(),
    "thumb1": _THUMB1,
    "thumb2": replace(_THUMB1, printer="thumb2", allows_unaligned=True),
    "rv32": Architecture(
        "riscv",
        printer="rv32",
        emulator="Renode",
        clang_flags=("--target=riscv32-unknown-elf",),
        stack_pointer=2,
        link_register=1,
    ),
    "avr": Architecture(
        "avr", emulator="simavr", clang_flags=("--target=avr",), one_address_space=False
    ),
}
