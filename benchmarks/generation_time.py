"""How long a layout takes to generate, at two sizes. Enter at `generation_times`."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from benchmarks.cache import PACKAGE, Cache, source_digest
from benchmarks.converters import GENERATOR_SOURCES
from benchmarks.subjects import Subject, clusters, fitted

NODES = (5_000, 50_000)

_ROWS = 8_000
#: Version 0.1.0, which is read from the repository's history.
_RELEASE = "5b7e03d"
# It runs under either version.
_TIMING = """
import pickle, sys, time
from flashforest import load
from flashforest.boards import find_board
from flashforest.layouts import generate
from flashforest.layouts.contract import Request

estimator, rows, layout, board, runs = pickle.load(sys.stdin.buffer)
request = Request("model", load(estimator), find_board(board), rows=rows)
for _ in range(runs):
    start = time.process_time()
    generate(layout, request)
    print(time.process_time() - start)
"""


@dataclass(frozen=True)
class GenerationTime:
    layout: str
    model: str
    #: CPU seconds for each size in `NODES`.
    seconds: tuple[float, ...]
    #: Those of version 0.1.0 for the first size.
    released_seconds: float


def generation_times(layouts: Sequence[str], cache: Cache) -> list[GenerationTime]:
    """The classifier grows by more trees, and the regressor by larger ones."""
    return [
        cache.get(
            "generation",
            (layout, model, NODES, source_digest(*GENERATOR_SOURCES)),
            partial(_timed, layout, model),
        )
        for layout in layouts
        for model in ("classifier", "regressor")
    ]


def _timed(layout: str, model: str) -> GenerationTime:
    usual, large = (_subject(model, nodes) for nodes in NODES)
    with tempfile.TemporaryDirectory() as folder:
        command = ["git", "-C", PACKAGE.parents[1], "archive", _RELEASE, "plugin"]
        archive = subprocess.run(command, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        released = _seconds(Path(folder, "plugin"), usual, layout, "samd51", runs=3)
    seconds = (
        _seconds(PACKAGE.parent, usual, layout, "samd51", runs=3),
        # A core has no limit on flash, so that the larger model is not left to `packed`.
        _seconds(PACKAGE.parent, large, layout, "cortex-m4", runs=1),
    )
    return GenerationTime(layout, model, seconds, released)


def _subject(model: str, nodes: int) -> Subject:
    if model == "classifier":
        estimator = RandomForestClassifier(nodes // 50, max_leaf_nodes=51, max_samples=500)
        return fitted(estimator, clusters(_ROWS, 10, 4))
    estimator = RandomForestRegressor(max_leaf_nodes=nodes // 100 + 1, max_features=3)
    return fitted(estimator, make_friedman1(_ROWS, noise=1, random_state=0))


def _seconds(source: Path, subject: Subject, layout: str, board: str, runs: int) -> float:
    """The least of so many runs of the package in `source`."""
    job = pickle.dumps((subject.estimator, subject.tuning_rows, layout, board, runs))
    environment = os.environ | {"PYTHONPATH": str(source)}
    printed = subprocess.check_output([sys.executable, "-c", _TIMING], input=job, env=environment)
    return min(map(float, printed.split()))
