"""A decoded instruction: what the timing rules and the bounds on stack and cycles need to know."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple


class Kind(Enum):
    ALU = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    LOAD = auto()
    STORE = auto()
    BRANCH = auto()
    IF_THEN = auto()
    NOP = auto()
    FLOAT_MOVE = auto()  # also comparisons
    FLOAT_ARITHMETIC = auto()
    FLOAT_ACCUMULATE = auto()
    FLOAT_DIVIDE = auto()


class Jump(Enum):
    """How an instruction finds the next one when it does not fall through."""

    BRANCH = auto()
    ON_ZERO = auto()  # CBZ, CBNZ
    CALL = auto()
    RETURN = auto()
    REGISTER = auto()
    LOADED = auto()
    TABLE = auto()  # TBB, TBH


class Flow(Enum):
    """What a jump does to the calls in progress."""

    JUMP = auto()
    CALL = auto()
    SAVE = auto()  # a call that returns with its frame still on the stack
    RETURN = auto()


class Instruction(NamedTuple):
    address: int
    size: int
    kind: Kind
    #: The registers that it waits for, a bit each. Data to be stored is not among them.
    operands: int = 0
    #: The register that it writes last.
    result: int = 0
    #: The base register that a load or store steps on.
    stepped: int = 0
    jump: Jump | None = None
    flow: Flow | None = None
    #: Where it goes, unless that is in a register or in memory.
    target: int | None = None
    conditional: bool = False
    #: How many of the next instructions it makes conditional.
    guards: int = 0
    #: Bytes put on the stack, or if negative taken off. They are a multiple of any `counted_by`.
    pushed: int = 0
    counted_by: int = 0
    #: What it adds to its operand, or to nothing, to give its result.
    constant: int | None = None
    #: What it takes on an AVR, or if it multiplies on a Cortex-M3.
    cycles: int = 1
    #: The registers that a load or store moves.
    moved: int = 0
    #: LDM, STM, PUSH, POP, LDRD and their kin, which every core wants word-aligned.
    multiple: bool = False
    pushes_or_pops: bool = False
    pc_relative: bool = False
    register_offset: bool = False
    floating: bool = False
    sets_flags: bool = False
    #: An operand is shifted other than left by 0 to 3, or a constant is encoded with a shift.
    shifted: bool = False

    @property
    def straddles_words(self) -> bool:
        """Whether fetching it takes two bus cycles."""
        return self.size == 4 and self.address % 4 != 0


#: Gives a program's bytes, from an address and a size.
Read = Callable[[int, int], bytes]
#: Gives the instruction at an address. The flag says that another has made it conditional.
Decoder = Callable[[Read, int, bool], Instruction]


def signed(value: int, bits: int = 32) -> int:
    """The low `bits` of the value, read as two's complement."""
    sign = 1 << bits - 1
    return ((value & 2 * sign - 1) ^ sign) - sign


def gather(word: int, *fields: tuple[int, int, int]) -> int:
    """A number scattered over an instruction: each field is (its bit, its width, where it goes)."""
    return sum((word >> start & (1 << width) - 1) << place for start, width, place in fields)
