"""CatBoost's JSON and fitted objects, against CatBoost."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor

from flashforest import load
from readers.common import BINARY, POSITIVE, THREE, VALUE, WITH_NAN, X, assert_exact, library_of
from support.bad_models import assert_survives_damage, refusal

SMALL = {"iterations": 4, "depth": 3, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
MODELS = {
    "regression": (CatBoostRegressor, {}, X, VALUE),
    "NaN is least": (CatBoostRegressor, {}, WITH_NAN, VALUE + 3 * np.isnan(WITH_NAN[:, 0])),
    "NaN is greatest": (
        CatBoostRegressor,
        {"nan_mode": "Max"},
        WITH_NAN,
        np.isnan(WITH_NAN[:, 0]) + VALUE,
    ),
    "one leaf": (CatBoostRegressor, {"depth": 0}, X, VALUE),
    "depthwise": (CatBoostRegressor, {"grow_policy": "Depthwise"}, WITH_NAN, VALUE),
    "two outputs": (CatBoostRegressor, {"loss_function": "MultiRMSE"}, X, X[:, :2]),
    "binary": (CatBoostClassifier, {}, X, 4.0 * BINARY + 3),
    "booleans": (CatBoostClassifier, {}, X, BINARY > 0),
    "cross-entropy": (CatBoostClassifier, {"loss_function": "CrossEntropy"}, X, THREE / 2),
    "text": (CatBoostClassifier, {"class_names": ["c", "a", "b"]}, X, np.array([*"abc"])[THREE]),
    "lossguide": (CatBoostClassifier, {"grow_policy": "Lossguide"}, X, 5 * THREE),
    "one against all": (CatBoostClassifier, {"loss_function": "MultiClassOneVsAll"}, X, THREE),
    **{
        name: (CatBoostRegressor, {"loss_function": name}, X, POSITIVE)
        for name in (
            *("MAE", "Poisson", "Tweedie:variance_power=1.5", "LogLinQuantile"),
            "MultiQuantile:alpha=0.2,0.8",
        )
    },
}


def saved(model, folder):
    model.save_model(str(folder / "model.json"), format="json")
    return folder / "model.json"


@pytest.mark.parametrize("name", MODELS)
def test_an_estimator_and_its_file_predict_as_catboost(name, tmp_path):
    kind, settings, rows, target = MODELS[name]
    model = kind(**SMALL | settings).fit(rows, target)
    assert_exact(load(model), model, rows)
    assert_exact(*library_of(saved(model, tmp_path)), rows)


def test_names_a_threshold_and_a_scale_are_kept(tmp_path):
    frame = pd.DataFrame(X, columns=[*"edcba"])
    model = CatBoostClassifier(**SMALL).fit(frame, BINARY)
    model.set_probability_threshold(0.3)
    model.set_scale_and_bias(0.5, 0.1)
    forest, oracle = library_of(saved(model, tmp_path))
    assert forest.feature_names == tuple("edcba")
    for source in (forest, oracle):
        assert (source.predict(X) == model.predict(frame)).all()
        np.testing.assert_allclose(source.predict_proba(X), model.predict_proba(frame))


def test_several_labels(tmp_path):
    model = CatBoostClassifier(**SMALL, loss_function="MultiLogloss").fit(X, np.c_[BINARY, X[:, 3]])
    for source in library_of(saved(model, tmp_path)):
        assert (source.predict(X) == model.predict(X)).all()
        np.testing.assert_allclose(source.predict_proba(X)[1][:, 1], model.predict_proba(X)[:, 1])


def test_what_cannot_be_exact_is_refused_by_name(tmp_path):
    frame = pd.DataFrame({"a": X[:, 0], "kind": THREE})
    model = CatBoostRegressor(**SMALL, cat_features=["kind"]).fit(frame, VALUE)
    assert "categorical_features are not supported" in refusal(saved(model, tmp_path))
    model = CatBoostRegressor(**SMALL, loss_function="RMSEWithUncertainty").fit(X, VALUE)
    assert "'RMSEWithUncertainty' is not supported" in refusal(model)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    assert "format='json'" in refusal(tmp_path / "model.pkl")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise"])
def test_fuzzed_files_give_a_model_or_one_message(policy, tmp_path):
    path = saved(CatBoostClassifier(**SMALL, grow_policy=policy).fit(X, THREE), tmp_path)
    model = json.loads(path.read_text())
    # Most of the file is a record of training, which is not read.
    info = model["model_info"]
    loss = {"loss_function": info["params"]["loss_function"]}
    model["model_info"] = {"params": loss, "class_params": info["class_params"]}
    assert_survives_damage(path, json.dumps(model).encode(), rounds=200)
