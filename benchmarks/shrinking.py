"""The score that `shrink` gets from each size, against a search by hand.

`python -m benchmarks.shrinking [DATA...]` prints the table in docs/shrinking.md. It reads the data
sets and `by-hand.csv` in ../shared/shrinking, or in the folder that `SHRINKING_DATA` names.
"""

from __future__ import annotations

import csv
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import flashforest
from flashforest.boards import find_board
from flashforest.device import emulator
from flashforest.device.toolchain import find_compiler
from flashforest.exactness.judge import Answers, judge
from flashforest.forest import Forest
from flashforest.shrinking.examples import Examples
from flashforest.shrinking.shrinker import Shrinker

FOLDER = Path(os.environ.get("SHRINKING_DATA") or Path(__file__).parents[2] / "shared/shrinking")
#: Gains are averaged over all but the last.
SIZES = (2 << 10, 4 << 10, 8 << 10, 32 << 10)
_TRACED_ROWS = 50


def linked(forest: Forest, rows: NDArray[np.float32]) -> tuple[int, float]:
    """Flash and mean modelled cycles on SAMD21, for a default build."""
    board = find_board("samd21")
    with tempfile.TemporaryDirectory() as scratch:
        work, returns = Path(scratch), np.int32 if forest.labels else np.float32
        flashforest.build(forest, work / "source", board="samd21")
        image = find_compiler(board).build(work / "source", ["model_predict"], work)
        run = emulator.measure(image.path, board, "model_predict", rows, returns)
    verdict = judge(forest, rows, Answers(run.results))
    assert not len(verdict.mismatches), str(verdict)
    return image.flash, float(run.cycles.mean())


def by_hand(name: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """The baseline's scores, and the logarithms of their flash."""
    with (FOLDER / "by-hand.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["data"] == name]
    scores, flash = ([float(row[key]) for row in rows] for key in ("score", "flash"))
    return np.array(scores), np.log(flash)


def measure(name: str) -> list[float]:
    """Print a row for each size, and return the gains."""
    data = np.load(FOLDER / f"{name}.npz")
    kind = RandomForestRegressor if data["y"].dtype.kind == "f" else RandomForestClassifier
    model = flashforest.load(kind(random_state=0).fit(data["X"], data["y"]))

    def examples(X: NDArray[Any], y: NDArray[Any]) -> Examples:
        truth = np.searchsorted(model.labels, y) if model.labels else y[:, None].astype(float)
        return Examples(X.astype(np.float32), truth)

    # The sizes share one teacher, as separate runs would get, and each is charged for its time.
    stages: dict[str, float] = {}
    start, tested = time.process_time(), examples(data["X_test"], data["y_test"])
    shrinker = Shrinker(
        model,
        examples(data["X"], data["y"]),
        progress=lambda stage, *_: stages.setdefault(stage, time.process_time()),  # type: ignore[arg-type]
    )
    (scores, log_flash), original, gains = by_hand(name), tested.score(model, model), []
    for size in SIZES:
        forest = shrinker.within(size)
        seconds = stages[""] - start + time.process_time() - max(stages.values())
        score = tested.score(forest, model)
        flash, cycles = linked(forest, tested.X[:_TRACED_ROWS])
        assert flash <= size
        gains.append(float(np.exp(np.interp(score.value, scores, log_flash))) / size)
        baseline = np.interp(np.log(size), log_flash, scores)
        cells = [
            f"{name}, {original.text}" if size == SIZES[0] else "",
            f"{size >> 10} KiB",
            f"{flash:,}",
            score.text,
            f"{baseline:.2%}" if model.labels else f"{baseline:.4f}",
            f"{'over ' * bool(score.value > scores[-1])}{gains[-1]:.1f}" * (size != SIZES[-1]),
            f"{cycles:,.0f}",
            f"{seconds:.0f}",
        ]
        print("|", " | ".join(cells), "|", flush=True)
    return gains[:-1]


def main(names: list[str]) -> None:
    if not FOLDER.is_dir():
        print(f"Skipped: {FOLDER} is absent")
        return
    print("| Data and forest | Size | Linked | Score | By hand | Gain | Cycles | Seconds |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    names = names or sorted(path.stem for path in FOLDER.glob("*.npz"))
    gains = [gain for name in names for gain in measure(name)]
    print(f"\nGain: {geometric_mean(gains):.2f} by geometric mean, and {min(gains):.2f} at least.")


if __name__ == "__main__":
    main(sys.argv[1:])
