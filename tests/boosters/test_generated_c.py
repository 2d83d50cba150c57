"""A model of each kind, from its file to generated C, against its library."""

import lightgbm
import numpy as np
import pytest
import xgboost
import yaml
from skl2onnx import to_onnx
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

from boosters.common import (
    BINARY,
    CATEGORY,
    POSITIVE,
    THREE,
    VALUE,
    WITH_NAN,
    X,
    library_of,
    rows_for,
)
from flashforest.boards import find_board
from flashforest.exactness import Answers, judge
from flashforest.input_type import InputType
from flashforest.layouts.contract import Request
from support.cli import succeed
from support.host import build_on_host

WIDE = np.random.default_rng(3).random((558, 300)).round(3)


def write_xgboost(path, rows, target, rounds=5, types=None, **settings):
    data = xgboost.DMatrix(rows, target, feature_types=types, enable_categorical=True)
    xgboost.train({"max_depth": 3, "nthread": 1, **settings}, data, rounds).save_model(path)


def write_lightgbm(path, target, **settings):
    data = lightgbm.Dataset(WITH_NAN, target, categorical_feature=[CATEGORY])
    settings |= {"verbose": -1, "num_leaves": 8, "n_jobs": 1, "min_data_per_group": 3}
    lightgbm.train({"cat_smooth": 1, **settings}, data, 5).save_model(path)


def write_onnx(path, kind, target):
    model = kind(n_estimators=5, max_depth=3, random_state=0).fit(X, target)
    path.write_bytes(to_onnx(model, X[:1].astype(np.float32)).SerializeToString())


WRITERS = {
    "classes.json": lambda path: write_xgboost(
        path, WITH_NAN, THREE, types=[*"qqqqc"], objective="multi:softprob", num_class=3
    ),
    "binary.ubj": lambda path: write_xgboost(path, X, BINARY, objective="binary:logistic"),
    "outputs.json": lambda path: write_xgboost(path, X, np.column_stack([VALUE, POSITIVE * 1e6])),
    "ova.txt": lambda path: write_lightgbm(path, THREE, objective="ova", num_class=3, sigmoid=2),
    "counts.txt": lambda path: write_lightgbm(
        path, POSITIVE, objective="poisson", zero_as_missing=True
    ),
    "bagged.txt": lambda path: write_lightgbm(
        path, BINARY, objective="binary", boosting="rf", bagging_freq=1, bagging_fraction=0.6
    ),
    "votes.onnx": lambda path: write_onnx(path, RandomForestClassifier, np.array([3, 42])[BINARY]),
    "boosted.onnx": lambda path: write_onnx(path, GradientBoostingClassifier, THREE),
}
R_MODELS = ["cutoff.rds", "corr.bias.rds"]


@pytest.fixture(scope="module")
def files(tmp_path_factory, r_models):
    folder = tmp_path_factory.mktemp("models")
    for name, write in WRITERS.items():
        write(folder / name)
    return {name: folder / name for name in WRITERS} | {name: r_models / name for name in R_MODELS}


def assert_exact_in_c(path, typical, input_type, folder):
    forest, oracle = library_of(path)
    rows = rows_for(forest, typical, input_type)
    request = Request("model", forest, find_board("generic"), input_type)
    for layout in ("packed", "code"):
        model = build_on_host(request, layout, folder / layout)
        got = Answers(model.predict(rows), model.predict_proba(rows) if forest.labels else None)
        verdict = judge(forest, rows, got, oracle)
        assert not len(verdict.mismatches), f"{layout}: {verdict}"


@pytest.mark.parametrize(
    ("name", "input_type"),
    [
        *((name, InputType.FLOAT32) for name in (*WRITERS, *R_MODELS)),
        ("classes.json", InputType.INT16),
        ("counts.txt", InputType.INT32),
    ],
)
def test_generated_c_predicts_as_the_library(name, input_type, files, r_models, tmp_path):
    typical = np.fromfile(r_models / "rows.bin").reshape(-1, 5) if name in R_MODELS else X
    assert_exact_in_c(files[name], typical, input_type, tmp_path)


def test_279_classes_and_300_features_do_not_overflow(tmp_path):
    settings = {"objective": "multi:softprob", "num_class": 279, "min_child_weight": 0}
    path = tmp_path / "wide.ubj"
    write_xgboost(path, WIDE, np.arange(558) // 2, rounds=1, max_bin=4, **settings)
    assert_exact_in_c(path, WIDE, InputType.FLOAT32, tmp_path)


def test_each_kind_is_verified_in_renode(files, r_models, tmp_path):
    sources = {
        "xgboost": (files["classes.json"], "packed", "XGBoost"),
        "lightgbm": (files["counts.txt"], "code", "LightGBM"),
        "onnx": (files["boosted.onnx"], "packed", "onnxruntime"),
        "forest": (files["cutoff.rds"], "code", "R randomForest"),
        "ranger": (r_models / "ranger order.rds", "packed", "R ranger"),
    }
    models = {
        name: {"source": str(path), "layout": layout} for name, (path, layout, _) in sources.items()
    }
    (tmp_path / "forest.yml").write_text(yaml.safe_dump({"version": 1, "models": models}))
    report = succeed("verify", tmp_path / "forest.yml", "--board", "samd21", "--probes", 400)
    for _, _, library in sources.values():
        assert library in report
