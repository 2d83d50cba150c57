"""The lists, vectors and calls in an `.rds` file, looked at and never run. Enter at `read_rds`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.readers.parser_import import parser_only

_NUMBERS = ("LGL", "INT", "REAL")
_LATIN1, _UTF8 = 1 << 2, 1 << 3


def read_rds(path: Path) -> RValue:
    """The one object that `saveRDS` wrote."""
    with parser_only("rdata", "r", "reading an .rds file"):
        from flashforest.readers.r.rds_parser import parse

    parsed = parse(path)
    return RValue(parsed.object, parsed.extra.encoding or "utf-8")


@dataclass(frozen=True)
class RValue:
    """A view of one parsed object. Like R, it gives NULL for a part that is not there."""

    _parsed: Any
    #: That of text which does not state its own.
    _encoding: str

    @cached_property
    def node(self) -> Any:
        """rdata's object, with a reference followed and a compact form expanded."""
        node = self._parsed
        if node is not None and node.info.type.name == "REF":
            return node.referenced_object
        if node is not None and node.info.type.name == "ALTREP":
            return self._expanded(node)
        return node

    @property
    def kind(self) -> str:
        """R's type, as rdata names it."""
        return "NILVALUE" if self.node is None else str(self.node.info.type.name)

    def __bool__(self) -> bool:
        return self.kind != "NILVALUE"

    def __getitem__(self, name: str) -> RValue:
        return self.members.get(name, self._view(None))

    @cached_property
    def members(self) -> dict[str, RValue]:
        """A list's entries by name. As in R, the first of a name wins."""
        return dict(reversed(list(zip(self.attribute("names").texts, self.items, strict=False))))

    @property
    def items(self) -> list[RValue]:
        """A list's entries."""
        return [self._view(item) for item in self.node.value] if self.kind == "VEC" else []

    @property
    def numbers(self) -> NDArray[np.float64]:
        """A numeric vector, or a matrix column by column."""
        if self.kind not in _NUMBERS:
            raise FlashforestError("a part of the forest is missing or is not numeric")
        return np.asarray(self.node.value, np.float64)

    @property
    def texts(self) -> list[str]:
        """A character vector, or none of anything else."""
        return [self._text(each) for each in self.node.value] if self.kind == "STR" else []

    @property
    def symbol(self) -> str | None:
        """The name, if this is a bare name in a call."""
        return self._text(self.node.value) if self.kind == "SYM" else None

    def attribute(self, name: str) -> RValue:
        return next((value for tag, value in self.attributes() if tag == name), self._view(None))

    def attributes(self) -> Iterator[tuple[str | None, RValue]]:
        return self._view(self.node and self.node.attributes).pairs()

    def pairs(self) -> Iterator[tuple[str | None, RValue]]:
        """The names and values in a call or a pair list."""
        node = self.node
        while node is not None and node.info.type.name in ("LIST", "LANG"):
            yield self._view(node.tag).symbol, self._view(node.value[0])
            node = node.value[1]

    def _view(self, node: Any) -> RValue:
        return RValue(node, self._encoding)

    def _text(self, characters: Any) -> str:
        flags = characters.info.gp
        encoding = "cp1252" if flags & _LATIN1 else "utf-8" if flags & _UTF8 else self._encoding
        return "NA" if characters.value is None else str(characters.value.decode(encoding))

    def _expanded(self, node: Any) -> Any:
        from flashforest.readers.r.rds_parser import expand

        description, state, attributes = node.value
        name = self._view(description.value[0]).symbol or ""
        if not name.startswith("compact_"):
            state = replace(state, value=(self._view(state.value[0]).node, state.value[1]))
        elif not 0 <= state.value[0] <= limits.MAX_FEATURES:
            # In a forest, only numbers that stand in for names are a plain sequence.
            raise FlashforestError(f"it claims a sequence of {state.value[0]:,.0f} numbers")
        info, value = expand(name, state)
        return replace(node, info=info, value=value, attributes=attributes)
