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
    files = tree_files(tables) | function_file(tables, "predict", route)
    if job.classifies:
        files |= function_file(tables, job.second_function)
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


def tree_files(tables: Tables) -> dict[str, str]:
    """The arrays and the kernel, which cost flash only once a function uses them."""
    name = tables.job.name
    return {f"{name}-{part}": _render(part, tables) for part in ("kernel.h", "trees.c")}


def function_file(
    tables: Tables, function: str, route: Route | None = None, symbol: str | None = None
) -> dict[str, str]:
    """A public function over the packed trees, or its body under another `symbol`."""
    route = route if route and route.roots else None
    text = _render("function.c", tables, function=function, route=route, symbol=symbol or function)
    return {f"{tables.job.name}-{symbol or function}.c": text}


def _render(part: str, tables: Tables, **values: object) -> str:
    def word_type(largest: int) -> str:
        return f"uint{8 * word_bytes(largest)}_t"

    shared = {"job": tables.job, "tables": tables, "word_type": word_type, "window": WINDOW}
    return render(f"packed/{part}.j2", **shared, **values)
