"""Universal Binary JSON, as XGBoost writes it. Enter at `loads`.

The Python decoders of py-ubjson and bjdata misread an empty counted array, which XGBoost's files
have, and their C decoders are optional builds.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from flashforest import limits
from flashforest.errors import FlashforestError

_CONSTANTS = {b"Z": None, b"T": True, b"F": False}
_NUMBERS: dict[bytes, np.dtype[Any]] = {
    b"i": np.dtype("i1"),
    b"U": np.dtype("u1"),
    b"I": np.dtype(">i2"),
    b"l": np.dtype(">i4"),
    b"L": np.dtype(">i8"),
    b"d": np.dtype(">f4"),
    b"D": np.dtype(">f8"),
}


def loads(content: bytes) -> Any:
    """What `json.loads` would give for the same document."""
    return _Reader(content).value()


class _Reader:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._at = 0
        self._values = 0

    def value(self) -> Any:
        self._values += 1
        if self._values > limits.MAX_PARSE_STEPS:
            raise FlashforestError(
                f"it has more than the limit of {limits.MAX_PARSE_STEPS:,} values outside arrays"
            )
        marker = self._take(1)
        if marker == b"{":
            entries = {}
            while not self._skips(b"}"):
                key = self._text()
                entries[key] = self.value()
            return entries
        if marker == b"[":
            return self._array()
        if marker == b"S":
            return self._text()
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        return self._numbers(marker, 1)[0]

    def _array(self) -> list[Any]:
        if self._skips(b"$"):
            marker = self._take(1)
            self._take(1)  # A count always follows a type.
            return self._numbers(marker, self._count())
        if self._skips(b"#"):
            return [self.value() for _ in range(self._count())]
        items = []
        while not self._skips(b"]"):
            items.append(self.value())
        return items

    def _text(self) -> str:
        return self._take(self._count()).decode()

    def _count(self) -> int:
        return int.from_bytes(self._take(self._dtype(self._take(1)).itemsize), "big")

    def _numbers(self, marker: bytes, count: int) -> list[Any]:
        dtype = self._dtype(marker)
        numbers: list[Any] = np.frombuffer(self._take(count * dtype.itemsize), dtype).tolist()
        return numbers

    def _dtype(self, marker: bytes) -> np.dtype[Any]:
        if marker not in _NUMBERS:
            raise FlashforestError(f"the file is damaged near byte {self._at:,}")
        return _NUMBERS[marker]

    def _skips(self, marker: bytes) -> bool:
        found = self._content.startswith(marker, self._at)
        self._at += found
        return found

    def _take(self, length: int) -> bytes:
        start, self._at = self._at, self._at + length
        if self._at > len(self._content):
            raise FlashforestError("the file is cut off; save the model again")
        return self._content[start : self._at]
