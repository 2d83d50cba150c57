"""Compiles, links and runs one converter's output on one board. Enter at `measure`."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.cache import Cache, digest, source_digest
from benchmarks.converters import Converter, Port
from benchmarks.subjects import Subject
from flashforest.boards import Board
from flashforest.device import emulator
from flashforest.device.image import Image
from flashforest.device.toolchain import Compiler, find_compiler
from flashforest.exactness import Answers, judge

FUNCTION = "model_predict"

_PEER_LEVELS = ("-Os", "-O2")
_TRIAL_ROWS = 3
_FEWEST_ROWS = 10
_MODEL_SOURCES = ("cycles/*.py", "device/emulator.py", "device/machine.py")
_LINK_SOURCES = ("templates/device/link.ld.j2", "device/image.py", "device/toolchain.py")


@dataclass(frozen=True)
class Result:
    """Cycles and instructions are for one prediction, and memory is in bytes."""

    level: str
    instructions: float
    mean: float
    worst: int
    memory_share: float
    #: The mean and the worst with a warm cache, for each flash timing; the board's usual is first.
    with_flash: dict[str, tuple[float, int]]
    cold: float
    flash: int
    ram: int
    traced: int
    judged: int
    differing: int = 0

    @property
    def warm(self) -> float:
        """The mean with the board's usual flash timing."""
        return next(iter(self.with_flash.values()))[0]


def measure(
    port: Port, converter: Converter, subject: Subject, board: Board, rows: int, cache: Cache
) -> Result:
    """The figures for the first `rows` rows."""
    levels = ("-Os",) if converter.ours else _PEER_LEVELS
    compilers = {level: find_compiler(board, level=level) for level in levels}
    returns = np.int32 if subject.classifies else np.float32
    chip = repr((board.core, board.flash_origin, board.ram_origin, board.flash_timings))
    setting = (port.rows[:rows], converter.traced, chip, source_digest(*_MODEL_SOURCES))

    def link_and_run() -> tuple[Result, Any]:
        with tempfile.TemporaryDirectory() as work:
            images = {
                level: build(port, compiler, Path(work, level), cache)
                for level, compiler in compilers.items()
            }
            linked = repr([(image.sections, image.entry, image.ram) for image in images.values()])
            return cache.get(
                "runs",
                (linked, setting),
                lambda: _run(images, board, port.rows[:rows], returns, converter),
            )

    built = [_build_key(port, compiler) for compiler in compilers.values()]
    key = (built, source_digest(*_LINK_SOURCES), setting)
    result, answers = replace(cache, may_compute=True).get("results", key, link_and_run)
    verdict = judge(subject.forest, subject.rows[:rows], Answers(answers), subject.oracle)
    return replace(result, differing=len(verdict.mismatches))


def _run(
    images: dict[str, Image], board: Board, rows: NDArray[Any], returns: Any, converter: Converter
) -> tuple[Result, Any]:
    """A peer has the cycles of its faster build, and the flash and RAM of its smaller."""

    def traced(level: str, count: int) -> emulator.Run:
        return emulator.measure(images[level].path, board, FUNCTION, rows[:count], returns)

    best, count, trials = next(iter(images)), len(rows), {}
    if not converter.ours:
        trials = {level: traced(level, _TRIAL_ROWS) for level in images}
        best = min(trials, key=lambda level: trials[level].cycles.sum())
        affordable = converter.traced // int(trials[best].instructions.mean())
        count = min(count, max(affordable, _FEWEST_ROWS))
    run = trials[best] = traced(best, count)
    answers = run.results
    if count < len(rows):
        rest = emulator.results(images[best].path, board, FUNCTION, rows[count:], returns)
        answers = np.concatenate([answers, rest])
    result = Result(
        level=best,
        instructions=float(run.instructions.mean()),
        mean=float(run.cycles.mean()),
        worst=int(run.cycles.max()),
        memory_share=run.memory_share,
        with_flash={name: (float(c.mean()), int(c.max())) for name, c in run.warm_cycles.items()},
        cold=float(run.cold_cycles[board.flash_timings[0].name].mean()),
        flash=min(image.flash for image in images.values()),
        ram=min(images[level].ram + trial.stack for level, trial in trials.items()),
        traced=len(run.cycles),
        judged=len(answers),
    )
    return result, answers


def build(port: Port, compiler: Compiler, work: Path, cache: Cache) -> Image:
    """The bare image of `model_predict`, in `work`."""
    work.mkdir(parents=True)

    def compile_all() -> dict[str, bytes]:
        for name, text in port.files.items():
            (work / name).write_text(text, encoding="utf-8")
        command = (*compiler.compile_command, *port.flags, "-I", str(work))
        objects = replace(compiler, compile_command=command).compile(work, work, work.glob("*.cpp"))
        return {path.name: path.read_bytes() for path in objects}

    objects = cache.get("objects", _build_key(port, compiler), compile_all)
    for name, content in objects.items():
        (work / name).write_bytes(content)
    return compiler.link([work / name for name in objects], [FUNCTION], work / "image.elf")


def _build_key(port: Port, compiler: Compiler) -> str:
    return digest(repr((port.files, port.flags, compiler.description, compiler.compile_command)))
