"""Decodes RV32IMC and its bit-manipulation extensions. Enter at `decode`."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from flashforest.architectures.instruction import (
    Flow,
    Instruction,
    Jump,
    Kind,
    Read,
    gather,
    signed,
)

_RA, _SP, _T0 = 1, 2, 5
_AUIPC, _JALR = 0x17, 0x67


def decode(read: Read, address: int, conditional: bool) -> Instruction:
    word = int.from_bytes(read(address, 2), "little")
    if word & 3 == 3:
        word = int.from_bytes(read(address, 4), "little")
    now = _decode(word)
    if word & 0x7F == _JALR:
        before = int.from_bytes(read(address - 4, 4), "little")
        if before & 0xFFF == (word >> 15 & 31) << 7 | _AUIPC:  # The two make one long jump.
            far = _jump(word >> 7 & 31, signed(before & ~0xFFF) + signed(word >> 20, 12) - 4)
            now = far._replace(size=4, operands=now.operands)
    return now._replace(
        address=address, target=None if now.target is None else address + now.target
    )


@lru_cache(maxsize=1 << 16)
def _decode(word: int) -> Instruction:
    """As if at address 0."""
    return _full(word)._replace(size=4) if word & 3 == 3 else _compressed(word)


def _full(word: int) -> Instruction:
    rd, funct3, rs1, rs2 = word >> 7 & 31, word >> 12 & 7, word >> 15 & 31, word >> 20 & 31
    match word & 0x7F:
        case 0x03:
            return _made(Kind.LOAD, rd, rs1, moved=1)
        case 0x23:
            return _made(Kind.STORE, 0, rs1, moved=1)
        case 0x63:
            offset = gather(word, (31, 1, 12), (7, 1, 11), (25, 6, 5), (8, 4, 1))
            return _branch(signed(offset, 13), rs1, rs2)
        case 0x6F:
            offset = gather(word, (31, 1, 20), (12, 8, 12), (20, 1, 11), (21, 10, 1))
            return _jump(rd, signed(offset, 21))
        case 0x67:
            return _through_register(rd, rs1)
        case 0x33 if rd == _SP and word & 0xBE007000 == 0:  # add, sub
            counted_by = 1 << (rs2 if rs1 == _SP else _SP)
            sign = 1 if word >> 30 else -1
            return _made(Kind.ALU, rd, rs1, rs2, pushed=sign, counted_by=counted_by)
        case 0x33:
            divides = word >> 25 == 1 and funct3 >= 4
            return _made(Kind.DIVIDE if divides else Kind.ALU, rd, rs1, rs2)
        case 0x13 if funct3 == 0:
            return _add_constant(rd, rs1, signed(word >> 20, 12))
        case 0x37:
            return _add_constant(rd, 0, signed(word & ~0xFFF))
        case 0x17:
            return _made(Kind.ALU, rd)
    return _made(Kind.ALU, rd, rs1)


def _compressed(word: int) -> Instruction:
    rd, rs2 = word >> 7 & 31, word >> 2 & 31
    high, low = 8 + (rd & 7), 8 + (rs2 & 7)
    bit12, constant = word >> 12 & 1, signed(gather(word, (12, 1, 5), (2, 5, 0)), 6)
    match word & 3, word >> 13:
        case 0, 0:  # c.addi4spn
            return _made(Kind.ALU, low, _SP)
        case 0, 2:
            return _made(Kind.LOAD, low, high, moved=1)
        case 0, 6:
            return _made(Kind.STORE, 0, high, moved=1)
        case 1, 0 | 2:  # c.addi, c.li
            return _add_constant(rd, 0 if word >> 14 else rd, constant)
        case 1, 1 | 5:  # c.jal, c.j
            top = gather(word, (12, 1, 11), (11, 1, 4), (9, 2, 8), (8, 1, 10))
            offset = top | gather(word, (7, 1, 6), (6, 1, 7), (3, 3, 1), (2, 1, 5))
            return _jump(0 if word >> 15 else _RA, signed(offset, 12))
        case 1, 3 if rd == _SP:  # c.addi16sp
            amount = gather(word, (12, 1, 9), (6, 1, 4), (5, 1, 6), (3, 2, 7), (2, 1, 5))
            return _add_constant(_SP, _SP, signed(amount, 10))
        case 1, 3:  # c.lui
            return _add_constant(rd, 0, constant << 12)
        case 1, 4:
            return _made(Kind.ALU, high, high, low if word >> 10 & 3 == 3 else 0)
        case 1, 6 | 7:
            offset = gather(word, (12, 1, 8), (10, 2, 3), (5, 2, 6), (3, 2, 1), (2, 1, 5))
            return _branch(signed(offset, 9), high)
        case 2, 2:
            return _made(Kind.LOAD, rd, _SP, moved=1)
        case 2, 6:
            return _made(Kind.STORE, 0, _SP, moved=1)
        case 2, 4 if rs2 and bit12 and rd == _SP:
            return _made(Kind.ALU, rd, rd, rs2, pushed=-1, counted_by=1 << rs2)
        case 2, 4 if rs2:  # c.mv, c.add
            return _made(Kind.ALU, rd, rd * bit12, rs2)
        case 2, 4:
            return _through_register(_RA * bit12, rd)
    return _made(Kind.ALU, rd, rd)


def _made(kind: Kind, written: int, *waited_for: int, **fields: Any) -> Instruction:
    operands = sum({1 << register for register in waited_for}) & ~1
    return Instruction(0, 2, kind, operands, 1 << written, **fields)


def _add_constant(rd: int, rs: int, amount: int) -> Instruction:
    if rd == _SP:  # From another register, it is a frame pointer giving stack back.
        return _made(Kind.ALU, rd, rs, pushed=-amount if rs == _SP else 0)
    return _made(Kind.ALU, rd, rs, constant=amount)


def _branch(offset: int, *compared: int) -> Instruction:
    fields = {"jump": Jump.BRANCH, "flow": Flow.JUMP, "target": offset, "conditional": True}
    return _made(Kind.BRANCH, 0, *compared, **fields)


def _jump(link: int, offset: int) -> Instruction:
    flow = {0: Flow.JUMP, _T0: Flow.SAVE}.get(link, Flow.CALL)
    return _made(Kind.BRANCH, link, jump=Jump.BRANCH, flow=flow, target=offset)


def _through_register(link: int, register: int) -> Instruction:
    flow = Flow.CALL if link else Flow.RETURN if register in (_RA, _T0) else Flow.JUMP
    return _made(Kind.BRANCH, link, register, jump=Jump.REGISTER, flow=flow)
