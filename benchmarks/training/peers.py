"""Training with enough memory, against scikit-learn, ranger and scikit-learn-intelex."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.cache import Cache, source_digest
from benchmarks.processes import run
from benchmarks.tables import markdown_table
from benchmarks.training import data

HERE = Path(__file__).parent
TREES = 25
#: A score moves by about 0.15 points with the seed. The peers are too slow to repeat.
OUR_SEEDS = 4
#: A score may be this far below the peer's.
SCORE_SLACK = 0.003
#: How many times as fast as each peer we aim to be, on Covertype and Adult. Elsewhere it is 1.
AIMS = {"scikit-learn": 3, "ranger": 3, "scikit-learn-intelex": 2}


class Fit(NamedTuple):
    version: str
    seconds: float
    score: float


def comparison(names: Sequence[str], intelex_python: str, cache: Cache) -> str:
    pythons = {"scikit-learn-intelex": intelex_python}
    checks = {
        "scikit-learn": [sys.executable, "-c", ""],
        "ranger": ["Rscript", "-e", "library(ranger)"],
        "scikit-learn-intelex": [intelex_python, "-c", "import sklearnex"],
    }
    peers = [peer for peer, check in checks.items() if _succeeds(check)]
    for peer in checks.keys() - peers:
        print(f"Skipped {peer}, which is not installed.", file=sys.stderr)

    def fit(trainer: str, name: str) -> Fit:
        code = trainer.startswith("flashforest") and source_digest("training/**/*.py")
        measure = partial(_fit, trainer, name, pythons.get(trainer, sys.executable))
        return cache.get("training-fit", (trainer, name, TREES, code), measure)

    rows = []
    for name in names:
        for peer in peers:
            theirs, ours, setting = fit(peer, name), fit("flashforest", name), ""
            for other in (" (s)", " (d)"):
                if ours.score < theirs.score - SCORE_SLACK:
                    ours, setting = fit(f"flashforest{other}", name), other
            ratio, aim = theirs.seconds / ours.seconds, AIMS[peer] if name in data.SETS[:2] else 1
            is_met = ratio >= aim and ours.score >= theirs.score - SCORE_SLACK
            rows.append(
                [
                    *(name, f"{peer} {theirs.version}", f"{theirs.seconds:.2f}"),
                    *(f"{theirs.score:.2%}", f"{ours.seconds:.2f}{setting}", f"{ours.score:.2%}"),
                    *(f"{ratio:.1f}x", f"{aim}x, {'met' if is_met else 'missed'}"),
                ]
            )
    headers = ["Data", "Peer", "Its seconds", "Its score", "Our seconds", "Our score", "Speed"]
    return markdown_table([*headers, "Target"], rows, 2)


def _succeeds(command: list[str]) -> bool:
    if not shutil.which(command[0]):
        return False
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def _fit(trainer: str, name: str, python: str) -> Fit:
    parts = data.split(data.load(name))
    with tempfile.TemporaryDirectory() as folder:
        for file, part in zip(("train", "test"), parts, strict=True):
            np.column_stack(part).astype(np.float64).tofile(Path(folder, file))
        script = [python, HERE / "fit.py", trainer]
        if trainer == "ranger":
            script = ["Rscript", HERE / "fit.R"]
        task = "Regressor" if name == "Regression" else "Classifier"
        seeds = OUR_SEEDS if trainer.startswith("flashforest") else 1
        done = run(*script, folder, TREES, parts[0][0].shape[1], task, seeds)
    version, *figures = done.output.split()
    return Fit(version, *map(float, figures))
