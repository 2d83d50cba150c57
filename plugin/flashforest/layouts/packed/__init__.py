"""Layout `packed`: a const array whose fields fit the model, and a small kernel that walks it."""

from __future__ import annotations

from flashforest.layouts.contract import Generated, Request
from flashforest.layouts.job import Job
from flashforest.layouts.packed.records import WINDOW
from flashforest.layouts.packed.tables import Route, Tables, word_bytes
from flashforest.templating import render


def generate(request: Request) -> Generated:
    job = Job(request)
    tables = Tables(job)
    needed = sum(tables.flash.values())
    # Without a budget, regions get only what keeps the whole under half of the paper's layout.
    paper = len(request.forest.feature) * (12 if request.forest.votes else 16)
    usual = max(paper // 2 - needed, needed // 32)
    route = Route(tables, job.allowance(needed, min(usual, needed // 4)) - Route.code_bytes(tables))
    if job.room is not None and route.roots and sum(tables.flash.values()) + route.flash > job.room:
        tables = Tables(job)
        route = Route(tables, 0)
    files = {f"{job.name}-{part}": _render(part, tables) for part in ("kernel.h", "trees.c")}
    for function in job.functions:
        fronts = route if route.roots and function == "predict" else None
        text = _render("function.c", tables, function=function, route=fronts)
        files[f"{job.name}-{function}.c"] = text
    return Generated(
        files=files,
        flash={**tables.flash, "regions": route.flash},
        stack=tables.stack,
        most_nodes_visited=tables.most_nodes_visited() + route.most_nodes_visited,
        error_bound=job.sums.error_bound,
        used_features=job.graph.used_features,
    )


def rough_flash(node_count: int, leaf_count: int) -> int:
    """About what a forest would take, for one too large to be worth packing."""
    return 5 * node_count + 2 * leaf_count


def _render(part: str, tables: Tables, **values: object) -> str:
    def word_type(largest: int) -> str:
        return f"uint{8 * word_bytes(largest)}_t"

    shared = {"job": tables.job, "tables": tables, "word_type": word_type, "window": WINDOW}
    return render(f"packed/{part}.j2", **shared, **values)
