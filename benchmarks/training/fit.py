"""Fits one Python trainer, and prints its version, its mean CPU seconds and its mean test score.

It is a script, so that it can run in an environment that has nothing but the peer.
Usage: fit.py TRAINER FOLDER TREES FEATURES TASK SEEDS
"""

from __future__ import annotations

import sys
import time
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import numpy as np

#: The package, the module, how its classes' names start, and the arguments.
TRAINERS = {
    "scikit-learn": ("scikit-learn", "sklearn.ensemble", "RandomForest", {}),
    "scikit-learn-intelex": ("scikit-learn-intelex", "sklearnex.ensemble", "RandomForest", {}),
    "flashforest": ("flashforest", "flashforest", "Rafio", {}),
    "flashforest (s)": ("flashforest", "flashforest", "Rafio", {"skip_constant_features": True}),
    "flashforest (d)": ("flashforest", "flashforest", "Rafio", {"max_depth": 16}),
}


def main(trainer: str, folder: str, trees: str, features: str, task: str, seeds: str) -> None:
    package, module, family, arguments = TRAINERS[trainer]
    train, test = (
        np.fromfile(Path(folder, part)).reshape(-1, int(features) + 1) for part in ("train", "test")
    )
    X, y = train[:, :-1].astype(np.float32), train[:, -1].copy()
    kind = getattr(import_module(module), family + task)
    model = kind(int(trees), n_jobs=1, random_state=0, **arguments)
    model.fit(X[:1000], y[:1000])  # Libraries load parts of themselves on first use.
    figures = []
    for seed in range(int(seeds)):
        began = time.process_time()
        model.set_params(random_state=seed).fit(X, y)
        seconds = time.process_time() - began
        figures.append((seconds, model.score(test[:, :-1].astype(np.float32), test[:, -1])))
    print(version(package), *np.mean(figures, axis=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
