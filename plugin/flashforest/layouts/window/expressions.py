"""C expressions that know their own range, so that each operation gets a type that holds it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

#: Nothing is worked out in `int`, which has 16 bits on AVR.
_ARITHMETIC = ("int32", "uint32", "int64")
_STORAGE = ("uint8", "int8", "uint16", "int16", *_ARITHMETIC)


def storage_type(low: int, high: int) -> str:
    """The smallest C type that holds the range."""
    return _first_holding(_STORAGE, low, high)


def arithmetic_type(low: int, high: int) -> str:
    return _first_holding(_ARITHMETIC, low, high)


def size_of(c_type: str) -> int:
    return int(np.dtype(c_type.removesuffix("_t")).itemsize)


def _first_holding(types: tuple[str, ...], low: int, high: int) -> str:
    return next(f"{t}_t" for t in types if np.iinfo(t).min <= low and high <= np.iinfo(t).max)


@dataclass(frozen=True, eq=False)
class Expression:
    """It has the operators that the formulas in `statistics` use."""

    text: str
    low: int
    high: int
    #: Empty for a literal, which suits any type.
    type: str = ""
    #: The names of the totals that it reads, and `last` if it reads the sample before.
    reads: frozenset[str] = frozenset()
    compound: bool = False

    def as_type(self, c_type: str) -> str:
        """The text of its value in another type."""
        return self.text if self.type in (c_type, "") else f"({c_type}){self._operand}"

    def __add__(self, other: Expression) -> Expression:
        return self._joined("+", other, self.low + other.low, self.high + other.high)

    def __sub__(self, other: Expression) -> Expression:
        return self._joined("-", other, self.low - other.high, self.high - other.low)

    def __mul__(self, other: Expression) -> Expression:
        ends = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        return self._joined("*", other, 0 if self.text == other.text else min(ends), max(ends))

    def __lt__(self, other: Expression | int) -> Expression:
        right = other if isinstance(other, Expression) else literal(other)
        return self._joined("<", right, 0, 1, "int")

    def __ne__(self, other: Expression) -> Expression:  # type: ignore[override]
        return Expression(
            f"{self._operand} != {other._operand}", 0, 1, "int", self.reads | other.reads, True
        )

    def __abs__(self) -> Expression:
        if self.low >= 0:
            return self
        text = f"{self.text} < 0 ? -{self._operand} : {self.text}"
        return Expression(text, 0, max(-self.low, self.high), self.type, self.reads, True)

    @property
    def _operand(self) -> str:
        return f"({self.text})" if self.compound else self.text

    def _joined(
        self, operator: str, other: Expression, low: int, high: int, gives: str = ""
    ) -> Expression:
        c_type = arithmetic_type(min(low, self.low, other.low), max(high, self.high, other.high))
        sides = [
            side._operand if side.type in (c_type, "") else side.as_type(c_type)
            for side in (self, other)
        ]
        reads = self.reads | other.reads
        return Expression(f" {operator} ".join(sides), low, high, gives or c_type, reads, True)


def literal(value: int) -> Expression:
    return Expression(str(value), value, value)
