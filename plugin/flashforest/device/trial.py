"""Runs a generated folder on rows, in Renode or on the host. Enter at `prepare`, then `execute`.

The test firmware is the model and a loop. Rows and results lie in one block of memory, which
Renode adds to the platform, so their number is not limited by the board's flash.
"""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.boards import Board
from flashforest.device.image import Image
from flashforest.device.renode import EXCHANGE_ADDRESS, TIME_LIMIT, Run, run_firmwares
from flashforest.device.toolchain import Compiler
from flashforest.emit.templating import render
from flashforest.exactness.judge import Answers
from flashforest.layouts.contract import Request
from flashforest.layouts.functions import Function, functions_of


@dataclass(frozen=True)
class Trial:
    calls: list[Function]
    count: int
    #: How many of the first rows the mean of the instructions is taken over.
    timed: int
    #: The rows, and then room for each call's results, at `offsets`.
    memory: bytes
    offsets: dict[str, int]
    #: A firmware, or a program for the host.
    executable: Image | Path
    #: `predict` linked alone; None on the host.
    bare: Image | None


@dataclass(frozen=True)
class Result:
    #: None if the firmware did not finish, and then `failure` says why.
    answers: Answers | None
    failure: str = ""
    #: Of one `predict`, from its first instruction to its return. These two are None on the host.
    mean_instructions: float | None = None
    stack: int | None = None


def prepare(
    compiler: Compiler,
    request: Request,
    folder: Path,
    rows: NDArray[Any],
    work: Path,
    timed: int = 0,
) -> Trial:
    """Build, in `work`, what runs the model that is generated in `folder` on `rows`.

    Instructions are counted over the first `timed` rows, or over them all if that is 0.
    """
    assert rows.dtype == request.input.dtype
    calls, count = functions_of(request), len(rows)
    timed = timed or count
    memory = bytearray(rows.tobytes() + bytes(-rows.nbytes % 4))
    offsets = {}
    for call in calls:
        offsets[call.kind] = len(memory)
        memory += b"\xff" * (4 * count * max(1, call.outputs))  # NaN, if it is never written
    on_host = not compiler.board.toolchain
    work.mkdir(parents=True, exist_ok=True)
    harness = work / "flashforest-harness.c"
    sizes = {"count": count, "timed": timed, "size": len(memory), "offsets": offsets}
    exchange = None if on_host else EXCHANGE_ADDRESS
    harness.write_text(
        render(
            "device/templates/harness.c.j2",
            request=request,
            calls=calls,
            exchange=exchange,
            **sizes,
        )
    )
    objects = compiler.compile(folder, work, [harness], prefix=f"{request.name}-")
    executable: Image | Path
    if on_host:
        executable, bare = compiler.link_program(objects, work / "harness.exe"), None
    else:
        executable = compiler.link_firmware(objects, work / "firmware.elf")
        bare = compiler.link(objects[:-1], [calls[0].symbol], work / "predict.elf")
    return Trial(calls, count, timed, bytes(memory), offsets, executable, bare)


def execute(board: Board, trials: Sequence[Trial], seconds: float = TIME_LIMIT) -> list[Result]:
    """Run the trials of one board, each for at most `seconds`."""
    runs = [
        Run(trial.executable, trial.memory, traced=trial.calls[0].symbol)
        for trial in trials
        if isinstance(trial.executable, Image)
    ]
    if not runs:
        return [_on_host(trial, seconds) for trial in trials]
    results = []
    for trial, outcome in zip(trials, run_firmwares(board, runs, seconds), strict=True):
        if outcome.ending == "done":
            start_empty, end_empty, start, end = outcome.marks
            # The empty function's own instruction is its return, which `predict` has too.
            mean = (end - start - (end_empty - start_empty)) / trial.timed + 1
            results.append(Result(_answers(trial, outcome.memory), "", mean, outcome.stack))
        elif outcome.ending == "fault":
            results.append(Result(None, "the firmware faulted"))
        else:
            results.append(_too_slow(seconds))
    return results


def _on_host(trial: Trial, seconds: float) -> Result:
    assert isinstance(trial.executable, Path)
    file = trial.executable.with_name("memory")
    file.write_bytes(trial.memory)
    try:
        done = subprocess.run([trial.executable.absolute()], cwd=file.parent, timeout=seconds)
    except subprocess.TimeoutExpired:
        return _too_slow(seconds)
    if done.returncode:
        return Result(None, f"the program crashed, with status {done.returncode}")
    return Result(_answers(trial, file.read_bytes()))


def _too_slow(seconds: float) -> Result:
    return Result(None, f"it did not finish within {seconds:g} s (see --time-limit)")


def _answers(trial: Trial, memory: bytes) -> Answers:
    found = {}
    for call in trial.calls:
        size = trial.count * max(1, call.outputs)
        values = np.frombuffer(memory, call.dtype, size, trial.offsets[call.kind])
        found[call.kind] = values.reshape(-1, call.outputs) if call.outputs else values
    return Answers(**found)
