"""Times each way from recordings to a model that fits, each in a new process, on synthetic data.

With no filter it rewrites its table in docs/build-times.md. It needs Linux or macOS.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from tabulate import tabulate

from benchmarks.processes import FLASHFOREST, run
from flashforest import WindowFeatures

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "build-times.md"
WINDOWS = (200, 4000, 40_000)

_CHANNELS, _LENGTH = ["x", "y", "z"], 64
_MACHINES, _STATES, _WINDOWS_IN_A_RUN = 10, 5, 4
_COLUMNS = "--target state --group machine"


def _command(words: str) -> tuple[str, ...]:
    return *FLASHFOREST, *words.split()


def _python(call: str) -> tuple[str, ...]:
    start = "import flashforest, numpy; arrays = numpy.load('arrays.npz')"
    return sys.executable, "-c", f"{start}; flashforest.{call}"


CASES = {
    "`features`": _command(
        f"features logs --channels x,y,z --length {_LENGTH} {_COLUMNS} --out table.csv"
    ),
    "`WindowFeatures`": _python(
        f"WindowFeatures({_CHANNELS}, {_LENGTH}).fit_transform(arrays['samples'])"
    ),
    "`train`": _command(f"train table.csv {_COLUMNS} --jobs 1 --out full.forest"),
    "`train --flash`": _command(f"train table.csv {_COLUMNS} --flash 4KiB --out small.forest"),
    "`shrink`": _command(
        f"shrink model.joblib --data table.csv {_COLUMNS} --flash 4KiB --out small.forest"
    ),
    "`flashforest.shrink`": _python(
        "shrink('model.joblib', arrays['X'], arrays['y'], flash='4KiB').save('small.forest')"
    ),
    "`flashforest.flash_size` of that": _python("flash_size('small.forest', 'samd21')"),
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.learning", description=__doc__)
    add = parser.add_argument
    add("--windows", nargs="+", type=int, metavar="N", help="print these columns; multiples of 10")
    add("--match", default="", metavar="TEXT", help="print only rows whose title has this text")
    add("--work", type=Path, default=HERE / ".cache" / "learning", help="where the data are kept")
    options = parser.parse_args(arguments)

    counts = options.windows or WINDOWS
    folders = [_folder(options.work, count) for count in counts]
    rows = []
    for title in (title for title in CASES if options.match in title):
        # The first run after an installation compiles.
        run(*CASES[title], folder=folders[0])
        runs = [run(*CASES[title], folder=folder) for folder in folders]
        rows.append([title, *(f"{each.seconds:.1f} s, {each.peak >> 20} MiB" for each in runs)])
        print(*rows[-1], sep=" | ", file=sys.stderr)
    table = tabulate(rows, ["", *(f"{count:,} windows" for count in counts)], "pipe")
    print(table)
    if not (options.windows or options.match):
        from benchmarks.page import with_parts

        PAGE.write_bytes(with_parts(PAGE.read_text(encoding="utf-8"), {"learning": table}).encode())


def _folder(work: Path, windows: int) -> Path:
    """A folder with `logs`, their `table.csv`, the same as `arrays.npz`, and `model.joblib`."""
    folder = work / f"{windows}-windows"
    if (folder / "model.joblib").exists():
        return folder
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    samples, states = _windows(windows)
    for machine, own in enumerate(np.split(np.arange(windows), _MACHINES)):
        rows = samples[own].reshape(-1, len(_CHANNELS))
        rows = np.c_[rows, states[own].repeat(_LENGTH), np.full(len(rows), machine)]
        path = folder / "logs" / f"{machine}.csv"
        np.savetxt(path, rows, "%d", ",", header="x,y,z,state,machine", comments="")
    run(*CASES["`features`"], folder=folder)
    transformer = WindowFeatures(_CHANNELS, _LENGTH).set_output(transform="pandas")
    X = transformer.fit_transform(samples)
    np.savez(folder / "arrays.npz", samples=samples, X=X, y=states)
    joblib.dump(RandomForestClassifier(random_state=0).fit(X, states), folder / "model.joblib")
    return folder


def _windows(count: int) -> tuple[NDArray[np.int16], NDArray[Any]]:
    """A state has its own offset, swing and noise on each channel. They vary enough to overlap."""
    random = np.random.default_rng(0)
    levels = random.uniform(200, 600, (3, _STATES, 1, len(_CHANNELS)))
    states = np.arange(count) // _WINDOWS_IN_A_RUN % _STATES
    shape = count, 1, len(_CHANNELS)
    offset, swing, noise = levels[:, states] * random.lognormal(0, 0.35, (3, *shape))
    angle = np.arange(_LENGTH)[:, None] * random.uniform(0.2, 0.8, shape)
    return random.normal(offset + swing * np.sin(angle), noise).astype(np.int16), states


if __name__ == "__main__":
    main()
