"""Links and runs every layout of every model on every board. Enter at `measure_models`."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import __version__, layouts
from flashforest.boards import Board
from flashforest.device.toolchain import Compiler
from flashforest.exactness.judge import predictions
from flashforest.exactness.probes import rows_reaching
from flashforest.layouts.contract import Request
from flashforest.layouts.window import stream_bytes
from flashforest.project.grades import grade
from flashforest.project.models import Model
from flashforest.reporting.cell import CellJob, Sample, measure_cell
from flashforest.reporting.figures import FORMAT, Cell, ModelReport, Report, Scored
from flashforest.window.probes import probe_windows
from flashforest.window.values import as_features

#: Tracing takes time in step with rows times trees, so that product has a default.
_TREE_WALKS, _FEWEST_ROWS, _MOST_ROWS = 5000, 10, 50
_MOST_WINDOWS = 32

#: A cell, and what its code answered for the data where a tolerance lets that differ.
_Measured = tuple[Cell, NDArray[Any] | None]


@dataclass(frozen=True)
class Target:
    board: Board
    #: Or why there is none.
    compiler: Compiler | str


def measure_models(
    models: Sequence[Model],
    targets: Sequence[Target],
    rows: int | None,
    jobs: int,
) -> Report:
    """Model the cycles over `rows` probes and as many rows of data, in `jobs` processes."""
    samples = [_sample(model.request, rows) for model in models]
    tasks = [
        CellJob(
            replace(model.request, board=target.board),
            layout,
            target.compiler,
            sample,
            model.entry.cycle_budget,
        )
        for model, sample in zip(models, samples, strict=True)
        for target in targets
        for layout in layouts.LAYOUTS
    ]
    if min(jobs, len(tasks)) > 1:
        with ProcessPoolExecutor(min(jobs, len(tasks)), get_context("spawn")) as pool:
            cells = list(pool.map(measure_cell, tasks))
    else:
        cells = list(map(measure_cell, tasks))
    each = len(targets) * len(layouts.LAYOUTS)
    reports = [
        _model_report(model, sample, cells[number * each : (number + 1) * each])
        for number, (model, sample) in enumerate(zip(models, samples, strict=True))
    ]
    return Report(FORMAT, __version__, reports)


def _sample(request: Request, count: int | None) -> Sample:
    """Rows spread over the data, and probes, which are made from thresholds and go anywhere."""
    forest, random = request.forest, np.random.default_rng(0)
    count = count or min(max(_TREE_WALKS // len(forest.roots), _FEWEST_ROWS), _MOST_ROWS)
    probes = np.zeros((1, len(forest.feature_names)), request.input.dtype)
    if request.window:
        probes = probe_windows(forest, min(count, _MOST_WINDOWS), request.rows)[:count]
    elif len(forest.feature):
        nodes = random.integers(len(forest.feature), size=count)
        probes = rows_reaching(forest, request.input, nodes, random)
    if request.rows is None:
        return Sample(probes[:0], probes)
    spread = np.linspace(0, len(request.rows) - 1, min(count, len(request.rows)))
    # A layout is tuned to the data, so its slowest inputs lie elsewhere.
    return Sample(request.rows[spread.astype(np.intp)], probes)


def _model_report(model: Model, sample: Sample, measured: list[_Measured]) -> ModelReport:
    request, forest = model.request, model.request.forest
    return ModelReport(
        name=request.name,
        source=model.source.name,
        task=forest.task.value,
        input=request.input.value,
        layout=model.layout,
        trees=len(forest.roots),
        nodes=len(forest.feature),
        features=list(forest.feature_names),
        stream_bytes=stream_bytes(request) if request.window else None,
        flash_budget=request.flash_budget,
        stack_budget=request.stack_budget,
        cycle_budget=model.entry.cycle_budget,
        min_score=model.entry.min_score,
        calls=None if model.entry.calls is None else list(model.entry.calls),
        data_rows=len(sample.data),
        probe_rows=len(sample.probes),
        results=_graded(model, measured),
    )


def _graded(model: Model, measured: list[_Measured]) -> list[Cell]:
    request = model.request
    if model.data and (model.entry.target or request.tolerance):
        exact = None
        if not request.tolerance:  # Every layout then gives the forest's own answers.
            features = as_features(request.forest, model.data.rows)
            exact = grade(model, predictions(request.forest, features))
        for cell, answers in measured:
            if found := exact if answers is None else grade(model, answers):
                cell.scores = [Scored(s.name, s.value, s.lines()) for s in found.scores]
                cell.changed_by_tolerance = found.changed_by_tolerance
    return [cell for cell, _ in measured]
