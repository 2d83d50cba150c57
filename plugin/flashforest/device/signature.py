"""How a function under test is called, and how its answers are read. Enter at `Signature`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from flashforest.boards import Board
from flashforest.layouts.functions import Function


@dataclass(frozen=True)
class Signature:
    """Of `returns symbol(const Input *row, writes out[outputs])`."""

    symbol: str
    returns: np.dtype[Any] | None
    writes: np.dtype[Any]
    outputs: int

    @classmethod
    def of(
        cls, function: Function | str, board: Board, dtype: DTypeLike = np.int32, outputs: int = 0
    ) -> Signature:
        """One that is given by its name returns a `dtype`, or else writes `outputs` of them."""
        if isinstance(function, str):
            return cls(function, None if outputs else np.dtype(dtype), np.dtype(dtype), outputs)
        types = {"int": f"int{board.int_bits}", "int32_t": "int32", "float": "float32"}
        returns = None if function.returns == "void" else np.dtype(types[function.returns])
        writes = np.dtype(types[function.writes])
        return cls(function.symbol, returns, writes, function.outputs)

    @property
    def out_bytes(self) -> int:
        return self.outputs * self.writes.itemsize

    def answers(self, returned: bytes, written: bytes) -> NDArray[Any]:
        """A value for each call, or a row of what it returned, if anything, and then wrote."""
        parts = [] if self.returns is None else [np.frombuffer(returned, self.returns).copy()]
        if self.outputs:
            parts.append(np.frombuffer(written, self.writes).reshape(-1, self.outputs).copy())
        return np.column_stack(parts).astype(np.float64) if parts[1:] else parts[0]
