"""ONNX tree ensembles, as skl2onnx and onnxmltools write them and onnxruntime runs them."""

from __future__ import annotations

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
from flashforest.forest.reading import Reading
from flashforest.forest.thresholds import below
from flashforest.readers.columns import transformed
from flashforest.readers.ensemble import Ensemble, Tree
from flashforest.readers.intervals import Intervals
from flashforest.readers.onnx.graph import CLASSIFIER, Graph

_LINKS = {"NONE": Link.IDENTITY, "LOGISTIC": Link.LOGISTIC, "SOFTMAX": Link.SOFTMAX}
_MODES = ("LEAF", "BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ")
_LEAF, _LEQ, _LT, _GTE, _GT, _EQ, _NEQ = range(len(_MODES))
# A weight is a class's share divided by the number of trees, and then rounded to float32.
_SHARE_ROUNDING = 2.0**-22


def read(path: Path, reading: Reading) -> Ensemble:
    """A model of tree ensembles, with at most scalers before them and a link function after."""
    graph = Graph(path.read_bytes())
    parts = [_ensemble(graph, each) for each in graph.attributes]
    first = parts[0]
    if graph.operator != CLASSIFIER:
        if len(parts) > 1 and any(part.divisor != 1 for part in parts):
            raise FlashforestError("a sum of ensembles that each take an AVERAGE is not supported")
        _, factor, offset, link = graph.result
        first = replace(
            first,
            trees=[
                replace(tree, value=np.asarray(tree.value) * factor)
                for part in parts
                for tree in part.trees
            ],
            base=np.sum([np.asarray(part.base) for part in parts], axis=0) * factor + offset,
            link=link,
        )
    return transformed(first, graph.transform) if graph.is_scaled else first


def _ensemble(graph: Graph, attributes: Mapping[str, Any]) -> Ensemble:
    classifies = graph.operator == CLASSIFIER
    link = _link(attributes, classifies)
    labels = _labels(attributes) if classifies else []
    prefix = "class" if classifies else "target"
    scores = len(labels) if classifies else attributes["n_targets"]
    check_count(scores, limits.MAX_CLASSES, "classes or outputs")
    if len(labels) == 2:
        _check_binary(attributes, link)
        scores = 1

    trees = _trees(attributes, prefix, scores)
    base = np.array(attributes.get("base_values", ()), np.float64)
    if len(base) not in (0, scores):
        raise FlashforestError(f"base_values has {len(base)} entries, not {scores}")
    aggregate = attributes.get("aggregate_function", b"SUM").decode()
    if aggregate not in ("SUM", "AVERAGE"):
        raise FlashforestError(f"aggregate_function {aggregate!r} is not SUM or AVERAGE")
    votes = classifies and link is Link.IDENTITY
    if votes:
        trees = [_as_votes(tree, len(trees), len(labels), base) for tree in trees]
        base = np.zeros(len(labels))
    return Ensemble(
        trees,
        task=Task.CLASSIFICATION if classifies else Task.REGRESSION,
        precision=graph.precision,
        features=graph.features,
        base=base if len(base) else np.zeros(scores),
        divisor=len(trees) if votes or aggregate == "AVERAGE" else 1,
        link=link,
        labels=labels,
        thresholds_from_data=False,
        shares_nodes=True,
    )


def _link(attributes: Mapping[str, Any], classifies: bool) -> Link:
    name = attributes.get("post_transform", b"NONE").decode()
    supported = list(_LINKS) if classifies else ["NONE"]
    if name not in supported:
        raise FlashforestError(
            f"post_transform {name!r} is not supported; expected {' or '.join(supported)}"
        )
    return _LINKS[name]


def _labels(attributes: Mapping[str, Any]) -> list[Any]:
    texts = [label.decode() for label in attributes.get("classlabels_strings", ())]
    return texts or list(attributes["classlabels_int64s"])


def _check_binary(attributes: Mapping[str, Any], link: Link) -> None:
    """Two classes have one score. ONNX leaves other forms open, and runtimes differ on them."""
    if any(attributes["class_ids"]) or link is Link.SOFTMAX:
        raise FlashforestError(
            "two classes with a score for each are not supported; use the library's own file"
        )
    if link is Link.LOGISTIC and min(attributes["class_weights"]) >= 0:
        raise FlashforestError(
            "post_transform LOGISTIC with no negative class_weights is not supported, "
            "because onnxruntime then reads the scores as probabilities; use the library's own file"
        )


def _as_votes(tree: Tree, count: int, classes: int, base: NDArray[np.float64]) -> Tree:
    """`tree` with the class shares that its weights were rounded from."""
    shares = np.array(tree.value, np.float64).reshape(np.size(tree.left), -1) * count
    shares[abs(shares - 1) < _SHARE_ROUNDING] = 1
    if classes == 2:
        shares = np.column_stack([1 - shares, shares])
    at_leaves = shares[np.asarray(tree.left) < 0]
    whole = (abs(at_leaves.sum(axis=1) - 1) < _SHARE_ROUNDING).all()
    if base.any() or shares.shape[1] != classes or not whole or (at_leaves < 0).any():
        raise FlashforestError(
            "with post_transform NONE it gives raw scores, not probabilities; "
            "convert the model without the raw_scores option, or use the library's own file"
        )
    return replace(tree, value=shares)


def _trees(attributes: Mapping[str, Any], prefix: str, scores: int) -> list[Tree]:
    def column(name: str, like: str = "nodes_treeids", dtype: type = np.int64) -> NDArray[Any]:
        if len(attributes[name]) != len(attributes[like]):
            raise FlashforestError(f"{name} and {like} differ in length")
        return np.array(attributes[name], dtype)

    check_count(len(attributes["nodes_treeids"]), limits.MAX_NODES, "nodes")
    tree_ids = column("nodes_treeids")
    # A tree's nodes stand together, and its root comes first.
    starts = np.flatnonzero(np.r_[True, tree_ids[1:] != tree_ids[:-1]])
    check_count(len(starts), limits.MAX_TREES, "trees")
    if len(np.unique(tree_ids)) != len(starts):
        raise FlashforestError("nodes_treeids does not list each tree's nodes together")
    index = _NodeIndex(tree_ids, column("nodes_nodeids"))

    mode = _modes(column("nodes_modes", dtype=object))
    written = column("nodes_values", dtype=np.float64)
    splits = mode != _LEAF
    if np.isnan(written[splits]).any():
        raise FlashforestError("nodes_values has a threshold that is not a number")
    passed, failed = np.full((2, len(mode)), -1)
    passed[splits] = index.find(tree_ids[splits], column("nodes_truenodeids")[splits])
    failed[splits] = index.find(tree_ids[splits], column("nodes_falsenodeids")[splits])
    nan_passes = mode == _NEQ
    if attributes.get("nodes_missing_value_tracks_true"):
        nan_passes |= column("nodes_missing_value_tracks_true") == 1

    opposite = np.isin(mode, (_GTE, _GT, _NEQ))
    left, right = np.where(opposite, (failed, passed), (passed, failed))
    threshold = np.where(np.isin(mode, (_LT, _GTE)), below(written), written)
    feature, nan_left = column("nodes_featureids"), nan_passes ^ opposite

    ids = f"{prefix}_ids"
    weighted = index.find(column(f"{prefix}_treeids", ids), column(f"{prefix}_nodeids", ids))
    weights = column(f"{prefix}_weights", ids, float)
    values, tree_scores = _values(starts, len(mode), weighted, column(ids, ids), weights, scores)
    trees = []
    for start, stop, score in zip(starts, [*starts[1:], len(mode)], tree_scores, strict=True):
        span = slice(start, stop)
        intervals = {
            node: Intervals.of_ranges([written[start + node]], [written[start + node]], True)
            for node in np.flatnonzero(mode[span] >= _EQ).tolist()
        }
        children = left[span] - start, right[span] - start
        trees.append(
            Tree(
                feature[span],
                threshold[span],
                *children,
                value=values[span],
                nan_left=nan_left[span],
                score=score,
                intervals=intervals,
            )
        )
    return trees


def _modes(names: NDArray[Any]) -> NDArray[np.int64]:
    numbers = {name.encode(): number for number, name in enumerate(_MODES)}
    if unknown := set(names) - numbers.keys():
        raise FlashforestError(f"nodes_modes has the unknown test {min(unknown).decode()!r}")
    return np.array([numbers[name] for name in names], np.int64)


def _values(
    starts: NDArray[Any],
    node_count: int,
    node: NDArray[Any],
    score: NDArray[Any],
    weight: NDArray[np.float64],
    scores: int,
) -> tuple[NDArray[np.float64], list[int]]:
    """Each node's weights and each tree's first score. A boosted tree feeds one score alone."""
    if ((score < 0) | (score >= scores)).any():
        raise FlashforestError(f"a leaf feeds a class or output that is not among its {scores}")
    tree = np.searchsorted(starts, node, side="right") - 1
    tree_scores = np.zeros(len(starts), np.int64)
    tree_scores[tree] = score
    width = 1
    if (tree_scores[tree] != score).any():
        width, tree_scores[:] = scores, 0
    check_count(node_count * width, limits.MAX_LEAF_VALUES, "leaf values")
    values = np.zeros((node_count, width))
    np.add.at(values, (node, score - tree_scores[tree]), weight)
    return values, tree_scores.tolist()


class _NodeIndex:
    """Finds a node's place from the numbers of its tree and of itself."""

    def __init__(self, tree_ids: NDArray[Any], node_ids: NDArray[Any]) -> None:
        keys = self._keys(tree_ids, node_ids)
        self._sorted, self._places = np.unique(keys, return_index=True)
        if len(self._sorted) != len(keys):
            raise FlashforestError("nodes_nodeids gives two nodes of a tree the same number")

    def find(self, tree_ids: NDArray[Any], node_ids: NDArray[Any]) -> NDArray[Any]:
        keys = self._keys(tree_ids, node_ids)
        found = np.searchsorted(self._sorted, keys).clip(max=len(self._sorted) - 1)
        for at in np.flatnonzero(self._sorted[found] != keys)[:1]:
            raise FlashforestError(f"tree {tree_ids[at]} refers to a missing node {node_ids[at]}")
        return np.asarray(self._places[found])

    @staticmethod
    def _keys(tree_ids: NDArray[Any], node_ids: NDArray[Any]) -> NDArray[Any]:
        if ((tree_ids | node_ids) >> 31).any():
            raise FlashforestError("a tree's or node's number is negative or too large")
        return np.asarray(tree_ids << 32 | node_ids)
