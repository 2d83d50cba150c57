"""Thumb-1, which is all that a Cortex-M0+ has."""

from __future__ import annotations

from functools import cache
from typing import ClassVar

from flashforest.boards import Board
from flashforest.layouts.code.costs import Cost, Costs
from flashforest.layouts.code.steps import (
    Add,
    Answer,
    Branch,
    Held,
    Jump,
    Label,
    Lead,
    Schedule,
    Set,
    Step,
    Variable,
)
from flashforest.layouts.code.targets.target import (
    ANYWHERE,
    Forms,
    Instruction,
    Item,
    Relaxable,
    Target,
)
from flashforest.layouts.code.targets.thumb_registers import HIGH, LOW, Allocation
from flashforest.layouts.contract import Request

OPPOSITE = {"gt": "le", "le": "gt", "hi": "ls", "ls": "hi", "pl": "mi"}
OPPOSITE |= {"ge": "lt", "lt": "ge", "hs": "lo", "lo": "hs"}


class Thumb1(Target):
    condition = "defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'"
    directives = (".syntax unified", ".thumb")
    rank_span = 256
    limb_widths: ClassVar[tuple[tuple[int, ...], ...]] = ((9,), (9, 9), (9, 9, 9))
    costs = Costs(
        small_test=Cost(4.3, 6.1), short_test=Cost(6.4, 13), long_test=Cost(6.4, 13),
        add=Cost(1.3, 3.5), spill=Cost(4, 4), search=Cost(8, 20), search_step=Cost(7.5, 11),
        bucket=Cost(15, 44), scan=Cost(5, 8), guard=Cost(2.5, 6), held_totals=4,
    )  # fmt: skip
    extra_thrift = 0.3
    #: Whether there are the 32-bit instructions of Thumb-2.
    wide = False
    #: The numbers below this can be put in a register without a literal.
    short_constants = 256

    def __init__(self, schedule: Schedule, request: Request) -> None:
        super().__init__(schedule, request)
        allocation = self.allocation = Allocation(self, self.wide)
        self.registers = allocation.held | allocation.parked
        self.scratch, self.constant = allocation.scratch, allocation.constant
        # The walk calls nothing, so its stack needs no more than a word's alignment.
        self.stack = 4 * (len(allocation.pushed) + len(allocation.moved) + 1)

    @staticmethod
    def suits(board: Board) -> bool:
        return set(board.reserved_registers) <= set(HIGH) and not board.execute_only

    def takes_directly(self, limit: int) -> bool:
        return 0 <= limit < 256

    def opening(self) -> list[Item]:
        allocation = self.allocation
        items: list[Item] = [_listing("push", [*allocation.pushed, "lr"])]
        if through := dict(zip(allocation.pushed, allocation.moved, strict=False)):
            items += [*(_move(*pair) for pair in through.items()), _listing("push", [*through])]
        items += [_move(to, LOW[at]) for at, to in allocation.pointers.items() if to != LOW[at]]
        for held, register in self.registers.items():
            first = self.scratch if held in allocation.parked else register
            if not isinstance(held, Variable):
                items += [*self._set(first, held), *self._kept(first, held)]
            elif held not in self.totals:
                items += [*self._in_memory("ldr", first, held), *self._kept(first, held)]
        return items

    def closing(self) -> list[Item]:
        allocation = self.allocation
        items: list[Item] = [Label("finish")]
        for total in self.totals:
            if total in self.registers:
                register, fetch = self._fetched(total, self.scratch)
                items += [*fetch, *self._in_memory("str", register, total)]
        items += [Instruction("movs r0, #0", 2), Instruction("subs r0, #1", 2), Label("leave")]
        if through := dict(zip(allocation.moved, allocation.pushed, strict=False)):
            items += [_listing("pop", [*through.values()]), *(_move(*p) for p in through.items())]
        return [*items, self._return()]

    def selected(self, step: Step) -> list[Item]:
        match step:
            case Branch():
                return self._branch(step)
            case Lead():
                return self._lead(step)
            case Jump(target):
                return [Relaxable(target, self._forms())]
            case Add(total, amount, None) if total in self.allocation.parked:
                add = Instruction(f"add {self.allocation.parked[total]}, {self.scratch}", 2)
                return [*self._set(self.scratch, amount), add]
            case Add(total, amount, won):
                register, items = self._fetched(total, self.scratch)
                items += self._add(register, amount, flags=bool(won))
                items += (store := self._kept(register, total))
                if won and len(store) > 1:
                    items += self._compare(register, 0)
                return [*items, Relaxable(won, self._forms("pl"))] if won else items
            case Set((first, *others), amount):
                register = self.allocation.held.get(first, self.scratch)
                kept = (item for total in (first, *others) for item in self._kept(register, total))
                return [*self._set(register, amount), *kept]
            case Answer(place):
                if self.allocation.moved:
                    return [*self._set("r0", place), Relaxable("leave", self._forms())]
                return [*self._set("r0", place), self._return()]
        return [Relaxable("finish", self._forms())]

    def _branch(self, step: Branch) -> list[Item]:
        variable, limit, signed = step[:3]
        register, items = self._fetched(variable, self.scratch)
        if step.guards and variable not in self.registers:
            items = []
        elif variable in self.allocation.parked and abs(limit) > 255:
            register, items = self.allocation.parked[variable], []
        *constant, compare = self._compare(register, limit)
        condition = "gt" if signed else "hi"
        # Above the limit is at least the next number, which may fit an instruction.
        if constant and limit != (2**31 - 1 if signed else -1):
            *needed, shorter = self._compare(register, (limit + 1 + 2**31) % 2**32 - 2**31)
            if not needed:
                constant, compare, condition = [], shorter, "ge" if signed else "hs"
        constant = self._quicker(constant) if step.busy else constant
        branch = Relaxable(
            step.target, self._forms(condition if step.above else OPPOSITE[condition])
        )
        # A Cortex-M4 can overlap a load with the one before, but not a literal's.
        first = constant and getattr(constant[0], "literal", None) is not None
        return [*(constant + items if first else items + constant), compare, branch]

    def _lead(self, step: Lead) -> list[Item]:
        bar, lowered = self.scratch, 0
        total, items = self._fetched(step.total, bar)
        if step.doubt:
            doubt, fetch = self._fetched(step.doubt, self.constant)
            items += [
                *fetch,
                Instruction(f"subs {bar}, {total}, {doubt}", _size(bar, total, doubt)),
            ]
        elif total != bar:
            items.append(_move(bar, total))
        for rival, limit, target in step.rivals:
            items += self._add(bar, lowered - limit, flags=False) if limit != lowered else []
            other, lowered = self.registers.get(rival, self.constant), limit
            items += [] if rival in self.registers else self._in_memory("ldr", other, rival)
            items += [Instruction(f"cmp {bar}, {other}", 2), Relaxable(target, self._forms("le"))]
        return items

    def _quicker(self, constant: list[Item]) -> list[Item]:
        """A longer way to set the constant, for a busy test."""
        return constant

    def _return(self) -> Instruction:
        return _listing("pop", [*self.allocation.pushed, "pc"])._replace(ends=True)

    def _fetched(self, variable: Variable, spare: str) -> tuple[str, list[Item]]:
        """A register that any instruction can work on, and how the variable gets there."""
        if variable in self.allocation.held:
            return self.allocation.held[variable], []
        if variable in self.allocation.parked:
            return spare, [_move(spare, self.allocation.parked[variable])]
        return spare, self._in_memory("ldr", spare, variable)

    def _kept(self, register: str, held: Held) -> list[Item]:
        """How a value gets from `register` to its home."""
        if isinstance(held, Variable) and held not in self.registers:
            return self._in_memory("str", register, held)
        return [] if self.registers[held] == register else [_move(self.registers[held], register)]

    def _in_memory(self, name: str, register: str, variable: Variable) -> list[Item]:
        offset, size, signed = self.element(variable)
        name += "" if size == 4 else f"{'s' * signed}{'bh'[size - 1]}"
        pointer = self.allocation.pointers[variable.pointer]
        short = register in LOW and pointer in LOW
        if short and offset < 32 * size and not name.startswith("ldrs"):
            return [Instruction(f"{name} {register}, [{pointer}, #{offset}]", 2)]
        if self.wide and offset < 4096:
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
        if limit in self.registers:
            return [Instruction(f"cmp {register}, {self.registers[limit]}", 2)]
        if 0 < -limit < self.short_constants:
            size = _size(register, constant)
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
        size = _size(register, constant)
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


def _size(*registers: str) -> int:
    """Of an instruction whose short form takes only low registers."""
    return 2 if all(register in LOW for register in registers) else 4


def _move(to: str, source: str) -> Instruction:
    return Instruction(f"mov {to}, {source}", 2)


def _listing(name: str, registers: list[str]) -> Instruction:
    short = set(registers) <= {*LOW, "lr", "pc"}
    return Instruction(f"{name} {{{', '.join(registers)}}}", 2 if short else 4)
