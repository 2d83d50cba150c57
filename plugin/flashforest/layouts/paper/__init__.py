"""Layout `paper`: the published node array and its loop, with the runtime that loads blobs."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.emit.templating import c_float, render
from flashforest.layouts.contract import Generated, Request
from flashforest.layouts.paper.blob import classes_id, features_id
from flashforest.layouts.paper.nodes import (
    FEATURE_MASK,
    LEFT_IS_LEAF,
    NAN_GOES_LEFT,
    RIGHT_IS_LEAF,
    ROUNDING,
    WHOLE_SHARE,
    Flags,
    NodeArray,
    node_array,
)

# Upper bounds under GCC -Os on the four cores, which tests/paper holds against the linker.
_LOOP_BYTES, _LOOP_STACK = 320, 64
_ROUTINE_BYTES = {"compare": 600, "float sum": 2000, "double sum": 5200, "thumb2 double sum": 2600}
_ROUTINE_STACK = {"compare": 24, "float sum": 48, "double sum": 88, "thumb2 double sum": 48}
_BUILT_INTO_AN_FPU = ("compare", "float sum")
_STACK_ALIGNMENT = 16


def generate(request: Request) -> Generated:
    """The array and the functions that walk it."""
    forest, name = request.forest, request.name
    array = node_array(forest, request.input)
    most_votes = array.tree_count * int(array.shares.max(initial=1))
    vote_bits = next(bits for bits in (16, 32, 64) if most_votes < 1 << bits)
    values = {
        "request": request,
        "array": array,
        "flags": [flag.name for flag in Flags if flag in array.flags],
        "vote_bits": vote_bits,
        "nodes": _initialisers(array, forest.votes),
        "features_id": features_id(forest, request.input),
        "classes_id": classes_id(forest),
    }
    routines = _routines(request, array)
    renumbered = forest.class_values != tuple(range(len(forest.labels)))
    flash = {
        "nodes": array.nodes.nbytes,
        "leaves": array.shares.nbytes,
        "code": _LOOP_BYTES + 4 * len(forest.labels) * renumbered,
        "library routines": sum(_ROUTINE_BYTES[routine] for routine in routines),
    }
    routine_stack = max((_ROUTINE_STACK[routine] for routine in routines), default=0)
    vote_stack = _STACK_ALIGNMENT * math.ceil(len(forest.labels) * vote_bits / 8 / _STACK_ALIGNMENT)
    return Generated(
        files={
            f"{name}-{part}": render(f"layouts/paper/templates/{part}.j2", **values)
            for part in ("paper.c", "blob.h", "blob.c")
        },
        flash={part: size for part, size in flash.items() if size},
        stack=_LOOP_STACK + routine_stack + vote_stack,
        most_nodes_visited=array.most_nodes_visited,
        error_bound=_error_bound(request, array),
        used_features=tuple(np.unique(array.nodes["idx"] & FEATURE_MASK).tolist()),
    )


def _routines(request: Request, array: NodeArray) -> list[str]:
    """The parts of the compiler's libraries that `predict` may call."""
    routines = ["compare"] if request.input.is_float else []
    if Flags.DOUBLE_SUM in array.flags:
        # libgcc has these in assembly for Thumb-2, at half the size of its C.
        routines.append(f"{'thumb2 ' * (request.board.instruction_set == 'thumb2')}double sum")
    elif not request.forest.votes:
        routines.append("float sum")
    return [name for name in routines if not (request.board.has_fpu and name in _BUILT_INTO_AN_FPU)]


def _error_bound(request: Request, array: NodeArray) -> str:
    if request.forest.votes:
        error = _compounded(2) + bool(len(array.shares)) / (2 * WHOLE_SHARE)
        return f"Probabilities are within {_rounded_up(error)}."
    # The leaves, the divisor and the result are each rounded once, and so is every addition.
    error = _compounded(4 if Flags.DOUBLE_SUM in array.flags else array.tree_count + 2)
    size = "mean" if array.divisor == array.tree_count else "total"
    underflow = 2.0**-150 * (1 + array.tree_count / array.divisor)
    return (
        f"The value is within {_rounded_up(error)} of the {size} size of the leaves reached, "
        f"plus {_rounded_up(underflow)} where a float underflows."
    )


def _compounded(roundings: int) -> float:
    return math.expm1(roundings * math.log1p(ROUNDING))


def _rounded_up(bound: float) -> str:
    step = 10.0 ** (math.floor(math.log10(bound)) - 1)
    return f"{math.ceil(bound / step) * step:.1e}"


def _initialisers(array: NodeArray, votes: bool) -> list[str]:
    """Each node in C, with the flags by the short names that the template defines."""
    idx, split = array.nodes["idx"], array.nodes["split"]
    fields = []
    for side, flag in (("left", LEFT_IS_LEAF), ("right", RIGHT_IS_LEAF)):
        child = array.nodes[side]
        text = child.astype(str).astype(object)
        if Flags.NARROW not in array.flags:
            text = "{" + text + "}"
        if not votes:
            text[idx & flag != 0] = _float_words(child[idx & flag != 0].view("<f4"))
        fields.append(text)
    if split.dtype.kind == "f":
        fields.append(_float_words(split))
    else:
        fields.append(np.array([f"{{.whole = {value}}}" for value in split.tolist()], object))
    text = (idx & FEATURE_MASK).astype(str).astype(object)
    for word, flag in (("L", LEFT_IS_LEAF), ("R", RIGHT_IS_LEAF), ("N", NAN_GOES_LEFT)):
        text[idx & flag != 0] += f" | {word}"
    return ["{" + ", ".join(node) + "}" for node in zip(*fields, text, strict=True)]


def _float_words(values: NDArray[Any]) -> NDArray[Any]:
    """Initialisers of `flashforest_paper_word`. C has no literal for an infinity."""
    distinct, place = np.unique(values.view("<u4"), return_inverse=True)
    words = [
        f"{{.value = {c_float(value)}}}" if math.isfinite(value) else f"{{0x{bits:08X}u}}"
        for bits, value in zip(distinct.tolist(), distinct.view("<f4").tolist(), strict=True)
    ]
    return np.array(words, object)[place]
