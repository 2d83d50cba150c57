"""What a file leaves out is found in it, taken from a key, or asked for by the key's name."""

import json

import joblib
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from flashforest import load
from flashforest.forest.reading import KeyNeeded
from readers.common import THREE, VALUE, WITH_NAN, X, assert_exact, library_of
from support.bad_models import refusal

SMALL = {"n_estimators": 6, "n_jobs": 1}
WORDS = np.array(["walk", "idle", "run"])[THREE]


def needed(source, **keys):
    with pytest.raises(KeyNeeded) as caught:
        load(source, **keys)
    assert f"`{caught.value.key}: {caught.value.choices[0]}`" in str(caught.value)
    return caught.value


def dumped(root, folder):
    joblib.dump(root, folder / "model.joblib")
    return folder / "model.joblib"


@pytest.mark.parametrize(
    "model", [XGBRegressor(**SMALL, enable_categorical=True), LGBMRegressor(**SMALL, verbose=-1)]
)
def test_categories_that_are_numbers_are_passed_as_the_user_says(model, tmp_path):
    codes = X[:, 4].astype(int) % 4
    frame = pd.DataFrame({"a": X[:, 0], "gear": pd.Categorical(10 * codes + 10)})
    path = dumped(model.fit(frame, X[:, 0] + 3 * (codes % 3)), tmp_path)
    assert (needed(path).key, needed(path).choices) == ("categories", ("values", "codes"))
    for choice, passed in (("values", 10 * codes + 10), ("codes", codes)):
        forest, oracle = library_of(path, categories=choice)
        rows = np.column_stack([X[:, 0], passed])
        for found in (forest.predict(rows), forest.predict(frame), oracle.predict(rows)):
            np.testing.assert_allclose(found, model.predict(frame), atol=1e-5)
        assert_exact(forest, oracle, rows)


def test_an_xgboost_that_did_not_save_its_categories(tmp_path):
    frame = pd.DataFrame({"a": X[:, 0], "gear": pd.Categorical(10 * THREE)})
    model = XGBRegressor(**SMALL, enable_categorical=True).fit(frame, VALUE)
    document = json.loads(model.get_booster().save_raw("json")) | {"version": [2, 1, 4]}
    del document["learner"]["gradient_booster"]["model"]["cats"]
    (path := tmp_path / "model.json").write_text(json.dumps(document))
    assert needed(path).choices == ("codes",)
    listed = {"levels": {"gear": [0, 10, 20]}, "categories": "values"}
    for keys, passed in (({"categories": "codes"}, THREE), (listed, 10 * THREE)):
        for source in library_of(path, **keys):
            found = source.predict(np.c_[X[:, 0], passed])
            np.testing.assert_allclose(found, model.predict(frame), atol=1e-5)


def test_categories_that_are_their_own_codes_need_no_key():
    frame = pd.DataFrame({"a": X[:, 0], "gear": pd.Categorical(THREE)})
    model = XGBRegressor(**SMALL, enable_categorical=True).fit(frame, VALUE)
    np.testing.assert_allclose(
        load(model).predict(np.c_[X[:, 0], THREE]), model.predict(frame), atol=1e-5
    )


def test_xgboosts_own_file_forgets_missing(tmp_path):
    model = XGBRegressor(**SMALL, missing=0).fit(X, VALUE)
    model.save_model(tmp_path / "model.json")
    forest, oracle = library_of(tmp_path / "model.json", missing=0)
    assert_exact(forest, model)
    assert_exact(forest, oracle)
    assert "records missing=0" in refusal(model, missing=-1)


def test_a_sparse_matrix_leaves_out_its_zeros(tmp_path):
    model = XGBRegressor(**SMALL).fit(sparse.csr_matrix(X), VALUE)
    forest, oracle = library_of(dumped(model, tmp_path), sparse=True)
    np.testing.assert_allclose(forest.predict(X), model.predict(sparse.csr_matrix(X)), atol=1e-5)
    assert not np.allclose(forest.predict(X), model.predict(X), atol=1e-5)
    assert_exact(forest, oracle)


def test_lightgbms_own_file_forgets_labels(tmp_path):
    model = LGBMClassifier(**SMALL, verbose=-1).fit(X, WORDS)
    model.booster_.save_model(tmp_path / "model.txt")
    for source in library_of(tmp_path / "model.txt", labels=model.classes_):
        assert (source.predict(X) == model.predict(X)).all()
    assert "each of its 3 classes once" in refusal(model, labels=["a", "b", "b"])


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"missing": 0}, "`missing` does not apply"),
        ({"cutoff": [1]}, "`cutoff` does not apply"),
        ({"model": "a"}, "`model` does not apply"),
        ({"categories": "codes"}, "takes its categories as they were"),
        ({"fitted_on": "double"}, "must be float32 or float64"),
    ],
)
def test_a_key_that_would_have_no_effect_is_refused(keys, words):
    model = HistGradientBoostingRegressor(max_iter=1, categorical_features=[4]).fit(X, VALUE)
    assert words in refusal(model, **keys)


@pytest.mark.parametrize("kind", [dict, tuple])
def test_the_keys_pick_from_what_was_saved_together(kind, tmp_path):
    imputer, encoder = SimpleImputer().fit(WITH_NAN), LabelEncoder().fit(WORDS)
    scaler = StandardScaler().fit(imputer.transform(WITH_NAN))
    seen = scaler.transform(imputer.transform(WITH_NAN))
    model = XGBClassifier(**SMALL).fit(seen, encoder.transform(WORDS))
    entries = {"clf": model, "fill": imputer, "scale": scaler, "names": encoder, "score": 0.9}
    path = dumped(entries if kind is dict else tuple(entries.values()), tmp_path)
    clf, fill, scale, names, score = entries if kind is dict else range(5)

    assert f"{clf} (XGBClassifier), {fill} (SimpleImputer)" in str(needed(path))
    assert needed(path, model=clf).key == "scaler"
    assert needed(path, model=clf, scaler=[fill, scale]).key == "label_encoder"
    assert f"`scaler` names {score!r}" in refusal(path, model=clf, scaler=score)
    for source in library_of(path, model=clf, scaler=[fill, scale], label_encoder=names):
        assert (source.predict(WITH_NAN) == encoder.inverse_transform(model.predict(seen))).all()
    bare = load(path, model=clf, scaler=[], label_encoder=[])
    assert (bare.predict(seen) == model.predict(seen)).all()


def test_a_pipeline_beside_a_model_is_not_left_out_unasked():
    steps = make_pipeline(StandardScaler()).fit(X)
    entries = {"steps": steps, "model": RandomForestClassifier(2).fit(steps.transform(X), THREE)}
    assert needed(entries, model="model").choices == ("steps", "[]")


def test_a_number_beside_a_model_may_be_its_threshold():
    entries = {"model": RandomForestClassifier(2).fit(X, THREE), "threshold": 0.3}
    assert "threshold (float)" in str(needed(entries))
    assert len(load(entries, model="model").roots) == 2


@pytest.fixture
def factors(r_models):
    """Rows with R's codes, and then its answers."""
    return pd.read_csv(r_models / "factors.rows.csv")


def test_the_csv_export_names_a_factor_and_takes_its_levels_and_cutoff(r_models, factors):
    path = r_models / "factors.csv"
    assert needed(path).key == "levels" and "colour" in str(needed(path))
    keys = {"levels": {"colour": ["red", "green", "blue", "grey"]}}
    forest = load(path, cutoff={"low": 0.77, "high": 0.23}, **keys)
    assert (forest.predict(factors) == factors["class"]).all()
    assert (load(path, **keys).predict(factors) != factors["class"]).any()
    assert ("colour", "green", 2) in forest.categories
    assert "for each of high, low" in refusal(path, cutoff={"low": 1}, **keys)
    assert "gives colour 2 levels" in refusal(path, levels={"colour": ["a", "b"]})
    assert "did you mean colour?" in refusal(path, levels={"color": []})


def test_ranger_forgets_the_order_of_levels(r_models, factors):
    path = r_models / "factors.rds"
    assert needed(path).choices == ("sorted", "{colour: [blue, green, grey, red]}")
    forest, oracle = library_of(path, levels={"colour": ["red", "green", "blue", "grey"]})
    rows = factors[list(forest.feature_names)].to_numpy(float)
    for source in (forest, oracle):
        np.testing.assert_allclose(source.predict(rows), factors["value"], 1e-12)
    assert "must list each of" in refusal(path, levels={"colour": ["red"]})


def test_a_factor_of_numbers_follows_the_same_rule(r_models, factors):
    assert needed(r_models / "numbered.rds").key == "categories"
    rows = np.column_stack([factors["a"], 10 * factors["colour"]])
    for source in library_of(r_models / "numbered.rds", categories="values"):
        np.testing.assert_allclose(source.predict(rows), factors["numbered"], 1e-12)
