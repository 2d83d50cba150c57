"""CatBoost's JSON, for models of numeric features. Reading a file needs no CatBoost."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import Link, Task
from flashforest.forest.checks import check_count
from flashforest.forest.reading import Reading
from flashforest.forest.thresholds import Precision
from flashforest.readers.containers.json_text import parse_json
from flashforest.readers.ensemble import Ensemble, Tree

_CLASS_LINKS = {
    **dict.fromkeys(("Logloss", "CrossEntropy", "Focal", "MultiClassOneVsAll"), Link.LOGISTIC),
    **dict.fromkeys(("MultiLogloss", "MultiCrossEntropy"), Link.LOGISTIC),
    "MultiClass": Link.SOFTMAX,
}
_VALUE_LINKS = {
    **dict.fromkeys(
        (
            *("RMSE", "MAE", "MAPE", "Quantile", "MultiQuantile", "LogLinQuantile", "Lq", "Huber"),
            *("Expectile", "LogCosh", "MultiRMSE", "MultiRMSEWithMissingValues", "Cox"),
            *("SurvivalAft", "YetiRank", "YetiRankPairwise", "PairLogit", "PairLogitPairwise"),
            *("QueryRMSE", "QuerySoftMax", "LambdaMart", "StochasticRank"),
        ),
        Link.IDENTITY,
    ),
    **dict.fromkeys(("Poisson", "Tweedie"), Link.EXP),
}
_LABEL_TYPES = {"Float": float, "Integer": int, "Boolean": bool, "String": str}


class _Nodes(NamedTuple):
    """A tree's nodes, level by level. A right child follows its left."""

    feature: NDArray[Any]
    border: ArrayLike
    left: NDArray[Any]
    value: NDArray[np.float64]
    weight: ArrayLike


def read(path: Path, reading: Reading) -> Ensemble:
    """The model in a file that `save_model(format="json")` wrote."""
    return from_bytes(path.read_bytes())


def from_bytes(content: bytes) -> Ensemble:
    model = parse_json(content)
    for kind in sorted(model["features_info"].keys() - {"float_features"}):
        raise FlashforestError(
            f"CatBoost's {kind} are not supported; encode those columns as numbers and train again"
        )
    features = model["features_info"]["float_features"]
    if [each["flat_feature_index"] for each in features] != list(range(len(features))):
        raise FlashforestError("CatBoost models are supported only where every feature is numeric")
    if "scale_and_bias" not in model or not isinstance(model["scale_and_bias"][1], list):
        raise FlashforestError("a CatBoost before 1.0 wrote it; export it with a later version")
    scale, bias = model["scale_and_bias"]
    check_count(len(bias), limits.MAX_CLASSES, "classes or outputs")

    info = model["model_info"]
    if "params" not in info:
        raise FlashforestError("it names no loss function; export the trained model itself")
    loss = info["params"]["loss_function"]["type"]
    if loss not in _CLASS_LINKS and loss not in _VALUE_LINKS:
        raise FlashforestError(
            f"the loss function {loss!r} is not supported; "
            f"expected one of {', '.join(_CLASS_LINKS | _VALUE_LINKS)}"
        )
    is_multi_label = loss in ("MultiLogloss", "MultiCrossEntropy")
    has_labels = loss in _CLASS_LINKS and not is_multi_label
    share = float(info.get("binclass_probability_threshold", 0.5))

    listed = model.get("oblivious_trees") or model["trees"]
    check_count(len(listed), limits.MAX_TREES, "trees")
    nan_left = np.array([each["nan_value_treatment"] != "AsTrue" for each in features])
    names = [each.get("feature_id", "") for each in features]
    arrays = _symmetric if "oblivious_trees" in model else _nested
    trees = []
    for feature, border, left, value, count in map(arrays, listed):
        values = scale * np.reshape(value, (len(left), len(bias)))
        borders = np.array(border, np.float32)
        trees.append(Tree(feature, borders, left, left + 1, values, nan_left[feature], count))
    return Ensemble(
        trees,
        task=Task.CLASSIFICATION if loss in _CLASS_LINKS else Task.REGRESSION,
        precision=Precision.FLOAT32,
        features=names if all(names) else len(names),
        base=bias,
        link=(_CLASS_LINKS | _VALUE_LINKS)[loss],
        labels=_labels(info.get("class_params", {}), len(bias)) if has_labels else (),
        output_labels=[(0, 1)] * len(bias) if is_multi_label else (),
        cutoff=math.log(share / (1 - share)),
    )


def _labels(classes: Mapping[str, Any], scores: int) -> list[Any]:
    places = [int(place) for place in classes.get("class_to_label") or range(max(2, scores))]
    names = classes.get("class_names") or range(max(places) + 1)
    if max(len(names), classes.get("classes_count", 0)) != len(places):
        raise FlashforestError(
            "some of its classes never occurred in training; train without classes_count and "
            "class_names"
        )
    label_type = _LABEL_TYPES[classes.get("class_label_type", "Integer")]
    return [label_type(names[place]) for place in places]


def _symmetric(tree: Mapping[str, Any]) -> _Nodes:
    """A tree with one test for each level. The last gives the highest bit of a leaf's number."""
    splits = (tree["splits"] or [])[::-1]
    values = np.array(tree["leaf_values"], np.float64).reshape(1 << len(splits), -1)
    inner = len(values) - 1
    on_level = [1 << level for level in range(len(splits) + 1)]
    left = np.r_[2 * np.arange(inner) + 1, np.full(len(values), -1)]
    weights = np.array(tree.get("leaf_weights") or np.ones(len(values)), np.float64)
    return _Nodes(
        np.repeat([*(split["float_feature_index"] for split in splits), 0], on_level),
        np.repeat([*(split["border"] for split in splits), 0], on_level),
        left,
        np.vstack([np.zeros((inner, values.shape[1])), values]),
        np.concatenate([weights.reshape(nodes, -1).sum(axis=1) for nodes in on_level]),
    )


def _nested(tree: Mapping[str, Any]) -> _Nodes:
    nodes, left = [tree], []
    for node in nodes:
        left.append(len(nodes) if "split" in node else -1)
        nodes += (node["left"], node["right"]) if "split" in node else ()
    splits = [node.get("split", {"float_feature_index": 0, "border": 0}) for node in nodes]
    count = [float(node.get("weight", 0)) for node in nodes]
    for at in reversed(range(len(nodes))):
        count[at] += sum(count[left[at] : left[at] + 2]) if left[at] > 0 else 0
    return _Nodes(
        np.array([split["float_feature_index"] for split in splits]),
        [split["border"] for split in splits],
        np.array(left),
        # The last node is a leaf, so its value has the right shape for a test's unused one.
        np.array([node.get("value", nodes[-1]["value"]) for node in nodes], np.float64),
        count,
    )
