"""Links and runs one layout of one model on one board. Enter at `measure_cell`."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.building.generation import write_folder
from flashforest.building.remedies import Search
from flashforest.cycles.model import TIMED_CORES
from flashforest.device import emulator, trial
from flashforest.device.cycle_bound import cycle_bound
from flashforest.device.image import Image
from flashforest.device.stack import stack_bound
from flashforest.device.toolchain import Compiler
from flashforest.errors import FlashforestError
from flashforest.layouts.contract import BLOB, Request
from flashforest.layouts.functions import Function, functions_of
from flashforest.layouts.job import Job
from flashforest.layouts.window.stream import PUSH, stream_symbols
from flashforest.reporting.figures import Cell, FlashLatency, Latency

#: A model estimated at this many times its board's flash is not worth compiling.
_HOPELESS = 2


@dataclass(frozen=True)
class Sample:
    """Means are over `data` if there is any, and the worst is over both."""

    data: NDArray[Any]
    probes: NDArray[Any]


@dataclass(frozen=True)
class CellJob:
    request: Request
    layout: str
    #: Or why there is none.
    compiler: Compiler | str
    sample: Sample
    cycle_budget: int | None

    @property
    def board_flash(self) -> int | None:
        """A section of the user's may lie in another chip."""
        return None if self.request.placement.section else self.request.board.flash_size


def measure_cell(job: CellJob) -> tuple[Cell, NDArray[Any] | None]:
    """The figures, and what `predict` gives for the data if a tolerance lets that vary."""
    request = job.request
    cell, answers = Cell(request.board.name, job.layout), None
    if need := Search(request, job.layout, job.board_flash, None).hopeless_need():
        cell.flash, cell.flash_by_kind = need.flash, {"forest": need.flash}
        cell.notes.append("flash is extrapolated from a sample of the trees")
        _check_limits(cell, job)
        return cell, None
    with tempfile.TemporaryDirectory(prefix="flashforest-") as folder:
        work, image = Path(folder), None
        try:
            generated = write_folder(request, job.layout, work / "source")
            used, names = set(generated.used_features), request.forest.feature_names
            cell.unused_features = [name for index, name in enumerate(names) if index not in used]
            cell.error_bound = generated.error_bound
            cell.most_nodes_visited = generated.most_nodes_visited
            cell.flash, cell.stack = generated.size, generated.stack
            cell.flash_by_kind = dict(generated.flash)
            cell.ram = cell.flash if request.placement.in_ram else 0
        except FlashforestError as error:
            return replace(cell, status="refused", notes=[str(error)]), None
        if isinstance(job.compiler, str):
            cell.notes.append(f"estimates only: {job.compiler}")
        elif cell.flash <= _HOPELESS * (job.board_flash or cell.flash):
            image = _link(cell, request, job.compiler, work)
        _check_limits(cell, job)
        if image and cell.status != "does not fit":
            with _noting(cell, "no cycles"):
                answers = _run(cell, job, image, work)
    return cell, answers


@contextmanager
def _noting(cell: Cell, missing: str) -> Iterator[None]:
    try:
        yield
    except FlashforestError as error:
        cell.notes.append(f"{missing}: {error}")


def _link(cell: Cell, request: Request, compiler: Compiler, work: Path) -> Image:
    """Returns an image that has `predict`."""
    board, functions = request.board, functions_of(request)
    called = [each for each in functions if each.kind in request.calls] or functions[:1]
    roots = _symbols(called, with_stream=PUSH in request.calls)
    every = _symbols(functions, with_stream=bool(request.window))
    if BLOB in request.calls and (request.updatable or cell.layout == "paper"):
        roots, every = (symbols + Job(request).blob_symbols for symbols in (roots, every))
    objects = compiler.keeping_listings().compile(work / "source", work)
    image = compiler.link(objects, roots, work / "called.elf")
    whole = image if roots == every else compiler.link(objects, every, work / "all.elf")
    cell.compiler = compiler.description
    cell.flash, cell.flash_all_functions, cell.ram = image.flash, whole.flash, image.ram
    cell.flash_by_kind, cell.flash_by_symbol = image.flash_by_kind, image.flash_by_symbol
    cell.stack = max(stack_bound(image, symbol, board.instruction_set) for symbol in roots)
    with _noting(cell, "no bound on cycles"):
        bound = max(cycle_bound(image, each.symbol, board) for each in called)
        if board.core in TIMED_CORES:
            cell.cycle_bound = bound
        else:
            cell.instruction_bound = bound
    return image if functions[0] in called else whole


def _symbols(functions: list[Function], with_stream: bool) -> list[str]:
    symbols = [function.symbol for function in functions]
    return symbols + stream_symbols(functions) if with_stream else symbols


def _check_limits(cell: Cell, job: CellJob) -> None:
    request, board = job.request, job.request.board
    assert cell.flash is not None
    stack, ram = cell.stack or 0, cell.ram or 0
    if board.flash_size:
        cell.flash_share = cell.flash / board.flash_size
    for status, more, used, size, owner in (
        ("over budget", "bytes more flash", cell.flash, request.flash_budget, "budget"),
        ("over budget", "bytes more stack", stack, request.stack_budget, "budget"),
        ("over budget", "more cycles", cell.cycle_bound or 0, job.cycle_budget, "budget"),
        ("does not fit", "bytes more flash", cell.flash, job.board_flash, "board"),
        ("does not fit", "bytes more RAM", ram + stack, board.ram_size, "board"),
    ):
        if size is not None and used > size:
            cell.status = status
            cell.notes.append(f"{used - size:,} {more} than the {owner}'s {size:,}")


def _run(cell: Cell, job: CellJob, image: Image, work: Path) -> NDArray[Any] | None:
    request, board, sample = job.request, job.request.board, job.sample
    predict = functions_of(request)[0]
    graded = request.rows if request.tolerance else None
    if emulator.can_run(board):
        # Apart, so that probes do not drive what typical rows need out of the modelled cache.
        kinds = [rows for rows in (sample.data, sample.probes) if len(rows)]
        _add_times(
            cell, job, [emulator.measure(image.path, board, predict, rows) for rows in kinds]
        )
        return None if graded is None else emulator.results(image.path, board, predict, graded)

    assert isinstance(job.compiler, Compiler)
    timed = sample.data if len(sample.data) else sample.probes
    rows = timed if graded is None else np.concatenate([timed, graded])
    built = trial.prepare(job.compiler, request, work / "source", rows, work / "trial", len(timed))
    [result] = trial.execute(board, [built])
    if result.answers is None or result.answers.predict is None:
        raise FlashforestError(result.failure)
    cell.mean_instructions = round(result.mean_instructions or 0, 1)
    return None if graded is None else result.answers.predict[len(timed) :]


def _add_times(cell: Cell, job: CellJob, runs: list[emulator.Run]) -> None:
    board = job.request.board

    def latency(cycles: list[NDArray[np.int64]]) -> Latency:
        mean, worst = float(cycles[0].mean()), max(int(each.max()) for each in cycles)
        times = [
            round(1e6 * n / board.clock_hz, 3) if board.clock_hz else None for n in (mean, worst)
        ]
        return Latency(round(mean, 1), worst, *times)

    cell.mean_instructions = round(float(runs[0].instructions.mean()), 1) or None
    if board.core not in TIMED_CORES:
        return
    cell.memory_share = round(runs[0].memory_share, 4) or None
    cell.zero_wait = latency([run.cycles for run in runs])
    cell.with_flash = [
        FlashLatency(
            name,
            warm=latency([run.warm_cycles[name] for run in runs]),
            cold=latency([run.cold_cycles[name] for run in runs]),
        )
        for name in runs[0].warm_cycles
    ]
