"""Decodes what the bounds on stack and cycles need of AVR instructions. Enter at `decode`."""

from __future__ import annotations

import struct
from itertools import pairwise

from flashforest.architectures.instruction import Flow, Instruction, Kind, Read, gather, signed

_WRITE_SPL, _DEC = 0xBE0D, 0x940A
# Around the write of SPL: in r0, SREG; cli; out SPH, r29; out SREG, r0.
_AROUND_SPL = (0xB60F, 0x94F8, 0xBFDE, 0xBE0F)
_STEPS_OF_R29 = {0x95DA: 1, 0x95D3: -1}  # dec, inc
_LONGEST_SHIFT = 31
#: A mask, the bits under it, and the instruction's cycles with a return address of two bytes.
_SLOW = (
    (0xFE0C, 0x9004, 3),  # lpm, elpm
    (0xFFEF, 0x95C8, 3),  # the same, into r0
    (0xFC00, 0x9000, 2),  # ld, st, lds, sts, push, pop
    (0xD000, 0x8000, 2),  # ldd, std
    (0xFE00, 0x9600, 2),  # adiw, sbiw
    (0xFD00, 0x9800, 2),  # cbi, sbi
    (0xFC00, 0x9C00, 2),  # mul
    (0xFE00, 0x0200, 2),  # muls, mulsu, fmul
)


def decode(read: Read, address: int, conditional: bool) -> Instruction:
    word, second = struct.unpack("<2H", read(address, 4))
    now, following = Instruction(address, _size(word), Kind.ALU), address + 2
    if word & 0xF800 == 0xF000:
        target = following + 2 * signed(word >> 3, 7)
        if cycles := _shift_loop(read, target, address):
            return now._replace(cycles=cycles)
        return now._replace(flow=Flow.JUMP, target=target, conditional=True)
    if word & 0xFC00 == 0x1000 or word & 0xFC08 == 0xFC00 or word & 0xFD00 == 0x9900:  # skips
        return now._replace(flow=Flow.JUMP, target=following + _size(second), conditional=True)
    if word == 0xD000:  # A call of the next instruction makes a small frame.
        return now._replace(flow=Flow.SAVE, target=following, cycles=3)
    if word & 0xE000 == 0xC000:  # rjmp, rcall
        return _jump(now, bool(word & 0x1000), following + 2 * signed(word, 12), 2)
    if word & 0xFE0C == 0x940C:  # jmp, call
        return _jump(now, bool(word & 2), 2 * (gather(word, (4, 5, 17), (0, 1, 16)) | second), 3)
    if word & 0xFEEF == 0x9409:  # ijmp, icall
        return _jump(now, bool(word & 0x100), None, 2)
    if word & 0xFFEF == 0x9508:
        return now._replace(flow=Flow.RETURN, cycles=4)
    if word & 0xFE0F == _WRITE_SPL:
        return _frame(read, now)
    pushed = {0x920F: 1, 0x900F: -1}.get(word & 0xFE0F, 0)
    cycles = next((cycles for mask, bits, cycles in _SLOW if word & mask == bits), 1)
    return now._replace(pushed=pushed, cycles=cycles)


def switch_cases(read: Read, jump: int, function: range) -> list[int]:
    """Where a jump to GCC's helper for a switch may lead; nowhere if its table is not found."""
    before = min(32, jump - function.start)
    words = struct.unpack(f"<{before // 2}H", read(jump - before, before))
    # The last `subi r30; sbci r31` adds the table's address to the number of the case.
    sums = [(a, b) for a, b in pairwise(words) if (a & 0xF0F0, b & 0xF0F0) == (0x50E0, 0x40F0)]
    cases: list[int] = []
    if not sums:
        return cases
    low, high = map(_byte, sums[-1])
    entry = 2 * (-(high << 8 | low) & 0xFFFF)
    while True:
        case = 2 * int.from_bytes(read(entry + 2 * len(cases), 2), "little")
        if case not in function:  # It may be reached by way of a jump that the linker made.
            case = decode(read, case, False).target or 0
        if case not in function:
            return cases
        cases.append(case)


def _size(word: int) -> int:
    return 4 if word & 0xFC0F == 0x9000 or word & 0xFE0C == 0x940C else 2


def _jump(now: Instruction, calls: bool, target: int | None, cycles: int) -> Instruction:
    return now._replace(
        flow=Flow.CALL if calls else Flow.JUMP, target=target, cycles=cycles + calls
    )


def _frame(read: Read, now: Instruction) -> Instruction:
    """GCC adds a frame's size to r29:r28, and then copies that to the stack pointer."""
    *_, before, last = (
        w for w in struct.unpack("<6H", read(now.address - 12, 12)) if w not in _AROUND_SPL
    )
    if last & 0xFE30 == 0x9620:  # adiw, sbiw
        amount = gather(last, (6, 2, 4), (0, 4, 0))
        return now._replace(pushed=amount if last & 0x100 else -amount)
    if last & 0xF0F0 == 0x50C0:  # subi alone, where the stack pointer has one byte
        return now._replace(pushed=signed(_byte(last), 8))
    if last & 0xF0F0 == 0x50D0 or last in _STEPS_OF_R29:  # a multiple of 256
        return now._replace(pushed=256 * _STEPS_OF_R29.get(last, signed(_byte(last), 8)))
    if before & 0xF0F0 == 0x50C0 and (last & 0xF0F0 == 0x40D0 or last == 0x09D1):  # subi; sbci, sbc
        high = _byte(last) if last >> 12 == 4 else 0
        return now._replace(pushed=signed(high << 8 | _byte(before), 16))
    return now._replace(pushed=1, counted_by=1)


def _byte(word: int) -> int:
    return gather(word, (8, 4, 4), (0, 4, 0))


def _shift_loop(read: Read, start: int, branch: int) -> int:
    """The cycles of a branch that ends one of GCC's loops of shifts, with all the later turns."""
    if not 4 <= branch - start <= 10:
        return 0
    before, *shifts, last = struct.unpack(
        f"<{(branch - start) // 2 + 1}H", read(start - 2, branch - start + 2)
    )
    counter = last >> 4 & 31
    # asr, lsr and ror; or add and adc, which shift when a register is both operands.
    only_shifts = all(
        (
            w & 0xFE0C == 0x9404
            or (w & 0xEC00 == 0x0C00 and w >> 4 & 31 == gather(w, (9, 1, 4), (0, 4, 0)))
        )
        and w >> 4 & 31 != counter
        for w in shifts
    )
    if not only_shifts or last & 0xFE0F not in (_DEC, 0x9406):
        return 0
    if last & 0xFE0F != _DEC:  # It counts by shifting a bit out of a byte.
        turns = 8
    elif before & 0xF000 == 0xE000 and 16 + (before >> 4 & 15) == counter:  # ldi
        turns = _byte(before)
    else:
        turns = _LONGEST_SHIFT + 1
    return (turns - 1) * (len(shifts) + 3) + 1
