"""Each kind of model predicts as its estimator does: loaded, from each file, and as the oracle."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping
from sklearn import ensemble as e
from sklearn import preprocessing as p
from sklearn import tree as t
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

from flashforest import load
from flashforest.exactness.probes import probe_rows
from flashforest.forest.input_type import InputType
from flashforest.verifying.oracles import open_oracle
from support.scikit import TREES_HAVE_CATEGORIES, ask, assert_agrees, spelt, table

FEW = {"n_estimators": 4, "max_depth": 4, "random_state": 0}
ROUNDS = {"max_iter": 4, "min_samples_leaf": 5, "random_state": 0}
QUIET = {**FEW, "n_jobs": 1, "verbosity": 0}
LIGHT = {**QUIET, "verbosity": -1}
CLIP = {"clip": True} if "clip" in p.MaxAbsScaler().get_params() else {}

#: The estimator, its target, and whether it is trained with NaN.
MODELS = {
    "tree": (t.DecisionTreeClassifier(random_state=0), "three", True),
    "tree-regressor": (t.DecisionTreeRegressor(random_state=0), "value", False),
    "extra-tree": (t.ExtraTreeClassifier(random_state=0), "text", False),
    "extra-tree-regressor": (t.ExtraTreeRegressor(random_state=0), "value", True),
    "forest": (e.RandomForestClassifier(**FEW, class_weight="balanced"), "text", True),
    "forest-one-class": (e.RandomForestClassifier(**FEW), "one", False),
    "forest-monotonic": (
        e.RandomForestClassifier(**FEW, monotonic_cst=[1, 0, 0, -1]),
        "two",
        False,
    ),
    "forest-two-outputs": (e.RandomForestRegressor(**FEW), "pair", True),
    "extra-trees": (e.ExtraTreesClassifier(4, random_state=0), "three", True),
    "extra-trees-regressor": (e.ExtraTreesRegressor(**FEW), "value", False),
    "boosting": (e.GradientBoostingClassifier(**FEW), "text", False),
    "boosting-binary": (e.GradientBoostingClassifier(**FEW, subsample=0.7), "two", False),
    "boosting-exponential": (e.GradientBoostingClassifier(**FEW, loss="exponential"), "two", False),
    "boosting-zero": (e.GradientBoostingClassifier(**FEW, init="zero"), "three", False),
    **{
        f"boosting-{strategy}": (
            e.GradientBoostingClassifier(**FEW, init=DummyClassifier(strategy=strategy)),
            "three",
            False,
        )
        for strategy in ("uniform", "most_frequent")
    },
    **{
        f"boosting-{loss}": (e.GradientBoostingRegressor(**FEW, loss=loss), "value", False)
        for loss in ("squared_error", "absolute_error", "huber", "quantile")
    },
    "boosting-constant": (
        e.GradientBoostingRegressor(**FEW, init=DummyRegressor(strategy="constant", constant=3)),
        "value",
        False,
    ),
    "boosting-stopped": (
        e.GradientBoostingRegressor(n_iter_no_change=1, tol=5, random_state=0),
        "value",
        False,
    ),
    "histogram": (e.HistGradientBoostingClassifier(**ROUNDS), "text", True),
    "histogram-binary": (e.HistGradientBoostingClassifier(**ROUNDS), "two", False),
    "histogram-one-class": (e.HistGradientBoostingClassifier(**ROUNDS), "one", False),
    **{
        f"histogram-{loss}": (
            e.HistGradientBoostingRegressor(**ROUNDS, loss=loss, quantile=0.3),
            "positive",
            True,
        )
        for loss in ("squared_error", "absolute_error", "poisson", "gamma", "quantile")
    },
    "isolation": (e.IsolationForest(n_estimators=5, random_state=0), "value", True),
    "isolation-subsets": (
        e.IsolationForest(
            n_estimators=5, max_features=2, contamination=0.2, bootstrap=True, random_state=0
        ),
        "value",
        False,
    ),
    "isolation-one-row": (e.IsolationForest(n_estimators=2, max_samples=1), "value", False),
    "search": (GridSearchCV(t.DecisionTreeClassifier(), {"max_depth": [1, 3]}, cv=2), "two", False),
    "search-of-pipeline": (
        RandomizedSearchCV(
            make_pipeline(p.StandardScaler(), t.DecisionTreeRegressor(random_state=0)),
            {"decisiontreeregressor__max_depth": [3]},
            n_iter=1,
            cv=2,
        ),
        "value",
        False,
    ),
    **{
        f"scaled-{name}": (make_pipeline(*steps, e.RandomForestClassifier(**FEW)), "three", True)
        for name, steps in {
            "standard": [p.StandardScaler()],
            "uncentred": [p.StandardScaler(with_mean=False), p.RobustScaler(with_scaling=False)],
            "minmax": [p.MinMaxScaler((-2, 5))],
            "clipped": [p.MinMaxScaler(clip=True), p.MaxAbsScaler(**CLIP)],
            "nested": ["passthrough", make_pipeline(p.RobustScaler(), p.MaxAbsScaler())],
        }.items()
    },
    "scaled-histogram": (
        make_pipeline(p.StandardScaler(), e.HistGradientBoostingRegressor(**ROUNDS)),
        "value",
        True,
    ),
    "scaled-isolation": (
        make_pipeline(p.RobustScaler(), e.IsolationForest(n_estimators=3, random_state=0)),
        "value",
        False,
    ),
}
BOOSTERS = {
    "xgboost": (XGBClassifier(**QUIET), "three", True),
    "xgboost-missing-zero": (XGBRegressor(**QUIET, missing=0), "value", False),
    "lightgbm": (LGBMClassifier(**LIGHT), "text", True),
    "scaled-xgboost": (make_pipeline(p.StandardScaler(), XGBRegressor(**QUIET)), "value", True),
    "scaled-lightgbm": (make_pipeline(p.MinMaxScaler(), LGBMClassifier(**LIGHT)), "two", True),
}


def fitted(estimator, target, missing):
    X, value, three = table(missing=0.1 * missing)
    targets = {
        "value": value,
        "positive": np.exp(value / 5),
        "pair": np.c_[value, -100 * three],
        "one": np.full(len(X), 7),
        "two": three == 1,
        "three": three,
        "text": np.array(["idle", "wave", "élan"], object)[three],
    }
    return ask(lambda rows: estimator.fit(rows, targets[target]), X), X


def check_everywhere(estimator, X, path, slack=1e-9):
    """Against the estimator: the forest, its files, and the oracle rebuilt from one of them."""
    forest = load(estimator)
    joblib.dump(estimator, path)
    oracle = open_oracle(path, load(path))
    assert "own reading" not in oracle.description
    assert_same_bytes(forest, load(path), path.parent)
    final = getattr(estimator, "best_estimator_", estimator)
    in_float64 = any(
        word in repr(final) for word in ("Scaler", "Hist", "LGBM", "categorical_features")
    )
    floats = np.r_[probe_rows(forest, count=500), X.astype(np.float32)]
    for rows in (floats, probe_rows(forest, InputType.INT32, count=100)):
        assert oracle.accepts(rows).mean() > 0.5
        rows = rows[oracle.accepts(rows)]
        assert_agrees(forest, oracle, forest, rows, slack=slack)
        given = spelt(rows) if in_float64 else rows
        assert_agrees(forest, estimator, forest, rows, given, slack)
    return forest


def assert_same_bytes(forest, other, folder):
    forest.save(folder / "one.forest")
    other.save(folder / "other.forest")
    assert (folder / "one.forest").read_bytes() == (folder / "other.forest").read_bytes()


@pytest.mark.parametrize("name", MODELS)
def test_scikit_learn(name, tmp_path):
    estimator, X = fitted(*MODELS[name])
    forest = check_everywhere(estimator, X, tmp_path / "model.joblib")
    skops.io.dump(estimator, tmp_path / "model.skops")
    assert_same_bytes(forest, load(tmp_path / "model.skops"), tmp_path)
    assert "scikit-learn" in open_oracle(tmp_path / "model.skops", forest).description


@pytest.mark.parametrize("name", BOOSTERS)
def test_pickled_boosters(name, tmp_path):
    check_everywhere(*fitted(*BOOSTERS[name]), tmp_path / "model.joblib", slack=1e-5)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_pickled_booster_stops_at_its_best_round(library, tmp_path):
    X, value, _ = table()
    settings = {"n_estimators": 30, "learning_rate": 1.0}
    options = {"eval_set": [(X[100:], value[100:])]}
    if library == "xgboost":
        model = XGBRegressor(**QUIET | settings, early_stopping_rounds=3)
        options["verbose"] = False
    else:
        model = LGBMRegressor(**LIGHT | settings, min_child_samples=2)
        options["callbacks"] = [early_stopping(3, verbose=False)]
    ask(lambda rows: model.fit(rows, value[:100], **options), X[:100])
    assert len(check_everywhere(model, X, tmp_path / "model.joblib", 1e-5).roots) < 27


WITH_CATEGORIES = [e.HistGradientBoostingRegressor(**ROUNDS)]
if TREES_HAVE_CATEGORIES:
    WITH_CATEGORIES += [t.DecisionTreeRegressor(max_depth=6, random_state=0)]
    WITH_CATEGORIES += [e.RandomForestRegressor(**FEW), e.ExtraTreesRegressor(**FEW)]


@pytest.mark.parametrize("kind", WITH_CATEGORIES, ids=lambda kind: type(kind).__name__)
@pytest.mark.parametrize("missing", [False, True])
def test_categories_are_matched_exactly_and_unknown_ones_are_missing(kind, missing, tmp_path):
    X, value, _ = table(400, missing=0.1 * missing)
    random = np.random.default_rng(0)
    X[:, 1] = random.choice([-3, 0, 0.1, 1, 2, 1000, 70000.5, *[np.nan] * missing], len(X))
    X[:, 3] = random.integers(60, size=len(X)) // 2
    value += 20 * np.sin(np.nan_to_num(X[:, 1], nan=5) * 7) + 20 * np.sin(X[:, 3] * 11)
    model = clone(kind).set_params(categorical_features=[1, 3]).fit(X, value)
    forest = check_everywhere(model, X, tmp_path / "model.joblib")
    assert {1, 3} <= set(forest.feature.tolist())


@pytest.mark.parametrize("kind", WITH_CATEGORIES, ids=lambda kind: type(kind).__name__)
def test_text_categories_are_passed_as_their_codes(kind, tmp_path):
    X, value, three = table()
    frame = pd.DataFrame(
        {"x": X[:, 1], "gear": pd.Categorical(np.array(["low", "high", "off"])[three])}
    )
    model = clone(kind).set_params(categorical_features="from_dtype").fit(frame, value)
    joblib.dump(model, tmp_path / "model.joblib")
    forest = load(tmp_path / "model.joblib")
    assert forest.categories == (("gear", "high", 0), ("gear", "low", 1), ("gear", "off", 2))
    rows = np.c_[X[:, 1], frame["gear"].cat.codes].astype(np.float32)
    oracle = open_oracle(tmp_path / "model.joblib", forest)
    for found in (forest.predict(frame), forest.predict(rows), oracle.predict(rows)):
        np.testing.assert_allclose(found, model.predict(frame), atol=1e-12)


def test_float32_training_rows_that_are_thresholds_stand_for_themselves(tmp_path):
    X = np.random.default_rng(0).random((600, 2), np.float32).repeat(2, axis=0)[:1111]
    model = e.HistGradientBoostingRegressor(**ROUNDS).fit(X, X[:, 0] - X[:, 1])
    joblib.dump(model, tmp_path / "model.joblib")
    forest = load(model)
    assert np.isin(X, forest.threshold).any()
    assert_agrees(forest, model, forest, X)
    assert_agrees(open_oracle(tmp_path / "model.joblib", forest), model, forest, X)


@pytest.mark.parametrize(
    ("model", "expected"),
    [(e.GradientBoostingClassifier(**FEW), "b"), (e.HistGradientBoostingClassifier(**ROUNDS), "a")],
)
def test_a_score_of_zero_goes_the_way_of_each_library(model, expected):
    X = np.zeros((20, 1))
    model.fit(X, ["a", "b"] * 10)
    assert load(model).predict(X[:1]).item() == model.predict(X[:1]).item() == expected


def test_a_row_whose_score_is_the_offset_is_an_inlier():
    X = np.random.default_rng(0).integers(3, size=(101, 2))
    for seed in range(8):
        model = e.IsolationForest(n_estimators=7, contamination=0.3, random_state=seed).fit(X)
        assert (model.decision_function(X) == 0).any()
        assert (load(model).predict(X) == model.predict(X)).all()


def test_nan_goes_right_where_the_library_refuses_it():
    model, _ = fitted(e.GradientBoostingRegressor(**FEW), "value", False)
    assert load(model).predict([[np.nan] * 4]) == pytest.approx(model.predict([[1e30] * 4]))


@pytest.mark.parametrize("steps", [[], [p.StandardScaler()]])
def test_feature_names_are_the_data_frames(steps, tmp_path):
    X, value, _ = table(features=2)
    frame = pd.DataFrame(X, columns=["speed", "höhe"])
    model = make_pipeline(*steps, t.DecisionTreeRegressor()).fit(frame, value)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    forest = load(tmp_path / "model.pkl")
    assert (forest.feature_names, forest.naming) == (("speed", "höhe"), "model")
    assert (forest.predict(frame[["höhe", "speed"]]) == model.predict(frame)).all()
    assert load(model.fit(X, value)).naming == "position"


def test_a_program_that_has_numpy_raise_on_underflow_can_load_and_predict():
    X, _, classes = table()
    model = XGBClassifier(n_estimators=4).fit(X.round(), classes)
    tiny = np.full((1, X.shape[1]), 1e-300)
    expected = model.predict(tiny * 0)
    with np.errstate(all="raise"):
        assert load(model).predict(tiny) == expected
