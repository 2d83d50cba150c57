"""Elapsed time with one job, with two, and on a local Dask cluster. It needs two idle cores."""

from __future__ import annotations

import time
from collections.abc import Sequence

import joblib
from distributed import Client

from benchmarks.tables import markdown_table
from benchmarks.training import data
from flashforest.forest import Task
from flashforest.support.sizes import parse_size
from flashforest.training.monitor import Monitor
from flashforest.training.settings import Recipe, Resources
from flashforest.training.sources import Arrays
from flashforest.training.trainer import Training

#: The data, the trees and the budget. Each case takes a few seconds.
CASES = (("Covertype", 24, None), ("Continuous", 50, None), ("Covertype", 24, "8MiB"))


def comparison(names: Sequence[str]) -> str:
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "scheduler_port": 0}
    rows = []
    with Client(**cluster, dashboard_address=None):  # type: ignore[no-untyped-call]
        for name, trees, memory in (case for case in CASES if case[0] in names):
            table = data.load(name)
            one, two = (_seconds(table, trees, memory, jobs) for jobs in (1, 2))
            with joblib.parallel_config("dask"):
                _seconds((table[0][:1000], table[1][:1000]), 2, None, 2)  # The workers' imports.
                dask = _seconds(table, trees, memory, 2)
            others = (f"{seconds:.2f} ({one / seconds:.2f}x)" for seconds in (two, dask))
            rows.append([name, memory or "Ample", str(trees), f"{one:.2f}", *others])
    return markdown_table(
        ["Data", "Memory", "Trees", "One job", "Two jobs", "Two workers"], rows, 2
    )


def _seconds(table: data.Data, trees: int, memory: str | None, jobs: int) -> float:
    """Of growing alone: reading, encoding and gathering the forest use one core."""
    budget = None if memory is None else parse_size(memory)
    began: dict[str, float] = {}

    def note(stage: str, done: float, total: float) -> None:
        began.setdefault(stage, time.perf_counter())

    monitor = Monitor(note)
    source = Arrays(*table, None)
    Training(source, Task.CLASSIFICATION, Recipe(trees), Resources(budget, jobs), monitor).grow()
    return time.perf_counter() - began["Growing"]
