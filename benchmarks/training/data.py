"""The data sets: the paper's three from ../shared, and generated ones."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import make_classification, make_friedman1

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "training-data"
PAPER_SETS = ("Covertype", "Adult", "Wearable")
SETS = (*PAPER_SETS, "Continuous", "Regression")

Data = tuple[NDArray[np.float32], NDArray[Any]]


def load(name: str) -> Data:
    if name in PAPER_SETS:
        arrays = np.load(FOLDER / f"{name.lower()}.npz")
        return arrays["X"], arrays["y"]
    if name == "Continuous":
        return continuous(100_000, 20)
    X, y = make_friedman1(50_000, 10, noise=1.0, random_state=0)
    return X.astype(np.float32), y


def continuous(rows: int, features: int) -> Data:
    X, y = make_classification(
        rows, features, n_informative=features // 2, n_classes=4, random_state=0
    )
    return X.astype(np.float32), y


def split(data: Data) -> tuple[Data, Data]:
    """Four fifths of the rows to train on, in their first order, and the rest to test."""
    X, y = data
    is_test = np.random.default_rng(0).permutation(len(y)) < len(y) // 5
    return (X[~is_test], y[~is_test]), (X[is_test], y[is_test])
