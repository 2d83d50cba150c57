"""The rdata package's parser, held to our limits. Enter at `parse`. It needs the extra `r`."""

from __future__ import annotations

import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from rdata.parser import DEFAULT_ALTREP_MAP, RData, RObject, RObjectType
from rdata.parser._parser import BYTECODE_SPECIAL_SET, Parser

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.readers.containers.compressed import Content, open_content

# R's numbers for types of object.
_NULL, _LISTS, _PACKAGES = 254, (16, 19, 20), (248, 249)
# A formula brings along the variables of the function that made it, and rdata lacks some of their
# types. Each stand-in has the same layout: raw bytes as text, and the base namespace or an unbound
# value as the global environment.
_STAND_INS = {24: 9, 250: 253, 252: 253}
# rdata recurses several times for each term of a formula.
_RECURSION_LIMIT = 60_000
_STACK_BYTES = 128 << 20


def parse(path: Path) -> RData:
    """The objects in an `.rds` file, with compact sequences left unexpanded."""
    limit, stack = sys.getrecursionlimit(), threading.stack_size(_STACK_BYTES)
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        with ThreadPoolExecutor(1) as deep_stack, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about parts of objects that no forest has
            return deep_stack.submit(_parse, path).result()
    finally:
        sys.setrecursionlimit(limit)
        threading.stack_size(stack)


def expand(name: str, state: RObject) -> tuple[Any, Any]:
    """The type and the value that a compact form of the class `name` stands for."""
    return DEFAULT_ALTREP_MAP[name.encode()](state)


def _parse(path: Path) -> RData:
    try:
        with open_content(path) as content:
            _check_start(content.read(2))
            parsed = _BoundedParser(content).parse_all()
            if content.left:
                raise FlashforestError("more follows the R object, so the file is damaged")
            return parsed
    except RecursionError:
        raise FlashforestError("its R objects are nested too deeply") from None
    except (AssertionError, NameError, NotImplementedError) as error:
        raise FlashforestError(f"the file is damaged or from a newer R ({error})") from error


def _check_start(start: bytes) -> None:
    if start == b"RD":
        raise FlashforestError("R's save() wrote this workspace; write the model with saveRDS()")
    if start != b"X\n":
        raise FlashforestError(
            "not a binary .rds file; write it with saveRDS(), without ascii=TRUE"
        )


class _BoundedParser(Parser):
    """Allocates nothing on the strength of a length that the file claims."""

    def __init__(self, content: Content) -> None:
        super().__init__(expand_altrep=False)
        self._content = content
        self._objects_left = limits.MAX_R_OBJECTS
        #: Numbers that were read to be checked, which rdata gets next.
        self._unread: list[int] = []

    def parse_string(self, length: int) -> bytes:
        return self._content.read(length)

    def parse_int(self) -> int:
        return self._unread.pop(0) if self._unread else self._word()

    def _parse_array_values(self, dtype: DTypeLike, length: int) -> NDArray[Any]:
        stored = np.dtype(dtype).newbyteorder(">")
        return np.frombuffer(self.parse_string(length * stored.itemsize), stored).astype(dtype)

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: int | None = None
    ) -> RObject:
        self._expect_objects(1)
        self._objects_left -= 1
        # Inside byte code, some types have no flags of their own.
        if info_int is not None and RObjectType(info_int) in BYTECODE_SPECIAL_SET:
            return super().parse_R_object(reference_list, bytecode_rep_list, info_int)
        flags = self._word()
        kind = flags & 0xFF
        if kind in _PACKAGES:
            return self._package(reference_list)
        self._unread.append(flags - kind + _STAND_INS.get(kind, kind))
        if kind in _LISTS:
            self._unread.append(self._expect_objects(self._word()))
        return super().parse_R_object(reference_list, bytecode_rep_list, info_int)

    def _package(self, reference_list: Any) -> RObject:
        """Skips the name of a package or namespace, and gives NULL in its place."""
        self._word()
        for _ in range(self._word()):
            self.parse_R_object(reference_list)
        self._unread.append(_NULL)
        reference_list.append(null := super().parse_R_object(reference_list))
        return null

    def _parse_bytecode(self, reference_list: Any, bytecode_rep_list: Any = None) -> Any:
        if bytecode_rep_list is None:
            self._unread.append(shared := self._expect_objects(self._word()))
            self._objects_left -= abs(shared)
        return super()._parse_bytecode(reference_list, bytecode_rep_list)

    def _word(self) -> int:
        return int.from_bytes(self._content.read(4), "big", signed=True)

    def _expect_objects(self, count: int) -> int:
        if count > self._objects_left:
            raise FlashforestError(
                f"it claims more than the limit of {limits.MAX_R_OBJECTS:,} R objects"
            )
        return count
