"""32-bit RISC-V with compressed instructions. It uses no other extension."""

from __future__ import annotations

from functools import cache

from flashforest.boards import Board
from flashforest.layouts.code.costs import Cost, Costs
from flashforest.layouts.code.steps import (
    Add,
    Answer,
    Branch,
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
from flashforest.layouts.contract import Request

_POINTERS = ("a0", "a1", "a2")
_SCRATCH, _CONSTANT = "a3", "a4"
_FREE = ["a5", "a6", "a7", *(f"t{n}" for n in range(7)), *(f"s{n}" for n in range(1, 12))]
_OPPOSITE = {"blt": "bge", "bge": "blt", "bltu": "bgeu", "bgeu": "bltu"}
# The uses a row that repay saving, filling and restoring a register.
_WORTH_SAVING = 4
_JUMP_REACH = 2**20 - 16
_FAR = f"1: auipc {_CONSTANT}, %pcrel_hi({{}}); jalr zero, %pcrel_lo(1b)({_CONSTANT})"
_JUMPS = [
    (2040, Instruction("j {}", 2, ends=True)),
    (_JUMP_REACH, Instruction("j {}", 4, ends=True)),
    (ANYWHERE, Instruction(_FAR, 8, ends=True)),
]


class RV32(Target):
    condition = (
        "defined(__riscv_compressed) && __riscv_xlen == 32 && !defined(__riscv_32e)"
        " && !defined(__riscv_abi_rve)"
    )
    directives = (".option norelax",)
    rank_span = 2048
    limb_widths = ((12,), (12, 6), (12, 12))
    costs = Costs(
        small_test=Cost(3, 7.5), short_test=Cost(4, 14), long_test=Cost(4, 13.5),
        add=Cost(1, 3.8), spill=Cost(3, 4), search=Cost(6, 24), search_step=Cost(5, 12),
        bucket=Cost(11, 50), scan=Cost(3, 9), guard=Cost(1.3, 4.5), held_totals=14,
    )  # fmt: skip

    def __init__(self, schedule: Schedule, request: Request) -> None:
        super().__init__(schedule, request)
        free = [name for name in _FREE if name not in self.board.reserved_registers]
        for held, name in zip(self.most_used(), free, strict=False):
            if schedule.uses[held] > _WORTH_SAVING or not name.startswith("s"):
                self.registers[held] = name
        self.saved = [name for name in self.registers.values() if name.startswith("s")]
        self.stack = -(-len(self.saved) // 4) * 16

    @staticmethod
    def suits(board: Board) -> bool:
        return set(board.reserved_registers) <= {*_FREE, "gp", "tp"}

    def takes_directly(self, limit: int) -> bool:
        return limit == 0

    def opening(self) -> list[Item]:
        items: list[Item] = [*self._move_stack(-self.stack), *self._each_saved("sw")]
        for held, register in self.registers.items():
            if not isinstance(held, Variable):
                items += _set(register, held)
            elif held not in self.totals:
                items += self._load(register, held)
        return items

    def closing(self) -> list[Item]:
        items: list[Item] = [Label("finish")]
        for total in self.totals:
            if total in self.registers:
                items += _access("sw", self.registers[total], "a0", 4 * total.place)
        items += [Instruction("li a0, -1", 2), Label("leave"), *self._each_saved("lw")]
        return [*items, *self._move_stack(self.stack), Instruction("ret", 2, ends=True)]

    def _move_stack(self, distance: int) -> list[Item]:
        return [Instruction(f"addi sp, sp, {distance}", 2)] if distance else []

    def _each_saved(self, name: str) -> list[Item]:
        return [
            Instruction(f"{name} {saved}, {4 * n}(sp)", 2) for n, saved in enumerate(self.saved)
        ]

    def selected(self, step: Step) -> list[Item]:
        match step:
            case Branch():
                return self._branch(step)
            case Lead():
                return self._lead(step)
            case Jump(target):
                return [_jump(target)]
            case Add(total, amount, won):
                register, items = self._fetched(total, _SCRATCH)
                items += [*_add(register, amount), *self._kept(register, total)]
                return [*items, _branch("bge", register, "zero", won)] if won else items
            case Set((first, *others), amount):
                register = self.registers.get(first, _SCRATCH)
                kept = (item for total in (first, *others) for item in self._kept(register, total))
                return [*_set(register, amount), *kept]
            case Answer(place):
                return [*_set("a0", place), _jump("leave")]
        return [_jump("finish")]

    def _branch(self, step: Branch) -> list[Item]:
        register, items = self._fetched(step.variable, _SCRATCH)
        if step.guards:
            items = []
        limit = self.registers.get(step.limit, _CONSTANT if step.limit else "zero")
        if limit == _CONSTANT:
            items += _set(_CONSTANT, step.limit)
        name = ("blt" if step.above else "bge") + ("" if step.signed else "u")
        return [*items, _branch(name, limit, register, step.target)]

    def _lead(self, step: Lead) -> list[Item]:
        total, items = self._fetched(step.total, _SCRATCH)
        if step.doubt:
            doubt, fetch = self._fetched(step.doubt, _CONSTANT)
            items += [*fetch, Instruction(f"sub {_SCRATCH}, {total}, {doubt}", 4)]
        elif total != _SCRATCH:
            items.append(Instruction(f"mv {_SCRATCH}, {total}", 2))
        lowered = 0
        for rival, limit, target in step.rivals:
            items += _add(_SCRATCH, lowered - limit) if limit != lowered else []
            other, fetch = self._fetched(rival, _CONSTANT)
            items += [*fetch, _branch("bge", other, _SCRATCH, target)]
            lowered = limit
        return items

    def _fetched(self, variable: Variable, spare: str) -> tuple[str, list[Item]]:
        if variable in self.registers:
            return self.registers[variable], []
        return spare, self._load(spare, variable)

    def _kept(self, register: str, variable: Variable) -> list[Item]:
        """How a value gets from `register` to its home."""
        home = self.registers.get(variable)
        if home is None:
            return _access("sw", register, "a0", 4 * variable.place)
        return [] if home == register else [Instruction(f"mv {home}, {register}", 2)]

    def _load(self, register: str, variable: Variable) -> list[Item]:
        offset, size, signed = self.element(variable)
        name = "lw" if size == 4 else f"l{'bh'[size - 1]}{'' if signed else 'u'}"
        return _access(name, register, _POINTERS[variable.pointer], offset)


def _add(register: str, amount: int) -> list[Item]:
    if -2048 <= amount < 2048:
        return [Instruction(f"addi {register}, {register}, {amount}", _size_with(amount))]
    return [*_set(_CONSTANT, amount), Instruction(f"add {register}, {register}, {_CONSTANT}", 2)]


def _access(name: str, register: str, pointer: str, offset: int) -> list[Item]:
    if offset < 2048:
        short = name in ("lw", "sw") and register == _SCRATCH and offset < 128
        return [Instruction(f"{name} {register}, {offset}({pointer})", 2 if short else 4)]
    address = Instruction(f"add {_CONSTANT}, {_CONSTANT}, {pointer}", 2)
    return [*_set(_CONSTANT, offset), address, Instruction(f"{name} {register}, 0({_CONSTANT})", 4)]


def _set(register: str, number: int) -> list[Item]:
    low = (number + 2048) % 4096 - 2048
    if low == number:
        return [Instruction(f"li {register}, {number}", _size_with(low))]
    high = (number - low) >> 12
    upper = Instruction(f"lui {register}, {high & 0xFFFFF:#x}", _size_with(high))
    return [upper, *_add(register, low)] if low else [upper]


def _size_with(immediate: int) -> int:
    """Of an instruction that has a compressed form with six bits for it."""
    return 2 if -32 <= immediate < 32 else 4


def _jump(target: str) -> Relaxable:
    return Relaxable(target, _JUMPS)


def _branch(name: str, first: str, second: str, target: str) -> Relaxable:
    return Relaxable(target, _branches(name, first, second))


@cache
def _branches(name: str, first: str, second: str) -> Forms:
    skip = f"{_OPPOSITE[name]} {first}, {second}, 3f"
    return [
        (4088, Instruction(f"{name} {first}, {second}, {{}}", 4)),
        (_JUMP_REACH, Instruction(f"{skip}; j {{}}; 3:", 8)),
        (ANYWHERE, Instruction(f"{skip}; {_FAR}; 3:", 12)),
    ]
