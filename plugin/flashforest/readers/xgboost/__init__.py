"""XGBoost's `.json` and `.ubj` files, and the same bytes in a pickle. It needs no XGBoost.

The result is what `predict` gives on the object that was saved: an estimator such as
`XGBClassifier` stops at its best iteration, and a `Booster` uses every tree.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import Link, Task
from flashforest.forest.checks import check_count
from flashforest.forest.reading import Reading, ReadingError
from flashforest.forest.thresholds import Precision, below, widened
from flashforest.readers.ensemble import Ensemble, Tree, named_features
from flashforest.readers.intervals import Intervals
from flashforest.readers.xgboost.categories import recorded_names, stated_names, unrecorded_columns
from flashforest.readers.xgboost.document import read_document, written_by

_LINKS = {
    "reg:squarederror": Link.IDENTITY,
    "reg:linear": Link.IDENTITY,
    "reg:squaredlogerror": Link.IDENTITY,
    "reg:pseudohubererror": Link.IDENTITY,
    "reg:absoluteerror": Link.IDENTITY,
    "reg:quantileerror": Link.IDENTITY,
    "reg:expectileerror": Link.IDENTITY,
    "rank:pairwise": Link.IDENTITY,
    "rank:ndcg": Link.IDENTITY,
    "rank:map": Link.IDENTITY,
    "binary:logitraw": Link.IDENTITY,
    "reg:logistic": Link.LOGISTIC,
    "binary:logistic": Link.LOGISTIC,
    "multi:softmax": Link.SOFTMAX,
    "multi:softprob": Link.SOFTMAX,
    "count:poisson": Link.EXP,
    "reg:gamma": Link.EXP,
    "reg:tweedie": Link.EXP,
    "survival:cox": Link.EXP,
    "survival:aft": Link.EXP,
}
_ORDERED = {"reg:quantileerror": "quantile_alpha", "reg:expectileerror": "expectile_alpha"}
# Minor versions add entries, and a new one may change predictions.
_MODEL_ENTRIES = frozenset(
    ("gbtree_model_param", "trees", "tree_info", "iteration_indptr", "weight_drop", "cats")
)
_TREE_ENTRIES = frozenset(
    (
        *("id", "tree_param", "parents", "left_children", "right_children", "default_left"),
        *("split_indices", "split_conditions", "split_type", "base_weights", "leaf_weights"),
        *("categories", "categories_nodes", "categories_segments", "categories_sizes"),
        *("loss_changes", "sum_hessian", "leaf_child_counts"),
    )
)
# XGBoost keeps a starting probability this far from 0 and 1.
_LEAST_PROBABILITY = np.float32(1e-6)


def read(path: Path, reading: Reading) -> Ensemble:
    """The model in a file that `save_model` wrote."""
    return from_bytes(path.read_bytes(), reading)


def from_bytes(
    model: bytes, reading: Reading, settings: Mapping[str, Any] | None = None
) -> Ensemble:
    """A saved or pickled Booster.

    `settings` are the attributes of the estimator around it, with `_estimator_type`, or empty for
    a bare Booster. By default they are what the file records.
    """
    learner, version = read_document(model)
    if settings is None:
        settings = json.loads(learner["attributes"].get("scikit_learn", "{}"))
    if not isinstance(settings.get("objective") or "", str):
        raise FlashforestError("a custom objective is not supported; use a built-in one")

    shape = learner["learner_model_param"]
    scores = max(int(shape["num_class"]), int(shape.get("num_target", 1)))
    check_count(scores, limits.MAX_CLASSES, "classes or outputs")
    objective = learner["objective"]["name"]
    link = _link(objective, scores)
    labels = _labels(objective, scores, settings)
    is_multi_label = bool(labels) and link is Link.LOGISTIC and scores > 1

    names, count = learner.get("feature_names") or (), int(shape["num_feature"])
    if names and len(names) != count:
        raise FlashforestError(f"it names {len(names)} features but has {count}")
    booster = learner["gradient_booster"]
    _check_version(version, objective, _model(booster))
    count_used = _trees_used(learner, scores, settings)
    trees = _trees(booster, count_used, _missing(settings, reading))
    unrecorded = unrecorded_columns(learner, version)
    return Ensemble(
        list(map(_without_zeros, trees)) if reading.sparse else trees,
        task=Task.CLASSIFICATION if labels else Task.REGRESSION,
        precision=Precision.FLOAT64 if reading.sparse else Precision.FLOAT32,
        features=named_features(names, "f") if names else count,
        base=_base(shape["base_score"], link, scores),
        link=link,
        labels=() if is_multi_label else labels,
        output_labels=[(0, 1)] * scores if is_multi_label else (),
        levels=recorded_names(_model(booster), version) | stated_names(unrecorded, reading),
        keys=frozenset(["missing", "levels"] if unrecorded else ["missing"]),
    )


def _missing(settings: Mapping[str, Any], reading: Reading) -> list[float]:
    """The number that counts as missing, if there is one."""
    given = (settings.get("missing"), reading.missing)
    values = {float(np.float32(each)) for each in given if each is not None and each == each}
    if len(values) > 1:
        raise ReadingError(f"the model records missing={given[0]}; remove `missing`", "missing")
    return list(values)


def _without_zeros(tree: Tree) -> Tree:
    """For float64 inputs. A sparse matrix leaves out its zeros before they are cast to float32."""
    nan_left = tree.array("nan_left", np.bool_)
    intervals = {
        node: Intervals(widened(split.edges), split.first_left).redirected([0], [0], nan_left[node])
        for node, _, split in tree.splits(tree.feature)
    }
    return replace(tree, intervals=intervals)


def gains(model: bytes) -> NDArray[np.float32]:
    """Each feature's mean gain, which is `feature_importances_` but for a factor."""
    learner = read_document(model).learner
    count = int(learner["learner_model_param"]["num_feature"])
    check_count(count, limits.MAX_FEATURES, "features")
    total, splits = np.zeros((2, count), np.float32)
    for tree in _model(learner["gradient_booster"])["trees"]:
        is_split = _wholes(tree["left_children"]) >= 0
        tested = _wholes(tree["split_indices"])[is_split]
        np.add.at(total, tested, _floats(tree["loss_changes"])[is_split])
        np.add.at(splits, tested, 1)
    return np.asarray(total / np.maximum(splits, 1))


def _check_version(version: tuple[int, ...], objective: str, model: Mapping[str, Any]) -> None:
    """Refuse what means something else in today's XGBoost."""
    if version < (1, 3, 3) and objective == "binary:logitraw":
        change = "binary:logitraw changed its meaning in 1.3"
    elif version < (1, 7, 3) and any(tree.get("categories") for tree in model["trees"]):
        change = "splits on categories changed their meaning in 1.7.3"
    else:
        return
    raise FlashforestError(
        f"{written_by(version)}, and {change}; train it again with a later version"
    )


def _link(objective: str, scores: int) -> Link:
    if objective not in _LINKS:
        raise FlashforestError(
            f"the objective {objective!r} is not supported; expected one of {', '.join(_LINKS)}"
        )
    if objective in _ORDERED and scores > 1:
        raise FlashforestError(
            f"{objective} with several {_ORDERED[objective]} values is not supported, because "
            "XGBoost 3.4 keeps their predictions in order; train one model for each value"
        )
    return _LINKS[objective]


def _labels(objective: str, scores: int, settings: Mapping[str, Any]) -> list[Any]:
    """The class labels, or none for a model that predicts numbers."""
    link = _LINKS[objective]
    # Until 1.4, a file named the estimator's class.
    if settings.get("_estimator_type") == "classifier" or "Classifier" in settings.get("type", ""):
        if link not in (Link.LOGISTIC, Link.SOFTMAX):
            raise FlashforestError(
                f"a classifier with the objective {objective} gives no probabilities; "
                "use binary:logistic"
            )
    elif link is not Link.SOFTMAX and (settings or objective != "binary:logistic" or scores > 1):
        return []
    # XGBoost 1 recorded labels; later versions only take 0, 1, ...
    recorded, count = list(settings.get("classes_", ())), max(scores, 2)
    return recorded if len(recorded) == count else list(range(count))


def _base(base_score: str, link: Link, scores: int) -> NDArray[np.float32]:
    """`base_score` comes after the link, and XGBoost undoes that in float32."""
    base = np.array(base_score.strip("[]").split(","), np.float64).astype(np.float32)
    if link is Link.LOGISTIC:
        one = np.float32(1)
        base = -np.log(one / np.clip(base, _LEAST_PROBABILITY, one - _LEAST_PROBABILITY) - one)
    elif link is Link.EXP:
        base = np.log(base)
    return np.broadcast_to(base, scores)


def _model(booster: Mapping[str, Any]) -> Mapping[str, Any]:
    if booster["name"] not in ("gbtree", "dart"):
        raise FlashforestError(
            f"booster={booster['name']} is not supported; expected gbtree or dart"
        )
    model: Mapping[str, Any] = booster.get("gbtree", booster)["model"]
    _refuse_unknown(model, _MODEL_ENTRIES)
    return model


def _trees_used(learner: Mapping[str, Any], scores: int, settings: Mapping[str, Any]) -> int:
    """An estimator stops at its best iteration."""
    model, attributes = _model(learner["gradient_booster"]), learner["attributes"]
    count = len(model["trees"])
    if not count == len(model["tree_info"]) == int(model["gbtree_model_param"]["num_trees"]):
        raise FlashforestError("its list of trees is not as long as num_trees says")
    if not settings or "best_iteration" not in attributes:
        return count
    best = int(attributes["best_iteration"])
    # Before 1.6, the trees in a round were not recorded, but those up to the best round were.
    limit = attributes.get("best_ntree_limit") or settings.get("best_ntree_limit") or best + 1
    parallel = model["gbtree_model_param"].get("num_parallel_tree") or int(limit) // (best + 1)
    ends = model.get("iteration_indptr") or range(0, count + 1, scores * int(parallel))
    if not 0 <= best < len(ends) - 1:
        raise FlashforestError(f"best_iteration is {best}, but it has {len(ends) - 1} rounds")
    return int(ends[best + 1])


def _trees(booster: Mapping[str, Any], count: int, missing: list[float]) -> list[Tree]:
    model = _model(booster)
    check_count(count, limits.MAX_TREES, "trees")
    weights = _floats(booster.get("weight_drop", model.get("weight_drop", ())))
    return [
        _tree(
            model["trees"][index],
            model["tree_info"][index],
            weights[index] if index < len(weights) else 1.0,
            missing,
        )
        for index in range(count)
    ]


def _tree(tree: Mapping[str, Any], score: int, weight: float, missing: list[float]) -> Tree:
    _refuse_unknown(tree, _TREE_ENTRIES)
    left, right = _wholes(tree["left_children"]), _wholes(tree["right_children"])
    conditions = _floats(tree["split_conditions"])
    threshold, nan_left = below(conditions), _wholes(tree["default_left"]) != 0

    width = int(tree["tree_param"]["size_leaf_vector"])
    if width <= 1:
        value = conditions
    elif "leaf_weights" in tree:
        # Since XGBoost 3.2, a leaf's right child is its row in this table.
        check_count(len(left) * width, limits.MAX_LEAF_VALUES, "leaf values")
        value = _floats(tree["leaf_weights"]).reshape(-1, width)[np.where(left < 0, right, 0)]
    else:
        value = _floats(tree["base_weights"]).reshape(-1, width)

    intervals = _category_splits(tree)
    if missing:
        for node in np.flatnonzero(left >= 0).tolist():
            split = intervals.get(node) or Intervals.up_to(threshold[node])
            intervals[node] = split.redirected(missing, missing, nan_left[node])
    return Tree(
        feature=_wholes(tree["split_indices"]),
        threshold=threshold,
        left=left,
        right=right,
        value=value * weight,
        nan_left=nan_left,
        count=_floats(tree["sum_hessian"]) if "sum_hessian" in tree else 1.0,
        score=score,
        intervals=intervals,
    )


def _category_splits(tree: Mapping[str, Any]) -> dict[int, Intervals]:
    """The listed categories go right. Every other number goes left."""
    nodes = list(tree.get("categories_nodes", ()))
    if np.flatnonzero(_wholes(tree.get("split_type", ()))).tolist() != nodes:
        raise FlashforestError(f"tree {tree['id']}: its split types and categories disagree")
    if not nodes:
        return {}
    codes, sizes = _wholes(tree["categories"]), _wholes(tree["categories_sizes"])
    if sizes.min() < 0 or sizes.sum() > len(codes):
        raise FlashforestError(f"tree {tree['id']}: its list of categories is cut off")
    return {
        node: Intervals.of_codes(codes[start : start + size], inside_left=False)
        for node, start, size in zip(nodes, tree["categories_segments"], sizes, strict=True)
    }


def _refuse_unknown(entries: Mapping[str, Any], known: frozenset[str]) -> None:
    if unknown := entries.keys() - known:
        raise FlashforestError(
            f"the entry {min(unknown)!r} is from a newer XGBoost than is supported; "
            "upgrade flashforest"
        )


def _floats(values: Any) -> NDArray[np.float64]:
    """JSON spells each float32 with as few digits as will read back."""
    return np.array(values, np.float32).astype(np.float64)


def _wholes(values: Any) -> NDArray[np.int64]:
    return np.fromiter(values, np.int64)
