"""Layout `packed`: a const array whose fields fit the model, and a small kernel that walks it."""

from __future__ import annotations

from dataclasses import dataclass

from flashforest.emit.templating import render
from flashforest.layouts.contract import Plan, Request
from flashforest.layouts.job import Job
from flashforest.layouts.packed.fronts import Fronts
from flashforest.layouts.packed.nodes import RANK_SPAN
from flashforest.layouts.packed.passes import PASSES, first_draft
from flashforest.layouts.packed.trees import Trees


@dataclass(frozen=True, eq=False)
class PackedPlan(Plan):
    trees: Trees
    fronts: Fronts | None


def plan(request: Request) -> PackedPlan:
    job = Job(request)
    draft = request.passes.run(first_draft(job, job.graph), *PASSES)
    trees, fronts = draft.trees, draft.fronts
    return PackedPlan(
        flash={**trees.flash, "regions": fronts.flash if fronts else 0},
        stack=trees.stack,
        most_nodes_visited=trees.most_nodes_visited + (fronts.most_nodes_visited if fronts else 0),
        error_bound=job.sums.error_bound,
        used_features=job.graph.used_features,
        trees=trees,
        fronts=fronts,
    )


def emit(plan: PackedPlan) -> dict[str, str]:
    job = plan.trees.job
    files = {f"{job.name}-{part}": _render(part, plan.trees) for part in ("kernel.h", "trees.c")}
    for function in job.functions:
        fronts = plan.fronts if function == "predict" else None
        text = _render("function.c", plan.trees, function=function, fronts=fronts)
        files[f"{job.name}-{function}.c"] = text
    return files


def rough_flash(node_count: int, leaf_count: int) -> int:
    """About what a forest would take, for one too large to be worth packing."""
    return 5 * node_count + 2 * leaf_count


def _render(part: str, trees: Trees, **values: object) -> str:
    shared = {"job": trees.job, "trees": trees, "rank_span": RANK_SPAN}
    return render(f"layouts/packed/templates/{part}.j2", **shared, **values)
