"""Makes one forest from a part of another. Enter at `sample_of_trees` or `with_only_scores`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest

#: The fields that describe a node, other than its children.
_TEST_ARRAYS = (
    "feature",
    "threshold",
    "whole_threshold",
    "double_threshold",
    "nan_left",
    "left_share",
)


def sample_of_trees(forest: Forest, count: int) -> Forest:
    """`count` of its trees, with only their own nodes and leaves.

    They are evenly spaced, since a model that is made of others has trees of several kinds.
    """
    roots = forest.roots[np.arange(count) * len(forest.roots) // count]
    reached, nodes = np.zeros(len(forest.feature), np.bool_), roots
    while len(nodes := nodes[nodes >= 0]):
        nodes = np.unique(nodes[~reached[nodes]])
        reached[nodes] = True
        nodes = np.concatenate([forest.left[nodes], forest.right[nodes]])
    divisor = 1.0 if forest.divisor == 1 else forest.divisor * count / len(forest.roots)
    return _with_only_nodes(replace(forest, roots=roots, divisor=divisor), np.flatnonzero(reached))


def with_only_scores(forest: Forest, scores: slice) -> Forest:
    """Only these scores, and the trees and tests that bear on them. The divisor stays."""
    leaves, row = np.unique(forest.leaves[:, scores] + 0.0, axis=0, return_inverse=True)
    count = len(forest.feature)
    # What each reference becomes. Nodes index this table from its start, and leaves from its end.
    target = np.r_[np.arange(count), ~row.ravel()[::-1]]
    kept = np.arange(count)
    while True:
        # A test that has the same leaf on both sides becomes that leaf.
        left, right = target[forest.left[kept]], target[forest.right[kept]]
        ended = (left == right) & (left < 0)
        if not ended.any():
            break
        target[kept[ended]] = left[ended]
        kept = kept[~ended]
    roots = target[forest.roots]
    adds = np.r_[np.ones(count, np.bool_), leaves[::-1].any(axis=1)][roots]
    narrowed = replace(
        forest,
        roots=roots[adds] if adds.any() else roots[:1],
        left=target[forest.left],
        right=target[forest.right],
        leaves=leaves,
        base=forest.base[scores],
    )
    return _with_only_nodes(narrowed, kept)


def _with_only_nodes(forest: Forest, kept: NDArray[np.intp]) -> Forest:
    """`kept` rises, and has every node that the roots lead to. Unused leaves go too."""
    references = np.concatenate([forest.roots, forest.left[kept], forest.right[kept]])
    rows = np.unique(~references[references < 0])
    renumbered = np.where(
        references < 0, ~np.searchsorted(rows, ~references), np.searchsorted(kept, references)
    )
    trees = len(forest.roots)
    roots, left, right = np.split(renumbered.astype(np.int32), [trees, trees + len(kept)])
    arrays = {name: getattr(forest, name) for name in _TEST_ARRAYS}
    tests: dict[str, Any] = {name: each[kept] for name, each in arrays.items() if each is not None}
    return replace(forest, **tests, roots=roots, left=left, right=right, leaves=forest.leaves[rows])
