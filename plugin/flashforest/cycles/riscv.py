"""Decodes RV32IMC and its bit-manipulation extensions for the timing rules."""

from __future__ import annotations

from typing import Any

from flashforest.cycles.instruction import Instruction, Jump, Kind

_SP = 2


class RiscvDecoder:
    def block(self, address: int, code: bytes) -> list[Instruction]:
        """The instructions of a straight run of code."""
        instructions = []
        while code:
            size = 4 if code[0] & 3 == 3 else 2
            word = int.from_bytes(code[:size], "little")
            kind, written, read, fields = _full(word) if size == 4 else _compressed(word)
            operands = sum({1 << register for register in read}) & ~1
            moved = int(kind in (Kind.LOAD, Kind.STORE))
            instructions.append(
                Instruction(address, size, kind, operands, 1 << written, moved=moved, **fields)
            )
            address, code = address + size, code[size:]
        return instructions


#: The kind, the register written, the registers waited for, and other fields of `Instruction`.
_Decoded = tuple[Kind, int, tuple[int, ...], dict[str, Any]]


def _full(word: int) -> _Decoded:
    rd, funct3, rs1, rs2 = word >> 7 & 31, word >> 12 & 7, word >> 15 & 31, word >> 20 & 31
    match word & 0x7F:
        case 0x03:
            return Kind.LOAD, rd, (rs1,), {}
        case 0x23:
            return Kind.STORE, 0, (rs1,), {}
        case 0x63:
            return Kind.BRANCH, 0, (rs1, rs2), {"jump": Jump.BRANCH, "conditional": True}
        case 0x6F:
            return Kind.BRANCH, rd, (), {"jump": Jump.BRANCH}
        case 0x67:
            return Kind.BRANCH, rd, (rs1,), {"jump": Jump.REGISTER}
        case 0x33:
            divides = word >> 25 == 1 and funct3 >= 4
            return Kind.DIVIDE if divides else Kind.ALU, rd, (rs1, rs2), {}
        case 0x17 | 0x37:
            return Kind.ALU, rd, (), {}
    return Kind.ALU, rd, (rs1,), {}


def _compressed(word: int) -> _Decoded:
    rd, rs2 = word >> 7 & 31, word >> 2 & 31
    high, low = 8 + (rd & 7), 8 + (rs2 & 7)
    bit12 = word >> 12 & 1
    match word & 3, word >> 13:
        case 0, 0:  # c.addi4spn
            return Kind.ALU, low, (_SP,), {}
        case 0, 2:
            return Kind.LOAD, low, (high,), {}
        case 0, 6:
            return Kind.STORE, 0, (high,), {}
        case 1, 1 | 5:  # c.jal, c.j
            return Kind.BRANCH, 0, (), {"jump": Jump.BRANCH}
        case 1, 2 | 3:  # c.li, c.lui, c.addi16sp
            return Kind.ALU, rd, (_SP,) if rd == _SP else (), {}
        case 1, 4:
            return Kind.ALU, high, (high, low) if word >> 10 & 3 == 3 else (high,), {}
        case 1, 6 | 7:
            return Kind.BRANCH, 0, (high,), {"jump": Jump.BRANCH, "conditional": True}
        case 2, 2:
            return Kind.LOAD, rd, (_SP,), {}
        case 2, 6:
            return Kind.STORE, 0, (_SP,), {}
        case 2, 4 if rs2:  # c.mv, c.add
            return Kind.ALU, rd, (rd, rs2) if bit12 else (rs2,), {}
        case 2, 4:
            return Kind.BRANCH, 0, (rd,), {"jump": Jump.REGISTER}
    return Kind.ALU, rd, (rd,), {}
