"""Layout `packed`: a const array whose fields fit the model, and a small kernel that walks it.

    prepare what the nodes compare: ranks, keys or outcomes
    a front may give the answer, or else a list of places to enter the trees
    for each tree: follow the records down to a leaf, and add the leaf to the totals
    turn the totals into a class or a value

`plan` runs the passes of passes.py, and `emit` prints what they chose.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from flashforest.emit.templating import render
from flashforest.layouts.blobs import classes_id, features_id
from flashforest.layouts.contract import Plan, Request
from flashforest.layouts.job import Job
from flashforest.layouts.packed.firmware import Firmware, firmware_for
from flashforest.layouts.packed.nodes import RANK_SPAN
from flashforest.layouts.packed.passes import PASSES, RECORD_PASSES, Draft, first_draft
from flashforest.layouts.packed.trees import Trees
from flashforest.layouts.sizes import Parts, check_tables, code_bytes
from flashforest.rewrites.graph import Graph


@dataclass(frozen=True, eq=False)
class PackedPlan(Plan):
    draft: Draft
    #: What walks blobs, if the model is updatable.
    firmware: Firmware | None
    parts: Parts


def plan(request: Request) -> PackedPlan:
    job = Job(request)
    firmware = firmware_for(request) if request.updatable else None
    blob_parts, blob_bytes, blob_stack = Parts(), 0, 0
    if firmware and job.calls_blob:
        blob_parts, blob_stack = firmware.parts(job), firmware.stack
        blob_bytes = code_bytes("packed", request.board, blob_parts) + job.class_table
    first = first_draft(job, job.graph)
    draft = request.passes.run(first, *PASSES)
    # A budget is a ceiling, so it changes nothing that fits under it.
    if request.flash_budget is not None and draft.size + blob_bytes > request.flash_budget:
        draft = request.passes.run(replace(first, room=request.flash_budget - blob_bytes), *PASSES)
    trees, fronts = draft.trees, draft.fronts
    check_tables(request, *trees.tables.values(), fronts.table_bytes if fronts else 0)
    flash = draft.flash(job.calls_numbers)
    flash["code"] += blob_bytes
    return PackedPlan(
        flash={part: size for part, size in flash.items() if size},
        stack=draft.stack + blob_stack,
        most_nodes_visited=trees.most_nodes_visited + (fronts.most_nodes_visited if fronts else 0),
        error_bound=trees.sums.error_bound,
        used_features=job.graph.used_features,
        draft=draft,
        firmware=firmware,
        parts=draft.parts(job.calls_numbers) + blob_parts,
    )


def emit(plan: PackedPlan, predict_symbol: str = "") -> dict[str, str]:
    """With `predict_symbol`, `predict` takes that name, for another layout to call."""
    job = plan.draft.trees.job
    symbol = predict_symbol or job.functions["predict"].symbol
    parts = ["kernel.h", "trees.c", "predict.c", *["numbers.c"] * job.classifies]
    files = _files(plan.draft, parts, predict_symbol=symbol)
    return files | _blob_files(job, plan.firmware) if plan.firmware else files


def plan_trees(job: Job, graph: Graph) -> Trees:
    """Some of a model's trees as records, for another layout to walk after its own."""
    trees = job.request.passes.run(first_draft(job, graph), *RECORD_PASSES).trees
    assert isinstance(trees, Trees)
    check_tables(job.request, *trees.tables.values())
    return trees


def emit_trees(trees: Trees) -> dict[str, str]:
    """Their tables, and the kernel that walks them."""
    return _files(Draft(trees), ["kernel.h", "trees.c"])


def rough_flash(node_count: int, leaf_count: int) -> int:
    """About what a forest would take, for one too large to be worth packing."""
    return 5 * node_count + 2 * leaf_count


def _files(draft: Draft, parts: list[str], **values: object) -> dict[str, str]:
    job = draft.trees.job
    values |= {"job": job, "draft": draft, "trees": draft.trees, "rank_span": RANK_SPAN}
    return {
        f"{job.name}-{part}": render(f"layouts/packed/templates/{part}.j2", **values)
        for part in parts
    }


def _blob_files(job: Job, firmware: Firmware) -> dict[str, str]:
    request = job.request
    values = {
        "layout": "packed",
        "job": job,
        "request": request,
        "firmware": firmware,
        "rank_span": RANK_SPAN,
        "features_id": features_id(request),
        "classes_id": classes_id(request),
    }
    folders = {"blob.h": "layouts", "blob.c": "layouts/packed", "blob-walk.h": "layouts/packed"}
    return {
        f"{job.name}-{part}": render(f"{folder}/templates/{part}.j2", **values)
        for part, folder in folders.items()
    }
