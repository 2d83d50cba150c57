"""Layout `paper`: the published node array and its loop, with the runtime that loads blobs."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from flashforest.emit.templating import render
from flashforest.errors import FlashforestError
from flashforest.layouts.blobs import classes_id, features_id
from flashforest.layouts.contract import Plan, Request
from flashforest.layouts.job import Job
from flashforest.layouts.paper.nodes import (
    FEATURE_MASK,
    ROUNDING,
    WHOLE_SHARE,
    Flags,
    NodeArray,
    node_array,
)
from flashforest.layouts.sizes import Parts, check_tables, code_bytes
from flashforest.rewrites.fixed_point import rounded_up

# Above the frame that GCC -Os gives the loop on any core, and above those of libgcc's routines.
_LOOP_STACK, _BLOB_STACK, _STACK_ALIGNMENT = 64, 48, 16
_ROUTINE_STACK = {"compare": 24, "float sum": 48, "double sum": 88, "shares": 88}


@dataclass(frozen=True, eq=False)
class PaperPlan(Plan):
    job: Job
    array: NodeArray
    vote_bits: int
    parts: Parts


def plan(request: Request) -> PaperPlan:
    job, array = Job(request), node_array(request.forest, request.input)
    check_tables(request, array.nodes.nbytes, array.shares.nbytes)
    if Flags.DOUBLE_SUM in array.flags and request.board.int_bits == 16:
        raise FlashforestError("layout paper needs a 64-bit double for this sum; packed does not")
    most_votes = array.tree_count * (int(array.shares.max(initial=0)) + 1)
    vote_bits = next(bits for bits in (16, 32, 64) if most_votes < 1 << bits)
    # A blob may have any flag, and its votes take 64 bits.
    in_doubles, blob = Flags.DOUBLE_SUM in array.flags, job.calls_blob
    routines = {
        "compare": request.input.is_float,
        "float sum": not job.classifies and (blob or not in_doubles),
        "double sum": not job.classifies and (blob or in_doubles),
        "shares": job.calls_numbers,
    }
    loops = max(1, len(job.functions.keys() & request.calls))
    parts = Parts({
        **routines, "loop": loops, "vote": loops * job.classifies,
        "soft vote": loops * bool(array.shares.size), "vote of 64 bits": loops * (vote_bits == 64),
        "NaN left": loops * (Flags.HAS_NAN_LEFT in array.flags),
        "shares of 64 bits": job.calls_numbers and (blob or vote_bits == 64),
        "compare and sum": routines["compare"] and not job.classifies,
        "compare and shares": routines["compare"] and job.calls_numbers,
        "blob": blob, "blob loop": blob * loops, "blob vote": blob * loops * job.classifies,
        "blob compare": blob * loops * routines["compare"],
    })  # fmt: skip
    tables = array.nodes.nbytes + array.shares.nbytes
    flash = {
        "nodes": array.nodes.nbytes,
        "leaves": array.shares.nbytes + job.class_table * (1 + blob),
        "code": code_bytes("paper", request.board, parts, tables),
    }
    routine_stack = max(_ROUTINE_STACK[routine] * used for routine, used in routines.items())
    votes = len(request.forest.labels) * (8 if blob else vote_bits // 8)
    return PaperPlan(
        flash={part: size for part, size in flash.items() if size},
        stack=_LOOP_STACK + _BLOB_STACK * blob + routine_stack + votes + -votes % _STACK_ALIGNMENT,
        most_nodes_visited=array.most_nodes_visited,
        error_bound=_error_bound(request, array),
        used_features=tuple(np.unique(array.nodes["idx"] & FEATURE_MASK).tolist()),
        job=job,
        array=array,
        vote_bits=vote_bits,
        parts=parts,
    )


def emit(plan: PaperPlan) -> dict[str, str]:
    request, array = plan.job.request, plan.array
    flags = array.flags if request.placement.in_ram else array.flags | Flags.IN_ROM
    values = {
        "layout": "paper",
        "job": plan.job,
        "request": request,
        "array": array,
        "flags": [flag.name for flag in Flags if flag in flags],
        "vote_bits": plan.vote_bits,
        "features_id": features_id(request),
        "classes_id": classes_id(request),
    }
    folders = {"paper.c": "layouts/paper", "blob.h": "layouts", "blob.c": "layouts/paper"}
    return {
        f"{request.name}-{part}": render(f"{folder}/templates/{part}.j2", **values)
        for part, folder in folders.items()
    }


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
