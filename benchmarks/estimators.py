"""Presents a forest that no Python library made in a form that the peers read."""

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


def as_treelite(forest: Forest) -> Any:
    """A model that sums the same leaves, and has no link function."""
    from treelite import model_builder as parts

    scores, trees = forest.score_count, len(forest.roots)
    task = "kMultiClf" if scores > 1 else "kRegressor"
    builder = parts.ModelBuilder(
        threshold_type="float32",
        leaf_output_type="float32",
        metadata=parts.Metadata(len(forest.feature_names), task, False, 1, [scores], (1, scores)),
        tree_annotation=parts.TreeAnnotation(trees, [0] * trees, [-(scores > 1)] * trees),
        postprocessor=parts.PostProcessorFunc("identity_multiclass" if scores > 1 else "identity"),
        base_scores=forest.base.tolist(),
    )
    for root in forest.roots.tolist():
        builder.start_tree()
        references = [root]
        for key, reference in enumerate(references):
            builder.start_node(key)
            if reference < 0:
                values = (forest.leaves[~reference] / forest.divisor).tolist()
                builder.leaf(values if scores > 1 else values[0])
            else:
                builder.numerical_test(
                    int(forest.feature[reference]), float(forest.threshold[reference]),
                    default_left=bool(forest.nan_left[reference]), opname="<=",
                    left_child_key=len(references), right_child_key=len(references) + 1,
                )  # fmt: skip
                references += [int(forest.left[reference]), int(forest.right[reference])]
            builder.end_node()
        builder.end_tree()
    return builder.commit()
