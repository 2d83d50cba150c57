"""The models that are measured, with their rows. Enter at `SUBJECTS`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from benchmarks.cache import digest
from benchmarks.estimators import as_estimator
from flashforest.data.csv_table import Table
from flashforest.forest import Forest, Task
from flashforest.forest.input_type import InputType
from flashforest.readers import load

PAPER_FOLDER = Path(__file__).resolve().parents[2] / "shared" / "paper-forests"
PAPER_FORESTS = ("skydive", "iris", "bikesharing", "airfoil")
BOOSTED, INTEGERS, SOFT_VOTES = "boosted", "integers", "digits"


@dataclass(frozen=True, eq=False)
class Subject:
    description: str
    forest: Forest
    #: What the peers convert.
    estimator: Any
    #: What gives the right answers for `rows`, or for the first so many.
    oracle: Any
    tuning_rows: NDArray[Any]
    rows: NDArray[Any]
    input: InputType = InputType.FLOAT32

    @property
    def classifies(self) -> bool:
        return self.forest.task is Task.CLASSIFICATION

    @property
    def is_random_forest(self) -> bool:
        return isinstance(self.estimator, RandomForestClassifier | RandomForestRegressor)

    @cached_property
    def key(self) -> str:
        """A hash of the model that the peers see."""
        if not self.is_random_forest:
            return digest(bytes(self.estimator.get_booster().save_raw()))
        trees = [each.tree_ for each in self.estimator.estimators_]
        return digest([(t.children_left, t.feature, t.threshold, t.value) for t in trees])


def fitted(
    description: str,
    estimator: Any,
    data: tuple[NDArray[Any], NDArray[Any]],
    input_type: InputType = InputType.FLOAT32,
) -> Subject:
    """Train on half of the rows, and keep a quarter for tuning and a quarter for measuring."""
    X, y = data[0].astype(input_type.dtype), data[1]
    training, rest = _halves(len(X))
    estimator.set_params(random_state=0, n_jobs=1).fit(X[training], y[training])
    tuning_rows, rows = np.array_split(X[rest], 2)
    return Subject(
        description, load(estimator), estimator, estimator, tuning_rows, rows, input_type
    )


def _halves(count: int) -> list[NDArray[np.int64]]:
    return np.array_split(np.random.default_rng(0).permutation(count), 2)


def _paper_forest(name: str) -> Subject:
    forest = load(PAPER_FOLDER / f"{name}.forest.csv")
    names = list(forest.feature_names)
    table = Table(PAPER_FOLDER / f"{name}.rows.csv", [*names, "expected"]).read(names, ["expected"])
    X = table.numbers.astype(np.float32)
    tuning, measured = _halves(len(X))
    expected = np.array(table.text[0], str if forest.labels else float)[measured]
    oracle = SimpleNamespace(
        predict=lambda rows: expected[: len(rows)], predict_proba=forest.predict_proba
    )
    kind = f"{len(forest.labels)} classes" if forest.labels else "regression"
    description = f"the paper's: R randomForest, {kind}"
    return Subject(description, forest, as_estimator(forest), oracle, X[tuning], X[measured])


def clusters(rows: int, features: int, classes: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Synthetic classes that overlap."""
    X, y = datasets.make_classification(
        rows, features, n_informative=features // 2, n_classes=classes, random_state=0
    )
    return X, y


def _digits() -> Subject:
    model = RandomForestClassifier(100, max_leaf_nodes=50)
    return fitted("10 classes, impure leaves", model, datasets.load_digits(return_X_y=True))


def _deep() -> Subject:
    return fitted(
        "3 synthetic classes, full depth", RandomForestClassifier(15), clusters(2400, 12, 3)
    )


def _cancer() -> Subject:
    data = datasets.load_breast_cancer(return_X_y=True)
    return fitted("2 classes, default settings", RandomForestClassifier(), data)


def _diabetes() -> Subject:
    data = datasets.load_diabetes(return_X_y=True, scaled=False)
    return fitted("regression", RandomForestRegressor(40, max_leaf_nodes=40), data)


def _integers() -> Subject:
    X, y = clusters(1000, 8, 4)
    model = RandomForestClassifier(20)
    return fitted("4 synthetic classes, int16 inputs", model, (X * 1000, y), InputType.INT16)


def _boosted() -> Subject:
    from xgboost import XGBClassifier

    # XGBoost's float32 thresholds suit the peers best, and m2cgen needs a stated base score.
    model = XGBClassifier(n_estimators=100, max_depth=4, base_score=0.5)
    return fitted("XGBoost, 2 synthetic classes", model, clusters(3000, 16, 2))


SUBJECTS: dict[str, Callable[[], Subject]] = {
    **{name: partial(_paper_forest, name) for name in PAPER_FORESTS},
    SOFT_VOTES: _digits,
    "deep": _deep,
    "cancer": _cancer,
    "diabetes": _diabetes,
    INTEGERS: _integers,
    BOOSTED: _boosted,
}
