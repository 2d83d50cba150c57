"""Vectors of eight float32s for the compiled loops, with `+`, `-`, `*` and `/`.

numba leaves a short loop over a row's scores to plain instructions, which is several times slower.
LLVM maps these vectors onto whatever the processor has. An index counts through a whole C array.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

LANES = 8

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_lanes = _Lanes("float_lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
_intrinsic: Callable[[Any], Any] = intrinsic


def padded(table: NDArray[Any]) -> NDArray[np.float32]:
    """A copy with room behind it, so that a `load` may start at any of its items."""
    items = np.zeros(table.size + LANES, np.float32)
    copy = items[: table.size].reshape(table.shape)
    copy[:] = table
    return copy


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, LANES)(order))


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(start, [values[1]]), _VECTOR.as_pointer())


@_intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Eight items from `index` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values), align=4)

    return _lanes(array, types.intp), generate


@_intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, signature, values), align=4)

    return types.none(array, types.intp, _lanes), generate


@_intrinsic
def splat(typing: Any, number: Any) -> Any:
    """The number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), values[0], _INT(0))
        return _shuffled(builder, first, [0] * LANES)

    return _lanes(types.float32), generate


@_intrinsic
def magnitude(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        is_negative = builder.fcmp_ordered("<", values[0], _VECTOR(None))
        return builder.select(is_negative, builder.fneg(values[0]), values[0])

    return _lanes(_lanes), generate


@_intrinsic
def sum_of(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        for distance in (4, 2, 1):
            others = _shuffled(builder, sums, [lane ^ distance for lane in range(LANES)])
            sums = builder.fadd(sums, others)
        return builder.extract_element(sums, _INT(0))

    return types.float32(_lanes), generate


@_intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring an item of any array into the cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = builder.bitcast(_pointer(context, builder, signature, values), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, _INT(0), _INT(3), _INT(1)])  # To read, to keep, as data.

    return types.none(array, types.intp), generate


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _lanes if a is b is _lanes else None)
    lower_builtin(operation, _Lanes, _Lanes)(
        lambda context, builder, signature, values: getattr(builder, instruction)(*values)
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
