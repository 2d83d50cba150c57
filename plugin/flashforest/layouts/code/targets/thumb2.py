"""Thumb-2, as on the Cortex-M3 and later: Thumb-1 with longer constants and branches."""

from __future__ import annotations

from functools import cache

from flashforest.boards import Board
from flashforest.layouts.code.costs import Cost, Costs
from flashforest.layouts.code.targets.target import ANYWHERE, Forms, Instruction, Item
from flashforest.layouts.code.targets.thumb1 import OPPOSITE, Thumb1
from flashforest.layouts.code.targets.thumb_registers import HIGH, LOW


class Thumb2(Thumb1):
    condition = "defined(__thumb2__) && defined(__ARM_ARCH_ISA_THUMB) && __ARM_ARCH_ISA_THUMB >= 2"
    limb_widths = ((9,), (9, 9), (13, 9), (13, 13))
    costs = Costs(
        small_test=Cost(3, 5.5), short_test=Cost(4.1, 11), long_test=Cost(5, 12),
        add=Cost(1, 3.5), spill=Cost(3, 4), search=Cost(6, 18), search_step=Cost(5, 11),
        bucket=Cost(11, 44), scan=Cost(3.3, 8), guard=Cost(2, 5.5), held_totals=7,
    )  # fmt: skip
    extra_thrift = 0.0
    wide = True
    short_constants = 65536

    @staticmethod
    def suits(board: Board) -> bool:
        return set(board.reserved_registers) <= set(HIGH)

    def _quicker(self, constant: list[Item]) -> list[Item]:
        # On an M33 two moves take no longer than a literal, and they miss the cache less.
        match constant:
            case [Instruction(literal=int(bits))] if self.board.core == "cortex-m33":
                return self._in_halves(self.constant, bits)
        return constant

    def _in_halves(self, register: str, number: int) -> list[Item]:
        high = Instruction(f"movt {register}, #{number >> 16 & 0xFFFF:#x}", 4)
        return [*self._set(register, number & 0xFFFF), high]

    def _takes_at_once(self, operand: int) -> bool:
        """Whether to use it as an immediate. An M33 takes a cycle to shift one, unlike movw."""
        slow = self.board.core == "cortex-m33" and 256 <= operand < self.short_constants
        return _is_immediate(operand) and not slow

    def _set(self, register: str, number: int) -> list[Item]:
        if not (0 <= number < 256 and register in LOW):
            for name, operand in (("mov.w", number), ("mvn", ~number)):
                if self._takes_at_once(operand):
                    return [Instruction(f"{name} {register}, #{operand & 0xFFFFFFFF}", 4)]
            if 0 <= number < self.short_constants:
                return [Instruction(f"movw {register}, #{number}", 4)]
            if self.board.execute_only:
                return self._in_halves(register, number)
        return super()._set(register, number)

    def _compare(self, register: str, limit: int) -> list[Item]:
        if not (0 <= limit < 256 and register in LOW) and limit not in self.registers:
            for name, operand in (("cmp.w", limit), ("cmn.w", -limit)):
                if self._takes_at_once(operand):
                    return [Instruction(f"{name} {register}, #{operand & 0xFFFFFFFF}", 4)]
        return super()._compare(register, limit)

    def _add(self, register: str, amount: int, flags: bool) -> list[Item]:
        name, size = "add" if amount >= 0 else "sub", abs(amount)
        if size < 256 and register in LOW:
            return super()._add(register, amount, flags)
        if _is_immediate(size):
            return [Instruction(f"{name}{'s' * flags}.w {register}, {register}, #{size}", 4)]
        if size < 4096 and not flags:
            return [Instruction(f"{name}w {register}, {register}, #{size}", 4)]
        for upper in (amount & ~4095, -(-amount & ~4095)):
            if 0 < abs(upper) < 2**31 and _is_immediate(abs(upper)) and size >= 4096:
                lower = self._add(register, amount - upper, flags=False)
                return [*lower, *self._add(register, upper, flags)]
        return super()._add(register, amount, flags)

    @staticmethod
    @cache
    def _forms(condition: str = "") -> Forms:
        # Left to choose the widths itself, the assembler takes ten times as long.
        near, wide = f"b{condition}.n {{}}", f"b{condition}.w {{}}"
        if not condition:
            return [
                (2040, Instruction(near, 2, ends=True)),
                (ANYWHERE, Instruction(wide, 4, ends=True)),
            ]
        far = Instruction(f"b{OPPOSITE[condition]}.n 1f; b.w {{}}; 1:", 6)
        return [(250, Instruction(near, 2)), (2**20 - 8, Instruction(wide, 4)), (ANYWHERE, far)]


class Thumb2WithFPU(Thumb2):
    costs = Thumb2.costs._replace(scan=Cost(1.6, 6))
    scans_in_pairs = True


def _is_immediate(number: int) -> bool:
    """Whether its 32 bits are one byte, shifted. Thumb-2's repeated bytes are too rare to use."""
    bits = number & 0xFFFFFFFF
    return bits == 0 or bits // (bits & -bits) < 256
