"""A scaler's arithmetic, in each type that it may have been done in."""

from __future__ import annotations

import math
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.errors import FlashforestError
from flashforest.readers.columns import TO_FLOAT32, Step
from flashforest.readers.containers.saved import Saved
from flashforest.readers.sklearn.fields import library_version

#: Each scaler's arithmetic in its own order, so that it rounds alike: operation, field, switch.
ARITHMETIC: dict[str, list[tuple[np.ufunc, str, str | None]]] = {
    "StandardScaler": [(np.subtract, "mean_", "with_mean"), (np.divide, "scale_", "with_std")],
    "RobustScaler": [
        (np.subtract, "center_", "with_centering"),
        (np.divide, "scale_", "with_scaling"),
    ],
    "MinMaxScaler": [(np.multiply, "scale_", None), (np.add, "min_", None)],
    "MaxAbsScaler": [(np.divide, "scale_", None)],
}
#: The field that has the type of the rows. StandardScaler's are always float64.
_TYPED = {"RobustScaler": "center_", "MinMaxScaler": "scale_", "MaxAbsScaler": "scale_"}
#: A field that measures the features' spread, and about how many times it their range is.
_SPREAD = {
    "StandardScaler": ("scale_", 4),
    "RobustScaler": ("scale_", 3),
    "MinMaxScaler": ("data_range_", 1),
}


class RowType(Enum):
    """The rows that a scaler was fitted on. It works in their type."""

    FLOAT64 = "float64"
    FLOAT32 = "float32"
    #: As from a data frame that has integer columns beside its float32 ones.
    WIDENED = "float32 values held as float64"


def rounds_operands(scaler: Saved) -> bool:
    """Whether it casts its own float64 numbers to float32 for float32 rows."""
    return scaler.name == "StandardScaler" and library_version(scaler) >= (1, 8)


class Scaler:
    def __init__(self, saved: Saved, count: int, is_sparse: bool) -> None:
        self.saved = saved
        self._operations: list[tuple[np.ufunc, NDArray[Any]]] = []
        for operation, key, switch in ARITHMETIC[saved.name]:
            if switch is None or saved.field(switch, int):
                operand = saved.numbers(key)
                if operand.shape != (count,):
                    raise saved.damaged(key)
                inverts = is_sparse and operation is np.divide
                self._operations.append(
                    (np.multiply, 1 / operand) if inverts else (operation, operand)
                )
        if saved.get("clip"):
            low, high = saved.get("feature_range") if saved.name == "MinMaxScaler" else (-1, 1)
            self._operations.append((np.maximum, np.full(count, float(low))))
            self._operations.append((np.minimum, np.full(count, float(high))))
        self._rounds_operands = rounds_operands(saved) and not is_sparse
        typed = saved.get(_TYPED.get(saved.name, ""))
        #: Whether it was fitted on float32, or None where its fields do not say.
        self.is_float32 = typed.dtype == np.float32 if isinstance(typed, np.ndarray) else None

    def extent(self, column: int) -> float:
        """About how wide a column's range was, or 0."""
        key, factor = _SPREAD.get(self.saved.name, ("", 0))
        known = self.saved.get(key) is not None
        return factor * float(self.saved.numbers(key)[column]) if known else 0.0

    def steps(self, column: int, rows: RowType) -> list[Step]:
        """One float32 operation is the float64 one, rounded."""
        steps = [] if rows is RowType.FLOAT64 else [TO_FLOAT32]
        for operation, operands in self._operations:
            operand = float(operands[column])
            if rows is RowType.FLOAT32 and self._rounds_operands:
                operand = float(np.float32(operand))
            rises = operand > 0 or operation not in (np.multiply, np.divide)
            if not (rises and math.isfinite(operand)):
                raise FlashforestError(
                    f"a scaler has the value {operand} for feature {column}, so it cannot be "
                    "folded into the trees"
                )
            steps += [Step(operation, operand), *[TO_FLOAT32] * (rows is RowType.FLOAT32)]
        return steps
