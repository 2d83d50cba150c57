"""A model of each kind, from its file to generated C, against its library."""

import re
import subprocess
import sys

import joblib
import lightgbm
import numpy as np
import pytest
import skops.io
import xgboost
import yaml
from skl2onnx import to_onnx
from sklearn import ensemble
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from flashforest.boards import find_board
from flashforest.exactness.judge import Answers, judge
from flashforest.forest.input_type import InputType
from flashforest.layouts.contract import Request
from readers.common import (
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
from support.cli import succeed
from support.host import build_on_host

SMALL = {"n_estimators": 5, "max_depth": 3, "random_state": 0}
WIDE = np.random.default_rng(3).random((558, 300)).round(3)


def write_xgboost(path, rows, target, rounds=5, types=None, **settings):
    data = xgboost.DMatrix(rows, target, feature_types=types, enable_categorical=True)
    xgboost.train({"max_depth": 3, "nthread": 1, **settings}, data, rounds).save_model(path)


def write_lightgbm(path, target, rows=WITH_NAN, **settings):
    data = lightgbm.Dataset(rows, target, categorical_feature=[CATEGORY])
    settings |= {"verbose": -1, "num_leaves": 8, "n_jobs": 1, "min_data_per_group": 3}
    lightgbm.train({"cat_smooth": 1, **settings}, data, 5).save_model(path)


def write_onnx(path, kind, target):
    model = kind(**SMALL).fit(X, target)
    path.write_bytes(to_onnx(model, X[:1].astype(np.float32)).SerializeToString())


def write_stopped_early(path):
    model = xgboost.XGBClassifier(max_depth=2, learning_rate=1, early_stopping_rounds=2, n_jobs=1)
    model.fit(X[:60], BINARY[:60], eval_set=[(X[60:], BINARY[60:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    model.save_model(path)


WRITERS = {
    "stopped early.json": write_stopped_early,
    "missing=0.joblib": lambda path: joblib.dump(
        xgboost.XGBRegressor(**SMALL, missing=0, n_jobs=1).fit(X, VALUE), path
    ),
    "NaN unseen.txt": lambda path: write_lightgbm(path, VALUE, X),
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
    "votes.onnx": lambda path: write_onnx(
        path, ensemble.RandomForestClassifier, np.array([3, 42])[BINARY]
    ),
    "boosted.onnx": lambda path: write_onnx(path, ensemble.GradientBoostingClassifier, THREE),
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
        model = build_on_host(request, layout, folder / layout, flags=["-O0"])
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


def test_reading_imports_no_heavy_package_and_leaves_each_importable(files):
    script = (
        "import sys, flashforest; [*map(flashforest.load, sys.argv[1:])]; print(*sys.modules);"
        "import onnx; onnx.checker.check_model(onnx.load(sys.argv[-1]))"
    )
    command = [sys.executable, "-c", script, *files.values(), files["votes.onnx"]]
    modules = subprocess.check_output(command, text=True).split()
    assert not {"sklearn", "xgboost", "lightgbm", "pandas", "ml_dtypes", "onnx"} & set(modules)


def test_a_missing_parser_names_its_extra(files):
    script = "import sys, flashforest; sys.modules['onnx'] = None; flashforest.load(sys.argv[1])"
    command = [sys.executable, "-c", script, files["votes.onnx"]]
    assert "[onnx]" in subprocess.run(command, capture_output=True, text=True).stderr


def scikit_learn_files(folder):
    histogram = ensemble.HistGradientBoostingClassifier(
        max_iter=3, max_depth=3, categorical_features=[CATEGORY]
    )
    search = GridSearchCV(ensemble.RandomForestClassifier(**SMALL), {"max_depth": [2, 3]}, cv=2)
    models = {
        "boosting.joblib": ensemble.GradientBoostingRegressor(**SMALL).fit(X, VALUE),
        "histogram.joblib": histogram.fit(WITH_NAN, THREE),
        "isolation.joblib": ensemble.IsolationForest(n_estimators=5, random_state=0).fit(X),
        "outputs.joblib": ensemble.ExtraTreesRegressor(**SMALL).fit(X, np.c_[VALUE, POSITIVE]),
        "scaled search.skops": make_pipeline(StandardScaler(), search).fit(X, THREE),
    }
    for name, model in models.items():
        (skops.io if name.endswith(".skops") else joblib).dump(model, folder / name)
    return {name: folder / name for name in models}


#: Each kind's file, the oracle that `verify` must name, and its settings in the manifest.
IN_RENODE = [
    ("boosting.joblib", "scikit-learn", {"layout": "code", "tolerance": 0.01}),
    ("histogram.joblib", "scikit-learn", {}),
    ("isolation.joblib", "scikit-learn", {}),
    ("outputs.joblib", "scikit-learn", {"layout": "code"}),
    ("scaled search.skops", "scikit-learn", {"input": "int16", "scale": 0.01}),
    ("classes.json", "XGBoost", {}),
    ("counts.txt", "LightGBM", {"layout": "code"}),
    ("boosted.onnx", "onnxruntime", {}),
    ("cutoff.rds", "R randomForest", {"layout": "code"}),
    ("ranger order.rds", "R ranger", {"levels": "sorted"}),
]


def test_each_kind_is_verified_in_renode(files, r_models, tmp_path):
    paths = files | scikit_learn_files(tmp_path)
    models = {
        f"model{number}": {"source": str(paths.get(name, r_models / name)), **settings}
        for number, (name, _, settings) in enumerate(IN_RENODE)
    }
    (tmp_path / "forest.yml").write_text(yaml.safe_dump({"version": 1, "models": models}))
    report = succeed("verify", tmp_path / "forest.yml", "--board", "samd21", "--probes", 400)
    assert report.count(": passed") == report.count("samd21 in Renode") == len(models)
    oracles = re.findall(r"\n  oracle +(\D+) \d", report)
    assert oracles == [library for _, library, _ in IN_RENODE]
