"""What one instruction does to the stack pointer and to the flow of control.

Enter at `thumb_effect` or `riscv_effect`. Each takes the instruction's first two halfwords, and
`constants`, where it keeps the values that compilers load in order to make a large frame.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple


class Flow(Enum):
    NEXT = auto()
    BRANCH = auto()  # to `target`, or on
    JUMP = auto()
    CALL = auto()
    SAVE = auto()  # a call that returns with its frame still on the stack
    RETURN = auto()
    COMPUTED_JUMP = auto()
    COMPUTED_CALL = auto()


class Effect(NamedTuple):
    size: int
    #: Bytes put on the stack, negative for those taken off, or None where that cannot be told.
    pushed: int | None = 0
    flow: Flow = Flow.NEXT
    target: int = 0
    #: How many of the next instructions are conditional.
    guards: int = 0


WordAt = Callable[[int], int]


def thumb_effect(
    address: int, first: int, second: int, constants: dict[int, int], word_at: WordAt
) -> Effect:
    if first >= 0xE800:
        return _wide_thumb_effect(address, first, second)
    pc = address + 4
    source, destination = first >> 3 & 15, first >> 4 & 8 | first & 7
    if first & 0xF000 == 0xD000 and first < 0xDE00:
        return Effect(2, 0, Flow.BRANCH, pc + 2 * signed(first, 8))
    if first & 0xF800 == 0xE000:
        return Effect(2, 0, Flow.JUMP, pc + 2 * signed(first, 11))
    if first & 0xF500 == 0xB100:  # CBZ, CBNZ
        return Effect(2, 0, Flow.BRANCH, pc + _gather(first, (9, 1, 6), (3, 5, 1)))
    if first & 0xFE00 == 0xB400:  # PUSH
        return Effect(2, 4 * (first & 0x1FF).bit_count())
    if first & 0xFE00 == 0xBC00:  # POP
        flow = Flow.RETURN if first & 0x100 else Flow.NEXT
        return Effect(2, -4 * (first & 0x1FF).bit_count(), flow)
    if first & 0xFF00 == 0xB000:  # SUB or ADD SP, #n
        return Effect(2, (4 if first & 0x80 else -4) * (first & 0x7F))
    if first & 0xFF00 == 0xBF00 and first & 15:  # IT
        return Effect(2, guards=5 - (first & -first).bit_length())
    if first & 0xFF80 == 0x4780:  # BLX
        return Effect(2, 0, Flow.COMPUTED_CALL)
    if first in (0x4770, 0x46F7) or first & 0xFF00 == 0xDE00:  # BX LR; MOV PC, LR; UDF
        return Effect(2, 0, Flow.RETURN)
    if first & 0xFF80 == 0x4700 or (first & 0xFD00 == 0x4400 and destination == 15):
        return Effect(2, 0, Flow.COMPUTED_JUMP)
    if first & 0xFF00 == 0x4400 and destination == 13:  # ADD SP, Rm
        return Effect(2, -constants[source] if source in constants else None)
    if first & 0xFFE7 == 0x4685:  # MOV SP, R0-R3. From the others, it gives a frame back.
        return Effect(2, None)
    if first & 0xF800 == 0x4800:  # LDR Rt, literal
        constants[first >> 8 & 7] = signed(word_at((pc & ~3) + 4 * (first & 0xFF)), 32)
    elif first & 0xF800 == 0x2000:  # MOVS. A shift may follow, so this understates a release.
        constants[first >> 8 & 7] = first & 0xFF
    return Effect(2)


def _wide_thumb_effect(address: int, first: int, second: int) -> Effect:
    pc, both = address + 4, first << 16 | second
    if first & 0xF800 == 0xF000 and second & 0x8000:
        if second & 0x1000:  # B.W and BL store two bits inverted unless the offset is negative.
            both ^= 0 if first & 0x400 else 0x2800
            offset = _gather(both, (26, 1, 24), (13, 1, 23), (11, 1, 22), (16, 10, 12), (0, 11, 1))
            flow = Flow.CALL if second & 0x4000 else Flow.JUMP
            return Effect(4, 0, flow, pc + signed(offset, 25))
        if first & 0x380 != 0x380:
            offset = _gather(both, (26, 1, 20), (11, 1, 19), (13, 1, 18), (16, 6, 12), (0, 11, 1))
            return Effect(4, 0, Flow.BRANCH, pc + signed(offset, 21))
        return Effect(4)
    loads_pc = first & 0xFF70 == 0xF850 and second >> 12 == 15
    if first == 0xE92D:  # PUSH.W
        return Effect(4, 4 * second.bit_count())
    if first == 0xE8BD:  # POP.W
        return Effect(4, -4 * second.bit_count(), Flow.RETURN if second & 0x8000 else Flow.NEXT)
    if first & 0xFE8F == 0xF80D and second & 0x900 == 0x900:  # LDR or STR with write-back to SP
        pushed = (-1 if second & 0x200 else 1) * (second & 0xFF)
        return Effect(4, pushed, Flow.RETURN if loads_pc else Flow.NEXT)
    if first & 0xFE6F == 0xE86D or first & 0xFE2F == 0xEC2D:  # LDRD, STRD, VPUSH, VPOP
        return Effect(4, (-4 if first & 0x80 else 4) * (second & 0xFF))
    if loads_pc or (first & 0xFFF0 == 0xE8D0 and second & 0xFFE0 == 0xF000):  # or TBB, TBH
        return Effect(4, 0, Flow.COMPUTED_JUMP)
    if second & 0x8F00 == 0x0D00:
        constant = _gather(both, (26, 1, 11), (12, 3, 8), (0, 8, 0))
        sign = 1 if first & 0x80 else -1
        if first & 0xFBFF in (0xF20D, 0xF2AD):  # ADDW or SUBW SP, SP
            return Effect(4, sign * constant)
        if first & 0xFBEF in (0xF10D, 0xF1AD):  # ADD.W or SUB.W SP, SP, with a rotated byte
            rotated = (0x80 | constant & 0x7F) << 32 - (constant >> 7)
            return Effect(4, sign * (rotated if constant > 0xFF else constant))
        if first & 0xFFE0 in (0xEB00, 0xEBA0):  # ADD or SUB SP, Rn, Rm
            return Effect(4, None)
    return Effect(4)


def riscv_effect(
    address: int, first: int, second: int, constants: dict[int, int], word_at: WordAt
) -> Effect:
    if first & 3 != 3:
        return _compressed_effect(address, first, constants)
    word = second << 16 | first
    opcode, rd, rs1, rs2 = word & 0x7F, word >> 7 & 31, word >> 15 & 31, word >> 20 & 31
    immediate = signed(word >> 20, 12)
    linking = {0: Flow.JUMP, 5: Flow.SAVE}.get(rd, Flow.CALL)
    if opcode == 0x63:
        offset = _gather(word, (31, 1, 12), (7, 1, 11), (25, 6, 5), (8, 4, 1))
        return Effect(4, 0, Flow.BRANCH, address + signed(offset, 13))
    if opcode == 0x6F:  # JAL
        offset = _gather(word, (31, 1, 20), (12, 8, 12), (20, 1, 11), (21, 10, 1))
        return Effect(4, 0, linking, address + signed(offset, 21))
    if opcode == 0x17 and (after := word_at(address + 4)) & 0xFF07F == rd << 15 | 0x67:
        target = address + signed(word & ~0xFFF, 32) + signed(after >> 20, 12)  # AUIPC, JALR
        return Effect(8, 0, {0: Flow.JUMP, 5: Flow.SAVE}.get(after >> 7 & 31, Flow.CALL), target)
    if opcode == 0x67:
        return Effect(4, 0, _through_register(rs1, links=rd != 0))
    if opcode == 0x37:  # LUI
        constants[rd] = signed(word & ~0xFFF, 32)
    elif word & 0x707F == 0x13:  # ADDI
        return _add_immediate(4, rd, rs1, immediate, constants)
    elif word & 0xBE00707F == 0x33 and rd == 2:  # ADD or SUB into SP
        sign = 1 if word >> 30 else -1
        return Effect(4, sign * constants[rs2] if rs1 == 2 and rs2 in constants else None)
    return Effect(4)


def _compressed_effect(address: int, half: int, constants: dict[int, int]) -> Effect:
    form, rd, rs2 = half & 0xE003, half >> 7 & 31, half >> 2 & 31
    immediate = signed(_gather(half, (12, 1, 5), (2, 5, 0)), 6)
    if form in (0xC001, 0xE001):  # C.BEQZ, C.BNEZ
        offset = _gather(half, (12, 1, 8), (10, 2, 3), (5, 2, 6), (3, 2, 1), (2, 1, 5))
        return Effect(2, 0, Flow.BRANCH, address + signed(offset, 9))
    if form in (0x2001, 0xA001):  # C.JAL, C.J
        high = _gather(half, (12, 1, 11), (11, 1, 4), (9, 2, 8), (8, 1, 10))
        offset = high | _gather(half, (7, 1, 6), (6, 1, 7), (3, 3, 1), (2, 1, 5))
        return Effect(2, 0, Flow.JUMP if half >> 15 else Flow.CALL, address + signed(offset, 12))
    if form in (0x0001, 0x4001):  # C.ADDI, C.LI
        return _add_immediate(2, rd, 0 if half >> 14 else rd, immediate, constants)
    if form == 0x6001 and rd == 2:  # C.ADDI16SP
        amount = _gather(half, (12, 1, 9), (6, 1, 4), (5, 1, 6), (3, 2, 7), (2, 1, 5))
        return Effect(2, -signed(amount, 10))
    if form == 0x6001:  # C.LUI
        constants[rd] = immediate << 12
    elif form == 0x8002 and not rs2:  # C.JR, C.JALR
        return Effect(2, 0, _through_register(rd, links=bool(half & 0x1000)))
    elif form == 0x8002 and half & 0x1000 and rd == 2:  # C.ADD SP
        return Effect(2, -constants[rs2] if rs2 in constants else None)
    return Effect(2)


def _add_immediate(size: int, rd: int, rs: int, amount: int, constants: dict[int, int]) -> Effect:
    if rd == 2:
        # From another register, it is a frame pointer giving stack back.
        return Effect(size, -amount if rs == 2 else 0)
    if rs == 0 or rs in constants:
        constants[rd] = amount + (constants[rs] if rs else 0)
    return Effect(size)


def _through_register(register: int, links: bool) -> Flow:
    if links:
        return Flow.COMPUTED_CALL
    return Flow.RETURN if register == 1 else Flow.COMPUTED_JUMP


def _gather(word: int, *fields: tuple[int, int, int]) -> int:
    """A number scattered over an instruction: each field is (its bit, its width, where it goes)."""
    value = 0
    for start, width, place in fields:
        value |= (word >> start & (1 << width) - 1) << place
    return value


def signed(value: int, bits: int = 32) -> int:
    """The low `bits` of the value, read as two's complement."""
    sign = 1 << bits - 1
    return ((value & 2 * sign - 1) ^ sign) - sign
