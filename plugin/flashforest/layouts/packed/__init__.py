"""Layout `packed`: a const array whose fields fit the model, and a small kernel that walks it."""

from __future__ import annotations

import math

from flashforest.emit.templating import render
from flashforest.layouts.contract import Generated, Request
from flashforest.layouts.job import Job
from flashforest.layouts.packed.records import WINDOW
from flashforest.layouts.packed.tables import Route, Tables, word_bytes

# The least by which regions may pass their allowance, unless that breaks a budget.
_LEEWAY = 256


def generate(request: Request) -> Generated:
    job = Job(request)
    tables, route = _fitted(job)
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


def _fitted(job: Job) -> tuple[Tables, Route]:
    tables = Tables(job)
    needed = sum(tables.flash.values())
    # Without a budget, regions get only what keeps the whole under half of the paper's layout.
    paper = len(job.forest.feature) * (12 if job.forest.votes else 16)
    spare = job.allowance(needed, min(max(paper // 2 - needed, needed // 32), needed // 4))
    limit = min(needed + spare + max(_LEEWAY, spare // 16), job.room or math.inf)
    allowance = spare - Route.code_bytes(tables) - len(tables.roots) * tables.entry_bytes
    while True:
        route = Route(tables, allowance)
        excess = sum(tables.flash.values()) + route.flash - limit
        if excess <= 0 or allowance <= 0:
            return tables, route
        # A route reorders the trees' records, so the next try starts afresh.
        tables, allowance = Tables(job), int(min(allowance - excess, allowance * 0.9))


def rough_flash(node_count: int, leaf_count: int) -> int:
    """About what a forest would take, for one too large to be worth packing."""
    return 5 * node_count + 2 * leaf_count


def _render(part: str, tables: Tables, **values: object) -> str:
    def word_type(largest: int) -> str:
        return f"uint{8 * word_bytes(largest)}_t"

    shared = {"job": tables.job, "tables": tables, "word_type": word_type, "window": WINDOW}
    return render(f"layouts/packed/templates/{part}.j2", **shared, **values)
