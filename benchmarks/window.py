"""Cycles from raw samples to a class, against C written by hand: python -m benchmarks.window

The data are the smartwatch recordings of samples/models. Cycles are modelled, with memory that
never waits. The C by hand gets the better of -Os and -O2, and flashforest gets -Os.
"""

from __future__ import annotations

import argparse
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import jinja2
import numpy as np
from numpy.typing import NDArray
from samples.models.watch import SCALE, recordings
from sklearn.ensemble import RandomForestClassifier
from tabulate import tabulate

import flashforest
from flashforest.boards import Board, find_board
from flashforest.building.generation import write_folder
from flashforest.device import emulator
from flashforest.device.toolchain import find_compiler
from flashforest.forest.input_type import InputType
from flashforest.forest.window import Window
from flashforest.layouts.contract import Request
from flashforest.window.statistics import BASIC, feature_names

BOARDS = ("samd21", "samd51", "rp2350-arm", "rp2350-riscv")
_FOUR = ("mean", "std", "min", "max")
_FIFO_SAMPLES = 32
#: Functions of the template, and their headings.
_STREAMS = {"steps": "Step by step", "blocks": "Blocks of 32", "singly": "One by one"}
_BY_HAND = Path(__file__).with_suffix(".c.j2")


@dataclass(frozen=True)
class Subject:
    channels: tuple[str, ...]
    length: int
    statistics: tuple[str, ...]
    trees: int
    leaves: int


SUBJECTS = {
    "sample": Subject(("ax", "ay", "az"), 200, _FOUR, 20, 32),
    "seven": Subject(("ax", "ay", "az"), 128, BASIC, 10, 64),
    "one-axis": Subject(("ay",), 256, BASIC, 10, 32),
    "six-axis": Subject(("ax", "ay", "az", "gx", "gy", "gz"), 100, _FOUR, 30, 32),
}


def trained(subject: Subject, count: int) -> tuple[Request, NDArray[Any], NDArray[Any]]:
    """The model, `count` windows from people it has not seen, and scikit-learn's answers."""
    table, length = recordings(), subject.length
    window = Window(subject.channels, length, length // 2, scales=(SCALE,) * len(subject.channels))
    windows, labels, people = [], [], []
    for (_, exercise, person), part in table.groupby(["session", "exercise", "person"]):
        counts = np.clip(np.rint(part[list(subject.channels)].to_numpy() / SCALE), -32768, 32767)
        for start in range(0, len(counts) - length, length):
            windows.append(counts[start : start + length])
            labels.append(exercise)
            people.append(person)
    samples, unseen = np.array(windows, np.int16), np.array(people) > 8
    of = {"range": np.ptp, "rms": lambda x, axis: np.sqrt(np.mean(x * x, axis))}
    columns = [(of.get(s) or getattr(np, s))(samples * SCALE, axis=1) for s in subject.statistics]
    features = np.stack(columns, axis=2).reshape(len(samples), -1)
    model = RandomForestClassifier(subject.trees, max_leaf_nodes=subject.leaves, random_state=0)
    model.fit(features[~unseen], np.unique(labels, return_inverse=True)[1][~unseen])
    names = tuple(feature_names(subject.channels, subject.statistics))
    forest = replace(flashforest.load(model), feature_names=names, window=window)
    chosen = np.flatnonzero(unseen)[np.arange(count) * unseen.sum() // count]
    request = Request("window", forest, find_board("generic"), InputType.INT16)
    return request, samples[chosen].reshape(count, -1), model.predict(features[chosen])


def cycles(
    subject: Subject, request: Request, layout: str, rows: NDArray[Any], answers: NDArray[Any]
) -> dict[str, float]:
    """The mean for one prediction, by each way of making it."""
    plain = Request("plain", replace(request.forest, window=None), request.board)
    by_hand = jinja2.Template(_BY_HAND.read_text(), trim_blocks=True).render(
        length=subject.length,
        channels=len(subject.channels),
        statistics=subject.statistics,
        scale=SCALE,
        block=_FIFO_SAMPLES,
    )
    found: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as scratch:
        source, work = Path(scratch, "source"), Path(scratch, "work")
        write_folder(request, layout, source)
        write_folder(plain, layout, Path(scratch, "plain"))
        for file in Path(scratch, "plain").glob("[!.]*"):
            file.replace(source / file.name)
        (source / "by-hand.c").write_text(by_hand)
        for level in ("-Os", "-O2"):
            ours = ("window_predict", *_STREAMS) if level == "-Os" else ()
            ways = ("obvious", "careful", *ours)
            compiler = find_compiler(request.board, level=level, extra=["-fno-math-errno"])
            wanted = (f for f in source.glob("*.[cS]") if "self-test" not in f.name)
            files = [f for f in wanted if ours or not f.name.startswith("window")]
            work.mkdir(exist_ok=True)
            objects = [compiler.compile_file(file, work, source) for file in files]
            image = compiler.link(objects, ways, work / "image.elf")
            for way in ways:
                mean = _mean_cycles(image.path, request.board, way, rows, answers)
                found[way] = min(found.get(way, mean), mean)
    return found


def _mean_cycles(
    elf: Path, board: Board, way: str, rows: NDArray[Any], answers: NDArray[Any]
) -> float:
    if way in _STREAMS:
        # Each window goes in as two steps, so every second answer is for one of them.
        run = emulator.measure(elf, board, way, rows.reshape(2 * len(rows), -1))
        assert (run.results[1::2] == answers).all(), way
        return float(run.cycles[1:].mean())
    some = slice(2) if way == "obvious" and not board.has_fpu else slice(None)
    run = emulator.measure(elf, board, way, rows[some])
    assert way != "window_predict" or (run.results == answers).all()
    return float(run.cycles.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subject", action="append", choices=SUBJECTS)
    parser.add_argument("--board", action="append", choices=BOARDS)
    parser.add_argument("--layout", default="packed", choices=("packed", "code"))
    parser.add_argument("--windows", type=int, default=14)
    options = parser.parse_args()
    headers = ["Model", "Board", "Window", "Careful C", "Obvious C", *_STREAMS.values()]
    table = []
    for name in options.subject or SUBJECTS:
        request, rows, answers = trained(SUBJECTS[name], options.windows)
        gains = []
        for board in options.board or BOARDS:
            on_board = replace(request, board=find_board(board))
            found = cycles(SUBJECTS[name], on_board, options.layout, rows, answers)
            own = found["window_predict"]
            gains.append(found["careful"] / own)
            ratios = [found[way] / own for way in ("careful", "obvious", *_STREAMS)]
            table.append([name, board, f"{own:,.0f}", *(f"{ratio:.2f}x" for ratio in ratios)])
        table.append([name, "geometric mean", "", f"{geometric_mean(gains):.2f}x"])
    print(tabulate(table, headers, "pipe", disable_numparse=True))


if __name__ == "__main__":
    main()
