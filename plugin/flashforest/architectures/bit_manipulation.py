"""Zba, Zbb, Zbs and Zbkb's packing, which Hazard3 has and Unicorn lacks. Enter at `decode`."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from flashforest.architectures.instruction import signed

WORD = 0xFFFFFFFF
_REGISTER_OPCODE, _IMMEDIATE_OPCODE = 0x33, 0x13

# By funct7 and funct3. Those that take a bit number have a form with a constant too.
_ON_A_BIT: dict[tuple[int, int], Callable[[int, int], int]] = {
    (0x30, 5): lambda a, b: (a << 32 | a) >> b % 32,
    (0x24, 1): lambda a, b: a & ~(1 << b % 32),
    (0x24, 5): lambda a, b: a >> b % 32 & 1,
    (0x34, 1): lambda a, b: a ^ 1 << b % 32,
    (0x14, 1): lambda a, b: a | 1 << b % 32,
}
_ON_REGISTERS: dict[tuple[int, int], Callable[[int, int], int]] = _ON_A_BIT | {
    (0x10, 2): lambda a, b: (a << 1) + b,
    (0x10, 4): lambda a, b: (a << 2) + b,
    (0x10, 6): lambda a, b: (a << 3) + b,
    (0x20, 4): lambda a, b: ~(a ^ b),
    (0x20, 6): lambda a, b: a | ~b,
    (0x20, 7): lambda a, b: a & ~b,
    (0x05, 4): lambda a, b: min(a, b, key=signed),
    (0x05, 5): min,
    (0x05, 6): lambda a, b: max(a, b, key=signed),
    (0x05, 7): max,
    (0x30, 1): lambda a, b: (a << 32 | a) >> -b % 32,
    (0x04, 4): lambda a, b: a & 0xFFFF | b << 16,
    (0x04, 7): lambda a, b: a & 0xFF | (b & 0xFF) << 8,
}
# By the whole immediate field and funct3.
_ON_ONE_REGISTER: dict[tuple[int, int], Callable[[int, int], int]] = {
    (0x600, 1): lambda a, _: 32 - a.bit_length(),
    (0x601, 1): lambda a, _: (a & -a).bit_length() - 1 if a else 32,
    (0x602, 1): lambda a, _: a.bit_count(),
    (0x604, 1): lambda a, _: signed(a, 8),
    (0x605, 1): lambda a, _: signed(a, 16),
    (0x287, 5): lambda a, _: sum(0xFF << at for at in range(0, 32, 8) if a >> at & 0xFF),
    (0x698, 5): lambda a, _: int.from_bytes(a.to_bytes(4, "little"), "big"),
}


class Operation(NamedTuple):
    """`x[rd] = compute(x[rs1], x[rs2] or the number rs2 itself)`, cut to a word."""

    compute: Callable[[int, int], int]
    rd: int
    rs1: int
    rs2: int
    rs2_is_register: bool


def decode(word: int) -> Operation | None:
    """What an instruction computes, if it is from these extensions."""
    opcode, funct3 = word & 0x7F, word >> 12 & 7
    compute = None
    if opcode == _REGISTER_OPCODE:
        compute = _ON_REGISTERS.get((word >> 25, funct3))
    elif opcode == _IMMEDIATE_OPCODE:
        compute = _ON_ONE_REGISTER.get((word >> 20, funct3)) or _ON_A_BIT.get((word >> 25, funct3))
    registers = word >> 7 & 31, word >> 15 & 31, word >> 20 & 31
    return Operation(compute, *registers, opcode == _REGISTER_OPCODE) if compute else None
