"""Presents an R forest as a scikit-learn one, which is all that the peers read."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, TREE_UNDEFINED

from flashforest.forest import Forest


def as_estimator(forest: Forest) -> Any:
    """A random forest with the same trees. Its classes are positions in `forest.labels`."""
    kind = RandomForestClassifier if forest.labels else RandomForestRegressor
    targets = np.arange(forest.score_count).repeat(2)
    X = np.zeros((len(targets), len(forest.feature_names)))
    estimator = kind(len(forest.roots), bootstrap=False).fit(X, targets)
    for tree, root in zip(estimator.estimators_, forest.roots.tolist(), strict=True):
        kind_of_tree, arguments, _ = tree.tree_.__reduce__()
        tree.tree_ = kind_of_tree(*arguments)  # Only an empty tree makes room for a new state.
        tree.tree_.__setstate__(_tree_state(forest, root))
    return estimator


def _tree_state(forest: Forest, root: int) -> dict[str, Any]:
    references, depths, fields = [root], [0], []
    for index, reference in enumerate(references):
        if reference < 0:
            fields.append((TREE_LEAF, TREE_LEAF, TREE_UNDEFINED, TREE_UNDEFINED))
            continue
        first = len(references)
        threshold = float(str(forest.threshold[reference]))  # R's are decimals, not float32s.
        fields.append((first, first + 1, forest.feature[reference], threshold))
        references += [int(forest.left[reference]), int(forest.right[reference])]
        depths += 2 * [depths[index] + 1]
    nodes = np.zeros(len(fields), NODE_DTYPE)
    names = ("left_child", "right_child", "feature", "threshold")
    for name, column in zip(names, zip(*fields, strict=True), strict=True):
        nodes[name] = column
    values = forest.leaves[np.maximum(~np.array(references), 0), None, :]
    return {"max_depth": max(depths), "node_count": len(nodes), "nodes": nodes, "values": values}
