"""Links and runs every layout of every model on every board. Enter at `measure_models`."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import __version__, layouts
from flashforest.boards import Board
from flashforest.building.generation import write_folder
from flashforest.building.remedies import Search
from flashforest.device.image import Image
from flashforest.device.stack import stack_bound
from flashforest.device.toolchain import Compiler
from flashforest.errors import FlashforestError
from flashforest.exactness.probes import rows_reaching
from flashforest.layouts.contract import Request
from flashforest.layouts.functions import functions_of
from flashforest.project.models import Model
from flashforest.reporting.figures import FORMAT, Cell, FlashLatency, Latency, ModelReport, Report

#: A model estimated at this many times its board's flash is not worth compiling.
_HOPELESS = 2
#: Tracing takes time in step with rows times trees, so that product has a default.
_TREE_WALKS, _FEWEST_ROWS, _MOST_ROWS = 5000, 10, 50


@dataclass(frozen=True)
class Target:
    board: Board
    #: Or why there is none.
    compiler: Compiler | str


@dataclass(frozen=True)
class _Sample:
    """Means are over `data` if there is any, and the worst is over both."""

    data: NDArray[Any]
    probes: NDArray[Any]


def measure_models(
    models: Sequence[Model],
    targets: Sequence[Target],
    rows: int | None,
    jobs: int,
) -> Report:
    """Model the cycles over `rows` probes and as many rows of data, in `jobs` processes."""
    samples = [_sample(model.request, rows) for model in models]
    tasks = [
        (replace(model.request, board=target.board), layout, target.compiler, sample)
        for model, sample in zip(models, samples, strict=True)
        for target in targets
        for layout in layouts.LAYOUTS
    ]
    if min(jobs, len(tasks)) > 1:
        with ProcessPoolExecutor(min(jobs, len(tasks)), get_context("spawn")) as pool:
            cells = list(pool.map(_cell, *zip(*tasks, strict=True)))
    else:
        cells = [_cell(*task) for task in tasks]
    each = len(targets) * len(layouts.LAYOUTS)
    reports = [
        _model_report(model, sample, cells[number * each : (number + 1) * each])
        for number, (model, sample) in enumerate(zip(models, samples, strict=True))
    ]
    return Report(FORMAT, __version__, reports)


def _sample(request: Request, count: int | None) -> _Sample:
    """Rows spread over the data, and probes, which are made from thresholds and go anywhere."""
    forest, random = request.forest, np.random.default_rng(0)
    count = count or min(max(_TREE_WALKS // len(forest.roots), _FEWEST_ROWS), _MOST_ROWS)
    probes = np.zeros((1, len(forest.feature_names)), request.input.dtype)
    if len(forest.feature):
        nodes = random.integers(len(forest.feature), size=count)
        probes = rows_reaching(forest, request.input, nodes, random)
    if request.rows is None:
        return _Sample(probes[:0], probes)
    spread = np.linspace(0, len(request.rows) - 1, min(count, len(request.rows)))
    # A layout is tuned to the data, so its slowest inputs lie elsewhere.
    return _Sample(request.rows[spread.astype(np.intp)], probes)


def _model_report(model: Model, sample: _Sample, cells: list[Cell]) -> ModelReport:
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
        flash_budget=request.flash_budget,
        stack_budget=request.stack_budget,
        data_rows=len(sample.data),
        probe_rows=len(sample.probes),
        results=cells,
    )


def _cell(request: Request, layout: str, compiler: Compiler | str, sample: _Sample) -> Cell:
    board = request.board
    cell = Cell(board.name, layout)
    if need := Search(request, layout, _board_flash(request), None).hopeless_need():
        cell.flash, cell.flash_by_kind = need.flash, {"forest": need.flash}
        cell.notes.append("flash is extrapolated from a sample of the trees")
        _check_limits(cell, request)
        return cell
    with tempfile.TemporaryDirectory(prefix="flashforest-") as folder:
        work = Path(folder)
        try:
            generated = write_folder(request, layout, work / "source")
        except FlashforestError as error:
            return replace(cell, status="refused", notes=[str(error)])
        used, names = set(generated.used_features), request.forest.feature_names
        cell.unused_features = [name for index, name in enumerate(names) if index not in used]
        cell.error_bound = generated.error_bound
        cell.most_nodes_visited = generated.most_nodes_visited
        cell.flash, cell.stack = sum(generated.flash.values()), generated.stack
        cell.flash_by_kind = dict(generated.flash)
        cell.ram = cell.flash if request.placement.in_ram else 0

        image = None
        if isinstance(compiler, str):
            cell.notes.append(f"estimates only: {compiler}")
        elif cell.flash <= _HOPELESS * (_board_flash(request) or cell.flash):
            image = _link(cell, request, compiler, work)
        _check_limits(cell, request)
        if image and cell.status != "does not fit":
            try:
                _model_cycles(cell, request, image, sample)
            except FlashforestError as error:
                cell.notes.append(f"no cycles: {error}")
    return cell


def _link(cell: Cell, request: Request, compiler: Compiler, work: Path) -> Image:
    functions = [call.symbol for call in functions_of(request)]
    objects = compiler.compile(work / "source", work)
    image = compiler.link(objects, functions[:1], work / "predict.elf")
    whole = compiler.link(objects, functions, work / "all.elf") if functions[1:] else image
    cell.compiler = compiler.description
    cell.flash, cell.flash_all_functions, cell.ram = image.flash, whole.flash, image.ram
    cell.flash_by_kind, cell.flash_by_symbol = image.flash_by_kind, image.flash_by_symbol
    cell.stack = stack_bound(image, functions[0], request.board.instruction_set)
    return image


def _board_flash(request: Request) -> int | None:
    """A section of the user's may lie in another chip."""
    return None if request.placement.section else request.board.flash_size


def _check_limits(cell: Cell, request: Request) -> None:
    board = request.board
    assert cell.flash is not None
    stack, ram = cell.stack or 0, cell.ram or 0
    if board.flash_size:
        cell.flash_share = cell.flash / board.flash_size
    for status, memory, used, size, owner in (
        ("over budget", "flash", cell.flash, request.flash_budget, "budget"),
        ("over budget", "stack", stack, request.stack_budget, "budget"),
        ("does not fit", "flash", cell.flash, _board_flash(request), "board"),
        ("does not fit", "RAM", ram + stack, board.ram_size, "board"),
    ):
        if size is not None and used > size:
            cell.status = status
            cell.notes.append(f"{used - size:,} bytes more {memory} than the {owner}'s {size:,}")


def _model_cycles(cell: Cell, request: Request, image: Image, sample: _Sample) -> None:
    from flashforest.device.emulator import measure

    board, call = request.board, functions_of(request)[0]
    # Apart, so that probes do not drive what typical rows need out of the modelled cache.
    runs = [
        measure(image.path, board, call.symbol, rows, call.dtype, call.outputs)
        for rows in (sample.data, sample.probes)
        if len(rows)
    ]

    def latency(cycles: list[NDArray[np.int64]]) -> Latency:
        mean, worst = float(cycles[0].mean()), max(int(each.max()) for each in cycles)
        times = [
            round(1e6 * n / board.clock_hz, 3) if board.clock_hz else None for n in (mean, worst)
        ]
        return Latency(round(mean, 1), worst, *times)

    cell.mean_instructions = round(float(runs[0].instructions.mean()), 1)
    cell.memory_share = round(runs[0].memory_share, 4)
    cell.zero_wait = latency([run.cycles for run in runs])
    cell.with_flash = [
        FlashLatency(
            name,
            warm=latency([run.warm_cycles[name] for run in runs]),
            cold=latency([run.cold_cycles[name] for run in runs]),
        )
        for name in runs[0].warm_cycles
    ]
