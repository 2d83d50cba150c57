"""How long a layout takes to generate, at two sizes. Enter at `generation_times`."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from benchmarks.cache import Cache, source_digest
from benchmarks.converters import GENERATOR_SOURCES
from benchmarks.subjects import clusters, fitted
from flashforest.boards import find_board
from flashforest.layouts import generate
from flashforest.layouts.contract import Request

NODES = (5_000, 50_000)

# A core has no limit on flash, so that the larger model is not left to `packed`.
_BOARD = "cortex-m4"
_ROWS = 8_000


@dataclass(frozen=True)
class GenerationTime:
    layout: str
    model: str
    #: CPU seconds for each size in `NODES`.
    seconds: tuple[float, ...]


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
    seconds = []
    for nodes in NODES:
        if model == "classifier":
            estimator = RandomForestClassifier(nodes // 50, max_leaf_nodes=51, max_samples=500)
            subject = fitted(estimator, clusters(_ROWS, 10, 4))
        else:
            estimator = RandomForestRegressor(max_leaf_nodes=nodes // 100 + 1, max_features=3)
            subject = fitted(estimator, make_friedman1(_ROWS, noise=1, random_state=0))
        request = Request("model", subject.forest, find_board(_BOARD), rows=subject.tuning_rows)
        start = time.process_time()
        generate(layout, request)
        seconds.append(time.process_time() - start)
    return GenerationTime(layout, model, tuple(seconds))
