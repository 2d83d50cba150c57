"""The baseline's models. They are kept as files, so that a new library version moves no figure.

Delete one from `models`, and the next refresh trains it again.
"""

from pathlib import Path

import numpy as np
from sklearn import ensemble

import flashforest
from flashforest.forest.input_type import InputType
from flashforest.layouts.contract import Request

_FOLDER = Path(__file__).with_name("models")

#: The estimator, its leaves in a tree, the features, the classes (0 to regress) and the input.
SUBJECTS = {
    "hard-votes": (ensemble.RandomForestClassifier(8), None, 6, 3, "float32"),
    "soft-votes": (ensemble.RandomForestClassifier(12), 24, 16, 6, "float32"),
    "two-classes-int16": (ensemble.RandomForestClassifier(12), 24, 8, 2, "int16"),
    "regression": (ensemble.RandomForestRegressor(10), 32, 4, 0, "float32"),
    "boosted-classes": (ensemble.GradientBoostingClassifier(n_estimators=10), 8, 10, 3, "float32"),
    "boosted-uint8": (ensemble.GradientBoostingRegressor(n_estimators=30), 8, 10, 0, "uint8"),
    "anomalies": (ensemble.IsolationForest(n_estimators=10, max_samples=48), None, 5, 0, "float32"),
}


def request_for(name, board):
    """The model on a board, with typical rows that it was not trained on."""
    estimator, leaves, features, classes, input_type = SUBJECTS[name]
    random = np.random.RandomState(0)  # Unlike the newer generators, its stream is frozen.
    X = np.clip(random.normal(128, 40, (400, features)), 0, 255).astype(input_type)
    path = _FOLDER / f"{name}.forest"
    if not path.exists():
        y = np.sin(X / 50.0) @ random.normal(size=features)
        y = y.argsort().argsort() * classes // len(y) if classes else y
        estimator.set_params(random_state=0, **({"max_leaf_nodes": leaves} if leaves else {}))
        flashforest.load(estimator.fit(X[:300], y[:300])).save(path)
    return Request("model", flashforest.load(path), board, InputType(input_type), rows=X[300:])
