"""The forest with dead branches cut, equal subtrees shared and thresholds ranked.

Enter at `simplified`. A *key* is an integer that orders inputs as the numbers are ordered. An
input's *rank* is how many of its feature's thresholds lie below it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest
from flashforest.forest.input_type import InputType
from flashforest.rewrites.fixed_point import Integers, distinct

#: A feature, a rank, and whether NaN goes left.
Test = tuple[int, int, bool]

#: Its bits, and its key.
INFINITY = 0x7F800000


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes that go left when the input's rank is at most `rank`.

    A reference is a node's number or `~leaf`. Each tree's nodes are numbered together, children
    first. Trees share leaves, but no nodes.
    """

    #: Each feature's distinct thresholds, as ascending keys.
    keys: tuple[Integers, ...]
    roots: Integers
    tree: Integers
    feature: Integers
    rank: Integers
    nan_left: NDArray[np.bool_]
    left: Integers
    right: Integers
    left_share: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.feature)

    @cached_property
    def tests(self) -> list[Test]:
        columns = self.feature.tolist(), self.rank.tolist(), self.nan_left.tolist()
        return list(zip(*columns, strict=True))

    @cached_property
    def used_features(self) -> tuple[int, ...]:
        return tuple(feature for feature, keys in enumerate(self.keys) if len(keys))

    @cached_property
    def used_leaves(self) -> Integers:
        return distinct(np.concatenate([self.leaf_edges[1], ~self.roots[self.roots < 0]]))

    @cached_property
    def nan_left_features(self) -> frozenset[int]:
        """The features whose NaN does not simply rank above every number."""
        return frozenset(self.feature[self.nan_left].tolist())

    @cached_property
    def heights(self) -> Integers:
        """The most tests on any path from each node, itself included."""
        heights: list[int] = []
        for left, right in zip(self.left.tolist(), self.right.tolist(), strict=True):
            below = heights[left] if left >= 0 else 0
            heights.append(1 + max(below, heights[right] if right >= 0 else 0))
        return np.array(heights, np.int64)

    @cached_property
    def leaf_edges(self) -> tuple[Integers, Integers]:
        """Every edge that ends in a leaf, in order, as `2 * node + goes_right`; and its leaf."""
        edges = np.flatnonzero(self.children < 0)
        return edges, ~self.children[edges]

    @cached_property
    def children(self) -> Integers:
        """Where each edge `2 * node + goes_right` leads."""
        return np.stack([self.left, self.right], axis=1).ravel()

    def ranks_of(self, rows: NDArray[Any]) -> Integers:
        """Each input's rank. NaN ranks highest."""
        keys = float_keys(rows) if rows.dtype.kind == "f" else rows.astype(np.int64)
        columns = [np.searchsorted(own, keys[:, feature]) for feature, own in enumerate(self.keys)]
        return np.stack(columns, axis=1)


def float_keys(values: NDArray[Any]) -> Integers:
    """The key of each float32: its bits, with those after the sign inverted if it is negative."""
    bits = np.ascontiguousarray(values, np.float32).view(np.int32).astype(np.int64)
    return np.where(np.isnan(values), 2**31 - 1, np.where(bits < 0, bits ^ 0x7FFFFFFF, bits))


def simplified(forest: Forest, input_type: InputType, leaf_of: Integers) -> Graph:
    """The smallest graph that we can find for these inputs, given which leaves are now equal."""
    if input_type.is_float:
        # Adding zero turns -0.0 into 0.0, whose key has both zeros on its left.
        key = float_keys(forest.threshold + np.float32(0))
        span, nan_left = (~INFINITY, INFINITY), forest.nan_left
    else:
        limits = np.iinfo(input_type.dtype)
        key, span = forest.whole_threshold, (int(limits.min), int(limits.max))
        nan_left = np.zeros(len(key), np.bool_)
    may_left, may_right = _open_sides(forest, key, span, input_type.is_float)
    left = np.where(may_left, forest.left, forest.right).tolist()
    right = np.where(may_right, forest.right, left).tolist()
    tests = list(zip(forest.feature.tolist(), key.tolist(), nan_left.tolist(), strict=True))
    leaves = leaf_of.tolist()

    roots: list[int] = []
    nodes: list[tuple[int, int, int, int]] = []
    for tree, root in enumerate(forest.roots.tolist()):
        became: dict[int, int] = {}
        shared: dict[tuple[object, int, int], int] = {}
        found, unseen = {root}, [root]
        while unseen:
            if (old := unseen.pop()) < 0:
                became[old] = ~leaves[~old]
                continue
            for child in (left[old], right[old]):
                if child not in found:
                    found.add(child)
                    unseen.append(child)
        for old in sorted(found - became.keys(), reverse=True):
            low, high = became[left[old]], became[right[old]]
            if low == high:
                became[old] = low
                continue
            became[old] = shared.setdefault((tests[old], low, high), len(nodes))
            if became[old] == len(nodes):
                nodes.append((tree, old, low, high))
        roots.append(became[root])

    trees, origin, lows, highs = np.array(nodes, np.int64).reshape(-1, 4).T.copy()
    feature = forest.feature[origin].astype(np.int64)
    test = (feature << 33) + key[origin] + 2**32
    every = distinct(test)
    first = np.searchsorted(every >> 33, np.arange(len(forest.feature_names) + 1))
    keys = tuple(np.split((every & (2**33 - 1)) - 2**32, first[1:-1]))
    rank = np.searchsorted(every, test) - first[feature]
    share = forest.left_share[origin].astype(np.float64)
    return Graph(
        keys, np.array(roots, np.int64), trees, feature, rank, nan_left[origin], lows, highs, share
    )


def _open_sides(
    forest: Forest, key: Integers, span: tuple[int, int], has_nan: bool
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Whether any input that reaches each node can go left, and whether any can go right."""
    count = len(key)
    references = np.concatenate([forest.left, forest.right, forest.roots])
    inner = np.flatnonzero(references >= 0)
    edge_into = np.full(count, -1)
    edge_into[references[inner]] = np.where(inner < 2 * count, inner, -1)
    # Nothing is assumed of the way to a node that has several parents.
    edge_into[np.bincount(references[inner], minlength=count) > 1] = -1

    low, high = np.full(count, span[0]), np.full(count, span[1])
    nan = np.full(count, has_nan)
    nodes = np.flatnonzero(edge_into >= 0)
    edges = edge_into[nodes]
    while len(nodes):
        above, went_left = edges % count, edges < count
        same = forest.feature[above] == forest.feature[nodes]
        under, over = same & went_left, same & ~went_left
        high[nodes[under]] = np.minimum(high[nodes[under]], key[above[under]])
        low[nodes[over]] = np.maximum(low[nodes[over]], key[above[over]] + 1)
        nan[nodes[same]] &= (forest.nan_left[above] == went_left)[same]
        edges = edge_into[above]
        nodes, edges = nodes[edges >= 0], edges[edges >= 0]
    may_left = (low <= np.minimum(key, high)) | (nan & forest.nan_left)
    return may_left, (high >= np.maximum(key + 1, low)) | (nan & ~forest.nan_left)
