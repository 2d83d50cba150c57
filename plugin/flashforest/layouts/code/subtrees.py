"""Cuts subtrees off a graph, where that costs least. Enter at `Subtrees`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from flashforest.rewrites.fixed_point import Floats, Integers, distinct
from flashforest.rewrites.graph import Graph


class Subtrees:
    """Every subtree, numbered: those at the graph's nodes, then one for each edge into a leaf."""

    def __init__(self, graph: Graph, edge_flow: Floats) -> None:
        """`edge_flow` is the share of all predictions that takes each edge."""
        self.graph, nodes = graph, len(graph)
        targets = np.concatenate([graph.children, graph.roots])
        ends = np.flatnonzero(targets < 0)
        #: The graph's own reference to each.
        self._reference = np.concatenate([np.arange(nodes), targets[ends]])
        targets[ends] = nodes + np.arange(len(ends))
        self._left, self._right = targets[: 2 * nodes].reshape(-1, 2).T
        self._roots = targets[2 * nodes :]
        flow = np.concatenate([edge_flow, np.ones(len(graph.roots))])
        self.flow: Floats = np.concatenate([edge_flow[::2] + edge_flow[1::2], flow[ends]])
        trees = np.concatenate([graph.tree.repeat(2), np.arange(len(graph.roots))])[ends]
        pairs = trees << 32 | ~self._reference[nodes:]
        which = np.searchsorted(distinct(pairs), pairs)
        #: The part of its leaf's bytes that falls to each edge, as a tree has each leaf only once.
        self.leaf_share: Floats = 1 / np.bincount(which)[which]
        order = np.argsort(graph.heights, kind="stable")
        self._levels = np.split(order, np.flatnonzero(np.diff(graph.heights[order])) + 1)

    @property
    def leaves(self) -> Integers:
        return ~self._reference[len(self.graph) :]

    def folded(self, join: np.ufunc, of_leaves: Floats) -> Floats:
        """For each subtree, `join` over its `leaves`."""
        values = np.concatenate([np.zeros((len(self.graph), *of_leaves.shape[1:])), of_leaves])
        for nodes in self._levels:
            values[nodes] = join(values[self._left[nodes]], values[self._right[nodes]])
        return values

    def cheapest(self, of_tests: Floats, as_leaves: Floats) -> tuple[NDArray[np.bool_], float]:
        """Which subtrees to make leaves of, given these costs; and the cost of the trees then."""
        best, ends = as_leaves.copy(), np.ones(len(as_leaves), np.bool_)
        for nodes in self._levels:
            kept = of_tests[nodes] + best[self._left[nodes]] + best[self._right[nodes]]
            ends[nodes], best[nodes] = best[nodes] < kept, np.minimum(best[nodes], kept)
        reached = np.zeros(len(best), np.bool_)
        reached[self._roots] = True
        for nodes in reversed(self._levels):
            inner = nodes[reached[nodes] & ~ends[nodes]]
            reached[self._left[inner]] = reached[self._right[inner]] = True
        return ends & reached, float(best[self._roots].sum())

    def replaced(self, subtrees: Integers, leaves: Integers) -> Graph:
        """The graph with a leaf in the place of each of these subtrees."""
        reference = self._reference.copy()
        reference[subtrees] = ~leaves
        graph = replace(self.graph, left=reference[self._left], right=reference[self._right])
        return copied(graph, reference[self._roots].tolist())


def copied(graph: Graph, roots: Iterable[int]) -> Graph:
    """A graph with a tree for each of these references. It keeps all the thresholds' ranks."""
    left, right, tests = graph.left.tolist(), graph.right.tolist(), graph.tests
    nodes: list[tuple[int, int, int, int]] = []
    new_roots = []
    for tree, root in enumerate(roots):
        found, unseen = set(), [root]
        while unseen:
            if (node := unseen.pop()) >= 0 and node not in found:
                found.add(node)
                unseen += left[node], right[node]
        became: dict[int, int] = {}
        shared: dict[object, int] = {}
        for node in sorted(found):
            low, high = _new(became, left[node]), _new(became, right[node])
            became[node] = (
                low if low == high else shared.setdefault((tests[node], low, high), len(nodes))
            )
            if became[node] == len(nodes):
                nodes.append((tree, node, low, high))
        new_roots.append(_new(became, root))
    trees, old, lows, highs = np.array(nodes, np.int64).reshape(-1, 4).T.copy()
    return Graph(
        graph.keys, np.array(new_roots, np.int64), trees, graph.feature[old], graph.rank[old],
        graph.nan_left[old], lows, highs, graph.left_share[old],
    )  # fmt: skip


def _new(became: Mapping[int, int], reference: int) -> int:
    return became[reference] if reference >= 0 else reference


def without_spare_keys(graph: Graph) -> Graph:
    """The graph ranked afresh, among only the thresholds that it tests."""
    rank, keys = graph.rank.copy(), []
    for feature, own in enumerate(graph.keys):
        nodes = graph.feature == feature
        used = distinct(rank[nodes])
        rank[nodes] = np.searchsorted(used, rank[nodes])
        keys.append(own[used])
    return replace(graph, keys=tuple(keys), rank=rank)
