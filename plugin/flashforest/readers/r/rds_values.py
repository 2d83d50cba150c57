"""The lists, vectors and calls of an `.rds` file, which are looked at and never run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError


class Kind(IntEnum):
    """R's numbers for the types that a model's data has."""

    SYMBOL = 1
    PAIRS = 2
    CALL = 6
    LOGICAL = 10
    INTEGER = 13
    REAL = 14
    TEXT = 16
    LIST = 19
    #: A vector that is stored as a rule for making it.
    COMPACT = 238
    NULL = 254


@dataclass(frozen=True, eq=False, repr=False)
class RValue:
    """Like R, it gives NULL for a part that is not there."""

    _kind: int
    _value: Any
    attributes: Sequence[tuple[str | None, RValue]] = ()

    @property
    def kind(self) -> int:
        return self._expanded[0]

    def __bool__(self) -> bool:
        return self._kind != Kind.NULL

    def __getitem__(self, name: str) -> RValue:
        return self.members.get(name, NULL)

    @cached_property
    def members(self) -> dict[str, RValue]:
        """A list's entries by name. As in R, the first of a name wins."""
        return dict(reversed(list(zip(self.attribute("names").texts, self.items, strict=False))))

    @property
    def items(self) -> list[RValue]:
        """A list's entries."""
        return self._as(Kind.LIST) or []

    @property
    def numbers(self) -> NDArray[np.float64]:
        """A numeric vector, or a matrix column by column."""
        values = self._as(Kind.LOGICAL, Kind.INTEGER, Kind.REAL)
        if values is None:
            raise FlashforestError("a part of the forest is missing or is not numeric")
        return np.asarray(values, np.float64)

    @property
    def texts(self) -> list[str]:
        """A character vector, or none of anything else."""
        return self._as(Kind.TEXT) or []

    @property
    def symbol(self) -> str | None:
        """The name, if this is a bare name in a call."""
        return self._value if self._kind == Kind.SYMBOL else None

    @property
    def pairs(self) -> list[tuple[str | None, RValue]]:
        """The names and values in a call or a pair list."""
        return self._value if self._kind in (Kind.PAIRS, Kind.CALL) else []

    @property
    def storage(self) -> str | None:
        """The name of a compact vector's rule."""
        return self._value[0].pairs[0][1].symbol if self._kind == Kind.COMPACT else None

    def attribute(self, name: str) -> RValue:
        return next((value for tag, value in self.attributes if tag == name), NULL)

    def _as(self, *kinds: Kind) -> Any:
        return self._expanded[1] if self.kind in kinds else None

    @cached_property
    def _expanded(self) -> tuple[int, Any]:
        if self._kind != Kind.COMPACT:
            return self._kind, self._value
        name, state = self.storage or "", self._value[1]
        if name in ("compact_intseq", "compact_realseq"):
            count, first, step = state.numbers
            if not 0 <= count <= limits.MAX_FEATURES:
                # In a forest, only numbers that stand in for names are a plain sequence.
                raise FlashforestError(f"it claims a sequence of {count:,.0f} numbers")
            kind = Kind.INTEGER if name == "compact_intseq" else Kind.REAL
            return kind, first + step * np.arange(count)
        inner: RValue = state.pairs[0][1] if state.pairs else state.items[0]
        if name == "deferred_string":
            return Kind.TEXT, [f"{number:.15g}" for number in inner.numbers]
        if not name.startswith("wrap_"):
            raise FlashforestError(
                f"a part of the forest is stored as {name}, which we do not read"
            )
        return inner._expanded


NULL = RValue(Kind.NULL, None)
