"""Makes one forest from a part of another."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest

_NODE_ARRAYS = (
    "feature",
    "threshold",
    "whole_threshold",
    "double_threshold",
    "nan_left",
    "left_share",
)


def tests_of(forest: Forest, nodes: NDArray[np.intp]) -> dict[str, Any]:
    """The fields that describe these nodes, other than their children."""
    arrays = {name: getattr(forest, name) for name in _NODE_ARRAYS}
    return {name: each[nodes] for name, each in arrays.items() if each is not None}


def sample_of_trees(forest: Forest, count: int) -> Forest:
    """`count` of its trees, with only their own nodes and leaves.

    They are evenly spaced, since a model that is made of others has trees of several kinds.
    """
    chosen = forest.roots[np.arange(count) * len(forest.roots) // count]
    reached, nodes = np.zeros(len(forest.feature), np.bool_), chosen
    while len(nodes := nodes[nodes >= 0]):
        nodes = np.unique(nodes[~reached[nodes]])
        reached[nodes] = True
        nodes = np.concatenate([forest.left[nodes], forest.right[nodes]])
    kept = np.flatnonzero(reached)
    references = np.concatenate([chosen, forest.left[kept], forest.right[kept]])
    rows = np.unique(~references[references < 0])
    renumbered = np.where(
        references < 0, ~np.searchsorted(rows, ~references), np.searchsorted(kept, references)
    )
    roots, left, right = np.split(renumbered.astype(np.int32), [count, count + len(kept)])
    return replace(
        forest,
        **tests_of(forest, kept),
        roots=roots,
        left=left,
        right=right,
        leaves=forest.leaves[rows],
        divisor=1.0 if forest.divisor == 1 else forest.divisor * count / len(forest.roots),
    )
