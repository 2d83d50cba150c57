"""Files from old libraries and other tools: each gives its library's answers, or a way on."""

import gzip
import json
import lzma
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from xgboost import XGBRegressor

from flashforest import load
from readers.common import VALUE, X, assert_exact, assert_matches, library_of, rows_for
from support.bad_models import assert_survives_damage, refusal

SAVED = Path(__file__).with_name("saved")
ROWS = np.random.RandomState(0).randn(3, 3).astype(np.float32)


@pytest.mark.parametrize("archive", sorted(SAVED.glob("*.zip")), ids=lambda path: path.stem)
def test_predictions_are_those_of_the_version_that_saved_the_model(archive, tmp_path):
    with zipfile.ZipFile(archive) as files:
        files.extractall(tmp_path)
    answers = json.loads((tmp_path / "answers.json").read_text())
    rows = np.array(answers["rows"], np.float32)
    for name, methods in answers["of"].items():
        for source in library_of(tmp_path / name):
            for method, expected in methods.items():
                found = getattr(source, method)(rows)
                np.testing.assert_allclose(
                    found.ravel(), np.ravel(expected), 1e-5, 1e-6, err_msg=name
                )


def test_parallel_trees_from_before_xgboost_recorded_their_number():
    for source in library_of(SAVED / "xgboost-1.5-forest.joblib"):
        np.testing.assert_allclose(source.predict(ROWS), [66.0352, 69.54778, 57.18983], 1e-6)


def test_a_classifier_from_when_xgboost_named_its_class():
    assert load(SAVED / "xgboost-1.2-classifier.json").predict(ROWS).tolist() == [7, 7, 7]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("xgboost-1.2-logitraw.json", "XGBoost 1.2.1 wrote it, and binary:logitraw changed"),
        ("lightgbm-2.2-rf.txt", "LightGBM 2.2 or earlier wrote this random forest"),
        ("xgboost-1.2-binary.model", "XGBoost's old binary format; load it with"),
        ("xgboost-1.2-classifier.joblib", "an XGBoost before 1.3 pickled it; load it with"),
        ("xgboost-booster.rds", "class xgb.Booster; write it with xgb.save"),
        ("model-in-a-dict.joblib", "scaler (StandardScaler), features (list)"),
    ],
)
def test_a_sound_file_is_refused_by_its_name(name, words):
    message = refusal(SAVED / name)
    assert words in message and "damaged" not in message


@pytest.mark.parametrize(
    ("start", "words"),
    [
        (b"CBM1`\x1a\0\0", "CatBoost's binary format"),
        (b'<?xml version="1.0"?>\n<PMML ', "PMML"),
        (b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        (b"booster[0]:\n0:[f0<1]", "dump_model()"),
        (b"PK\3\4", "zip archive"),
        (bytes(136) + b"\x0a" + bytes(7) + b"reg:linear\x06" + bytes(7) + b"gbtree", "old binary"),
        (gzip.compress(b'{"learner":{}}'), "compressed XGBoost file; unpack it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_kinds_of_file_are_known_by_their_start(start, words, tmp_path):
    (tmp_path / "model.bin").write_bytes(start)
    assert words in refusal(tmp_path / "model.bin")


@pytest.mark.parametrize(
    "name", ["pickle-protocol-0.sav", "lightgbm-categories.onnx", "lightgbm-no-zipmap.onnx"]
)
def test_a_file_predicts_as_its_library(name):
    forest, oracle = library_of(SAVED / name)
    assert_exact(forest, oracle, X[:, -len(forest.feature_names) :])


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("kind", [RandomForestRegressor, XGBRegressor])
def test_a_pickle_of_any_protocol_under_any_name(protocol, kind, tmp_path):
    model = kind(n_estimators=2, max_depth=3).fit(X, VALUE)
    for name, root in (("model.json", model), ("a.sav", {"only": model}), ("b.sav", (model,))):
        (tmp_path / name).write_bytes(pickle.dumps(root, protocol))
        np.testing.assert_allclose(load(tmp_path / name).predict(X), model.predict(X), 1e-5)


@pytest.mark.parametrize("name", ["formula", "scaled", "ranger", "ranger-formula"])
def test_carets_train_object_predicts_as_caret(name):
    table = pd.read_csv(SAVED / "caret.csv")
    forest, oracle = library_of(SAVED / f"caret-{name}.rds")
    assert forest.feature_names == ("a", "b c", "colour", "flag")
    rows = table[list(forest.feature_names)].to_numpy(float)
    found = forest.predict_proba(rows)[:, 0] if forest.labels else forest.predict(rows)
    np.testing.assert_allclose(found, table[name], 1e-12)
    assert_matches(forest, oracle, rows_for(forest, rows))


@pytest.mark.filterwarnings("error")
def test_fuzzed_caret_files_give_a_model_or_one_message(tmp_path):
    content = lzma.decompress((SAVED / "caret-ranger-formula.rds").read_bytes())
    assert_survives_damage(tmp_path / "model.rds", content, rounds=40)
