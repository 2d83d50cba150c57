"""Writes the plain data of a saved R list again, without any call or promise that R could run."""

from __future__ import annotations

import struct
from collections.abc import Collection, Mapping

from flashforest.readers.r.rds_values import Kind, RValue

_ATTRIBUTES = ("names", "dim", "dimnames")
_TAGGED_PAIR, _UTF8_TEXT = 2 | 1 << 10, 9 | 1 << 15
_HAS_ATTRIBUTES = 1 << 9
# The format's version, the R that wrote it, and the oldest R that reads it.
_VERSIONS = (2, 0x040000, 0x020300)


def plain_copy(saved: RValue, names: Collection[str]) -> bytes:
    """An `.rds` file of a list that has only the entries `names` of `saved`."""
    entries = b"".join(_plain(saved[name]) for name in names)
    listed = _vector(Kind.TEXT, len(names), b"".join(map(_text, names)), {})
    return b"X\n" + _words(*_VERSIONS) + _vector(Kind.LIST, len(names), entries, {"names": listed})


def _plain(value: RValue) -> bytes:
    if value.kind == Kind.LIST:
        length, content = len(value.items), b"".join(map(_plain, value.items))
    elif value.kind == Kind.TEXT:
        length, content = len(value.texts), b"".join(map(_text, value.texts))
    elif value.kind in (Kind.LOGICAL, Kind.INTEGER, Kind.REAL):
        stored = value.numbers.astype(">f8" if value.kind == Kind.REAL else ">i4")
        length, content = len(stored), stored.tobytes()
    else:
        return _words(Kind.NULL)
    attributes = {name: _plain(each) for name, each in value.attributes if name in _ATTRIBUTES}
    return _vector(value.kind, length, content, attributes)


def _vector(kind: int, length: int, content: bytes, attributes: Mapping[str, bytes]) -> bytes:
    if not attributes:
        return _words(kind, length) + content
    pairs = (
        _words(_TAGGED_PAIR, Kind.SYMBOL) + _text(key) + each for key, each in attributes.items()
    )
    return b"".join((_words(kind | _HAS_ATTRIBUTES, length), content, *pairs, _words(Kind.NULL)))


def _text(text: str) -> bytes:
    encoded = text.encode()
    return _words(_UTF8_TEXT, len(encoded)) + encoded


def _words(*numbers: int) -> bytes:
    return struct.pack(f">{len(numbers)}i", *numbers)
