"""Layout `code`: the forest as instructions, for the lowest latency."""

from __future__ import annotations

from flashforest.layouts.code.tuning import Tuner
from flashforest.layouts.contract import Generated, Request
from flashforest.layouts.job import Job
from flashforest.support.gc_tuning import collecting_rarely


@collecting_rarely()
def generate(request: Request) -> Generated:
    job = Job(request)
    tuner = Tuner(job)
    walk = tuner.fitted()
    files = walk.files()
    for function in list(job.functions)[1:]:
        files |= tuner.second(function, walk.size).files()
    return Generated(
        files=files,
        flash=walk.flash,
        stack=walk.stack,
        most_nodes_visited=walk.plan.most_nodes_visited,
        error_bound=job.sums.error_bound,
        used_features=job.graph.used_features,
    )
