"""32-bit RISC-V with compressed instructions. It uses no other extension."""

from __future__ import annotations

from functools import cache

from flashforest.layouts.code.schedule import Schedule
from flashforest.layouts.code.steps import (
    Add,
    Answer,
    Branch,
    Jump,
    Label,
    Set,
    Step,
    Variable,
)
from flashforest.layouts.code.targets.assembler import (
    ANYWHERE,
    Forms,
    Instruction,
    InstructionSet,
    Item,
    Relaxable,
)
from flashforest.layouts.contract import Request

_POINTERS = ("a0", "a1", "a2")
_SCRATCH, _CONSTANT = "a3", "a4"
_FREE = ["a5", "a6", "a7", *(f"t{n}" for n in range(7)), *(f"s{n}" for n in range(1, 12))]
_OPPOSITE = {"blt": "bge", "bge": "blt", "bltu": "bgeu", "bgeu": "bltu"}
_JUMP_REACH = 2**20 - 16
_FAR = f"1: auipc {_CONSTANT}, %pcrel_hi({{}}); jalr zero, %pcrel_lo(1b)({_CONSTANT})"
_JUMPS = [
    (2040, Instruction("j {}", 2, ends=True)),
    (_JUMP_REACH, Instruction("j {}", 4, ends=True)),
    (ANYWHERE, Instruction(_FAR, 8, ends=True)),
]


class RV32(InstructionSet):
    condition = (
        "defined(__riscv_compressed) && __riscv_xlen == 32 && !defined(__riscv_32e)"
        " && !defined(__riscv_abi_rve)"
    )
    name = "rv32"
    directives = (".option norelax",)
    window = 2048
    limb_widths = ((12,), (12, 6), (12, 12))
    sizes = (7, 12, 4)

    def __init__(self, schedule: Schedule, request: Request) -> None:
        super().__init__(schedule, request)
        self.registers = dict(zip(self.held(len(_FREE)), _FREE, strict=False))
        self.saved = [name for name in self.registers.values() if name.startswith("s")]
        self.stack = -(-len(self.saved) // 4) * 16

    def opening(self) -> list[Item]:
        items: list[Item] = [*self._move_stack(-self.stack), *self._each_saved("sw")]
        for value, register in self.registers.items():
            if value not in self.totals:
                items += self._load(register, value)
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

    def printed(self, step: Step) -> list[Item]:
        match step:
            case Branch(value, limit, signed, above, target):
                register, items = self._fetched(value)
                name = ("blt" if above else "bge") + ("" if signed else "u")
                if limit:
                    items += _set(_CONSTANT, limit)
                return [*items, _branch(name, _CONSTANT if limit else "zero", register, target)]
            case Add(total, amount, won):
                register, items = self._fetched(total)
                if -2048 <= amount < 2048:
                    size = 2 if -32 <= amount < 32 else 4
                    items.append(Instruction(f"addi {register}, {register}, {amount}", size))
                else:
                    items += _set(_CONSTANT, amount)
                    items.append(Instruction(f"add {register}, {register}, {_CONSTANT}", 2))
                if total not in self.registers:
                    items += _access("sw", register, "a0", 4 * total.place)
                return [*items, _branch("bge", register, "zero", won)] if won else items
            case Set(total, amount) if total in self.registers:
                return _set(self.registers[total], amount)
            case Set(total, amount):
                return [*_set(_SCRATCH, amount), *_access("sw", _SCRATCH, "a0", 4 * total.place)]
            case Jump(target):
                return [_jump(target)]
            case Answer(place):
                return [*_set("a0", place), _jump("leave")]
        return [_jump("finish")]

    def _fetched(self, value: Variable) -> tuple[str, list[Item]]:
        if value in self.registers:
            return self.registers[value], []
        return _SCRATCH, self._load(_SCRATCH, value)

    def _load(self, register: str, value: Variable) -> list[Item]:
        offset, size, signed = self.element(value)
        name = "lw" if size == 4 else f"l{'bh'[size - 1]}{'' if signed else 'u'}"
        return _access(name, register, _POINTERS[value.pointer], offset)


def _access(name: str, register: str, pointer: str, offset: int) -> list[Item]:
    if offset < 2048:
        short = name in ("lw", "sw") and register == _SCRATCH and offset < 128
        return [Instruction(f"{name} {register}, {offset}({pointer})", 2 if short else 4)]
    address = Instruction(f"add {_CONSTANT}, {_CONSTANT}, {pointer}", 2)
    return [*_set(_CONSTANT, offset), address, Instruction(f"{name} {register}, 0({_CONSTANT})", 4)]


def _set(register: str, number: int) -> list[Item]:
    low = (number + 2048) % 4096 - 2048
    size = 2 if -32 <= low < 32 else 4
    if low == number:
        return [Instruction(f"li {register}, {number}", size)]
    high = Instruction(f"lui {register}, {(number - low) >> 12 & 0xFFFFF:#x}", 4)
    return [high, Instruction(f"addi {register}, {register}, {low}", size)] if low else [high]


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
