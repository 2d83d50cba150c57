"""Thumb-1 (Cortex-M0+) and Thumb-2 (Cortex-M3 and later)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import ClassVar

from flashforest.input_type import InputType
from flashforest.layouts.code.assembly import Forms, InstructionSet, Item, Leap, Line
from flashforest.layouts.code.plan import Plan
from flashforest.layouts.code.steps import (
    Add,
    Answer,
    Branch,
    Jump,
    Label,
    Set,
    Source,
    Step,
    Value,
)

_LOW = [f"r{number}" for number in range(8)]
_OPPOSITE = {"gt": "le", "le": "gt", "hi": "ls", "ls": "hi", "pl": "mi"}
_ANYWHERE = 2**31


class Thumb1(InstructionSet):
    condition = "defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'"
    name = "thumb1"
    window = 256
    digit_widths: ClassVar[tuple[tuple[int, ...], ...]] = ((9,), (9, 9), (9, 9, 9))
    sizes = (7, 13, 4)
    # These chips have little flash.
    byte_price, spare_share = 1 / 24, 0.15
    high_registers: ClassVar[list[str]] = []

    def __init__(self, plan: Plan, input_type: InputType) -> None:
        super().__init__(plan, input_type)
        last = max(value.source for value in plan.uses)
        sources = [source for source in Source if source <= last]
        registers = [*_LOW, *self.high_registers]
        held = self.held(len(registers) - len(sources) - 1)
        shares_scratch = not self._needs_two_at_once(set(held))
        if not shares_scratch:
            held = self.held(len(registers) - len(sources) - 2)
        # The short instructions take only low registers, so the busiest roles get those.
        spilled = {value: uses for value, uses in plan.uses.items() if value not in held}
        wide = self._wide_constants()
        needs: dict[Value | Source | str, float] = {"scratch": sum(spilled.values()) + wide}
        if not shares_scratch:
            needs |= {"scratch": sum(spilled.values()), "constant": wide}
        for source in sources:
            needs[source] = sum(uses for value, uses in spilled.items() if value.source is source)
        for value in held:
            needs[value] = plan.uses[value] * self._gain_from_low(value)
        roles = sorted(needs, key=lambda role: -needs[role])
        home: dict[Value | Source | str, str] = {
            role: _LOW[role] for role in roles[: len(_LOW)] if isinstance(role, Source)
        }
        free = [register for register in registers if register not in home.values()]
        home |= zip([role for role in roles if role not in home], free, strict=False)
        self.registers = {value: home[value] for value in held}
        self.pointers = {source: home[source] for source in sources}
        self.scratch, self.constant = home["scratch"], home.get("constant", home["scratch"])
        # The walk calls nothing, so its stack needs no more than a word's alignment.
        saved = [f"r{number}" for number in range(4, 12) if f"r{number}" in home.values()]
        self.saved = "".join(f"{register}, " for register in saved)
        self.stack = 4 * len(saved) + 4

    def _operands(self) -> Iterator[tuple[Value, int]]:
        """Each value that is compared or changed, and by what."""
        for stage in self.plan.stages:
            for step in stage:
                if isinstance(step, Branch | Add | Set):
                    yield step[0], step[1] if isinstance(step, Branch) else abs(step[1])

    def _needs_two_at_once(self, held: set[Value]) -> bool:
        """Whether a value in memory ever meets a constant or an offset that needs a register."""
        return any(value.place >= 32 for value in self.totals) or any(
            value not in held and not 0 <= number < 256 for value, number in self._operands()
        )

    def _wide_constants(self) -> float:
        """About how many constants a row loads into a register, in the units of `Plan.uses`."""
        counts = Counter((value, abs(number) >= 4096) for value, number in self._operands())
        return sum(
            self.plan.uses.get(value, 0) * count / (count + counts[value, False])
            for (value, wide), count in counts.items()
            if wide and value not in self.totals
        )

    def _gain_from_low(self, value: Value) -> float:
        """How much shorter its instructions are in a low register, for each of `Plan.uses`."""
        if value in self.totals:
            shifts = self.plan.digits.shifts
            digit = value.place % len(shifts)
            return 0.0 if digit + 1 < len(shifts) and shifts[digit + 1] - shifts[digit] > 9 else 0.5
        return float(value.source is Source.BLOCK or not self.input.is_float)

    def opening(self) -> list[Item]:
        items: list[Item] = [Line(f"push {{{self.saved}lr}}", 4)]
        for source, register in self.pointers.items():
            if register != _LOW[source]:
                items.append(Line(f"mov {register}, {_LOW[source]}", 2))
        for value, register in self.registers.items():
            if value not in self.totals:
                items += self._load(register, value)
        return items

    def closing(self) -> list[Item]:
        items: list[Item] = [Label("finish")]
        for total in self.totals:
            if total in self.registers:
                items += self._store(self.registers[total], total)
        return [*items, Line("movs r0, #0", 2), Line("subs r0, #1", 2), self._return()]

    def printed(self, step: Step) -> list[Item]:
        match step:
            case Branch(value, limit, signed, above, target):
                register, items = self._fetched(value)
                *constant, compare = self._compare(register, limit)
                condition = "gt" if signed else "hi"
                condition = condition if above else _OPPOSITE[condition]
                # A Cortex-M4 can overlap a load with the one before, but not a literal's.
                return [*constant, *items, compare, self._leap(target, condition)]
            case Add(total, amount, won):
                register, items = self._fetched(total)
                items += self._add(register, amount, flags=bool(won))
                if total not in self.registers:
                    items += self._store(register, total, keep_flags=bool(won))
                return [*items, self._leap(won, "pl")] if won else items
            case Set(total, amount):
                register = self.registers.get(total, self.scratch)
                store = [] if total in self.registers else self._store(register, total)
                return [*self._set(register, amount), *store]
            case Jump(target):
                return [self._leap(target)]
            case Answer(place):
                return [*self._set("r0", place), self._return()]
        return [self._leap("finish")]

    def _return(self) -> Line:
        return Line(f"pop {{{self.saved}pc}}", 4 if self.high_registers else 2, ends=True)

    def _fetched(self, value: Value) -> tuple[str, list[Item]]:
        if value in self.registers:
            return self.registers[value], []
        return self.scratch, self._load(self.scratch, value)

    def _load(self, register: str, value: Value) -> list[Item]:
        offset, size, signed = self.element(value)
        name = "ldr" if size == 4 else f"ldr{'s' * signed}{'bh'[size - 1]}"
        return self._access(name, register, value.source, offset, size, index=register)

    def _store(self, register: str, total: Value, keep_flags: bool = False) -> list[Item]:
        items = self._access("str", register, total.source, 4 * total.place, 4, self.constant)
        return [*items, *self._compare(register, 0)] if keep_flags and len(items) > 1 else items

    def _access(
        self, name: str, register: str, source: Source, offset: int, size: int, index: str
    ) -> list[Item]:
        pointer = self.pointers[source]
        short = register in _LOW and pointer in _LOW
        if short and offset < 32 * size and not name.startswith("ldrs"):
            return [Line(f"{name} {register}, [{pointer}, #{offset}]", 2)]
        if self.high_registers and offset < 4096:
            return [Line(f"{name} {register}, [{pointer}, #{offset}]", 4)]
        short = short and index in _LOW
        access = Line(f"{name} {register}, [{pointer}, {index}]", 2 if short else 4)
        return [*self._set(index, offset), access]

    def _set(self, register: str, number: int) -> list[Item]:
        if 0 <= number < 256 and register in _LOW:
            return [Line(f"movs {register}, #{number}", 2)]
        return [Line(f"ldr {register}, {{}}", 2 if register in _LOW else 4, literal=number)]

    def _compare(self, register: str, limit: int) -> list[Item]:
        if 0 <= limit < 256 and register in _LOW:
            return [Line(f"cmp {register}, #{limit}", 2)]
        return [*self._set(self.constant, limit), Line(f"cmp {register}, {self.constant}", 2)]

    def _add(self, register: str, amount: int, flags: bool) -> list[Item]:
        if abs(amount) < 256 and register in _LOW:
            return [Line(f"{'adds' if amount >= 0 else 'subs'} {register}, #{abs(amount)}", 2)]
        if self.high_registers and not flags:
            return [*self._set(self.constant, amount), Line(f"add {register}, {self.constant}", 2)]
        size = 2 if register in _LOW and self.constant in _LOW else 4
        add = Line(f"adds {register}, {register}, {self.constant}", size)
        return [*self._set(self.constant, amount), add]

    def _leap(self, target: str, condition: str = "") -> Leap:
        return Leap(target, self._forms(condition))

    @staticmethod
    @cache
    def _forms(condition: str) -> Forms:
        if not condition:
            return [(2040, Line("b {}", 2, ends=True)), (_ANYWHERE, Line("bl {}", 4, ends=True))]
        skip = f"b{_OPPOSITE[condition]} 1f"
        return [
            (250, Line(f"b{condition} {{}}", 2)),
            (2040, Line(f"{skip}; b {{}}; 1:", 4)),
            (_ANYWHERE, Line(f"{skip}; bl {{}}; 1:", 6)),
        ]


class Thumb2(Thumb1):
    condition = "defined(__thumb2__) && defined(__ARM_ARCH_ISA_THUMB) && __ARM_ARCH_ISA_THUMB >= 2"
    name = "thumb2"
    digit_widths = ((9,), (9, 9), (13, 9), (13, 13))
    sizes = (6, 12, 4)
    byte_price, spare_share = InstructionSet.byte_price, InstructionSet.spare_share
    high_registers: ClassVar[list[str]] = ["r12", "lr", "r8", "r9", "r10", "r11"]

    def _set(self, register: str, number: int) -> list[Item]:
        if not (0 <= number < 256 and register in _LOW):
            for name, operand in (("mov.w", number), ("mvn", ~number)):
                if _is_immediate(operand):
                    return [Line(f"{name} {register}, #{operand & 0xFFFFFFFF}", 4)]
            if 0 <= number < 65536:
                return [Line(f"movw {register}, #{number}", 4)]
        return super()._set(register, number)

    def _compare(self, register: str, limit: int) -> list[Item]:
        if not (0 <= limit < 256 and register in _LOW):
            for name, operand in (("cmp.w", limit), ("cmn.w", -limit)):
                if _is_immediate(operand):
                    return [Line(f"{name} {register}, #{operand & 0xFFFFFFFF}", 4)]
        return super()._compare(register, limit)

    def _add(self, register: str, amount: int, flags: bool) -> list[Item]:
        name, size = "add" if amount >= 0 else "sub", abs(amount)
        if size < 256 and register in _LOW:
            return super()._add(register, amount, flags)
        if _is_immediate(size):
            return [Line(f"{name}{'s' * flags}.w {register}, {register}, #{size}", 4)]
        if size < 4096 and not flags:
            return [Line(f"{name}w {register}, {register}, #{size}", 4)]
        for upper in (amount & ~4095, -(-amount & ~4095)):
            if 0 < abs(upper) < 2**31 and _is_immediate(abs(upper)) and size >= 4096:
                return [
                    *self._add(register, amount - upper, False),
                    *self._add(register, upper, flags),
                ]
        return super()._add(register, amount, flags)

    def _needs_two_at_once(self, held: set[Value]) -> bool:
        return True

    @staticmethod
    @cache
    def _forms(condition: str) -> Forms:
        jump = f"b{condition} {{}}"
        if not condition:
            return [(2040, Line(jump, 2, ends=True)), (_ANYWHERE, Line(jump, 4, ends=True))]
        far = Line(f"b{_OPPOSITE[condition]} 1f; b.w {{}}; 1:", 6)
        return [(250, Line(jump, 2)), (2**20 - 8, Line(jump, 4)), (_ANYWHERE, far)]


def _is_immediate(number: int) -> bool:
    """Whether its 32 bits are one byte, shifted. Thumb-2's repeated bytes are too rare to use."""
    bits = number & 0xFFFFFFFF
    return bits == 0 or bits // (bits & -bits) < 256
