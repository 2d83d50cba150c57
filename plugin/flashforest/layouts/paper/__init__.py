"""Layout `paper`: the published node array and its loop, with the runtime that loads blobs."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from flashforest.emit.templating import render
from flashforest.layouts.contract import Plan, Request
from flashforest.layouts.paper.blob import classes_id, features_id
from flashforest.layouts.paper.nodes import (
    FEATURE_MASK,
    ROUNDING,
    WHOLE_SHARE,
    Flags,
    NodeArray,
    node_array,
)
from flashforest.rewrites.fixed_point import rounded_up

# Upper bounds under GCC -Os on the four cores, which tests/paper holds against the linker.
_LOOP_BYTES, _LOOP_STACK = 320, 64
_ROUTINE_BYTES = {"compare": 600, "float sum": 2000, "double sum": 5200, "thumb2 double sum": 2600}
_ROUTINE_STACK = {"compare": 24, "float sum": 48, "double sum": 88, "thumb2 double sum": 48}
_BUILT_INTO_AN_FPU = ("compare", "float sum")
_STACK_ALIGNMENT = 16


@dataclass(frozen=True, eq=False)
class PaperPlan(Plan):
    request: Request
    array: NodeArray
    vote_bits: int


def plan(request: Request) -> PaperPlan:
    forest = request.forest
    array = node_array(forest, request.input)
    most_votes = array.tree_count * int(array.shares.max(initial=1))
    vote_bits = next(bits for bits in (16, 32, 64) if most_votes < 1 << bits)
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
    return PaperPlan(
        flash={part: size for part, size in flash.items() if size},
        stack=_LOOP_STACK + routine_stack + vote_stack,
        most_nodes_visited=array.most_nodes_visited,
        error_bound=_error_bound(request, array),
        used_features=tuple(np.unique(array.nodes["idx"] & FEATURE_MASK).tolist()),
        request=request,
        array=array,
        vote_bits=vote_bits,
    )


def emit(plan: PaperPlan) -> dict[str, str]:
    request, array = plan.request, plan.array
    values = {
        "request": request,
        "array": array,
        "flags": [flag.name for flag in Flags if flag in array.flags],
        "vote_bits": plan.vote_bits,
        "features_id": features_id(request.forest, request.input),
        "classes_id": classes_id(request.forest),
    }
    return {
        f"{request.name}-{part}": render(f"layouts/paper/templates/{part}.j2", **values)
        for part in ("paper.c", "blob.h", "blob.c")
    }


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
        return f"Probabilities are within {rounded_up(error)}."
    # The leaves, the divisor and the result are each rounded once, and so is every addition.
    error = _compounded(4 if Flags.DOUBLE_SUM in array.flags else array.tree_count + 2)
    size = "mean" if array.divisor == array.tree_count else "total"
    underflow = 2.0**-150 * (1 + array.tree_count / array.divisor)
    return (
        f"The value is within {rounded_up(error)} of the {size} size of the leaves reached, "
        f"plus {rounded_up(underflow)} where a float underflows."
    )


def _compounded(roundings: int) -> float:
    return math.expm1(roundings * math.log1p(ROUNDING))
