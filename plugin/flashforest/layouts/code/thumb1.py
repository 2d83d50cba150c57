"""Thumb-1, which is all that a Cortex-M0+ has."""

from __future__ import annotations

from functools import cache
from typing import ClassVar

from flashforest.layouts.code.assembly import ANYWHERE, Forms, InstructionSet, Item, Leap, Line
from flashforest.layouts.code.plan import Plan
from flashforest.layouts.code.steps import Add, Answer, Branch, Jump, Label, Set, Step, Value
from flashforest.layouts.code.thumb_registers import LOW, Homes
from flashforest.layouts.contract import Request

OPPOSITE = {"gt": "le", "le": "gt", "hi": "ls", "ls": "hi", "pl": "mi"}
OPPOSITE |= {"ge": "lt", "lt": "ge", "hs": "lo", "lo": "hs"}


class Thumb1(InstructionSet):
    name = "thumb1"
    condition = "defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'"
    directives = (".syntax unified", ".thumb")
    window = 256
    digit_widths: ClassVar[tuple[tuple[int, ...], ...]] = ((9,), (9, 9), (9, 9, 9))
    sizes = (7, 13, 4)
    search_cycles = 7
    # These chips have little flash.
    byte_price, spare_share = 1 / 16, 0.15
    #: The numbers below this can be put in a register without a literal.
    short_constants = 256

    def __init__(self, plan: Plan, request: Request) -> None:
        super().__init__(plan, request)
        homes = self.homes = Homes(self, thumb2=self.name != Thumb1.name)
        self.registers = homes.values | homes.parked
        self.scratch, self.constant = homes.scratch, homes.constant
        # The walk calls nothing, so its stack needs no more than a word's alignment.
        self.stack = 4 * (len(homes.pushed) + len(homes.moved) + 1)

    def opening(self) -> list[Item]:
        homes = self.homes
        items: list[Item] = [_listing("push", [*homes.pushed, "lr"])]
        if through := dict(zip(homes.pushed, homes.moved, strict=False)):
            items += [*(_move(*pair) for pair in through.items()), _listing("push", [*through])]
        items += [
            _move(to, LOW[source]) for source, to in homes.pointers.items() if to != LOW[source]
        ]
        for value, register in self.registers.items():
            if value not in self.totals:
                first = self.scratch if value in homes.parked else register
                items += [*self._in_memory("ldr", first, value), *self._kept(first, value)]
        return items

    def closing(self) -> list[Item]:
        homes = self.homes
        items: list[Item] = [Label("finish")]
        for total in self.totals:
            if total in self.registers:
                register, fetch = self._fetched(total)
                items += [*fetch, *self._in_memory("str", register, total)]
        items += [Line("movs r0, #0", 2), Line("subs r0, #1", 2), Label("leave")]
        if through := dict(zip(homes.moved, homes.pushed, strict=False)):
            items += [_listing("pop", [*through.values()]), *(_move(*p) for p in through.items())]
        return [*items, self._return()]

    def printed(self, step: Step) -> list[Item]:
        match step:
            case Branch(value, limit, signed, above, target, busy):
                register, items = self._fetched(value)
                if value in self.homes.parked and abs(limit) > 255:
                    register, items = self.homes.parked[value], []
                *constant, compare = self._compare(register, limit)
                condition = "gt" if signed else "hi"
                # Above the limit is at least the next number, which may fit an instruction.
                if constant and limit != (2**31 - 1 if signed else -1):
                    *needed, shorter = self._compare(register, (limit + 1 + 2**31) % 2**32 - 2**31)
                    if not needed:
                        constant, compare, condition = [], shorter, "ge" if signed else "hs"
                constant = self._quicker(constant) if busy else constant
                leap = Leap(target, self._forms(condition if above else OPPOSITE[condition]))
                # A Cortex-M4 can overlap a load with the one before, but not a literal's.
                is_literal = any(isinstance(c, Line) and c.literal is not None for c in constant)
                return [*(constant + items if is_literal else items + constant), compare, leap]
            case Add(total, amount, None) if total in self.homes.parked:
                add = Line(f"add {self.homes.parked[total]}, {self.scratch}", 2)
                return [*self._set(self.scratch, amount), add]
            case Add(total, amount, won):
                register, items = self._fetched(total)
                items += self._add(register, amount, flags=bool(won))
                items += (store := self._kept(register, total))
                if won and len(store) > 1:
                    items += self._compare(register, 0)
                return [*items, Leap(won, self._forms("pl"))] if won else items
            case Set(total, amount):
                register = self.homes.values.get(total, self.scratch)
                return [*self._set(register, amount), *self._kept(register, total)]
            case Answer(place):
                leave = Leap("leave", self._forms()) if self.homes.moved else self._return()
                return [*self._set("r0", place), leave]
        return [Leap(step.target if isinstance(step, Jump) else "finish", self._forms())]

    def _quicker(self, constant: list[Item]) -> list[Item]:
        """A longer way to set the constant, for a busy test."""
        return constant

    def _return(self) -> Line:
        return _listing("pop", [*self.homes.pushed, "pc"])._replace(ends=True)

    def _fetched(self, value: Value) -> tuple[str, list[Item]]:
        """A register that any instruction can work on, and how the value gets there."""
        if value in self.homes.values:
            return self.homes.values[value], []
        if value in self.homes.parked:
            return self.scratch, [_move(self.scratch, self.homes.parked[value])]
        return self.scratch, self._in_memory("ldr", self.scratch, value)

    def _kept(self, register: str, value: Value) -> list[Item]:
        """How the value gets from `register` to its home."""
        if value not in self.registers:
            return self._in_memory("str", register, value)
        return [_move(self.registers[value], register)] if value in self.homes.parked else []

    def _in_memory(self, name: str, register: str, value: Value) -> list[Item]:
        offset, size, signed = self.element(value)
        name += "" if size == 4 else f"{'s' * signed}{'bh'[size - 1]}"
        pointer = self.homes.pointers[value.source]
        short = register in LOW and pointer in LOW
        if short and offset < 32 * size and not name.startswith("ldrs"):
            return [Line(f"{name} {register}, [{pointer}, #{offset}]", 2)]
        if self.name != Thumb1.name and offset < 4096:
            return [Line(f"{name} {register}, [{pointer}, #{offset}]", 4)]
        index = self.constant if name == "str" else register
        access = Line(
            f"{name} {register}, [{pointer}, {index}]", 2 if short and index in LOW else 4
        )
        return [*self._set(index, offset), access]

    def _set(self, register: str, number: int) -> list[Item]:
        if 0 <= number < 256 and register in LOW:
            return [Line(f"movs {register}, #{number}", 2)]
        name, size = ("ldr.n", 2) if register in LOW else ("ldr.w", 4)
        return [Line(f"{name} {register}, {{}}", size, literal=number)]

    def _compare(self, register: str, limit: int) -> list[Item]:
        constant = self.constant
        if 0 <= limit < 256 and register in LOW:
            return [Line(f"cmp {register}, #{limit}", 2)]
        if 0 < -limit < self.short_constants:
            size = 2 if register in LOW and constant in LOW else 4
            return [*self._set(constant, -limit), Line(f"cmn {register}, {constant}", size)]
        return [*self._set(constant, limit), Line(f"cmp {register}, {constant}", 2)]

    def _add(self, register: str, amount: int, flags: bool) -> list[Item]:
        constant = self.constant
        if abs(amount) < 256 and register in LOW:
            return [Line(f"{'adds' if amount >= 0 else 'subs'} {register}, #{abs(amount)}", 2)]
        if not flags:
            return [*self._set(constant, amount), Line(f"add {register}, {constant}", 2)]
        size = 2 if register in LOW and constant in LOW else 4
        return [
            *self._set(constant, amount),
            Line(f"adds {register}, {register}, {constant}", size),
        ]

    @staticmethod
    @cache
    def _forms(condition: str = "") -> Forms:
        if not condition:
            return [(2040, Line("b {}", 2, ends=True)), (ANYWHERE, Line("bl {}", 4, ends=True))]
        skip = f"b{OPPOSITE[condition]} 1f"
        return [
            (250, Line(f"b{condition} {{}}", 2)),
            (2040, Line(f"{skip}; b {{}}; 1:", 4)),
            (ANYWHERE, Line(f"{skip}; bl {{}}; 1:", 6)),
        ]


def _move(to: str, source: str) -> Line:
    return Line(f"mov {to}, {source}", 2)


def _listing(name: str, registers: list[str]) -> Line:
    short = set(registers) <= {*LOW, "lr", "pc"}
    return Line(f"{name} {{{', '.join(registers)}}}", 2 if short else 4)
