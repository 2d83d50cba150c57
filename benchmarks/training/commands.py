"""`flashforest train` as a whole command: from CSV, on ten times the rows, and on tiny input."""

from __future__ import annotations

import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import load_iris

from benchmarks.cache import Cache, source_digest
from benchmarks.processes import Run, run, train
from benchmarks.tables import markdown_table
from benchmarks.training import data
from benchmarks.training.peers import TREES

MIB = 1 << 20
READS_ROWS, READS_TREES, READS_MEMORY = 800_000, 10, 4 * MIB

_SCIKIT_LEARN = """
import sys, joblib, pandas
from sklearn.ensemble import RandomForestClassifier
table = pandas.read_csv(sys.argv[1])
y = table.pop("label")
joblib.dump(RandomForestClassifier(int(sys.argv[2]), random_state=0).fit(table, y), sys.argv[3])
"""


def from_csv(cache: Cache) -> str:
    """Covertype at N/M = 8, against scikit-learn with all the memory that it likes."""
    memory = 30 * MIB
    with tempfile.TemporaryDirectory() as folder:
        csv, out = _write_csv(data.load("Covertype"), folder, "%d"), Path(folder, "model")
        script = sys.executable, "-c", _SCIKIT_LEARN, csv, TREES, out
        theirs = cache.get("training-csv", TREES, lambda: run(*script))
        options = "--target", "label", "--out", out, "--trees", TREES, "--jobs", 1
        ours = cache.get("training-csv", _code(), lambda: train(csv, *options, "--memory", memory))
    floor = _floor(cache)
    rows = [
        ["pandas, scikit-learn and joblib", f"{theirs.seconds:.1f}", _mib(theirs.peak), "", ""],
        ["`flashforest train`", f"{ours.seconds:.1f}", _mib(ours.peak), *_traffic(ours)],
    ]
    return (
        markdown_table(["", "Seconds", "Peak memory", "Read", "Written"], rows, 1)
        + f"\n\nThat is {theirs.seconds / ours.seconds:.1f}x as fast, for a target of 2x. The peak "
        f"is {(ours.peak - floor) / memory:.2f} M above the floor of {_mib(floor)}, for a target "
        f"of 1.15 M. The encoded data take {_found('encoded data take', ours)}, and the model "
        f"{_found('of which', ours)}."
    )


def reads(cache: Cache) -> str:
    def measure(rows: int) -> Run:
        with tempfile.TemporaryDirectory() as folder:
            X, y = data.continuous(10 * READS_ROWS, 12)
            path = Path(folder, "rows.npy")
            np.save(path, np.column_stack([X[:rows], y[:rows]]).astype(np.float32))
            options = "--trees", READS_TREES, "--memory", READS_MEMORY, "--jobs", 1
            return train(path, "--target", -1, "--out", path.with_suffix(".forest"), *options)

    counts = READS_ROWS, 10 * READS_ROWS
    rows = []
    for count in counts:
        done = cache.get("training-reads", (count, _code()), partial(measure, count))
        rows.append([f"{count:,}", f"{done.seconds:.1f}", _mib(done.peak), *_traffic(done)])
    return markdown_table(["Rows", "Seconds", "Peak memory", "Read", "Written"], rows, 0)


def start_up(cache: Cache) -> str:
    def measure() -> list[Run]:
        with tempfile.TemporaryDirectory() as folder:
            csv = _write_csv(load_iris(return_X_y=True), folder, "%g")
            options = csv, "--target", "label", "--out", csv.with_suffix(".forest")
            ours = [train(*options, NUMBA_CACHE_DIR=folder) for _ in range(2)]
            return [*ours, run(sys.executable, "-c", _SCIKIT_LEARN, csv, 100, Path(folder, "m"))]

    titles = "The first run on a machine", "Each later run", "pandas, scikit-learn and joblib"
    runs = cache.get("training-start", _code(), measure)
    rows = [
        [title, f"{each.seconds:.1f}", _mib(each.peak)]
        for title, each in zip(titles, runs, strict=True)
    ]
    return markdown_table(["", "Seconds", "Peak memory"], rows, 1)


def _floor(cache: Cache) -> int:
    """The peak on a few rows, under a budget too small for the packer to run."""

    def measure() -> int:
        with tempfile.TemporaryDirectory() as folder:
            csv = _write_csv(load_iris(return_X_y=True), folder, "%g")
            options = "--out", csv.with_suffix(".forest"), "--trees", 1, "--memory", MIB
            return train(csv, "--target", "label", *options).peak

    return cache.get("training-floor", _code(), measure)


def _code() -> str:
    return source_digest("training/**/*.py", "commands/train*.py")


def _write_csv(table: data.Data, folder: str, spelling: str) -> Path:
    header = ",".join([*(f"x{index}" for index in range(table[0].shape[1])), "label"])
    path = Path(folder, "rows.csv")
    np.savetxt(path, np.column_stack(table), spelling, ",", header=header, comments="")
    return path


def _mib(size: int) -> str:
    return f"{size / MIB:,.1f} MiB"


def _found(words: str, done: Run) -> str:
    return str(re.findall(rf"{words} ([\d.]+ \w+)", done.output)[0])


def _traffic(done: Run) -> list[str]:
    return [_found("Read", done), _found("Written", done)]
