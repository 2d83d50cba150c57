"""The models that are measured, with their rows. Enter at `SUBJECTS`."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from benchmarks.estimators import as_estimator
from flashforest.data.csv_table import Table
from flashforest.forest import Forest, Task
from flashforest.forest.input_type import InputType
from flashforest.readers import load
from flashforest.shrinking.in_python import shrink

PAPER_FOLDER = Path(
    os.environ.get("PAPER_FORESTS") or Path(__file__).resolve().parents[2] / "shared/paper-forests"
)

Data = tuple[NDArray[Any], NDArray[Any]]


class Group(Enum):
    ORDINARY = "Ordinary forests"
    FURTHER = "Further ordinary forests"
    VARIED = "Forests of other shapes"
    PAPER = "The paper's forests"


@dataclass(frozen=True, eq=False)
class Subject:
    forest: Forest
    #: What the peers convert; None for a forest that no library made.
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
        """A hash of the model that the peers see, and of the rows that they are measured on."""
        if self.is_random_forest:
            trees = [each.tree_ for each in self.estimator.estimators_]
            arrays = [a for t in trees for a in (t.children_left, t.feature, t.threshold, t.value)]
            model = b"".join(array.tobytes() for array in arrays)
        elif self.estimator is None:
            forest = self.forest
            arrays = [forest.left, forest.feature, forest.threshold, forest.leaves]
            model = b"".join(array.tobytes() for array in arrays)
        elif hasattr(self.estimator, "booster_"):
            model = self.estimator.booster_.model_to_string().encode()
        else:
            model = bytes(self.estimator.get_booster().save_raw())
        return hashlib.sha256(model + self.rows.tobytes()).hexdigest()[:8]


class Recipe(NamedTuple):
    group: Group
    description: str
    make: Callable[[], Subject]


def fitted(estimator: Any, data: Data, input_type: InputType = InputType.FLOAT32) -> Subject:
    """Train on half of the rows, and keep a quarter for tuning and a quarter for measuring."""
    X, y = data[0].astype(input_type.dtype), data[1]
    training, rest = _halves(len(X))
    estimator.set_params(random_state=0, n_jobs=1).fit(X[training], y[training])
    tuning_rows, rows = np.array_split(X[rest], 2)
    return Subject(load(estimator), estimator, estimator, tuning_rows, rows, input_type)


def _shrunk(estimator: Any, data: Data, flash: str) -> Subject:
    whole, training = fitted(estimator, data), _halves(len(data[0]))[0]
    forest = shrink(estimator, data[0][training], data[1][training], flash=flash)
    return replace(whole, forest=forest, estimator=None, oracle=forest)


def _halves(count: int) -> list[NDArray[np.int64]]:
    return np.array_split(np.random.default_rng(0).permutation(count), 2)


def _paper_forest(name: str) -> Subject:
    forest = load(min(PAPER_FOLDER.glob(f"{name}*.csv")))
    names, rows = list(forest.feature_names), PAPER_FOLDER / f"{name}.rows.csv"
    if rows.is_file():
        table = Table(rows, [*names, "expected"]).read(names, ["expected"])
        X = table.numbers.astype(np.float32)
        expected = np.array(table.text[0], str if forest.labels else float)
    else:
        X = _rows_among_thresholds(forest, 800)
        expected = forest.predict(X)
    tuning, measured = _halves(len(X))
    oracle = SimpleNamespace(
        predict=lambda rows: expected[measured][: len(rows)], predict_proba=forest.predict_proba
    )
    return Subject(forest, as_estimator(forest), oracle, X[tuning], X[measured])


def _rows_among_thresholds(forest: Forest, count: int) -> NDArray[np.float32]:
    shares = np.random.default_rng(0).random((len(forest.feature_names), count))
    thresholds = (forest.threshold[forest.feature == feature] for feature in range(len(shares)))
    return np.stack(list(map(np.quantile, thresholds, shares)), axis=1).astype(np.float32)


def clusters(rows: int, features: int, classes: int, **shape: Any) -> Data:
    """Synthetic classes that overlap."""
    shape = {"n_informative": features // 2, "random_state": 0} | shape
    X, y = datasets.make_classification(rows, features, n_classes=classes, **shape)
    return X, y


def _apart(rows: int, features: int, classes: int, gap: float) -> Data:
    return clusters(rows, features, classes, n_clusters_per_class=1, class_sep=gap)


def _letters() -> Data:
    """Like the measurements of printed letters: 26 classes, and features of a few whole values."""
    X, y = clusters(12_000, 16, 26, n_informative=14, n_clusters_per_class=1, class_sep=2.5)
    return np.round(X).clip(-8, 7) + 8, y


def _integers() -> Subject:
    X, y = clusters(1000, 8, 4)
    return fitted(RandomForestClassifier(20), (X * 1000, y), InputType.INT16)


def _friedman(rows: int, features: int) -> Data:
    X, y = datasets.make_friedman1(rows, features, noise=1, random_state=0)
    return X, y


def _xgboost(**settings: Any) -> Any:
    from xgboost import XGBClassifier

    return XGBClassifier(**settings)


def _lightgbm() -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(verbose=-1)


_classifier, _regressor = RandomForestClassifier, RandomForestRegressor
_digits = partial(datasets.load_digits, return_X_y=True)
_cancer = partial(datasets.load_breast_cancer, return_X_y=True)
_diabetes = partial(datasets.load_diabetes, return_X_y=True, scaled=False)
_wine = partial(datasets.load_wine, return_X_y=True)

SUBJECTS = {
    "pure": Recipe(
        Group.ORDINARY,
        "12 full trees, 10 classes, 64 features",
        lambda: fitted(_classifier(12), _digits()),
    ),
    "letters": Recipe(
        Group.ORDINARY,
        "15 trees of 120 leaves, 26 classes, 16 features",
        lambda: fitted(_classifier(15, max_leaf_nodes=120), _letters()),
    ),
    "wide": Recipe(
        Group.ORDINARY,
        "20 trees of depth 6, 3 classes, 48 features",
        lambda: fitted(_classifier(20, max_depth=6), clusters(4000, 48, 3)),
    ),
    "friedman": Recipe(
        Group.ORDINARY,
        "20 regression trees of depth 6, 10 features",
        lambda: fitted(_regressor(20, max_depth=6), _friedman(3000, 10)),
    ),
    "xgboost-3": Recipe(
        Group.ORDINARY,
        "XGBoost's defaults, 3 classes, 12 features",
        lambda: fitted(_xgboost(), _apart(800, 12, 3, 1.5)),
    ),
    "lightgbm-2": Recipe(
        Group.ORDINARY,
        "LightGBM's defaults, 2 classes, 30 features",
        lambda: fitted(_lightgbm(), _cancer()),
    ),
    "shrunk-10": Recipe(
        Group.ORDINARY,
        "`shrink` to 4 KiB, 10 classes, 64 features",
        lambda: _shrunk(_classifier(30), _digits(), "4KiB"),
    ),
    "widest": Recipe(
        Group.FURTHER,
        "10 trees with at least 8 rows in a leaf, 5 classes, 64 features",
        lambda: fitted(_classifier(10, min_samples_leaf=8), _apart(3000, 64, 5, 2)),
    ),
    "shallow": Recipe(
        Group.FURTHER,
        "30 trees of depth 6, 10 classes, 64 features",
        lambda: fitted(_classifier(30, max_depth=6), _digits()),
    ),
    "gestures": Recipe(
        Group.FURTHER,
        "16 trees of depth 8, 12 classes, 24 features",
        lambda: fitted(_classifier(16, max_depth=8), _apart(3000, 24, 12, 2)),
    ),
    "progress": Recipe(
        Group.FURTHER,
        "25 regression trees with at least 3 rows in a leaf, 10 features",
        lambda: fitted(_regressor(25, min_samples_leaf=3), _diabetes()),
    ),
    "xgboost-2": Recipe(
        Group.FURTHER,
        "XGBoost's defaults, 2 classes, 20 features",
        lambda: fitted(_xgboost(), clusters(1600, 20, 2)),
    ),
    "lightgbm-3": Recipe(
        Group.FURTHER,
        "LightGBM's defaults, 3 classes, 13 features",
        lambda: fitted(_lightgbm(), _wine()),
    ),
    "shrunk": Recipe(
        Group.FURTHER,
        "`shrink` to 3 KiB, regression, 10 features",
        lambda: _shrunk(_regressor(20, max_depth=8), _friedman(2000, 10), "3KiB"),
    ),
    "digits": Recipe(
        Group.VARIED,
        "100 trees of 50 leaves, 10 classes, 64 features",
        lambda: fitted(_classifier(100, max_leaf_nodes=50), _digits()),
    ),
    "deep": Recipe(
        Group.VARIED,
        "15 full trees, 3 classes, 12 features",
        lambda: fitted(_classifier(15), clusters(2400, 12, 3)),
    ),
    "cancer": Recipe(
        Group.VARIED,
        "100 full trees, 2 classes, 30 features",
        lambda: fitted(_classifier(), _cancer()),
    ),
    "diabetes": Recipe(
        Group.VARIED,
        "40 regression trees of 40 leaves, 10 features",
        lambda: fitted(_regressor(40, max_leaf_nodes=40), _diabetes()),
    ),
    "integers": Recipe(Group.VARIED, "20 full trees, 4 classes, 8 int16 features", _integers),
    "boosted": Recipe(
        Group.VARIED,
        "100 XGBoost trees of depth 4, 2 classes, 16 features",
        # m2cgen needs a stated base score.
        lambda: fitted(
            _xgboost(n_estimators=100, max_depth=4, base_score=0.5), clusters(3000, 16, 2)
        ),
    ),
    **{
        name: Recipe(Group.PAPER, f"100 trees, {kind}", partial(_paper_forest, name))
        for name, kind in (
            ("skydive", "8 classes, 5 features"),
            ("iris", "3 classes, 4 features"),
            ("bikesharing", "regression, 8 features"),
            ("airfoil", "regression, 5 features"),
        )
    },
}
