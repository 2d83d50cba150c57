"""What the cores' timing rules need to know about an instruction."""

from __future__ import annotations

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
    conditional: bool = False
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
