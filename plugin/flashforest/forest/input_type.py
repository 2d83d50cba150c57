"""The types that firmware may pass as features."""

from __future__ import annotations

from enum import Enum
from typing import Any

import numpy as np


class InputType(Enum):
    FLOAT32 = "float32"
    INT8 = "int8"
    UINT8 = "uint8"
    INT16 = "int16"
    UINT16 = "uint16"
    INT32 = "int32"

    @property
    def is_float(self) -> bool:
        return self is InputType.FLOAT32

    @property
    def c_type(self) -> str:
        return "float" if self.is_float else f"{self.value}_t"

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.value)
