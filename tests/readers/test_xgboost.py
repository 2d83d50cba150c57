"""XGBoost's files and fitted objects, against XGBoost."""

import json

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor, XGBRFClassifier

from flashforest import load
from flashforest.forest import Task
from readers.common import (
    BINARY,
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

SMALL = {"n_estimators": 6, "max_depth": 4, "n_jobs": 1}
CATEGORICAL = {"feature_types": [*"qqqqc"], "enable_categorical": True}
TWO = np.column_stack([VALUE, POSITIVE])

ESTIMATORS = {
    "regression": (XGBRegressor, {}, X, VALUE),
    "tiny targets": (XGBRegressor, {"base_score": 0}, X, VALUE * 1e-8),
    "huge targets": (XGBRegressor, {}, X, VALUE * 1e6),
    "binary": (XGBClassifier, {}, X, BINARY),
    "rare class": (XGBClassifier, {"base_score": 0.9999, "max_delta_step": 4}, X, BINARY),
    "vector base_score": (XGBClassifier, {}, X, THREE),
    "multi:softmax": (XGBClassifier, {"objective": "multi:softmax"}, X, THREE),
    "NaN in training": (XGBClassifier, {}, WITH_NAN, THREE),
    "pruned exact trees": (XGBRegressor, {"tree_method": "exact", "gamma": 20}, WITH_NAN, VALUE),
    "one-leaf trees": (XGBClassifier, {"gamma": 1e9}, X, BINARY),
    "one feature": (XGBRegressor, {}, X[:, :1], VALUE),
    "dart": (XGBClassifier, {"booster": "dart", "rate_drop": 0.5}, X, THREE),
    "num_parallel_tree": (XGBClassifier, {"num_parallel_tree": 2, "subsample": 0.6}, X, THREE),
    "random forest": (XGBRFClassifier, {}, X, BINARY),
    "two outputs": (XGBRegressor, {}, X, TWO),
    "vector leaves": (XGBRegressor, {"multi_strategy": "multi_output_tree"}, X, TWO),
    "vector classes": (XGBClassifier, {"multi_strategy": "multi_output_tree"}, X, THREE),
    "categories": (XGBRegressor, CATEGORICAL, WITH_NAN, VALUE),
    "one-hot categories": (XGBRegressor, {**CATEGORICAL, "max_cat_to_onehot": 99}, X, X[:, 4] < 2),
    "quantile": (XGBRegressor, {"objective": "reg:quantileerror", "quantile_alpha": 0.8}, X, VALUE),
    **{
        name: (XGBRegressor, {"objective": name}, X, POSITIVE)
        for name in (
            *("reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror", "reg:gamma"),
            *("reg:tweedie", "count:poisson", "survival:cox"),
        )
    },
    **{
        f"regressor with {name}": (XGBRegressor, {"objective": name}, X, BINARY)
        for name in ("reg:logistic", "binary:logistic", "binary:logitraw")
    },
}
if tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 4):
    EXPECTILE = {"objective": "reg:expectileerror", "expectile_alpha": 0.8}
    ESTIMATORS["expectile"] = (XGBRegressor, EXPECTILE, X, VALUE)


def train(target, rounds=6, rows=X, **settings):
    return xgboost.train({"nthread": 1, **settings}, xgboost.DMatrix(rows, target), rounds)


def saved(model, folder, suffix=".json"):
    model.save_model(folder / f"model{suffix}")
    return folder / f"model{suffix}"


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_and_its_files_predict_as_xgboost(name, tmp_path):
    kind, settings, rows, target = ESTIMATORS[name]
    model = kind(**SMALL, **settings).fit(rows, target)
    assert_exact(load(model), model, rows)
    for suffix in (".json", ".ubj"):
        forest, oracle = library_of(saved(model, tmp_path, suffix))
        assert_exact(forest, model if suffix == ".json" else oracle, rows)


@pytest.mark.parametrize(
    ("settings", "target", "task"),
    [
        ({"objective": "binary:logistic"}, BINARY, Task.CLASSIFICATION),
        ({"objective": "multi:softprob", "num_class": 2}, BINARY, Task.CLASSIFICATION),
        ({"objective": "multi:softmax", "num_class": 3}, THREE, Task.CLASSIFICATION),
        ({"objective": "binary:logistic"}, np.column_stack([BINARY, X[:, 3]]), Task.REGRESSION),
        ({"objective": "rank:ndcg"}, THREE, Task.REGRESSION),
        ({"objective": "rank:pairwise"}, THREE, Task.REGRESSION),
        ({"objective": "rank:map"}, BINARY, Task.REGRESSION),
    ],
)
def test_a_booster_predicts_as_xgboost(settings, target, task, tmp_path):
    booster = train(target, **settings)
    forest, oracle = library_of(saved(booster, tmp_path))
    assert forest.task is task
    assert_exact(forest, oracle)
    assert_exact(load(booster), oracle)


def test_accelerated_failure_time_has_the_log_link(tmp_path):
    data = xgboost.DMatrix(X, label_lower_bound=POSITIVE, label_upper_bound=POSITIVE)
    booster = xgboost.train({"objective": "survival:aft", "nthread": 1}, data, 5)
    assert_exact(*library_of(saved(booster, tmp_path)))


@pytest.mark.parametrize("settings", [{}, {"num_parallel_tree": 2}, {"booster": "dart"}])
def test_early_stopping_leaves_out_the_trees_that_predict_leaves_out(settings, tmp_path):
    model = XGBClassifier(learning_rate=1, early_stopping_rounds=4, n_jobs=1, **settings)
    model.fit(X[:300], THREE[:300], eval_set=[(X[300:], THREE[300:])], verbose=False)
    booster = model.get_booster()
    assert model.best_iteration + 1 < booster.num_boosted_rounds()
    forest, oracle = library_of(saved(model, tmp_path))
    for each, library in ((load(model), model), (forest, model), (forest, oracle)):
        assert_exact(each, library)
    whole = load(saved(booster, tmp_path))
    assert np.allclose(whole.predict_proba(X), booster.inplace_predict(X), atol=1e-5)


@pytest.mark.parametrize("missing", [0, -999, 2.5, np.inf])
@pytest.mark.parametrize("settings", [{}, CATEGORICAL])
def test_a_number_that_stands_for_missing_takes_the_default_branch(missing, settings):
    rows = np.where(np.isnan(WITH_NAN), missing, X)
    model = XGBRegressor(**SMALL, missing=missing, **settings).fit(rows, VALUE)
    assert_exact(load(model), model, rows.clip(max=1e6))


def test_scalers_before_it_are_folded_in():
    pipeline = make_pipeline(StandardScaler(), XGBRegressor(**SMALL)).fit(X, VALUE)

    class Library:
        def accepts(self, rows):
            return ~np.isinf(rows).any(axis=1)

        def predict(self, rows):
            with np.errstate(over="ignore"):
                return pipeline.predict(spelt(rows))

    assert_exact(load(pipeline), Library())


@pytest.mark.parametrize("suffix", [".json", ".ubj"])
def test_a_data_frame_gives_names_to_features_and_categories(suffix, tmp_path):
    frame = pd.DataFrame(
        {
            "reading é": X[:, 0],
            "mode": pd.Categorical.from_codes(THREE, ["walk", "idle", "run"]),
            "gear": pd.Categorical.from_codes(BINARY, [10, 20]),
        }
    )
    model = XGBRegressor(**SMALL, enable_categorical=True).fit(frame, VALUE + 3 * BINARY)
    forest = load(saved(model, tmp_path, suffix), categories="codes")
    assert forest.feature_names == tuple(frame.columns)
    assert {("mode", "idle", 1), ("gear", "10", 0)} <= set(forest.categories)
    codes = np.column_stack([X[:, 0], THREE, BINARY])
    for rows in (frame, codes):
        assert np.allclose(forest.predict(rows), model.predict(frame), atol=1e-5)


def test_categories_keep_their_sign_and_accents_as_xgboost_3_4_saves_them(tmp_path):
    document = json.loads(train(VALUE).save_raw("json")) | {"version": [3, 4, 1]}
    text = {"offsets": [0, 2, 3], "values": [-61, -87, 98]}
    columns = [{"type": 12, "values": [1, -15536]}, {"type": 11, "values": [-200]}, text]
    document["learner"]["gradient_booster"]["model"]["cats"] = {"enc": columns}
    (tmp_path / "model.json").write_text(json.dumps(document))
    levels = [level for _, level, _ in load(tmp_path / "model.json", categories="codes").categories]
    assert levels == ["1", "50000", "-200", "é", "b"]


class Doubled(XGBRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (XGBClassifier, "is not fitted"),
        (xgboost.Booster, "is not fitted"),
        (lambda: Doubled(**SMALL).fit(X, VALUE), "Doubled overrides predict"),
        (lambda: train(VALUE, booster="gblinear"), "booster=gblinear"),
        (lambda: train(BINARY, objective="binary:hinge"), "'binary:hinge'"),
        (
            lambda: train(VALUE, objective="reg:quantileerror", quantile_alpha=[0.1, 0.9]),
            "quantile_alpha",
        ),
        (lambda: XGBClassifier(**SMALL, objective="binary:logitraw").fit(X, BINARY), "logitraw"),
        (
            lambda: XGBRegressor(**SMALL, objective=lambda y, p: (p - y, y * 0 + 1)).fit(X, VALUE),
            "custom objective",
        ),
    ],
)
def test_what_cannot_be_exact_is_refused_by_name(make, words):
    assert words in refusal(make())


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        ("version/0", 4, "XGBoost 4."),
        ("learner/gradient_booster/name", "two\nlines\x1b", "booster=two?lines? is not"),
        ("learner/learner_model_param/num_class", "1000000000", "the limit is"),
        ("learner/learner_model_param/num_feature", "1000000000", "the limit is"),
        ("learner/gradient_booster/model/gbtree_model_param/num_trees", "99999999", "num_trees"),
        ("learner/gradient_booster/model/tree_scale", [2.0], "'tree_scale' is from a newer"),
        ("learner/gradient_booster/model/trees/1/left_children/1", 0, "cycle"),
        ("learner/gradient_booster/model/trees/1/right_children/0", 9999, "not in the tree"),
        ("learner/gradient_booster/model/trees/1/split_type/0", 1, "categories disagree"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(place, value, words, tmp_path):
    entry = document = json.loads(train(VALUE).save_raw("json"))
    *steps, last = (int(step) if step.isdigit() else step for step in place.split("/"))
    for step in steps:
        entry = entry[step]
    entry[last] = value
    (tmp_path / "model.json").write_text(json.dumps(document))
    assert words in refusal(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'[{"nodeid": 0, "leaf": 1}]', "not dump_model()"),
        (b"[" * 10**6, "damaged"),
        (b"{i\x01a[$Z#l\x7f\xff\xff\xff}", "damaged"),
        (b"{i\x01a[$d#l\x7f\xff\xff\xff}", "cut off"),
        (b"{i\x01a[$U#L\x00\x00\x7f\xff\xff\xff\xff\xff}", "cut off"),
    ],
    ids=["dump", "nesting", "nulls", "floats", "bytes"],
)
def test_another_document_or_a_bomb_is_refused(content, words, tmp_path):
    (tmp_path / "model.ubj").write_bytes(content)
    assert words in refusal(tmp_path / "model.ubj")


def test_a_file_that_an_editor_saved_gives_the_same_model(tmp_path):
    text = json.dumps(json.loads(train(VALUE).save_raw("json")), indent=2)
    (tmp_path / "model.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert_exact(*library_of(tmp_path / "model.json"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", [".json", ".ubj"])
def test_fuzzed_files_give_a_model_or_one_message(suffix, tmp_path):
    model = XGBRegressor(n_estimators=2, max_depth=2, n_jobs=1, **CATEGORICAL).fit(X, VALUE)
    path = saved(model, tmp_path, suffix)
    assert_survives_damage(path, path.read_bytes(), rounds=200)
