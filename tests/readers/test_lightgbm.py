"""LightGBM's files and fitted objects, against LightGBM."""

import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler

from flashforest import load
from readers.common import (
    BINARY,
    CATEGORY,
    POSITIVE,
    THREE,
    VALUE,
    WITH_NAN,
    X,
    assert_exact,
    library_of,
)
from support.bad_models import assert_survives_damage, refusal
from support.scikit import spelt

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

QUIET = {"verbose": -1, "num_leaves": 12, "min_data_in_leaf": 5, "n_jobs": 1}
CATEGORICAL = {"categories": [CATEGORY], "min_data_per_group": 3, "cat_smooth": 1}
BAGGED = {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.6}
MULTICLASS = {"objective": "multiclass", "num_class": 3}

BOOSTERS = {
    "NaN unseen in training": ({}, X, VALUE),
    "NaN in training": ({}, WITH_NAN, VALUE),
    "NaN against all numbers": ({}, WITH_NAN, np.isnan(WITH_NAN[:, 0])),
    "use_missing off": ({"use_missing": False}, WITH_NAN, VALUE),
    "zero_as_missing": ({"zero_as_missing": True}, WITH_NAN, VALUE),
    "float32 training rows": ({}, X.astype(np.float32) / 7, VALUE),
    "tiny targets": ({}, X, VALUE * 1e-8),
    "huge targets": ({}, X, VALUE * 1e6),
    "one feature": ({}, X[:, :1], VALUE),
    "one leaf": ({"objective": "binary", "min_gain_to_split": 1e9}, X, BINARY),
    "categories": (CATEGORICAL, X, VALUE),
    "categories with NaN": ({**CATEGORICAL, "zero_as_missing": True}, WITH_NAN, VALUE),
    "category 0": ({**CATEGORICAL, "max_cat_to_onehot": 99}, X, X[:, CATEGORY] == 0),
    "binary": ({"objective": "binary"}, X, BINARY),
    "sigmoid": ({"objective": "binary", "sigmoid": 0.3}, X, BINARY),
    "cross_entropy": ({"objective": "cross_entropy"}, X, THREE / 2),
    "multiclass": (MULTICLASS, WITH_NAN, THREE),
    "one against all": ({**MULTICLASS, "objective": "ova", "sigmoid": 2}, X, THREE),
    "dart": ({"boosting": "dart", "drop_rate": 0.5}, X, VALUE),
    "rf": (BAGGED, X, VALUE),
    "rf classes": ({**BAGGED, **MULTICLASS}, X, THREE),
    "lambdarank": ({"objective": "lambdarank", "group": [200, 200]}, X, THREE),
    "rank_xendcg": ({"objective": "rank_xendcg", "group": [200, 200]}, X, THREE),
    **{
        name: ({"objective": name}, X, POSITIVE)
        for name in ("l1", "huber", "fair", "quantile", "mape", "poisson", "gamma", "tweedie")
    },
}


class Fitted:
    """An estimator that is given the float64 rows for which the device's rows stand."""

    def __init__(self, model):
        self.predict = lambda rows: model.predict(spelt(rows))
        self.predict_proba = lambda rows: model.predict_proba(spelt(rows))

    def accepts(self, rows):
        return ~np.isinf(rows).any(axis=1)


def train(target, rows=X, rounds=6, categories="auto", group=None, **settings):
    data = lightgbm.Dataset(rows, target, categorical_feature=categories, group=group)
    return lightgbm.train({**QUIET, **settings}, data, rounds)


def saved(booster, folder):
    booster.save_model(folder / "model.txt")
    return folder / "model.txt"


@pytest.mark.parametrize("name", BOOSTERS)
def test_a_booster_and_its_file_predict_as_lightgbm(name, tmp_path):
    settings, rows, target = BOOSTERS[name]
    booster = train(target, rows, **settings)
    forest, oracle = library_of(saved(booster, tmp_path))
    assert_exact(forest, oracle, rows)
    typed = rows if rows.dtype == np.float64 else spelt(rows)
    if not forest.labels and rows.dtype == np.float64:
        assert np.allclose(load(booster).predict(rows), booster.predict(typed), 1e-9, 0)


@pytest.mark.parametrize(
    "labels", [[3, 7, 42], ["a b", 'say "é"', "*/"], [False, True, True], ["no", "no", "yes"]]
)
def test_a_classifier_keeps_its_labels(labels):
    model = LGBMClassifier(n_estimators=5, **QUIET).fit(X, np.array(labels)[THREE])
    forest = load(model)
    assert forest.labels == tuple(sorted(set(labels)))
    assert_exact(forest, Fitted(model))


def test_a_classifier_of_one_class_predicts_it():
    model = LGBMClassifier(n_estimators=2, **QUIET).fit(X, np.full(len(X), 7))
    assert load(model).predict(X).tolist() == model.predict(X).tolist()


def test_a_regressor_with_the_binary_objective_predicts_probabilities():
    model = LGBMRegressor(n_estimators=5, objective="binary", **QUIET).fit(X, BINARY)
    assert_exact(load(model), Fitted(model))


def test_early_stopping_leaves_out_the_trees_that_predict_leaves_out():
    booster = lightgbm.train(
        {**QUIET, "learning_rate": 1},
        lightgbm.Dataset(X[:300], VALUE[:300]),
        valid_sets=[lightgbm.Dataset(X[300:], VALUE[300:])],
        callbacks=[lightgbm.early_stopping(3, verbose=False)],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.num_trees()
    assert_exact(load(booster), Fitted(booster))


def test_scalers_before_it_are_folded_in():
    model = LGBMRegressor(n_estimators=5, zero_as_missing=True, **QUIET)
    pipeline = make_pipeline(RobustScaler(), model).fit(WITH_NAN, VALUE)
    assert_exact(load(pipeline), Fitted(pipeline))


def test_a_data_frame_gives_names_to_features_and_categories(tmp_path):
    frame = pd.DataFrame(
        {
            "reading é=1": X[:, 0],
            "mode": pd.Categorical.from_codes(THREE, ["walk", "idle", "é"]),
            "gear": pd.Categorical.from_codes(BINARY, [10, 20]),
        }
    )
    model = LGBMRegressor(n_estimators=5, **QUIET).fit(frame, VALUE + 3 * BINARY)
    forest = load(saved(model.booster_, tmp_path), categories="codes")
    assert forest.feature_names == ("reading_é=1", "mode", "gear")
    assert {("mode", "é", 2), ("gear", "10", 0)} <= set(forest.categories)
    for rows in (frame, np.column_stack([X[:, 0], THREE, BINARY])):
        assert np.allclose(forest.predict(rows), model.predict(frame))


def test_an_ordered_category_column_is_found_among_the_features():
    gear = pd.Categorical.from_codes(THREE, [10, 20, 30], ordered=True)
    mode = pd.Categorical.from_codes(BINARY, ["on", "off"])
    frame = pd.DataFrame({"a": X[:, 0], "gear": gear, "b": X[:, 1], "mode": mode})
    model = LGBMRegressor(n_estimators=5, **QUIET).fit(frame, VALUE)
    assert {("gear", "30", 2), ("mode", "off", 1)} <= set(
        load(model, categories="codes").categories
    )
    assert np.allclose(load(model, categories="values").predict(frame), model.predict(frame))
    # The values of a flag could be codes of those categories too.
    model.fit(pd.DataFrame({"flag": X[:, 3], "gear": gear}), VALUE)
    assert "which feature is the pandas category column of [10, 20, 30]" in refusal(model)


def squared_error(*_):
    return -VALUE, np.ones(len(X))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (LGBMClassifier, "is not fitted"),
        (lambda: train(VALUE, linear_tree=True), "linear_tree"),
        (lambda: train(POSITIVE, reg_sqrt=True), "reg_sqrt"),
        (lambda: train(BINARY, objective="xentlambda"), "cross_entropy_lambda"),
        (lambda: train(VALUE, objective=squared_error), "custom objective"),
        (lambda: LGBMClassifier(objective="l2", **QUIET).fit(X, BINARY), "no probabilities"),
        (lambda: LGBMClassifier(pred_early_stop=True, **QUIET).fit(X, BINARY), "pred_early_stop"),
    ],
)
def test_what_cannot_be_exact_is_refused_by_name(make, words):
    assert words in refusal(make())


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("^tree", "a,b", "not a LightGBM model"),
        ("version=v4", "version=v5", "v5"),
        (r"num_leaves=\d+", "num_leaves=1000000000", "not 1000000000"),
        (r"per_iteration=\d+", "per_iteration=1000000000", "the limit is"),
        ("num_class=1", "num_class=0", "num_class and num_tree_per_iteration"),
        (r"left_child=-?\d+", "left_child=0", "cycle"),
        (r"decision_type=\d+", "decision_type=18", "decision_type"),
        (r"(?s)Tree=1.*?(?=Tree=2)", "", "tree_sizes"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(old, new, words, tmp_path):
    (tmp_path / "model.txt").write_text(re.sub(old, new, train(VALUE).model_to_string(), count=1))
    assert words in refusal(tmp_path / "model.txt")


def test_a_file_that_git_gave_windows_line_ends_is_the_same_model(tmp_path):
    text = train(VALUE).model_to_string()
    (tmp_path / "model.txt").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert_exact(*library_of(tmp_path / "model.txt"))


@pytest.mark.filterwarnings("error")
def test_fuzzed_files_give_a_model_or_one_message(tmp_path):
    text = train(VALUE, rounds=3, **CATEGORICAL).model_to_string()
    assert_survives_damage(tmp_path / "model.txt", text.encode(), rounds=300)
