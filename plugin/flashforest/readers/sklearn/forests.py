"""Decision trees, the forests that average them, and IsolationForest."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import Link, Task
from flashforest.forest.checks import check_count, check_limit
from flashforest.forest.thresholds import Precision, widened
from flashforest.readers.containers.saved import Saved, plain_values
from flashforest.readers.ensemble import Ensemble, Tree
from flashforest.readers.intervals import Intervals
from flashforest.readers.sklearn.categories import Categories, encoder_levels, text_levels
from flashforest.readers.sklearn.fields import describe, input_count, library_version, node_arrays

_NODE_FIELDS = {
    *("left_child", "right_child", "feature", "threshold", "missing_go_to_left"),
    *("impurity", "n_node_samples", "weighted_n_node_samples", "split_kind", "left_cat_bitset"),
}
_NUMERIC, _BITS, _HASH = range(3)  # A node's split_kind, since 1.10
_TREE_CLASSES = {
    f"{family}Tree{kind}"
    for family in ("Decision", "Extra")
    for kind in ("Classifier", "Regressor")
}
# `contamination` often puts the cutoff exactly on a training row's score, which is an inlier's.
# This is above the rounding of a float64 sum, and far below any real difference in depth.
_TIE_MARGIN = 1e-12


def classifier(model: Saved) -> Ensemble:
    outputs = model.field("n_outputs_", int)
    check_count(outputs, limits.MAX_OUTPUTS, "outputs")
    listed = [model.get("classes_")] if outputs == 1 else model.field("classes_", list)
    labels = [plain_values(each, "class label") for each in listed]
    trees = []
    for tree in read_trees(model):
        shares = np.asarray(tree.value)
        if library_version(model) < (1, 4):  # these stored weighted counts
            shares = shares / shares.sum(axis=2, keepdims=True)
        # Every output has room for the most classes that any has.
        parts = [shares[:, at, : len(each)] for at, each in enumerate(labels)]
        trees.append(replace(tree, value=shares[:, 0] if outputs == 1 else np.hstack(parts)))
    ensemble = _averaged(model, trees, Task.CLASSIFICATION)
    if outputs == 1:
        return replace(ensemble, labels=labels[0])
    return replace(ensemble, output_labels=labels)


def regressor(model: Saved) -> Ensemble:
    trees = [replace(t, value=np.asarray(t.value)[:, :, 0]) for t in read_trees(model)]
    return _averaged(model, trees, Task.REGRESSION)


def _averaged(model: Saved, trees: list[Tree], task: Task) -> Ensemble:
    precision = Precision.FLOAT32
    if model.get("_preprocessor") is not None:
        # Categories are matched in float64, and only the other features are cast to float32.
        precision = Precision.FLOAT64
        trees = [replace(tree, threshold=widened(tree.threshold)) for tree in trees]
    return Ensemble(
        trees,
        task=task,
        precision=precision,
        features=input_count(model),
        divisor=len(trees),
        levels=text_levels(model),
        thresholds_from_data=single_trees(model)[0].field("splitter", str) == "best",
    )


def isolation_forest(model: Saved) -> Ensemble:
    """The library's score is -2 ** -(mean path length / that expected of `max_samples_` rows)."""
    feature_count = input_count(model)
    estimators = single_trees(model)
    # With every feature in use, the library lists them shuffled but does not shuffle the input.
    has_subsets = model.field("_max_features", int) != feature_count
    subsets = model.field("estimators_features_", list)
    expected_path = cache(_expected_path)
    trees = []
    for estimator, tree, subset in zip(estimators, read_trees(model), subsets, strict=True):
        rows = describe(estimator.get("tree_")).field("nodes", np.ndarray)["n_node_samples"]
        paths = np.add(_depths(tree), [expected_path(count) for count in rows.tolist()])
        feature = np.asarray(tree.feature)
        if has_subsets:
            if not isinstance(subset, np.ndarray) or subset.dtype.kind != "i":
                raise model.damaged("estimators_features_")
            feature = np.where(feature < 0, -1, subset[np.maximum(feature, 0)])
        trees.append(replace(tree, feature=feature, value=paths))

    usual_total = len(trees) * _expected_path(model.field("max_samples_", int))
    offset = model.field("offset_", float)
    if not offset < 0:
        raise FlashforestError(f"its offset_ is {offset}, where scores lie between -1 and 0")
    return Ensemble(
        trees,
        task=Task.ANOMALY,
        precision=Precision.FLOAT32,
        features=feature_count,
        # Trees grown on one row have no paths, and the library then scores everything -0.5.
        base=[0.0 if usual_total else math.log(2)],
        divisor=usual_total / math.log(2) or 1.0,
        link=Link.ISOLATION,
        labels=(-1, 1),
        cutoff=-math.log(-offset) - _TIE_MARGIN,
        thresholds_from_data=False,
    )


def single_trees(model: Saved) -> list[Saved]:
    """The estimators that hold a model's trees. It may be one itself."""
    if model.name in _TREE_CLASSES:
        return [model]
    listed = model.get("estimators_")
    listed = listed.ravel() if isinstance(listed, np.ndarray) else listed
    check_count(len(listed), limits.MAX_TREES, "trees")
    estimators = [describe(each) for each in listed]
    for estimator in estimators:
        if estimator.name not in _TREE_CLASSES:
            raise FlashforestError(f"{estimator.name} is not supported inside a {model.name}")
    return estimators


def read_trees(model: Saved) -> list[Tree]:
    """A model's trees, with values by node, output and class."""
    estimators = single_trees(model)
    holders = [describe(estimator.get("tree_")) for estimator in estimators]
    tables = node_arrays(holders, _NODE_FIELDS)
    values = [holder.numbers("values") for holder in holders]
    check_count(sum(value.size for value in values), 2 * limits.MAX_LEAF_VALUES, "node values")
    has_nan_rule = takes_nan(model)
    categories = {at: Categories.of_levels(each) for at, each in encoder_levels(model).items()}
    trees, weighed = [], 0
    for holder, nodes, value in zip(holders, tables, values, strict=True):
        if value.ndim != 3 or (nodes["left_child"] < -1).any():
            raise holder.damaged("nodes")
        splits = _category_nodes(nodes)
        weighed += sum(len(categories[at].codes) + 1 for at in nodes["feature"][splits])
        check_limit(weighed, limits.MAX_NODES, "categories in splits")
        trees.append(
            Tree(
                feature=nodes["feature"],
                threshold=nodes["threshold"],
                left=nodes["left_child"],
                right=nodes["right_child"],
                value=value,
                nan_left=nodes["missing_go_to_left"] if has_nan_rule else False,
                count=nodes["n_node_samples"],
                intervals={at: _category_split(nodes[at], categories) for at in splits.tolist()},
            )
        )
    return trees


def _category_nodes(nodes: NDArray[Any]) -> NDArray[np.intp]:
    if "split_kind" not in (nodes.dtype.names or ()):
        return np.empty(0, np.intp)
    return np.flatnonzero((nodes["left_child"] >= 0) & (nodes["split_kind"] != _NUMERIC))


def _category_split(node: Any, categories: dict[int, Categories]) -> Intervals:
    known, nan_left = categories[node["feature"]], bool(node["missing_go_to_left"])
    if node["split_kind"] == _BITS:
        return known.bit_split(node["left_cat_bitset"], nan_left)
    if node["split_kind"] == _HASH:
        return known.hash_split(node["left_cat_bitset"][0], nan_left)
    raise FlashforestError(
        f"a node has split_kind {node['split_kind']}, which is from a scikit-learn "
        "newer than we know; upgrade flashforest"
    )


def takes_nan(model: Saved) -> bool:
    """Whether the scikit-learn that grew `model` predicts for NaN. If not, we send NaN right."""
    if "GradientBoosting" in model.name:
        return model.name.startswith("Hist")
    version, tree = library_version(model), single_trees(model)[0]
    random = tree.field("splitter", str) == "random"
    if version < ((1, 3) if tree is model else (1, 4)) or (random and version < (1, 6)):
        return False
    # Extra trees then lost NaN under the other splitter until 1.10, the regressor a version later.
    lost_in = (1, 6) if tree.name.endswith("Classifier") else (1, 7)
    if tree.name.startswith("Extra") and not random and lost_in <= version < (1, 10):
        return False
    criterion = tree.get("criterion")
    usual = isinstance(criterion, str) and criterion != "absolute_error"
    return version >= (1, 9) or (usual and tree.get("monotonic_cst") is None)


def _depths(tree: Tree) -> list[int]:
    left, right = np.asarray(tree.left).tolist(), np.asarray(tree.right).tolist()
    depths = [0] * len(left)
    for node, children in enumerate(zip(left, right, strict=True)):
        for child in children if children[0] >= 0 else ():
            if not node < child < len(left):
                raise FlashforestError(f"node {node}: its child is out of place, or is a cycle")
            depths[child] = depths[node] + 1
    return depths


def _expected_path(rows: int) -> float:
    """The mean depth that a random tree would need to isolate one of `rows` rows."""
    if rows <= 2:
        return float(rows == 2)
    return 2 * (math.log(rows - 1) + np.euler_gamma) - 2 * (rows - 1) / rows
