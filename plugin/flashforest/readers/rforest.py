"""The node array that the paper's authors publish as `.rforest`. It names no feature or class."""

from __future__ import annotations

import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import Forest, Task
from flashforest.forest.checks import check_count, check_forest
from flashforest.forest.reading import Reading
from flashforest.forest.thresholds import Precision, find_cuts

_HEADER = struct.Struct("<IBB2x")
_NODE = np.dtype([("children", "<u4", 2), ("split", "<f4"), ("idx", "<u4")])
_LEAF_FLAGS = np.array([1 << 31, 1 << 30], np.uint32)
_FEATURE_MASK = (1 << 30) - 1


def read(path: Path, reading: Reading) -> Forest:
    """The forest, with features and classes numbered as in the file."""
    node_count, spare = divmod(path.stat().st_size - _HEADER.size, _NODE.itemsize)
    if node_count < 1 or spare:
        raise FlashforestError("the file is cut off, or is not an .rforest: it ends inside a node")
    check_count(2 * node_count, limits.MAX_NODES, "nodes")
    content = path.read_bytes()
    tree_count, feature_count, class_count = _HEADER.unpack_from(content)
    check_count(tree_count, limits.MAX_TREES, "trees")
    nodes = np.frombuffer(content, _NODE, offset=_HEADER.size)
    is_leaf = nodes["idx"][:, None] & _LEAF_FLAGS != 0
    children = nodes["children"].astype(np.int64)
    _check_trees(tree_count, children, is_leaf)

    distinct, row = np.unique(nodes["children"][is_leaf], return_inverse=True)
    children[is_leaf] = ~row
    if class_count and distinct[-1] >= class_count:
        raise FlashforestError(f"a leaf has class {distinct[-1]}, of only {class_count} classes")
    with np.errstate(invalid="ignore"):  # A signalling NaN is refused below, like any other.
        leaves = np.eye(class_count)[distinct] if class_count else distinct.view("<f4")[:, None]
        leaves, split = leaves.astype(np.float64), nodes["split"].astype(np.float64)

    feature = (nodes["idx"] & _FEATURE_MASK).astype(np.int32)
    cuts = find_cuts(feature, split, Precision.FLOAT32)
    forest = Forest(
        task=Task.CLASSIFICATION if class_count else Task.REGRESSION,
        feature_names=tuple(f"f{index}" for index in range(feature_count)),
        roots=np.arange(tree_count, dtype=np.int32),
        feature=feature,
        threshold=cuts.threshold,
        whole_threshold=cuts.whole_threshold,
        nan_left=np.zeros(len(nodes), np.bool_),
        left=children[:, 0].astype(np.int32),
        right=children[:, 1].astype(np.int32),
        left_share=np.full(len(nodes), 0.5, np.float32),
        leaves=leaves,
        base=np.zeros(leaves.shape[1]),
        divisor=float(tree_count),
        labels=tuple(range(class_count)),
        naming="position",
        thresholds_from_data=True,
    )
    check_forest(forest)
    return forest


def _check_trees(tree_count: int, children: NDArray[np.int64], is_leaf: NDArray[np.bool_]) -> None:
    """The file has no checksum, but each node after the roots must have exactly one parent."""
    linked = children[~is_leaf]
    needed = max(tree_count, linked.max(initial=0) + 1)
    if needed > len(children):
        raise FlashforestError(
            f"the file is cut off or damaged: its trees need {needed:,} nodes, "
            f"and it has {len(children):,}"
        )
    if not np.array_equal(np.sort(linked), np.arange(tree_count, len(children))):
        raise FlashforestError("the file is damaged: a tree has a cycle, or a node has no parent")
    level = np.arange(tree_count)
    for _ in range(limits.MAX_DEPTH):
        level = children[level][~is_leaf[level]]
        if not len(level):
            return
    raise FlashforestError(f"a tree is deeper than the limit of {limits.MAX_DEPTH:,} levels")
