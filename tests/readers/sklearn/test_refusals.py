"""What cannot be exact is refused by name, from a fitted object and from its pickle alike."""

import pickle
import sys

import joblib
import numpy as np
import pytest
from sklearn import ensemble as e
from sklearn import preprocessing as p
from sklearn._loss.loss import HalfSquaredError
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBRegressor

from flashforest import limits, load
from flashforest.forest.reading import Reading
from flashforest.readers.containers.bundle import read_bundle
from flashforest.readers.containers.unpickle import unpickle
from flashforest.verifying.oracles import open_oracle
from support.bad_models import refusal
from support.scikit import table

X, VALUE, THREE = table(60)


class Doubled(DecisionTreeRegressor):
    def predict(self, X, check_input=True):
        return 2 * super().predict(X, check_input)


class Logged(DecisionTreeRegressor):
    def fit(self, X, y):
        return super().fit(X, y)


class OwnLoss(HalfSquaredError):
    pass


def stump():
    return DecisionTreeRegressor(max_depth=1)


@pytest.mark.parametrize(
    ("model", "target", "message"),
    [
        (e.AdaBoostRegressor(n_estimators=2), VALUE, "it takes a weighted median"),
        (e.BaggingRegressor(LinearRegression(), 2), VALUE, "LinearRegression is not supported"),
        (e.VotingClassifier([("a", DecisionTreeClassifier())]), THREE, "set voting='soft'"),
        (
            e.VotingRegressor([("a", e.HistGradientBoostingRegressor("poisson", max_iter=1))]),
            THREE,
            "averages boosted models after a link function",
        ),
        (
            e.BaggingClassifier(
                make_pipeline(e.AdaBoostClassifier()), 4, max_samples=4, random_state=0
            ),
            THREE,
            "has not seen every class",
        ),
        (CalibratedClassifierCV(DecisionTreeClassifier(), cv=2), THREE, "CalibratedClassifierCV"),
        (make_pipeline(PCA(), stump()), VALUE, "the pipeline step PCA is not supported"),
        (make_pipeline(p.Normalizer(), stump()), VALUE, "the pipeline step Normalizer"),
        (make_pipeline(p.StandardScaler()), VALUE, "StandardScaler is not supported"),
        (GridSearchCV(stump(), {}, refit=False, cv=2), VALUE, "leave refit on"),
        (
            e.GradientBoostingRegressor(n_estimators=1, init=LinearRegression()),
            VALUE,
            "init=Linear",
        ),
        (
            e.GradientBoostingClassifier(
                n_estimators=1, init=DummyClassifier(strategy="stratified")
            ),
            THREE,
            "strategy='stratified'",
        ),
        (DecisionTreeClassifier(), THREE.astype("datetime64[D]"), "labels of type datetime64"),
        (e.RandomForestClassifier(), None, "RandomForestClassifier is not fitted"),
        (e.HistGradientBoostingRegressor(), None, "is not fitted"),
        (make_pipeline(p.StandardScaler(), stump()), None, "StandardScaler is not fitted"),
        (XGBRegressor(), None, "XGBRegressor is not fitted"),
        ({"score": 0.9}, None, "a dict of score (float), and none of those is a tree model"),
        (Doubled(), VALUE, "Doubled"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refused_by_name(model, target, message, tmp_path):
    if target is not None:
        model.fit(X, target)
    assert message in refusal(model)
    joblib.dump(model, tmp_path / "m.joblib")
    assert message in refusal(tmp_path / "m.joblib")


def test_a_subclass_is_read_only_if_it_predicts_as_its_parent():
    model = Logged().fit(X, VALUE)
    assert (load(model).predict(X) == model.predict(X)).all()
    assert "Doubled overrides predict of DecisionTreeRegressor" in refusal(Doubled().fit(X, VALUE))
    model.predict = np.sum
    assert "has had its predict replaced" in refusal(model)


def test_a_custom_loss_is_refused(tmp_path):
    model = e.HistGradientBoostingRegressor(loss=OwnLoss(), max_iter=1).fit(X, VALUE)
    joblib.dump(model, tmp_path / "m.joblib")
    assert "OwnLoss is not supported" in refusal(tmp_path / "m.joblib")


def test_a_scaler_that_reverses_order_is_refused():
    model = make_pipeline(p.StandardScaler(), stump()).fit(X, VALUE)
    model[0].scale_[:] = -1
    assert "a scaler has the value -1.0 for feature" in refusal(model)


def test_a_cycle_in_a_saved_tree(tmp_path):
    model = DecisionTreeRegressor(max_depth=2).fit(X, VALUE)
    model.tree_.children_left[1] = 0
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(model))
    assert "m.pkl: tree 0, node 0: it is reached twice" in refusal(tmp_path / "m.pkl")


def test_versions_and_node_fields_that_we_do_not_know(tmp_path):
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(stump().fit(X, VALUE)))
    saved = unpickle(tmp_path / "m.pkl")
    for version in ("0.23.2", "2.0.0"):
        saved.state["_sklearn_version"] = version
        with pytest.raises(ValueError, match=f"it comes from scikit-learn {version}"):
            read_bundle(saved, Reading())
    saved.state["_sklearn_version"] = "1.30.dev0"
    assert len(read_bundle(saved, Reading()).trees) == 1
    saved.get("tree_").state["nodes"] = np.zeros(3, [("left_categories", "u8")])
    with pytest.raises(ValueError, match="the field 'left_categories'"):
        read_bundle(saved, Reading())


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.joblib", None, "no such model file"),
        ("m.onnx", b"", "the file is empty"),
        ("m.json", b"version https://git-lfs.github.com/spec/v1\n", "run `git lfs pull`"),
        ("m.h5", b"\x89HDF", "not a known kind of model file; expected one of .joblib"),
        ("m.pkl", b"<!DOCTYPE html>", "cut off, damaged or not in pickle format"),
        ("m.skops", b"<!DOCTYPE html>", "cut off, damaged or not in skops format"),
        ("m.joblib", b"\x04\x22\x4d\x18....", "lz4 compression is not supported"),
    ],
)
def test_files_that_hold_no_model(name, content, message, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    found = refusal(tmp_path / name)
    assert found.startswith(f"{tmp_path / name}: ") and message in found


def test_a_folder_and_an_oversized_file(tmp_path, monkeypatch):
    assert refusal(tmp_path).endswith("not a file")
    monkeypatch.setattr(limits, "MAX_MODEL_BYTES", 10)
    (tmp_path / "m.txt").write_bytes(bytes(11))
    assert refusal(tmp_path / "m.txt").endswith("the file has 11 bytes; the limit is 10")


def test_the_oracle_says_when_it_is_only_our_own_reading(tmp_path, monkeypatch):
    joblib.dump(stump().fit(X, VALUE), tmp_path / "m.joblib")
    forest = load(tmp_path / "m.joblib")
    forest.save(tmp_path / "m.forest")
    assert "own reading" in open_oracle(tmp_path / "m.forest", forest).description
    for module in ("pickled", "sklearn"):
        monkeypatch.delitem(sys.modules, f"flashforest.verifying.oracles.{module}", raising=False)
    monkeypatch.setitem(sys.modules, "sklearn", None)
    oracle = open_oracle(tmp_path / "m.joblib", forest)
    assert oracle.description.endswith("(sklearn is not installed)")
    assert (oracle.predict(X) == forest.predict(X)).all()
