"""Steps before a model, and models made of others, against the fitted estimator itself."""

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from imblearn.ensemble import (
    BalancedBaggingClassifier,
    BalancedRandomForestClassifier,
    EasyEnsembleClassifier,
)
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as imbalanced_pipeline
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble as e
from sklearn import feature_selection as f
from sklearn import preprocessing as p
from sklearn.compose import make_column_transformer as columns
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline as pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from flashforest import load
from flashforest.exactness.probes import probe_rows
from readers.common import BINARY, THREE, VALUE, WITH_NAN, X, assert_exact, library_of
from support.bad_models import assert_survives_damage, refusal
from support.scikit import ask, spelt

pytestmark = pytest.mark.filterwarnings("ignore")

WORDS = np.array(["low", "mid", "top"])[THREE]
LABELS = np.column_stack([BINARY, X[:, 3], X[:, 0] > 0]).astype(int)
OUTPUTS = np.column_stack([BINARY * 5, THREE + 1])
NO_CATEGORY_MISSING = np.where(np.arange(5) < 3, WITH_NAN, X)


def forest(trees=4, **settings):
    return e.RandomForestClassifier(trees, **{"max_depth": 5, "random_state": 0} | settings)


def values():
    return e.RandomForestRegressor(3, max_depth=6, random_state=0)


def xgboost(kind=XGBRegressor):
    return kind(n_estimators=5, max_depth=4, n_jobs=1)


def lightgbm(kind=LGBMRegressor):
    return kind(n_estimators=5, num_leaves=8, n_jobs=1, verbose=-1)


def boosting():
    return e.GradientBoostingClassifier(n_estimators=3, random_state=0)


def tree(kind=DecisionTreeClassifier):
    return kind(max_depth=3, random_state=0)


def one_hot(**settings):
    return p.OneHotEncoder(**{"handle_unknown": "ignore"} | settings)


def with_encoder(encoder, model, **settings):
    numbers = pipeline(SimpleImputer(), p.StandardScaler())
    return pipeline(columns((encoder, [4, 3]), (numbers, [2, 0, 1]), **settings), model)


def soft(*members, **settings):
    named = [(str(at), each) for at, each in enumerate(members)]
    return e.VotingClassifier(named, voting="soft", **settings)


SELECTORS = {
    "k best": f.SelectKBest(k=3),
    "all": f.SelectKBest(k="all"),
    "percentile": f.SelectPercentile(percentile=50),
    "fpr": f.SelectFpr(alpha=1e-5),
    "fdr": f.SelectFdr(alpha=1e-5),
    "fwe": f.SelectFwe(alpha=1e-5),
    "generic": f.GenericUnivariateSelect(mode="k_best", param=2),
    "variance": f.VarianceThreshold(0.7),
    "recursive": f.RFE(tree(), n_features_to_select=3),
    "sequential": f.SequentialFeatureSelector(tree(), n_features_to_select=2, cv=2),
    "by a forest": f.SelectFromModel(forest(), threshold="median"),
    "by boosting": f.SelectFromModel(
        e.GradientBoostingClassifier(n_estimators=3), threshold="0.5*mean"
    ),
    "by a lasso": f.SelectFromModel(Lasso(0.1)),
    "by coefficients": f.SelectFromModel(LogisticRegression(), threshold=-np.inf, max_features=2),
    "by XGBoost": f.SelectFromModel(xgboost(XGBClassifier)),
    "by LightGBM": f.SelectFromModel(lightgbm(LGBMClassifier)),
}
MODELS = {
    **{name: (pipeline(each, forest()), X, THREE) for name, each in SELECTORS.items()},
    "mean": (pipeline(SimpleImputer(), p.MinMaxScaler(), forest()), WITH_NAN, WORDS),
    "fill after scaling": (pipeline(p.RobustScaler(), SimpleImputer(), xgboost()), WITH_NAN, VALUE),
    "indicators": (
        pipeline(SimpleImputer(strategy="constant", add_indicator=True), values()),
        WITH_NAN,
        VALUE + 5 * np.isnan(WITH_NAN[:, 1]),
    ),
    "zero is missing": (
        pipeline(
            SimpleImputer(missing_values=0, add_indicator=True), p.StandardScaler(), lightgbm()
        ),
        X,
        VALUE,
    ),
    "an empty column": (
        pipeline(SimpleImputer(strategy="median"), values()),
        np.where(np.arange(5) == 1, np.nan, WITH_NAN),
        VALUE,
    ),
    "remainder": (
        pipeline(
            columns((p.MaxAbsScaler(), slice(3, 5)), ("drop", [1]), remainder="passthrough"),
            values(),
        ),
        X,
        VALUE,
    ),
    "one-hot": (with_encoder(one_hot(), values()), WITH_NAN, VALUE),
    "one-hot, dropped": (with_encoder(one_hot(drop="first"), lightgbm()), X, VALUE),
    "one-hot, rare": (
        with_encoder(
            one_hot(min_frequency=11, handle_unknown="infrequent_if_exist", drop="if_binary"),
            values(),
        ),
        NO_CATEGORY_MISSING,
        VALUE,
    ),
    "sparse for XGBoost": (with_encoder(one_hot(), xgboost()), WITH_NAN, VALUE),
    "dense for XGBoost": (with_encoder(one_hot(), xgboost(), sparse_threshold=0), X, VALUE),
    "sparse and scaled": (
        pipeline(
            columns((one_hot(), [4]), remainder="passthrough"),
            p.StandardScaler(with_mean=False),
            xgboost(),
        ),
        X,
        VALUE,
    ),
    "ordinal": (
        with_encoder(
            p.OrdinalEncoder(
                handle_unknown="use_encoded_value",
                unknown_value=-1,
                encoded_missing_value=-2,
                min_frequency=9,
            ),
            values(),
        ),
        WITH_NAN,
        VALUE,
    ),
    "a sampler": (
        imbalanced_pipeline(p.StandardScaler(), SMOTE(random_state=0), forest()),
        X,
        WORDS,
    ),
    "balanced forest": (BalancedRandomForestClassifier(3, random_state=0), X, WORDS),
    "balanced bagging": (BalancedBaggingClassifier(tree(), 3, random_state=0), X, THREE),
    "AdaBoost": (e.AdaBoostClassifier(n_estimators=9), X, BINARY),
    "AdaBoost of three": (
        e.AdaBoostClassifier(tree(), n_estimators=7, learning_rate=0.5),
        X,
        WORDS,
    ),
    "AdaBoost that stops": (e.AdaBoostClassifier(), X, X[:, 3]),
    "bagging": (e.BaggingClassifier(tree(), 5, max_features=3, bootstrap_features=True), X, WORDS),
    "bagged values": (e.BaggingRegressor(tree(DecisionTreeRegressor), 4), WITH_NAN, VALUE),
    "bagged boosting": (e.BaggingRegressor(lightgbm(), 2, max_features=4), X, VALUE),
    "bags that lack classes": (
        e.BaggingClassifier(pipeline(tree()), 5, max_samples=3, random_state=0),
        X,
        WORDS,
    ),
    "even votes": (soft(forest(), e.ExtraTreesClassifier(4, max_depth=4)), X, WORDS),
    "uneven votes": (soft(forest(7), "drop", tree(), weights=[0.93, 5, 0.71]), X, BINARY),
    "voting pipelines": (
        pipeline(
            p.StandardScaler(),
            soft(forest(), pipeline(f.SelectKBest(k=2), p.MinMaxScaler(), tree())),
        ),
        X,
        THREE,
    ),
    "votes of boosters": (
        soft(forest(), xgboost(XGBClassifier), lightgbm(LGBMClassifier), weights=[1, 2, 3]),
        WITH_NAN,
        WORDS,
    ),
    "votes within votes": (
        soft(soft(forest(), tree(), weights=[1, 2]), soft(tree(), boosting()), boosting()),
        X,
        BINARY,
    ),
    "one booster's vote": (soft(boosting(), forest(), weights=[1, 0]), X, WORDS),
    "boosters after a scaler": (
        pipeline(p.StandardScaler(), soft(forest(), xgboost(XGBClassifier))),
        X,
        BINARY,
    ),
    "bagged boosters": (e.BaggingClassifier(boosting(), 3, max_features=4), X, WORDS),
    "easy ensemble": (EasyEnsembleClassifier(2, e.AdaBoostClassifier(n_estimators=4)), X, BINARY),
    "voting regressors": (
        e.VotingRegressor(
            [
                ("a", values()),
                ("b", xgboost()),
                ("c", lightgbm()),
                ("d", e.GradientBoostingRegressor(n_estimators=3)),
            ],
            weights=[1, 2, 3, 4],
        ),
        X,
        VALUE,
    ),
    "a regressor for each": (MultiOutputRegressor(values()), X, X[:, :2]),
    "a booster for each": (MultiOutputRegressor(xgboost()), X, X[:, :2]),
}
SEVERAL_OUTPUTS = {
    "labels": (forest(), LABELS),
    "outputs": (pipeline(p.StandardScaler(), tree()), OUTPUTS),
    "text": (e.ExtraTreesClassifier(3, max_depth=3), np.column_stack([WORDS, WORDS[::-1]])),
    "a forest for each": (MultiOutputClassifier(forest()), OUTPUTS),
    "a vote for each": (MultiOutputClassifier(soft(forest(), tree())), OUTPUTS),
    "a booster for each": (MultiOutputClassifier(lightgbm(LGBMClassifier)), OUTPUTS),
    "one against the rest": (OneVsRestClassifier(forest()), LABELS),
    "XGBoost's labels": (xgboost(XGBClassifier), LABELS),
}


def saved(model, folder):
    joblib.dump(model, folder / "m.joblib")
    return folder / "m.joblib"


def assert_same(ours, model, rows, given=None):
    given = rows if given is None else given
    if not ours.labels:
        np.testing.assert_allclose(ours.predict(rows), ask(model.predict, given), 1e-5, 1e-5)
        return
    shares = ask(model.predict_proba, given)
    np.testing.assert_allclose(ours.predict_proba(rows), shares, atol=1e-6)
    is_clear = np.diff(np.sort(shares))[:, -1] > 1e-6
    assert (ours.predict(rows) == ask(model.predict, given))[is_clear].all()


@pytest.mark.parametrize("name", MODELS)
def test_a_model_and_its_file_predict_as_the_estimator(name, tmp_path):
    model, rows, target = MODELS[name]
    model.fit(rows, target)
    assert_same(load(model), model, rows)
    ours, oracle = library_of(saved(model, tmp_path))
    probes = probe_rows(ours, count=400)
    usual = abs(np.nan_to_num(probes) if rows is WITH_NAN else probes) < 1e30
    probes = probes[usual.all(axis=1) & oracle.accepts(probes)]
    assert_same(ours, model, probes, spelt(probes))
    assert_exact(ours, oracle, rows)


@pytest.mark.parametrize("name", SEVERAL_OUTPUTS)
def test_each_output_of_a_classifier_is_the_estimators(name, tmp_path):
    model, target = SEVERAL_OUTPUTS[name]
    ours, oracle = library_of(saved(model.fit(X, target), tmp_path))
    ours.save(tmp_path / "m.forest")
    tables = model.predict_proba(X)
    if not isinstance(tables, list):
        tables = [np.column_stack([1 - shares, shares]) for shares in tables.T]
    for source in (load(model), load(tmp_path / "m.forest"), oracle):
        assert (source.predict(X) == model.predict(X)).all()
        for found, expected in zip(source.predict_proba(X), tables, strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_vote_with_boosted_members_is_saved(tmp_path):
    model = soft(forest(), boosting(), weights=[1, 2]).fit(X, WORDS)
    load(model).save(tmp_path / "m.forest")
    ours = load(tmp_path / "m.forest")
    assert_same(ours, model, X)
    assert [(len(each.roots), each.votes) for each in ours.member_forests()] == [
        (4, True),
        (9, False),
    ]


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("other", [forest(), e.ExtraTreesClassifier(3), xgboost(XGBClassifier)])
def test_members_of_both_precisions_agree_on_rounded_readings(kind, other):
    generator = np.random.default_rng(0)
    rows = generator.normal(scale=3, size=(900, 3)).round(2).astype(kind)
    classes = rows.sum(axis=1) + generator.normal(size=900) > 0
    model = soft(other, lightgbm(LGBMClassifier).set_params(n_estimators=20)).fit(
        rows[:300], classes[:300]
    )
    assert_same(load(model), model, rows)


def test_an_output_keeps_only_its_own_trees():
    parts = load(MultiOutputClassifier(forest()).fit(X, OUTPUTS)).output_forests()
    assert [(len(each.roots), each.votes, each.labels) for each in parts] == [
        (4, True, (0, 5)),
        (4, True, (1, 2, 3)),
    ]


@pytest.mark.parametrize("encoder", [one_hot(), p.OrdinalEncoder()])
@pytest.mark.parametrize("suffix", [".joblib", ".skops"])
def test_a_data_frame_with_text_takes_codes(encoder, suffix, tmp_path):
    mode = pd.Series(WORDS, dtype=object).where(X[:, 3] > 0, np.nan)
    frame = pd.DataFrame({"a": WITH_NAN[:, 0], "mode": mode, "unused": 0, "gear": 10 * BINARY})
    text = pipeline(SimpleImputer(strategy="constant", fill_value="none"), encoder)
    steps = columns((text, ["mode"]), (SimpleImputer(), ["a"]), (one_hot(), ["gear"]))
    model = pipeline(steps, values()).fit(frame, VALUE)
    (joblib if suffix == ".joblib" else skops.io).dump(model, tmp_path / f"m{suffix}")
    ours, oracle = library_of(tmp_path / f"m{suffix}")
    assert ours.feature_names == tuple(frame.columns)
    assert [level for _, level, _ in ours.categories] == ["low", "mid", "none", "top"]
    rows = frame.assign(mode=mode.map({"low": 0, "mid": 1, "top": 3})).to_numpy(float)
    for found in (ours.predict(frame), ours.predict(rows), oracle.predict(rows)):
        np.testing.assert_allclose(found, model.predict(frame))


def test_an_encoder_after_a_scaler_is_refused():
    model = pipeline(p.StandardScaler(), one_hot(), values()).fit(X[:, 3:], VALUE)
    assert "is not supported after a scaler" in refusal(model)


def test_an_estimator_that_holds_itself_is_refused(tmp_path):
    model = soft(tree()).fit(X, THREE)
    model.estimators_ = [model, model]
    assert "estimators within one another" in refusal(saved(model, tmp_path))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_fuzzed_files_give_a_model_or_one_message(tmp_path):
    stump = DecisionTreeClassifier(max_depth=1)
    vote = soft(
        e.BaggingClassifier(stump, 1),
        pipeline(f.SelectFromModel(stump), stump),
        e.AdaBoostClassifier(n_estimators=1),
    )
    path = saved(with_encoder(one_hot(), vote).fit(X[:20], BINARY[:20]), tmp_path)
    assert_survives_damage(path, path.read_bytes(), rounds=300)
