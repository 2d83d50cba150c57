"""Inputs that other converters get wrong, through `Forest` and generated C, against the library."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble as e
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from flashforest import load
from flashforest.boards import find_board
from flashforest.exactness.probes import probe_rows
from flashforest.forest import Task
from flashforest.forest.input_type import InputType
from flashforest.layouts.contract import Request
from support.host import build_on_host
from support.scikit import assert_agrees, spelt, table

pytestmark = pytest.mark.filterwarnings("ignore:The number of unique classes")

X, VALUE, THREE = table()
GAPS = table(missing=0.2)[0]
FEW = {"n_estimators": 5, "random_state": 0}
AWKWARD = np.array(['say "hi"', "élan vital", "*/ ??/\\"])
UNIFORM = np.random.default_rng(0).random((600, 300))


def classifier(**settings):
    return e.RandomForestClassifier(**FEW | settings)


def regressor(**settings):
    return e.RandomForestRegressor(**FEW | settings)


def histogram(kind, **settings):
    return kind(max_iter=6, min_samples_leaf=5, **settings)


#: The estimator, its rows and its target. Every case is also probed on and beside thresholds.
CASES = {
    "features in 0..1": lambda: (classifier(), UNIFORM[:200, :3], UNIFORM[:200, 0] > 0.4),
    "flags": lambda: (classifier(), (X > 1) * 1.0, THREE),
    "soft votes": lambda: (classifier(n_estimators=20, max_depth=4), *load_digits(return_X_y=True)),
    "tied whole votes": lambda: (classifier(n_estimators=4), X, np.arange(200) % 3),
    "NaN in training": lambda: (classifier(), GAPS, np.isnan(GAPS[:, 0]) * 3 + THREE),
    "300 trees": lambda: (classifier(n_estimators=300), X[:12], THREE[:12]),
    "300 features": lambda: (classifier(), UNIFORM[:200], UNIFORM[:200, 280:].argmax(axis=1) % 3),
    "279 classes": lambda: (classifier(n_estimators=2), UNIFORM[:, :2], np.arange(600) % 279),
    "70,000 nodes": lambda: (e.ExtraTreesRegressor(**FEW), *table(7100)[:2]),
    "one-leaf trees": lambda: (classifier(), X * 0, THREE),
    "some one-leaf trees": lambda: (classifier(n_estimators=12), X[:4], [0, 0, 0, 1]),
    "one feature": lambda: (regressor(), X[:, :1], VALUE),
    "one class": lambda: (classifier(), X, np.full(200, 5)),
    "labels 3, 7, 42": lambda: (classifier(), X, np.array([3, 7, 42])[THREE]),
    "text labels": lambda: (classifier(), X, AWKWARD[THREE]),
    "colliding names": lambda: (
        classifier(),
        pd.DataFrame(X[:, :2], columns=["a.b", "a_b"]),
        THREE,
    ),
    "targets of 1e-8": lambda: (regressor(), X, VALUE * 1e-8),
    "targets of 1e6": lambda: (regressor(), X, VALUE * 1e6),
    "targets of 20 orders": lambda: (regressor(), X, 10 ** np.clip(VALUE, -10, 10)),
    "two outputs": lambda: (regressor(), X, np.c_[VALUE, THREE * 1e4]),
    "scaler": lambda: (make_pipeline(StandardScaler(), classifier()), X * 50 + 1000, THREE),
    "readings past int16": lambda: (classifier(), (X * 20_000).round(), THREE),
    "exponential loss": lambda: (
        e.GradientBoostingClassifier(loss="exponential", **FEW),
        X,
        THREE == 1,
    ),
    "boosted classes": lambda: (e.GradientBoostingClassifier(**FEW), X, THREE),
    "boosted tie": lambda: (e.GradientBoostingClassifier(**FEW), X * 0, np.arange(200) % 2),
    "histogram tie": lambda: (
        histogram(e.HistGradientBoostingClassifier),
        X * 0,
        np.arange(200) % 2,
    ),
    "categories": lambda: (
        histogram(e.HistGradientBoostingClassifier, categorical_features=[3]),
        np.c_[GAPS[:, :3], GAPS[:, 3].round()],
        THREE,
    ),
    "log link": lambda: (histogram(e.HistGradientBoostingRegressor, loss="poisson"), GAPS, THREE),
    "isolation": lambda: (e.IsolationForest(max_features=3, max_samples=64, **FEW), X, None),
    "isolation ties": lambda: (
        e.IsolationForest(contamination=0.3, **FEW),
        (X[:101] > 1) * 1.0,
        None,
    ),
}


@cache
def trained(case):
    model, rows, target = CASES[case]()
    return model.fit(rows, target), load(model), np.asarray(rows, np.float32)


def check(case, build, input_type=InputType.FLOAT32):
    model, forest, training_rows = trained(case)
    rows = probe_rows(forest, input_type, count=800)
    if input_type.is_float:
        rows = np.r_[rows, training_rows[:400]]
        refused = ~np.isfinite(rows) if "boosted" in case or "loss" in case else np.isinf(rows)
        rows = rows[~refused.any(axis=1)]
    in_float64 = case in ("scaler", "categories", "log link")
    given = spelt(rows) if in_float64 else rows
    if build is None:
        assert_agrees(forest, model, forest, rows, given)
    else:
        slack = 1e-6 if forest.votes else 1e-5
        values = forest.class_values if forest.task is not Task.REGRESSION else None
        request = Request("model", forest, find_board("generic"), input_type)
        assert_agrees(build(request), model, forest, rows, given, slack, values)


@pytest.fixture(params=["python", "packed", "code"])
def build(request, tmp_path):
    if request.param == "python":
        return None

    def built(model):
        # GCC takes minutes over the largest forest as portable code, and Clang seconds.
        compiler = "clang" if len(model.forest.feature) > 30_000 else "gcc"
        folder = tmp_path / "out"
        return build_on_host(model, request.param, folder, compiler=compiler, flags=["-O0"])

    return built


@pytest.mark.parametrize("case", CASES)
def test_case(case, build):
    check(case, build)


@pytest.mark.parametrize(
    ("case", "input_type"),
    [
        ("scaler", InputType.INT16),
        ("categories", InputType.INT8),
        ("two outputs", InputType.UINT8),
        ("readings past int16", InputType.INT16),
        ("readings past int16", InputType.INT32),
    ],
)
def test_integer_inputs(case, input_type, build):
    check(case, build, input_type)


def test_the_large_case_is_as_large_as_it_says():
    assert sum(tree.tree_.node_count for tree in trained("70,000 nodes")[0]) > 70_000
