"""R's serialization, as "R Internals" describes it, read as data. Enter at `read_rds`.

A formula nests once for each term, so the parser keeps its own stack: a step is a generator, and
yields the step whose result it needs next.
"""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from typing import Any

import numpy as np

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.readers.containers.compressed import Content, open_content
from flashforest.readers.r.rds_values import NULL, Kind, RValue

_Step = Generator[Any, Any, RValue]

_HAS_ATTRIBUTES, _HAS_TAG, _LATIN1, _UTF8 = 1 << 9, 1 << 10, 1 << 14, 1 << 15
_ELEMENTS = {Kind.LOGICAL: ">i4", Kind.INTEGER: ">i4", Kind.REAL: ">f8", 15: ">c16", 24: "u1"}
# Pair lists, closures, promises, calls and dots.
_PAIRS = (Kind.PAIRS, 3, 5, Kind.CALL, 17)
_ENVIRONMENT, _PRIMITIVES, _EXPRESSIONS, _BYTE_CODE = 4, (7, 8), 20, 21
_POINTER, _WEAK_REFERENCE, _S4_OBJECT, _REFERENCE = 22, 23, 25, 255
# NULL, missing values and R's own environments have no content. Packages have only a name.
_CONSTANTS, _PACKAGES = (241, 242, 250, 251, 252, 253, 254), (247, 248, 249)
# Within byte code, calls have these types, and no flags.
_PAIRS_WITH_ATTRIBUTES, _SHARED_CALL, _NEW_SHARED_CALL = (239, 240), 243, 244


def read_rds(path: Path) -> RValue:
    """The one object that `saveRDS` wrote."""
    with open_content(path) as content:
        if content.read(2) != b"X\n":
            raise FlashforestError(
                "not a binary .rds file; write it with saveRDS(), without ascii=TRUE"
            )
        waiting = [_Parser(content).item()]
        result: RValue | None = None
        while waiting:
            try:
                waiting.append(waiting[-1].send(result))
                result = None
            except StopIteration as finished:
                waiting.pop()
                result = finished.value
            if len(waiting) > limits.MAX_FEATURES:
                raise FlashforestError("its R objects are nested too deeply")
        if content.left:
            raise FlashforestError("more follows the R object, so the file is damaged")
    assert result is not None
    return result


class _Parser:
    """Allocates nothing on the strength of a length that the file claims."""

    def __init__(self, content: Content) -> None:
        self._content = content
        self._objects_left = limits.MAX_R_OBJECTS
        self._references: list[RValue] = []
        version, _, _ = self._word(), self._word(), self._word()
        if version not in (2, 3):
            raise FlashforestError(f"it is in version {version} of R's format; we read 2 and 3")
        #: That of text which does not state its own.
        self._encoding = self._content.read(self._word()).decode() if version == 3 else "utf-8"

    def item(self, flags: int | None = None) -> _Step:
        self._spend(1)
        flags = self._word() if flags is None else flags
        kind = flags & 0xFF
        if kind in _CONSTANTS:
            return NULL
        if kind == _REFERENCE:
            return self._references[(flags >> 8 or self._word()) - 1]
        if kind in _PAIRS:
            return (yield from self._pairs(flags))
        if kind == Kind.COMPACT:
            name, state, attributes = (yield self.item()), (yield self.item()), (yield self.item())
            return RValue(kind, (name, state), attributes.pairs)
        if kind == Kind.SYMBOL:
            self._references.append(RValue(kind, self._decoded(self._text())))
            return self._references[-1]
        if kind in (_ENVIRONMENT, _POINTER, _WEAK_REFERENCE, *_PACKAGES):
            self._references.append(NULL)
        value = yield from self._content_of(kind)
        has_attributes = flags & _HAS_ATTRIBUTES and kind != _ENVIRONMENT
        return RValue(kind, value, (yield self.item()).pairs if has_attributes else ())

    def _content_of(self, kind: int) -> Generator[Any, Any, Any]:
        if kind in _ELEMENTS:
            element = np.dtype(_ELEMENTS[kind])
            return np.frombuffer(self._content.read(self._word() * element.itemsize), element)
        if kind in (_ENVIRONMENT, *_PACKAGES):
            self._word()
        if kind in (Kind.TEXT, *_PACKAGES):
            return [self._decoded(self._text()) for _ in range(self._spend(self._word()))]
        if kind in _PRIMITIVES:
            return self._content.read(self._word())
        if kind == _BYTE_CODE:
            self._expect(self._word())
            return (yield self._byte_code())
        counts = {_ENVIRONMENT: 4, _POINTER: 2, _WEAK_REFERENCE: 0, _S4_OBJECT: 0}
        if kind not in (Kind.LIST, _EXPRESSIONS, *counts):
            raise ValueError(f"R has no object of type {kind}")
        items = []
        for _ in range(counts[kind] if kind in counts else self._expect(self._word())):
            items.append((yield self.item()))
        return items

    def _pairs(self, flags: int) -> _Step:
        kind, pairs, attributes = flags & 0xFF, [], []
        while flags & 0xFF in _PAIRS:
            attributes.append((yield self.item()) if flags & _HAS_ATTRIBUTES else NULL)
            tag = (yield self.item()) if flags & _HAS_TAG else NULL
            pairs.append((tag.symbol, (yield self.item())))
            flags = self._word()
        yield self.item(flags)
        return RValue(kind, pairs, attributes[0].pairs)

    def _byte_code(self) -> _Step:
        yield self.item()
        for _ in range(self._expect(self._word())):
            kind = self._word()
            yield self._byte_code() if kind == _BYTE_CODE else self._compiled_call(kind)
        return NULL

    def _compiled_call(self, kind: int) -> _Step:
        while kind in (Kind.PAIRS, Kind.CALL, _NEW_SHARED_CALL, *_PAIRS_WITH_ATTRIBUTES):
            if kind == _NEW_SHARED_CALL:
                _, kind = self._word(), self._word()
            for _ in range(2 if kind in _PAIRS_WITH_ATTRIBUTES else 1):
                yield self.item()
            yield self._compiled_call(self._word())
            kind = self._word()
        if kind == _SHARED_CALL:
            self._word()
        else:
            yield self.item()
        return NULL

    def _text(self) -> tuple[int, bytes]:
        flags, length = self._word(), self._word()
        if flags & 0xFF != 9:
            raise ValueError("text is expected")
        return flags, b"NA" if length == -1 else self._content.read(length)

    def _decoded(self, text: tuple[int, bytes]) -> str:
        flags, content = text
        encoding = "cp1252" if flags & _LATIN1 else "utf-8" if flags & _UTF8 else self._encoding
        # Text that no forest uses, such as a stray variable's, may be in any encoding.
        return content.decode("utf-8" if content.isascii() else encoding, "surrogateescape")

    def _word(self) -> int:
        return int.from_bytes(self._content.read(4), "big", signed=True)

    def _expect(self, count: int) -> int:
        if not 0 <= count <= self._objects_left:
            raise FlashforestError(
                f"it claims more than the limit of {limits.MAX_R_OBJECTS:,} R objects"
            )
        return count

    def _spend(self, count: int) -> int:
        self._objects_left -= self._expect(count)
        return count
