"""Layout `code`: the forest as instructions, for the lowest latency."""

from __future__ import annotations

import numpy as np

from flashforest.layouts.code.walk import Walk
from flashforest.layouts.contract import Generated, Request
from flashforest.layouts.job import Job
from flashforest.layouts.packed import function_file, tree_files
from flashforest.layouts.packed.tables import Tables
from flashforest.rewrites.fixed_point import Decision, Sums, screened
from flashforest.rewrites.graph import Graph, simplified
from flashforest.rewrites.sample import sample
from flashforest.rewrites.zones import Zoning

_SAMPLE_ROWS = 3000
# Cycles that a byte of flash is worth: usually, and where flash is short.
_BYTE_PRICE, _DEAR_BYTE_PRICE = 1 / 128, 16.0
# Leaves that add to more totals than this, on average, are cheaper to read from a table.
_MOST_ADDS = 1.5


def generate(request: Request) -> Generated:
    job = Job(request)
    files: dict[str, str] = {}
    graph, sums, exact = job.graph, job.sums, None
    if sums.unit > 1 and sums.decision is Decision.MAJORITY and _costly(graph, sums):
        # Instructions settle the clear votes. The packed trees settle the rest, and give shares.
        exact, sums = Tables(job), screened(job.forest)
        graph = simplified(job.forest, request.input, sums.leaf_of)
        files |= tree_files(exact) | function_file(exact, "predict", symbol="exact")
        files |= function_file(exact, job.second_function)
    exact_flash = sum(exact.flash.values()) if exact else 0
    rows = sample(graph, request.rows, _SAMPLE_ROWS)
    walk = _fitted(job, Zoning(graph, sums, rows, decides=True), exact_flash)
    files |= walk.files()
    if job.classifies and not exact:
        zoning = Zoning(graph, sums, rows, decides=False)
        files |= Walk(job, job.second_function, zoning, len(graph), _BYTE_PRICE).files()
    return Generated(
        files=files,
        flash=walk.flash | ({"exact votes": exact_flash} if exact else {}),
        stack=walk.stack + (exact.stack if exact else 0),
        most_nodes_visited=walk.plan.most_nodes_visited
        + (exact.most_nodes_visited() if exact else 0),
        error_bound=job.sums.error_bound,
        used_features=job.graph.used_features,
    )


def _costly(graph: Graph, sums: Sums) -> bool:
    adds = np.count_nonzero(sums.leaves, axis=1)[graph.leaf_edges[1]]
    return sums.bits == 64 or bool(adds.sum() > _MOST_ADDS * len(adds))


def _fitted(job: Job, zoning: Zoning, taken: int) -> Walk:
    """The fastest `predict` that fits beside `taken` bytes, or else the smallest."""

    def size(walk: Walk) -> int:
        return taken + sum(walk.flash.values())

    price = _BYTE_PRICE
    plain = Walk(job, "predict", zoning, 0, price)
    if job.room is not None and size(plain) > job.room:
        price = _DEAR_BYTE_PRICE
        plain = Walk(job, "predict", zoning, 0, price)
    allowance = job.allowance(size(plain), usual=(size(plain) - taken) * 3 // 10 + 2048)
    for _ in range(4):
        if allowance < 64:
            break
        walk = Walk(job, "predict", zoning, allowance, price)
        if job.room is None or size(walk) <= job.room:
            return walk
        allowance = allowance * (job.room - size(plain)) // (size(walk) - size(plain)) * 15 // 16
    return plain
