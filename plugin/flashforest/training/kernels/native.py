"""What the kernels are written in: typed pointers, records at addresses, and vectors of words.

Pointers compile much faster than arrays and cost nothing to pass. Vectors spare the short loops
of small nodes their remainders; LLVM maps them onto whatever the processor has.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
)

from flashforest.training.kernels import structs

Function = TypeVar("Function", bound=Callable[..., Any])

LANES = 16
OPTIONS = {"error_model": "numpy"}

_WORD = ir.IntType(32)
_LONG = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, LANES)
_INDICES = ir.Constant(_VECTOR, list(range(LANES)))


def kernel(function: Function) -> Function:
    """A function that only other kernels call."""
    return cast(Function, register_jitable(**OPTIONS)(function))


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _primitive(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """An operation from a function that builds its LLVM code. A number may stand for lanes."""

    def define(build: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = [
                _splat(builder, value) if wanted is _lanes and given is not _lanes else value
                for value, given, wanted in zip(values, signature.args, parameters, strict=True)
            ]
            built = build(builder, *operands)
            if isinstance(result, types.CPointer | types.Record):
                return builder.inttoptr(built, context.get_value_type(result))
            return context.get_dummy_value() if result is types.none else built

        def taken(given: Any) -> Any:
            return result(
                *(
                    kind if wanted is None else _as_operand(kind, wanted)
                    for kind, wanted in zip(given, parameters, strict=True)
                )
            )

        typers = (
            lambda context, a: (taken([a]), generate),
            lambda context, a, b: (taken([a, b]), generate),
            lambda context, a, b, c: (taken([a, b, c]), generate),
        )
        return intrinsic(typers[len(parameters) - 1])

    return define


def _as_operand(given: Any, wanted: Any) -> Any:
    return types.int64 if wanted is _lanes and given is not _lanes else wanted


def _splat(builder: Any, number: Any) -> Any:
    empty = ir.Constant(_VECTOR, ir.Undefined)
    first = builder.insert_element(empty, builder.trunc(number, _WORD), _WORD(0))
    return builder.shuffle_vector(first, empty, ir.Constant(_VECTOR, None))


def _pointer(item: Any) -> Any:
    """`pointer(address, index)` points at that item of the array at `address`."""
    size = item.size if isinstance(item, types.Record) else item.bitwidth // 8
    result = item if isinstance(item, types.Record) else types.CPointer(item)
    return _primitive(result, types.int64, types.int64)(
        lambda builder, address, index: builder.add(address, builder.mul(index, _LONG(size)))
    )


bytes_at = _pointer(types.uint8)
halves_at = _pointer(types.uint16)
floats_at = _pointer(types.float32)
words_at = _pointer(types.uint32)
ints_at = _pointer(types.int32)
longs_at = _pointer(types.int64)
doubles_at = _pointer(types.float64)
field_at = _pointer(numba.from_dtype(structs.FIELD))
node_at = _pointer(numba.from_dtype(structs.NODE))
task_at = _pointer(numba.from_dtype(structs.TASK))
pending_at = _pointer(numba.from_dtype(structs.PENDING))
route_at = _pointer(numba.from_dtype(structs.ROUTE))
need_at = _pointer(numba.from_dtype(structs.NEED))
pass_at = _pointer(numba.from_dtype(structs.PASS))
piece_at = _pointer(numba.from_dtype(structs.PIECE))
work_at = _pointer(numba.from_dtype(structs.WORK))


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def _vector_pointer(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [index]), _VECTOR.as_pointer())


def _pick(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.icmp_unsigned(comparison, a, b), a, b)


def _reduction(name: str) -> Any:
    return _primitive(types.int64, _lanes)(
        lambda builder, a: builder.zext(
            _call(builder, f"llvm.vector.reduce.{name}.v{LANES}i32", _WORD, a), _LONG
        )
    )


def _comparison(sign: str) -> Any:
    return _primitive(_lanes, _lanes, _lanes)(
        lambda builder, a, b: builder.sext(builder.icmp_unsigned(sign, a, b), _VECTOR)
    )


def _is_set(builder: Any, mask: Any) -> Any:
    return builder.icmp_signed("<", mask, ir.Constant(_VECTOR, None))


def _scalar_pick(sign: str) -> Any:
    return _primitive(types.int64, types.int64, types.int64)(
        lambda builder, a, b: builder.select(builder.icmp_signed(sign, a, b), a, b)
    )


load = _primitive(_lanes, None, types.int64)(
    lambda builder, pointer, index: builder.load(_vector_pointer(builder, pointer, index), align=4)
)
store = _primitive(types.none, None, types.int64, _lanes)(
    lambda builder, pointer, index, a: builder.store(
        a, _vector_pointer(builder, pointer, index), align=4
    )
)
splat = _primitive(_lanes, _lanes)(lambda builder, a: a)
#: The numbers from `start` up.
counting = _primitive(_lanes, _lanes)(lambda builder, start: builder.add(start, _INDICES))
minimum = _primitive(_lanes, _lanes, _lanes)(_pick("<"))
maximum = _primitive(_lanes, _lanes, _lanes)(_pick(">"))
#: Comparisons are unsigned. They give masks: all ones where true, which is also -1.
below = _comparison("<")
equal = _comparison("==")
where = _primitive(_lanes, _lanes, _lanes, _lanes)(
    lambda builder, mask, a, b: builder.select(_is_set(builder, mask), a, b)
)
#: One bit for each lane of a mask.
mask_bits = _primitive(types.int64, _lanes)(
    lambda builder, mask: builder.zext(
        builder.bitcast(_is_set(builder, mask), ir.IntType(LANES)), _LONG
    )
)
lowest_of = _reduction("umin")
highest_of = _reduction("umax")
sum_of = _reduction("add")
union_of = _reduction("or")

# numba's own min and max are compiled from Python each time they meet new types.
smaller = _scalar_pick("<")
larger = _scalar_pick(">")
shifted = _primitive(types.int64, types.int64, types.int64)(
    lambda builder, a, b: builder.lshr(a, b)
)
trailing_zeros = _primitive(types.int64, types.int64)(
    lambda builder, a: builder.cttz(a, cgutils.false_bit)
)
bit_length = _primitive(types.int64, types.int64)(
    lambda builder, a: builder.sub(_LONG(64), builder.ctlz(a, cgutils.false_bit))
)
as_double = _primitive(types.float64, types.int64)(
    lambda builder, a: builder.bitcast(a, ir.DoubleType())
)
square_root = _primitive(types.float64, types.float64)(
    lambda builder, a: _call(builder, "llvm.sqrt.f64", a.type, a)
)
#: A signed copy of a word, since numba turns a mix of signed and unsigned into floats.
whole = _primitive(types.int64, types.int64)(lambda builder, a: a)


def _define_operator(operation: Any, instruction: str) -> None:
    def typer(a: Any, b: Any) -> Any:
        return _lanes if a is _lanes and (b is _lanes or isinstance(b, types.Integer)) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = values
        if signature.args[1] is not _lanes:
            b = _splat(builder, context.cast(builder, b, signature.args[1], types.int64))
        return getattr(builder, instruction)(a, b)

    type_callable(operation)(lambda context: typer)
    for second in (_LanesType, types.Integer):
        lower_builtin(operation, _LanesType, second)(generate)


for _operation, _instruction in (
    (operator.add, "add"),
    (operator.sub, "sub"),
    (operator.mul, "mul"),
    (operator.and_, "and_"),
    (operator.or_, "or_"),
    (operator.xor, "xor"),
    (operator.rshift, "lshr"),
):
    _define_operator(_operation, _instruction)
