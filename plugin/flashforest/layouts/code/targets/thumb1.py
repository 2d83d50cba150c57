"""Thumb-1, which is all that a Cortex-M0+ has."""

from __future__ import annotations

from functools import cache
from typing import ClassVar

from flashforest.layouts.code.schedule import Schedule
from flashforest.layouts.code.steps import Add, Answer, Branch, Jump, Label, Set, Step, Variable
from flashforest.layouts.code.targets.assembler import (
    ANYWHERE,
    Forms,
    Instruction,
    InstructionSet,
    Item,
    Relaxable,
)
from flashforest.layouts.code.targets.thumb_registers import LOW, Allocation
from flashforest.layouts.contract import Request

OPPOSITE = {"gt": "le", "le": "gt", "hi": "ls", "ls": "hi", "pl": "mi"}
OPPOSITE |= {"ge": "lt", "lt": "ge", "hs": "lo", "lo": "hs"}


class Thumb1(InstructionSet):
    name = "thumb1"
    condition = "defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'"
    directives = (".syntax unified", ".thumb")
    window = 256
    limb_widths: ClassVar[tuple[tuple[int, ...], ...]] = ((9,), (9, 9), (9, 9, 9))
    sizes = (7, 13, 4)
    search_cycles = 7
    # These chips have little flash.
    byte_price, spare_share = 1 / 16, 0.15
    #: The numbers below this can be put in a register without a literal.
    short_constants = 256

    def __init__(self, schedule: Schedule, request: Request) -> None:
        super().__init__(schedule, request)
        allocation = self.allocation = Allocation(self, thumb2=self.name != Thumb1.name)
        self.registers = allocation.values | allocation.parked
        self.scratch, self.constant = allocation.scratch, allocation.constant
        # The walk calls nothing, so its stack needs no more than a word's alignment.
        self.stack = 4 * (len(allocation.pushed) + len(allocation.moved) + 1)

    def opening(self) -> list[Item]:
        allocation = self.allocation
        items: list[Item] = [_listing("push", [*allocation.pushed, "lr"])]
        if through := dict(zip(allocation.pushed, allocation.moved, strict=False)):
            items += [*(_move(*pair) for pair in through.items()), _listing("push", [*through])]
        items += [
            _move(to, LOW[source])
            for source, to in allocation.pointers.items()
            if to != LOW[source]
        ]
        for value, register in self.registers.items():
            if value not in self.totals:
                first = self.scratch if value in allocation.parked else register
                items += [*self._in_memory("ldr", first, value), *self._kept(first, value)]
        return items

    def closing(self) -> list[Item]:
        allocation = self.allocation
        items: list[Item] = [Label("finish")]
        for total in self.totals:
            if total in self.registers:
                register, fetch = self._fetched(total)
                items += [*fetch, *self._in_memory("str", register, total)]
        items += [Instruction("movs r0, #0", 2), Instruction("subs r0, #1", 2), Label("leave")]
        if through := dict(zip(allocation.moved, allocation.pushed, strict=False)):
            items += [_listing("pop", [*through.values()]), *(_move(*p) for p in through.items())]
        return [*items, self._return()]

    def printed(self, step: Step) -> list[Item]:
        match step:
            case Branch(value, limit, signed, above, target, busy):
                register, items = self._fetched(value)
                if value in self.allocation.parked and abs(limit) > 255:
                    register, items = self.allocation.parked[value], []
                *constant, compare = self._compare(register, limit)
                condition = "gt" if signed else "hi"
                # Above the limit is at least the next number, which may fit an instruction.
                if constant and limit != (2**31 - 1 if signed else -1):
                    *needed, shorter = self._compare(register, (limit + 1 + 2**31) % 2**32 - 2**31)
                    if not needed:
                        constant, compare, condition = [], shorter, "ge" if signed else "hs"
                constant = self._quicker(constant) if busy else constant
                branch = Relaxable(target, self._forms(condition if above else OPPOSITE[condition]))
                # A Cortex-M4 can overlap a load with the one before, but not a literal's.
                is_literal = any(
                    isinstance(c, Instruction) and c.literal is not None for c in constant
                )
                return [*(constant + items if is_literal else items + constant), compare, branch]
            case Add(total, amount, None) if total in self.allocation.parked:
                add = Instruction(f"add {self.allocation.parked[total]}, {self.scratch}", 2)
                return [*self._set(self.scratch, amount), add]
            case Add(total, amount, won):
                register, items = self._fetched(total)
                items += self._add(register, amount, flags=bool(won))
                items += (store := self._kept(register, total))
                if won and len(store) > 1:
                    items += self._compare(register, 0)
                return [*items, Relaxable(won, self._forms("pl"))] if won else items
            case Set(total, amount):
                register = self.allocation.values.get(total, self.scratch)
                return [*self._set(register, amount), *self._kept(register, total)]
            case Answer(place):
                leave = (
                    Relaxable("leave", self._forms()) if self.allocation.moved else self._return()
                )
                return [*self._set("r0", place), leave]
        return [Relaxable(step.target if isinstance(step, Jump) else "finish", self._forms())]

    def _quicker(self, constant: list[Item]) -> list[Item]:
        """A longer way to set the constant, for a busy test."""
        return constant

    def _return(self) -> Instruction:
        return _listing("pop", [*self.allocation.pushed, "pc"])._replace(ends=True)

    def _fetched(self, value: Variable) -> tuple[str, list[Item]]:
        """A register that any instruction can work on, and how the value gets there."""
        if value in self.allocation.values:
            return self.allocation.values[value], []
        if value in self.allocation.parked:
            return self.scratch, [_move(self.scratch, self.allocation.parked[value])]
        return self.scratch, self._in_memory("ldr", self.scratch, value)

    def _kept(self, register: str, value: Variable) -> list[Item]:
        """How the value gets from `register` to its home."""
        if value not in self.registers:
            return self._in_memory("str", register, value)
        return [_move(self.registers[value], register)] if value in self.allocation.parked else []

    def _in_memory(self, name: str, register: str, value: Variable) -> list[Item]:
        offset, size, signed = self.element(value)
        name += "" if size == 4 else f"{'s' * signed}{'bh'[size - 1]}"
        pointer = self.allocation.pointers[value.pointer]
        short = register in LOW and pointer in LOW
        if short and offset < 32 * size and not name.startswith("ldrs"):
            return [Instruction(f"{name} {register}, [{pointer}, #{offset}]", 2)]
        if self.name != Thumb1.name and offset < 4096:
            return [Instruction(f"{name} {register}, [{pointer}, #{offset}]", 4)]
        index = self.constant if name == "str" else register
        access = Instruction(
            f"{name} {register}, [{pointer}, {index}]", 2 if short and index in LOW else 4
        )
        return [*self._set(index, offset), access]

    def _set(self, register: str, number: int) -> list[Item]:
        if 0 <= number < 256 and register in LOW:
            return [Instruction(f"movs {register}, #{number}", 2)]
        name, size = ("ldr.n", 2) if register in LOW else ("ldr.w", 4)
        return [Instruction(f"{name} {register}, {{}}", size, literal=number)]

    def _compare(self, register: str, limit: int) -> list[Item]:
        constant = self.constant
        if 0 <= limit < 256 and register in LOW:
            return [Instruction(f"cmp {register}, #{limit}", 2)]
        if 0 < -limit < self.short_constants:
            size = 2 if register in LOW and constant in LOW else 4
            return [*self._set(constant, -limit), Instruction(f"cmn {register}, {constant}", size)]
        return [*self._set(constant, limit), Instruction(f"cmp {register}, {constant}", 2)]

    def _add(self, register: str, amount: int, flags: bool) -> list[Item]:
        constant = self.constant
        if abs(amount) < 256 and register in LOW:
            return [
                Instruction(f"{'adds' if amount >= 0 else 'subs'} {register}, #{abs(amount)}", 2)
            ]
        if not flags:
            return [*self._set(constant, amount), Instruction(f"add {register}, {constant}", 2)]
        size = 2 if register in LOW and constant in LOW else 4
        return [
            *self._set(constant, amount),
            Instruction(f"adds {register}, {register}, {constant}", size),
        ]

    @staticmethod
    @cache
    def _forms(condition: str = "") -> Forms:
        if not condition:
            return [
                (2040, Instruction("b {}", 2, ends=True)),
                (ANYWHERE, Instruction("bl {}", 4, ends=True)),
            ]
        skip = f"b{OPPOSITE[condition]} 1f"
        return [
            (250, Instruction(f"b{condition} {{}}", 2)),
            (2040, Instruction(f"{skip}; b {{}}; 1:", 4)),
            (ANYWHERE, Instruction(f"{skip}; bl {{}}; 1:", 6)),
        ]


def _move(to: str, source: str) -> Instruction:
    return Instruction(f"mov {to}, {source}", 2)


def _listing(name: str, registers: list[str]) -> Instruction:
    short = set(registers) <= {*LOW, "lr", "pc"}
    return Instruction(f"{name} {{{', '.join(registers)}}}", 2 if short else 4)
