"""`Saved`: an object as a file describes it. It is data only, and its class is never imported."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest.checks import check_count
from flashforest.support.wording import printable

_T = TypeVar("_T")
_DATA_PACKAGES = ("builtins", "collections", "datetime", "numpy", "pandas", "pathlib", "scipy")


@dataclass(eq=False, repr=False, slots=True)
class Saved:
    """A class or function by name, what it was to be called with, and the result's state.

    A file can nest and share values without bound, so read fields through the typed queries:
    printing, hashing or comparing an unchecked value could take for ever.
    """

    #: The module and the name, joined by a dot.
    origin: str
    arguments: tuple[Any, ...] = ()
    state: Any = None

    @property
    def name(self) -> str:
        return printable(self.origin.rpartition(".")[2])

    @property
    def package(self) -> str:
        return self.origin.partition(".")[0]

    @property
    def is_estimator(self) -> bool:
        """Whether it may be a step of a model, as opposed to a record such as a data frame."""
        return self.package not in _DATA_PACKAGES

    def get(self, key: str) -> Any:
        """A field of any type, or None where there is none."""
        return self.state.get(key) if isinstance(self.state, dict) else None

    def field(self, key: str, kind: type[_T]) -> _T:
        """A field that must be there and of this type."""
        value = self.get(key)
        value = value.item() if isinstance(value, np.generic) else value
        if kind is float and isinstance(value, int):
            value = float(value)
        if not isinstance(value, kind):
            raise self.damaged(key)
        return value

    def numbers(self, key: str) -> NDArray[Any]:
        """A field that must be an array of numbers."""
        array: NDArray[Any] = self.field(key, np.ndarray)
        if array.dtype.kind not in "biuf":
            raise self.damaged(key)
        return array

    def damaged(self, key: str) -> FlashforestError:
        return FlashforestError(f"{self.name} is damaged: its {key} is missing or malformed")


def plain_values(values: Any, what: str) -> list[Any]:
    """Labels, names or categories as Python's own numbers and text."""
    check_count(len(values), max(limits.MAX_FEATURES, limits.MAX_CLASSES), f"{what}s")
    if not isinstance(values, np.ndarray) or values.ndim != 1:
        raise FlashforestError(f"its {what}s are not a plain array")
    if values.dtype.kind not in "biufUO":
        raise FlashforestError(f"{what}s of type {values.dtype.name} are not supported")
    if values.dtype.kind == "U":
        # numpy would turn a damaged code point into a malformed string.
        encoding = "utf-32-be" if values.dtype.byteorder == ">" else "utf-32-le"
        values.tobytes().decode(encoding)
    plain = [value.item() if isinstance(value, np.generic) else value for value in values]
    for value in plain:
        if not isinstance(value, str | int | float | None):
            name = value.name if isinstance(value, Saved) else type(value).__name__
            raise FlashforestError(f"{what}s of type {name} are not supported")
    return plain


def element_count(shape: Any) -> int:
    """The size of an array of a shape that a file claims."""
    if len(shape) > 32 or not all(isinstance(size, int) and 0 <= size < 2**40 for size in shape):
        raise ValueError("an array has an impossible shape")
    return int(math.prod(shape))


def number_array(content: Any, dtype: np.dtype[Any], shape: Any, fortran: bool) -> NDArray[Any]:
    """A read-only view of `content`, which must be just the size that `shape` claims."""
    if not isinstance(content, bytes | memoryview) or dtype.hasobject:
        raise ValueError("an array's content is not plain bytes")
    if len(content) != element_count(shape) * dtype.itemsize:
        raise ValueError("an array's shape does not match its size")
    return np.frombuffer(content, dtype).reshape(shape, order="F" if fortran else "C")


def object_array(items: list[Any], shape: Any) -> NDArray[Any]:
    """An array of `items`, in C order, none of which numpy looks into."""
    if len(items) != element_count(shape):
        raise ValueError("an array's shape does not match its size")
    array = np.empty(len(items), object)
    for index, item in enumerate(items):
        # numpy frees arrays within arrays by recursion, which a deep chain would overflow.
        array[index] = [item] if isinstance(item, np.ndarray) and item.dtype.hasobject else item
    return array.reshape(shape)
