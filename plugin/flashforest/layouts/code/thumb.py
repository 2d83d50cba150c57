"""Thumb-1 (Cortex-M0+) and Thumb-2 (Cortex-M3 and later)."""

from __future__ import annotations

from typing import ClassVar

from flashforest.input_type import InputType
from flashforest.layouts.code.assembly import InstructionSet, Item, Leap, Line
from flashforest.layouts.code.plan import Plan
from flashforest.layouts.code.steps import (
    Add,
    Answer,
    Branch,
    Call,
    Clear,
    Finish,
    Jump,
    Label,
    Source,
    Step,
    Value,
)

_LOW = [f"r{number}" for number in range(8)]
_OPPOSITE = {"gt": "le", "le": "gt", "hi": "ls", "ls": "hi", "pl": "mi"}
_ANYWHERE = 2**31


class Thumb1(InstructionSet):
    condition = "defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'"
    template = "thumb"
    window = 256
    digit_bits = 0
    sizes = (6, 13, 4)
    high_registers: ClassVar[list[str]] = []

    def __init__(self, plan: Plan, input_type: InputType) -> None:
        super().__init__(plan, input_type)
        sources = sorted({Source.BLOCK, *(value.source for value in plan.uses)})
        if len(sources) > 1:
            sources = list(Source)[: sources[-1] + 1]
        held = self.held(len(_LOW) + len(self.high_registers) - len(sources) - 2)
        # The short instructions take only low registers, so the busiest roles get those.
        spilled = {value: uses for value, uses in plan.uses.items() if value not in held}
        direct = sum(uses for value, uses in plan.uses.items() if value.source is not Source.BLOCK)
        needs: dict[Value | Source | str, float] = {"scratch": sum(spilled.values())}
        needs["constant"] = direct + self._wide_adds()
        for source in sources:
            needs[source] = sum(uses for value, uses in spilled.items() if value.source is source)
        for value in held:
            needs[value] = plan.uses[value] * self._gain_from_low(value)
        roles = sorted(needs, key=lambda role: -needs[role])
        homes = {role: _LOW[role] for role in roles[: len(_LOW)] if isinstance(role, Source)}
        free = iter(r for r in [*_LOW, *self.high_registers] if r not in homes.values())
        home = {role: homes.get(role) or next(free) for role in roles}  # type: ignore[call-overload]
        self.registers = {value: home[value] for value in held}
        self.pointers = {source: home[source] for source in sources}
        self.scratch, self.constant = home["scratch"], home["constant"]
        saved = {int(register[1:]) for register in home.values()} & set(range(4, 12))
        # An even number of words keeps the stack aligned; r3 is a harmless extra one.
        self.saved = [
            f"r{number}" for number in sorted(saved | ({3} if len(saved) % 2 == 0 else set()))
        ]
        self.stack = 4 * len(self.saved) + 4

    def _wide_adds(self) -> float:
        wide = abs(self.plan.sums.leaves).max() >= 2 ** (12 + self.plan.digits.shifts[-1])
        return sum(self.plan.uses[total] for total in self.plan.totals) / 2 * bool(wide)

    def _gain_from_low(self, value: Value) -> float:
        """How much shorter its instructions are in a low register, for each of `Plan.uses`."""
        if value in self.plan.totals:
            digits = len(self.plan.digits.shifts)
            return 0.5 if digits == 1 or value.place % digits == 0 else 0.0
        return float(value.source is Source.BLOCK or not self.input.is_float)

    def opening(self) -> list[Item]:
        items: list[Item] = [Line(f"push {{{', '.join(self.saved)}, lr}}", 4)]
        for source, register in self.pointers.items():
            if register != _LOW[source]:
                items.append(Line(f"mov {register}, {_LOW[source]}", 2))
        for value, register in self.registers.items():
            if value not in self.plan.totals:
                items += self._load(register, value)
        return items

    def closing(self) -> list[Item]:
        items: list[Item] = [Label("finish")]
        for total in self.plan.totals:
            if total in self.registers:
                items += self._store(self.registers[total], total)
        leave = Line(f"pop {{{', '.join(self.saved)}, pc}}", 4, ends=True)
        return [*items, Line("movs r0, #0", 2), Line("subs r0, #1", 2), Label("leave"), leave]

    def printed(self, step: Step) -> list[Item]:
        match step:
            case Branch(value, limit, signed, above, target):
                register, items = self._fetched(value)
                condition = "gt" if signed else "hi"
                condition = condition if above else _OPPOSITE[condition]
                return [*items, *self._compare(register, limit), self._leap(target, condition)]
            case Add(total, amount, won):
                register, items = self._fetched(total)
                items += self._add(register, amount, flags=bool(won))
                if total not in self.registers:
                    items += self._store(register, total, keep_flags=bool(won))
                return [*items, self._leap(won, "pl")] if won else items
            case Clear(total):
                register = self.registers.get(total, self.scratch)
                store = [] if total in self.registers else self._store(register, total)
                return [*self._set(register, 0), *store]
            case Call(target):
                return [Leap(target, [(_ANYWHERE, Line(f"bl .L{target}", 4))])]
            case Jump(target):
                return [self._leap(target)]
            case Answer(place):
                return [*self._set("r0", place), self._exit("leave")]
            case Finish():
                return [self._exit("finish")]
        return [Line("bx lr", 2, ends=True)]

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
        label = f".L{target}"
        # Far jumps add to the program counter, since `bl` would lose a tree's return address.
        far = f"ldr {self.scratch}, 2f; 1: add pc, {self.scratch}; .balign 4; 2: .word {label}-1b-4"
        if not condition:
            forms = [
                (2040, Line(f"b {label}", 2, ends=True)),
                (_ANYWHERE, Line(far, 10, ends=True)),
            ]
            return Leap(target, forms)
        skip = f"b{_OPPOSITE[condition]} 3f"
        forms = [
            (250, Line(f"b{condition} {label}", 2)),
            (2040, Line(f"{skip}; b {label}; 3:", 4)),
            (_ANYWHERE, Line(f"{skip}; {far}; 3:", 12)),
        ]
        return Leap(target, forms)

    def _exit(self, target: str) -> Leap:
        near, far = Line(f"b .L{target}", 2, ends=True), Line(f"bl .L{target}", 4, ends=True)
        return Leap(target, [(2040, near), (_ANYWHERE, far)])


class Thumb2(Thumb1):
    condition = "defined(__thumb2__) && defined(__ARM_ARCH_ISA_THUMB) && __ARM_ARCH_ISA_THUMB >= 2"
    digit_bits = 9
    sizes = (5, 11, 4)
    high_registers: ClassVar[list[str]] = ["r12", "r8", "r9", "r10", "r11"]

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
        if size >= 4096 and _is_immediate(size & ~4095):
            sign = 1 if amount >= 0 else -1
            low = self._add(register, sign * (size & 4095), False)
            return [*low, *self._add(register, sign * (size & ~4095), flags)]
        return super()._add(register, amount, flags)

    def _leap(self, target: str, condition: str = "") -> Leap:
        jump = f"b{condition} .L{target}"
        if not condition:
            near, far = Line(jump, 2, ends=True), Line(jump, 4, ends=True)
            return Leap(target, [(2040, near), (_ANYWHERE, far)])
        far = Line(f"b{_OPPOSITE[condition]} 3f; b.w .L{target}; 3:", 6)
        return Leap(target, [(250, Line(jump, 2)), (2**20 - 8, Line(jump, 4)), (_ANYWHERE, far)])

    def _exit(self, target: str) -> Leap:
        return self._leap(target)


def _is_immediate(number: int) -> bool:
    """Whether its 32 bits are one byte, shifted. Thumb-2's repeated bytes are too rare to use."""
    bits = number & 0xFFFFFFFF
    return bits == 0 or bits // (bits & -bits) < 256
