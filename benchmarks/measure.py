"""Compiles, links and runs one converter's output on one board. Enter at `measure`."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.cache import Cache, digest, source_digest
from benchmarks.converters import FUNCTION, Converter, Port
from benchmarks.results import Result
from benchmarks.subjects import Subject
from flashforest.boards import Board
from flashforest.device import emulator
from flashforest.device.image import Image
from flashforest.device.toolchain import Compiler, find_compiler
from flashforest.exactness.judge import Answers, judge

ROWS = 200

_PEER_LEVELS = ("-Os", "-O2")
_TRIAL_ROWS = 3
_FEWEST_ROWS = 10
_MODEL_SOURCES = ("cycles/*.py", "architectures/**/*.py", "device/**/*")


def measure(
    port: Port, converter: Converter, subject: Subject, board: Board, cache: Cache
) -> Result:
    levels = ("-Os",) if converter.ours else _PEER_LEVELS
    compilers = {level: find_compiler(board, level=level) for level in levels}
    rows, returns = port.rows[:ROWS], np.int32 if subject.classifies else np.float32

    def link_and_run() -> tuple[Result, Any]:
        with tempfile.TemporaryDirectory() as work:
            images, all_flash = {}, []
            for level, compiler in compilers.items():
                objects = _compiled(port, compiler, Path(work, level), cache)
                images[level] = compiler.link(objects, [FUNCTION], Path(work, f"{level}.elf"))
                all_flash += [compiler.link(objects, port.functions, Path(work, "all.elf")).flash]
            result, answers = _run(images, board, rows, returns, converter.traced)
            return replace(result, all_flash=min(all_flash)), answers

    built = [_build_key(port, compiler) for compiler in compilers.values()]
    key = (built, rows, converter.traced, repr(board), source_digest(*_MODEL_SOURCES))
    result, answers = cache.get("results", key, link_and_run)
    verdict = judge(subject.forest, subject.rows[:ROWS], Answers(answers), subject.oracle)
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
        return round(float(cycles.mean(axis=1).min()), 1), int(cycles.max(axis=1).min())

    timings = [timing.name for timing in board.flash_timings]
    mean, worst = least(run.cycles for run in runs.values())
    warm, warm_worst = least(run.warm_cycles[timings[0]] for run in runs.values())
    result = Result(
        level=level,
        mean=mean,
        worst=worst,
        memory_share=round(fastest.memory_share, 3),
        warm=warm,
        warm_worst=warm_worst,
        least_cached=least(run.warm_cycles[timings[-1]] for run in runs.values())[0],
        cold=least(run.cold_cycles[timings[0]] for run in runs.values())[0],
        flash=min(image.flash for image in images.values()),
        ram=min(images[level].ram + run.stack for level, run in runs.items()),
        traced=count,
        judged=len(answers),
    )
    return result, answers


def _compiled(port: Port, compiler: Compiler, work: Path, cache: Cache) -> list[Path]:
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
    return [work / name for name in objects]


def _build_key(port: Port, compiler: Compiler) -> str:
    return digest(repr((port.files, port.flags, compiler.description, compiler.compile_command)))
