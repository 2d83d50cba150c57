"""Awkward tables for the trainer, and short ways to train on them."""

import numpy as np

from flashforest.forest import Task
from flashforest.training.settings import Recipe, Resources
from flashforest.training.sources import Arrays
from flashforest.training.trainer import Training

#: A little above the least budget for the tables made here.
SMALL_BUDGET = 560 << 10


def awkward_table(seed, rows, classes):
    """Every kind of feature, and a noisy target. 0 classes is a regression."""
    random = np.random.default_rng(seed)

    def with_gaps(values, share):
        return np.where(random.random(rows) < share, np.nan, values)

    columns = [
        random.normal(size=rows),
        with_gaps(random.normal(size=rows), 0.2),
        random.integers(0, 2, rows),
        random.integers(-20, 20, rows),
        with_gaps(random.integers(0, 3, rows), 0.3),
        random.choice([-1, 1], rows) * 10.0 ** random.uniform(-30, 30, rows),
        np.sort(random.random(rows)),
        with_gaps(np.ones(rows), 0.5),
        np.full(rows, 7.0),
        np.full(rows, np.nan),
    ]
    X = np.stack(columns, axis=1).astype(np.float32)
    ranks = X[:, :8].argsort(axis=0, kind="stable").argsort(axis=0) / rows
    signal = np.sin(ranks * random.uniform(1, 6, 8)) @ random.normal(size=8)
    signal += random.normal(0, 0.2, rows)
    if not classes:
        return X, signal
    return X, np.searchsorted(np.quantile(signal, np.arange(1, classes) / classes), signal)


def grown(X, y, recipe=None, weights=None, **resources):
    task = Task.REGRESSION if y.dtype.kind == "f" else Task.CLASSIFICATION
    rows = Arrays(X, y, None, weights)
    training = Training(rows, task, recipe or Recipe(), Resources(**resources))
    training.grow()
    return training


def write_csv(path, X, y):
    """Columns x0, x1... and y. NaN is an empty cell."""
    lines = [",".join([*(f"x{index}" for index in range(X.shape[1])), "y"])]
    for row, target in zip(X.tolist(), y.tolist(), strict=True):
        lines.append(",".join([*(repr(cell) if cell == cell else "" for cell in row), str(target)]))
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path
