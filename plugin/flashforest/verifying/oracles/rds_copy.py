"""Writes the plain data of a saved R list again, without any call or promise that R could run.

rdata has a writer only from version 1.0, which needs Python 3.11.
"""

from __future__ import annotations

import struct
from collections.abc import Collection, Mapping

import numpy as np

from flashforest.readers.r.rds_values import RValue

_ATTRIBUTES = ("names", "dim", "dimnames")
_TYPES = {"LGL": 10, "INT": 13, "REAL": 14, "STR": 16, "VEC": 19}
_SYMBOL, _TAGGED_PAIR, _UTF8_TEXT, _NULL = 1, 2 | 1 << 10, 9 | 1 << 15, 254
_HAS_ATTRIBUTES = 1 << 9
_WHOLE_NA = -(2**31)
# The format's version, the R that wrote it, and the oldest R that reads it.
_VERSIONS = (2, 0x040000, 0x020300)


def plain_copy(saved: RValue, names: Collection[str]) -> bytes:
    """An `.rds` file of a list that has only the entries `names` of `saved`."""
    entries = b"".join(_plain(saved[name]) for name in names)
    listed = _vector("STR", len(names), b"".join(map(_text, names)), {})
    return b"X\n" + _words(*_VERSIONS) + _vector("VEC", len(names), entries, {"names": listed})


def _plain(value: RValue) -> bytes:
    if value.kind not in _TYPES:
        return _words(_NULL)
    if value.kind == "VEC":
        content = b"".join(map(_plain, value.items))
    elif value.kind == "STR":
        content = b"".join(map(_text, value.texts))
    elif value.kind == "REAL":
        content = value.numbers.astype(">f8").tobytes()
    else:
        content = np.ma.filled(value.node.value.astype(np.int32), _WHOLE_NA).astype(">i4").tobytes()
    attributes = {name: _plain(each) for name, each in value.attributes() if name in _ATTRIBUTES}
    return _vector(value.kind, len(value.node.value), content, attributes)


def _vector(kind: str, length: int, content: bytes, attributes: Mapping[str, bytes]) -> bytes:
    if not attributes:
        return _words(_TYPES[kind], length) + content
    pairs = (_words(_TAGGED_PAIR, _SYMBOL) + _text(key) + each for key, each in attributes.items())
    start = _words(_TYPES[kind] | _HAS_ATTRIBUTES, length)
    return b"".join((start, content, *pairs, _words(_NULL)))


def _text(text: str) -> bytes:
    encoded = text.encode()
    return _words(_UTF8_TEXT, len(encoded)) + encoded


def _words(*numbers: int) -> bytes:
    return struct.pack(f">{len(numbers)}i", *numbers)
