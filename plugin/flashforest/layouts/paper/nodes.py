"""A `Forest` as the paper's node array, for the layout and for blobs. Enter at `node_array`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntFlag
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import WHOLE_HIGHEST, WHOLE_LOWEST, Forest, Link, Task
from flashforest.forest.input_type import InputType

LEFT_IS_LEAF, RIGHT_IS_LEAF, NAN_GOES_LEFT = 1 << 31, 1 << 30, 1 << 29
FEATURE_MASK = NAN_GOES_LEFT - 1
#: A probability of 1 in the table of shares. Whole numbers add up without rounding.
WHOLE_SHARE = 1 << 24
#: The relative error of one float32 operation.
ROUNDING = 2.0**-24

# With n trees a value is rounded n + 2 times, and 167 roundings stay within 1e-5.
_MOST_TREES_SUMMED_AS_FLOAT = 165
_FLOAT_MAX = float(np.finfo(np.float32).max)


class Flags(IntFlag):
    """What the loop must know of an array. runtime/flashforest_paper.h has the same values."""

    NARROW = 1
    HAS_NAN_LEFT = 2
    DOUBLE_SUM = 4
    IN_ROM = 8


class ListedNode(NamedTuple):
    left: float
    right: float
    split: float
    feature: int
    left_is_leaf: int
    right_is_leaf: int
    nan_left: int


@dataclass(frozen=True)
class NodeArray:
    """Roots first, then each tree's other nodes. A child comes after its parent."""

    #: Little-endian records of `left`, `right`, `split` and `idx`, as they lie in memory.
    nodes: NDArray[Any]
    #: One row of class probabilities for each leaf; no rows where every leaf is one class.
    shares: NDArray[np.uint32]
    flags: Flags
    tree_count: int
    #: What the sum over the trees is divided by.
    divisor: float
    most_nodes_visited: int

    def listed(self, leaves_are_values: bool) -> Iterator[ListedNode]:
        """Each node with its fields taken apart, for printing."""
        idx, columns = self.nodes["idx"], []
        for side, flag in (("left", LEFT_IS_LEAF), ("right", RIGHT_IS_LEAF)):
            children = self.nodes[side].astype(object)
            if leaves_are_values:
                children[idx & flag != 0] = self.nodes[side][idx & flag != 0].view("<f4").tolist()
            columns.append(children)
        columns.append(self.nodes["split"])
        columns += [idx & bit for bit in (FEATURE_MASK, LEFT_IS_LEAF, RIGHT_IS_LEAF, NAN_GOES_LEFT)]
        return map(ListedNode, *(column.tolist() for column in columns))


def node_array(forest: Forest, input_type: InputType) -> NodeArray:
    """The array for inputs of this type, or a refusal that names what it cannot hold."""
    _check_kind(forest)
    tree_count = len(forest.roots)
    source, children, most_visited = _arranged(forest)
    is_leaf = children < 0
    # A one-leaf tree has no node of its own, so its source is the padding.
    feature, nan_left = (_padded(column)[source] for column in (forest.feature, forest.nan_left))
    if input_type.is_float:
        split: NDArray[Any] = _padded(forest.threshold)[source].astype("<f4")
    else:
        whole = _padded(forest.whole_threshold)[source]
        never = whole == WHOLE_LOWEST  # It has no int32, but "always" has.
        children[never], is_leaf[never] = children[never, ::-1], is_leaf[never, ::-1]
        split, nan_left = np.where(never, WHOLE_HIGHEST, whole).astype("<i4"), 0 * nan_left

    used, row = np.unique(~children[is_leaf], return_inverse=True)
    leaves = forest.leaves[used]
    flags = Flags.HAS_NAN_LEFT if nan_left.any() else Flags(0)
    shares, divisor = np.zeros((0, forest.score_count), "<u4"), forest.divisor
    if forest.task is Task.REGRESSION:
        largest = float(np.abs(leaves).max())
        if max(largest, largest / divisor) > _FLOAT_MAX:
            raise FlashforestError(f"layout paper cannot hold a leaf of {largest:.3g} in a float")
        children[is_leaf] = leaves[row, 0].astype(np.float32).view(np.uint32)
        if tree_count > _MOST_TREES_SUMMED_AS_FLOAT or 2 * tree_count * largest > _FLOAT_MAX:
            flags |= Flags.DOUBLE_SUM
    elif np.isin(leaves, (0, 1)).all():
        children[is_leaf] = leaves.argmax(axis=1)[row]
    else:
        children[is_leaf] = row
        shares, divisor = np.rint(leaves * WHOLE_SHARE).astype("<u4"), divisor * WHOLE_SHARE
    if forest.votes and children.max() <= np.iinfo(np.uint16).max:
        flags |= Flags.NARROW

    child = "<u2" if Flags.NARROW in flags else "<u4"
    idx = feature | nan_left * NAN_GOES_LEFT | is_leaf @ np.array([LEFT_IS_LEAF, RIGHT_IS_LEAF])
    nodes = np.empty(
        len(source), [("left", child), ("right", child), ("split", split.dtype), ("idx", "<u4")]
    )
    nodes["left"], nodes["right"] = children.T
    nodes["split"], nodes["idx"] = split, idx
    return NodeArray(nodes, shares, flags, tree_count, divisor, most_visited)


def _padded(column: NDArray[Any]) -> NDArray[Any]:
    return np.pad(column, (0, 1))


def _check_kind(forest: Forest) -> None:
    beyond = {
        "an anomaly detector": forest.task is Task.ANOMALY,
        f"a boosted model with the {forest.link.value} link": forest.link is not Link.IDENTITY,
        "several regression outputs": forest.task is Task.REGRESSION and forest.score_count > 1,
        "trees with unequal votes": forest.task is Task.CLASSIFICATION and not forest.votes,
        "a boosted model's starting score": forest.base.any(),
        "a cutoff that weights the classes' votes": len(set(forest.class_weights)) > 1,
    }
    for what, present in beyond.items():
        if present:
            raise FlashforestError(f"layout paper cannot hold {what}; packed and code can")


def _arranged(forest: Forest) -> tuple[NDArray[np.int64], NDArray[np.int64], int]:
    """Each place's node in `forest`, its children as places or `~row`, and the longest walks' sum.

    A node that several trees share is stored once in each, so that no two trees overlap.
    """
    roots = forest.roots.astype(np.int64)
    stride = len(forest.feature) + 1
    pairs = np.vstack([np.column_stack([forest.left, forest.right]), [-1, -1]])
    trees = np.arange(len(roots), dtype=np.int64)
    # A key is a tree and a node, so keys sort in the paper's order.
    root_keys = trees * stride + np.where(roots < 0, stride - 1, roots)
    levels, count, depth = [root_keys], 0, np.zeros(len(roots), np.int64)
    while len(levels[-1]):
        count += len(levels[-1])
        if count > limits.MAX_NODES:
            raise FlashforestError(f"layout paper cannot hold over {limits.MAX_NODES:,} nodes")
        tree, node = np.divmod(levels[-1], stride)
        depth[tree] = len(levels)
        levels.append(np.unique((tree[:, None] * stride + pairs[node])[pairs[node] >= 0]))
    other_keys = np.unique(np.concatenate(levels[1:]))
    tree, source = np.divmod(np.concatenate([root_keys, other_keys]), stride)
    children = pairs[source].astype(np.int64)
    places = len(roots) + np.searchsorted(other_keys, tree[:, None] * stride + children)
    children = np.where(children < 0, children, places)
    children[trees[roots < 0]] = roots[roots < 0, None]
    return source, children, int(depth.sum())
