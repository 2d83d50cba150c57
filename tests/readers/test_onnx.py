"""What skl2onnx writes, against onnxruntime."""

import numpy as np
import onnx
import onnxmltools
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from onnxmltools.convert.common.data_types import FloatTensorType as BoosterTensorType
from skl2onnx import convert_sklearn, to_onnx
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, Int64TensorType
from sklearn import ensemble, preprocessing, tree
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

from flashforest import load
from flashforest.forest.input_type import InputType
from readers.common import (
    BINARY,
    THREE,
    VALUE,
    WITH_NAN,
    X,
    assert_exact,
    library_of,
)
from support.bad_models import assert_survives_damage, refusal

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

SMALL = {"n_estimators": 6, "max_depth": 4, "random_state": 0}


def classifier(**settings):
    return ensemble.RandomForestClassifier(**SMALL | settings)


def regressor():
    return ensemble.RandomForestRegressor(**SMALL)


def scaled(model):
    scalers = ("StandardScaler", "MinMaxScaler", "RobustScaler", "MaxAbsScaler")
    return make_pipeline(*(getattr(preprocessing, name)() for name in scalers), model)


MODELS = {
    "ZipMap": (classifier(), THREE, {}),
    "no ZipMap": (classifier(), THREE, {"options": {"zipmap": False}}),
    "a column for each class": (classifier(), THREE, {"options": {"zipmap": "columns"}}),
    "a list of labels": (
        classifier(),
        THREE,
        {"options": {"zipmap": False, "output_class_labels": True}},
    ),
    "binary": (classifier(), BINARY, {}),
    "tied whole votes": (classifier(max_depth=None, n_estimators=10), BINARY, {}),
    "a tie that float32 breaks": (classifier(max_depth=None, n_estimators=20), BINARY, {}),
    "a sum too long for float32": (classifier(max_depth=1, n_estimators=300), X[:, 3], {}),
    "clipping": (
        make_pipeline(preprocessing.MinMaxScaler(clip=True), classifier()),
        THREE,
        {"rows": WITH_NAN},
    ),
    "tied whole votes of three": (classifier(max_depth=None), THREE, {}),
    "labels 3, 7, 42": (classifier(), np.array([3, 7, 42])[THREE], {}),
    "text labels": (classifier(), np.array(["a b", 'say "é"'])[BINARY], {}),
    "one tree": (tree.DecisionTreeClassifier(max_depth=5), THREE, {}),
    "extra trees": (ensemble.ExtraTreesClassifier(**SMALL), BINARY, {}),
    "one-leaf trees": (classifier(min_samples_split=999), THREE, {}),
    "regression": (regressor(), VALUE, {}),
    "two outputs": (regressor(), np.column_stack([VALUE, X[:, 0]]), {}),
    "boosted": (ensemble.GradientBoostingRegressor(**SMALL), VALUE, {}),
    "boosted binary": (ensemble.GradientBoostingClassifier(**SMALL), BINARY, {}),
    "boosted classes": (ensemble.GradientBoostingClassifier(**SMALL), THREE, {}),
    "histograms": (ensemble.HistGradientBoostingClassifier(max_iter=4), THREE, {"rows": WITH_NAN}),
    "NaN in training": (regressor(), VALUE, {"rows": WITH_NAN}),
    "scalers": (scaled(classifier()), THREE, {}),
    "doubles": (regressor(), VALUE, {"tensor": DoubleTensorType}),
    "scaled doubles": (
        make_pipeline(preprocessing.StandardScaler(), regressor()),
        VALUE,
        {"tensor": DoubleTensorType},
    ),
    "one row at a time": (classifier(), THREE, {"batch": 1}),
}


def converted(model, target, rows=X, tensor=FloatTensorType, batch=None, inputs=None, options=None):
    return convert_sklearn(
        model.fit(rows, target),
        initial_types=inputs or [("X", tensor([batch, rows.shape[1]]))],
        options=options,
        # Trees give floats, though skl2onnx would declare doubles and onnxruntime refuse that.
        final_types=[("y", FloatTensorType())] if tensor is DoubleTensorType else None,
        target_opset={"": 17, "ai.onnx.ml": 3},
    )


def saved(model, folder):
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def edited(model, **changes):
    """`model` with new attributes for its trees, each a function of the old one."""
    [node] = (each for each in model.graph.node if each.op_type.startswith("TreeEnsemble"))
    values = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    values |= {name: change(values.get(name)) for name, change in changes.items()}
    del node.attribute[:]
    node.attribute.extend(onnx.helper.make_attribute(*each) for each in values.items())
    return model


@pytest.mark.parametrize("name", MODELS)
def test_a_model_predicts_as_onnxruntime(name, tmp_path):
    model, target, settings = MODELS[name]
    forest, oracle = library_of(saved(converted(model, target, **settings), tmp_path))
    assert_exact(forest, oracle, settings.get("rows", X))


BAGGED = {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}
BOOSTERS = {
    "LightGBM": (LGBMClassifier(), BINARY, {}),
    "no ZipMap": (LGBMClassifier(), THREE, {"zipmap": False}),
    "categories": (LGBMRegressor(min_data_per_group=3, cat_smooth=1), VALUE, {}),
    "mean": (LGBMRegressor(**BAGGED), VALUE, {}),
    "exp": (LGBMRegressor(objective="poisson"), THREE, {}),
    "split sums": (LGBMRegressor(), VALUE, {"split": 2}),
    "XGBoost": (XGBClassifier(), BINARY, {}),
    "XGBoost's classes": (XGBClassifier(), THREE, {}),
    "XGBoost's values": (XGBRegressor(), VALUE, {}),
    "exp times a base": (XGBRegressor(objective="count:poisson"), THREE, {}),
}


@pytest.mark.parametrize("name", BOOSTERS)
def test_what_onnxmltools_writes_predicts_as_onnxruntime(name, tmp_path):
    model, target, options = BOOSTERS[name]
    model.set_params(n_estimators=5, max_depth=4, n_jobs=1, verbosity=0)
    model.fit(WITH_NAN, target, **({"categorical_feature": [4]} if name == "categories" else {}))
    convert = getattr(onnxmltools, f"convert_{type(model).__module__.partition('.')[0]}")
    graph = convert(model, initial_types=[("x", BoosterTensorType([None, 5]))], **options)
    assert_exact(*library_of(saved(graph, tmp_path)), WITH_NAN)


def test_a_model_of_integers_predicts_as_onnxruntime(tmp_path):
    rows = X.round() * [1, 10**5, 1, 1, 1]
    model = converted(classifier(), THREE, rows, Int64TensorType)
    assert_exact(*library_of(saved(model, tmp_path)), rows, [InputType.INT32])


def test_one_class_is_always_predicted(tmp_path):
    forest = load(saved(converted(classifier(), np.full(len(X), 7)), tmp_path))
    assert set(forest.predict(X)) == {7}


def test_an_input_for_each_column_names_the_features(tmp_path):
    columns = ColumnTransformer([("all", "passthrough", [0, 1, 2, 3, 4])])
    inputs = [(name, FloatTensorType([None, 1])) for name in "edcba"]
    model = converted(make_pipeline(columns, regressor()), VALUE, inputs=inputs)
    forest, oracle = library_of(saved(model, tmp_path))
    assert forest.feature_names == tuple("edcba")
    assert_exact(forest, oracle)


@pytest.mark.parametrize("dtypes", [np.float32, np.float64, {"a": np.int64}])
def test_a_pipeline_converted_from_a_data_frame(dtypes, tmp_path):
    frame = pd.DataFrame(X, columns=[*"edcba"]).astype(dtypes)
    model = make_pipeline(preprocessing.StandardScaler(), classifier()).fit(frame, THREE)
    forest, oracle = library_of(saved(to_onnx(model, frame[:1]), tmp_path))
    assert forest.feature_names == tuple("edcba")
    assert_exact(forest, oracle)


@pytest.mark.parametrize("mode", ["LT", "GTE", "GT", "EQ", "NEQ"])
def test_each_comparison_and_the_average_follow_onnxruntime(mode, tmp_path):
    model = edited(
        converted(regressor(), VALUE),
        nodes_modes=lambda modes: [each.replace(b"LEQ", mode.encode()) for each in modes],
        nodes_missing_value_tracks_true=lambda old: [at % 2 for at in range(len(old))],
        aggregate_function=lambda _: "AVERAGE",
        base_values=lambda _: [2.5],
    )
    assert_exact(*library_of(saved(model, tmp_path)))


@pytest.mark.parametrize(
    ("model", "target", "options", "words"),
    [
        (ensemble.GradientBoostingClassifier(**SMALL), BINARY, {"raw_scores": True}, "raw_scores"),
        (ensemble.GradientBoostingClassifier(**SMALL), THREE, {"raw_scores": True}, "raw_scores"),
        (make_pipeline(preprocessing.Normalizer(), regressor()), VALUE, None, "Normalizer before"),
        (ensemble.IsolationForest(n_estimators=2), None, None, "IsolationForest"),
        (ensemble.IsolationForest(n_estimators=1), None, None, "after the trees"),
        (classifier(), np.column_stack([BINARY, THREE]), {"zipmap": False}, "not one"),
    ],
)
def test_other_graphs_are_refused_by_name(model, target, options, words, tmp_path):
    assert words in refusal(saved(converted(model, target, options=options), tmp_path))


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("post_transform", lambda _: "PROBIT", "PROBIT"),
        ("aggregate_function", lambda _: "MAX", "MAX"),
        ("n_targets", lambda _: 10**9, "the limit is"),
        ("nodes_truenodeids", lambda old: [0, *old[1:]], "cycle"),
        ("nodes_truenodeids", lambda old: [9999, *old[1:]], "missing node 9999"),
        ("nodes_values", lambda old: old[1:], "differ in length"),
    ],
)
def test_other_or_damaged_trees_are_refused(name, change, words, tmp_path):
    assert words in refusal(
        saved(edited(converted(regressor(), VALUE), **{name: change}), tmp_path)
    )


def test_a_newer_opset_is_refused(tmp_path):
    model = converted(regressor(), VALUE)
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 6))
    assert "opset 6" in refusal(saved(model, tmp_path))


def test_external_data_is_not_opened(tmp_path):
    model = converted(scaled(regressor()), VALUE)
    model.graph.initializer[0].data_location = onnx.TensorProto.EXTERNAL
    assert "external data" in refusal(saved(model, tmp_path))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_fuzzed_files_give_a_model_or_one_message(tmp_path):
    path = saved(converted(scaled(classifier(n_estimators=2, max_depth=2)), THREE), tmp_path)
    assert_survives_damage(path, path.read_bytes(), rounds=300)
