"""Runs a generated folder on rows, in an emulator or on the host. Enter at `prepare`, `execute`.

The test firmware is the model and a loop. Rows and results lie in one block of memory, which
Renode adds to the platform, so their number is not limited by the board's flash.
"""

from __future__ import annotations

import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from flashforest.boards import Board
from flashforest.device import simavr
from flashforest.device.image import Image, is_empty
from flashforest.device.renode import EXCHANGE_ADDRESS, TIME_LIMIT, Run, find_renode, run_firmwares
from flashforest.device.signature import Signature
from flashforest.device.toolchain import Compiler
from flashforest.emit.templating import render
from flashforest.exactness.judge import Answers
from flashforest.layouts.contract import Request
from flashforest.layouts.functions import Function, functions_of


@dataclass(frozen=True)
class Trial:
    compiler: Compiler
    calls: list[Function]
    rows: NDArray[Any]
    #: How many of the first rows the mean cost is taken over.
    timed: int
    #: The rows, and then room for what each call returns and writes, at `places`.
    memory: bytes
    places: dict[str, tuple[slice, slice]]
    #: A firmware, or a program for the host.
    executable: Image | Path
    #: `predict` linked alone; None on the host.
    bare: Image | None
    #: Sentences that say how this is not the code that the firmware will have.
    shortfalls: tuple[str, ...]


@dataclass(frozen=True)
class Result:
    #: None if the firmware did not finish, and then `failure` says why.
    answers: Answers | None
    failure: str = ""
    #: Of one `predict`, from its first instruction to its return. Renode counts instructions, and
    #: simavr models cycles. These three are None on the host.
    mean_instructions: float | None = None
    mean_cycles: float | None = None
    stack: int | None = None
    #: The answers of the `extra` functions, by kind.
    extra: dict[str, NDArray[Any]] = field(default_factory=dict)


def find_emulator(board: Board) -> str:
    """The name of the emulator that runs the board's code, which is installed; or nothing."""
    name = board.architecture.emulator if board.toolchain else ""
    if name:
        {"Renode": find_renode, "simavr": simavr.find_simavr}[name]()
    return name


def prepare(
    compiler: Compiler,
    request: Request,
    folder: Path,
    rows: NDArray[Any],
    work: Path,
    timed: int = 0,
    extra: Mapping[Function, str] | None = None,
) -> Trial:
    """Build, in `work`, what runs the model that is generated in `folder` on `rows`.

    The cost is taken over the first `timed` rows, or over them all if that is 0. `extra` are more
    functions to call on each row, with the C that defines each.
    """
    assert rows.dtype == request.input.dtype
    board, timed = compiler.board, timed or len(rows)
    calls = [*functions_of(request), *(extra or {})]
    work.mkdir(parents=True, exist_ok=True)
    sources = {f"flashforest-{call.kind}.c": text for call, text in (extra or {}).items()}
    memory = bytearray(rows.tobytes() + bytes(-rows.nbytes % 4))

    def reserve(words: int) -> slice:
        memory.extend(b"\xff" * (4 * words * len(rows)))  # NaN, if it is never written
        return slice(len(memory) - 4 * words * len(rows), len(memory))

    places = {c.kind: (reserve(c.returns != "void"), reserve(c.outputs)) for c in calls}
    has_own_driver = board.architecture.emulator == "simavr" and board.toolchain
    if not has_own_driver:
        sources["flashforest-harness.c"] = render(
            "device/templates/harness.c.j2",
            request=request,
            calls=calls,
            places=places,
            row_length=rows.shape[1],
            count=len(rows),
            timed=timed,
            size=len(memory),
            exchange=EXCHANGE_ADDRESS if board.toolchain else None,
        )
    for name, text in sources.items():
        (work / name).write_text(text, encoding="utf-8")
    objects = compiler.compile(folder, work, [work / n for n in sources], prefix=f"{request.name}-")
    shortfalls = (*compiler.shortfalls, *_unassembled(compiler, objects))
    bare = None
    executable: Image | Path
    if not board.toolchain:
        executable = compiler.link_program(objects, work / "harness.exe")
    else:
        bare = compiler.link(objects, [calls[0].symbol], work / "predict.elf")
        if has_own_driver:
            bare.check_fits(board)
            executable = compiler.link(objects, [c.symbol for c in calls], work / "firmware.elf")
        else:
            executable = compiler.link_firmware(objects, work / "firmware.elf")
    return Trial(compiler, calls, rows, timed, bytes(memory), places, executable, bare, shortfalls)


def _unassembled(compiler: Compiler, objects: list[Path]) -> list[str]:
    if any("FLASHFOREST_NO_ASSEMBLY" in word for word in compiler.assemble_command):
        return []
    return [
        f"these flags leave out {path.stem}, so portable C ran in place of its assembly"
        for path in objects
        if path.stem.endswith(".S") and is_empty(path)
    ]


def execute(board: Board, trials: Sequence[Trial], seconds: float = TIME_LIMIT) -> list[Result]:
    """Run the trials of one board, each for at most `seconds`."""
    if (emulator := find_emulator(board)) == "Renode":
        return _in_renode(board, trials, seconds)
    return [(_in_simavr if emulator else _on_host)(trial, seconds) for trial in trials]


def _in_renode(board: Board, trials: Sequence[Trial], seconds: float) -> list[Result]:
    runs = [
        Run(trial.executable, trial.memory, traced=trial.calls[0].symbol)
        for trial in trials
        if isinstance(trial.executable, Image)
    ]
    results = []
    for trial, outcome in zip(trials, run_firmwares(board, runs, seconds), strict=True):
        if outcome.ending == "done":
            start_empty, end_empty, start, end = outcome.marks
            # The empty function's own instruction is its return, which `predict` has too.
            mean = (end - start - (end_empty - start_empty)) / trial.timed + 1
            result = _read(trial, outcome.memory)
            results.append(replace(result, mean_instructions=mean, stack=outcome.stack))
        elif outcome.ending == "fault":
            results.append(Result(None, "the firmware faulted"))
        else:
            results.append(_too_slow(seconds))
    return results


def _in_simavr(trial: Trial, seconds: float) -> Result:
    assert isinstance(trial.executable, Image)
    deadline, runs = time.monotonic() + seconds, {}
    for call in trial.calls:
        signature, left = Signature.of(call, trial.compiler.board), deadline - time.monotonic()
        gcc = trial.compiler.link_command[0]
        try:
            runs[call.kind] = simavr.call_rows(trial.executable, signature, trial.rows, left, gcc)
        except simavr.Unfinished as error:
            return Result(None, str(error)) if time.monotonic() < deadline else _too_slow(seconds)
    result, predict = _result({kind: run.answers for kind, run in runs.items()}), runs["predict"]
    mean = float(predict.cycles[: trial.timed].mean())
    return replace(result, mean_cycles=mean, stack=predict.stack)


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
    return _read(trial, file.read_bytes())


def _too_slow(seconds: float) -> Result:
    return Result(None, f"it did not finish within {seconds:g} s (see --time-limit)")


def _read(trial: Trial, memory: bytes) -> Result:
    found = {}
    for call in trial.calls:
        returned, written = (memory[place] for place in trial.places[call.kind])
        found[call.kind] = Signature.of(call, trial.compiler.board).answers(returned, written)
    return _result(found)


def _result(found: dict[str, NDArray[Any]]) -> Result:
    public = {each.name: found.pop(each.name) for each in fields(Answers) if each.name in found}
    return Result(Answers(**public), extra=found)
