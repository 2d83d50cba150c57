"""Compiles, links and runs one converter's output on one board. Enter at `measure`."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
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
from flashforest.exactness.judge import Answers, judge

FUNCTION = "model_predict"

_PEER_LEVELS = ("-Os", "-O2")
_TRIAL_ROWS = 3
_FEWEST_ROWS = 10
_MODEL_SOURCES = ("cycles/*.py", "device/emulator.py", "device/machine.py")
_LINK_SOURCES = ("device/templates/link.ld.j2", "device/image.py", "device/toolchain.py")


@dataclass(frozen=True)
class Result:
    """Cycles are for one prediction, and memory is in bytes."""

    level: str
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
    setting = (port.rows[:rows], levels, converter.traced, chip, source_digest(*_MODEL_SOURCES))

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
                lambda: _run(images, board, port.rows[:rows], returns, converter.traced),
            )

    built = [_build_key(port, compiler) for compiler in compilers.values()]
    key = (built, source_digest(*_LINK_SOURCES), setting)
    result, answers = replace(cache, may_compute=True).get("results", key, link_and_run)
    verdict = judge(subject.forest, subject.rows[:rows], Answers(answers), subject.oracle)
    return replace(result, differing=len(verdict.mismatches))


def _run(
    images: dict[str, Image], board: Board, rows: NDArray[Any], returns: Any, traced: int | None
) -> tuple[Result, Any]:
    """The figures and the answers. Each figure is that of the build which is best at it."""

    def trace(image: Image, count: int) -> emulator.Run:
        return emulator.measure(image.path, board, FUNCTION, rows[:count], returns)

    count = len(rows)
    if traced:
        usual = trace(images["-Os"], _TRIAL_ROWS).instructions.mean()
        count = min(count, max(int(traced / usual), _FEWEST_ROWS))
    runs = {level: trace(image, count) for level, image in images.items()}
    level, fastest = min(runs.items(), key=lambda item: item[1].cycles.sum())
    answers = fastest.results
    if count < len(rows):
        rest = emulator.results(images[level].path, board, FUNCTION, rows[count:], returns)
        answers = np.concatenate([answers, rest])

    def least(each_build: Iterable[NDArray[np.int64]]) -> tuple[float, int]:
        cycles = np.array(list(each_build))
        return float(cycles.mean(axis=1).min()), int(cycles.max(axis=1).min())

    timings = [timing.name for timing in board.flash_timings]
    mean, worst = least(run.cycles for run in runs.values())
    result = Result(
        level=level,
        mean=mean,
        worst=worst,
        memory_share=fastest.memory_share,
        with_flash={name: least(r.warm_cycles[name] for r in runs.values()) for name in timings},
        cold=least(run.cold_cycles[timings[0]] for run in runs.values())[0],
        flash=min(image.flash for image in images.values()),
        ram=min(images[level].ram + run.stack for level, run in runs.items()),
        traced=count,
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
