"""What the way to a leaf proves about the input, and so about other trees. Enter at `Paths`."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest.rewrites.graph import Graph, Test
from flashforest.rewrites.sample import Sample

#: For each feature that is narrowed: its least and greatest rank, and whether it may be NaN.
Box = dict[int, tuple[int, int, bool]]

_ANYTHING = (0, 2**31, True)
_TREES_KEPT, _TESTS_KEPT = 128, 1 << 14


def narrowed(box: Box, test: Test, right: bool) -> Box:
    feature, rank, nan_left = test
    low, high, nan = box.get(feature, _ANYTHING)
    inside = box.copy()
    if right:
        inside[feature] = low if low > rank else rank + 1, high, nan and not nan_left
    else:
        inside[feature] = low, high if high < rank else rank, nan and nan_left
    return inside


def hull(first: Box, second: Box) -> Box:
    pairs = ((feature, one, second[feature]) for feature, one in first.items() if feature in second)
    return {feature: (min(a[0], b[0]), max(a[1], b[1]), a[2] or b[2]) for feature, a, b in pairs}


class RowSets:
    """Sets of the sample's rows, as the bits of an integer."""

    def __init__(self, sample: Sample) -> None:
        self.every = (1 << len(sample.weight)) - 1
        self._ranks = np.ascontiguousarray(sample.ranks.T, np.int32)
        # A sample has only the user's rows and guesses, so two weights at most.
        self._heavy = self.where(sample.weight > 1)
        self._extra = int(sample.weight.max()) - 1
        self.above = lru_cache(_TESTS_KEPT)(self._above)

    @staticmethod
    def where(chosen: NDArray[np.bool_]) -> int:
        return int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")

    def weight(self, rows: int) -> int:
        return rows.bit_count() + self._extra * (rows & self._heavy).bit_count()

    def split(self, rows: int, test: Test) -> tuple[int, int]:
        """The rows that go left, and those that go right."""
        right = rows and rows & self.above(test[0], test[1])
        return rows ^ right, right

    def _above(self, feature: int, rank: int) -> int:
        return self.where(self._ranks[feature] > rank)


class Ending(NamedTuple):
    """An edge into a leaf, all that is known there, and the sample's rows that take it."""

    edge: int
    box: Box
    rows: int


class Paths:
    """Follows edges: `2 * node + goes_right`, and after those, one into each tree."""

    def __init__(self, graph: Graph, sample: Sample) -> None:
        self.graph, self.sample, self.rows = graph, sample, RowSets(sample)
        #: The reference that each edge leads to.
        self.target: list[int] = [*graph.children.tolist(), *graph.roots.tolist()]
        self.endings = lru_cache(_TREES_KEPT)(self._endings)
        self._first_node = np.searchsorted(graph.tree, np.arange(len(graph.roots) + 1)).tolist()

    def edge_into(self, tree: int) -> int:
        return 2 * len(self.graph) + tree

    def nodes(self, tree: int) -> range:
        """A tree's nodes, children first."""
        return range(self._first_node[tree], self._first_node[tree + 1])

    def _endings(self, tree: int) -> list[Ending]:
        known: dict[int, tuple[Box, int]] = {
            self.target[self.edge_into(tree)]: ({}, self.rows.every)
        }
        endings = []
        for node in reversed(self.nodes(tree)):
            test, (box, rows) = self.graph.tests[node], known.pop(node)
            for right, taken in enumerate(self.rows.split(rows, test)):
                edge, inside = 2 * node + right, narrowed(box, test, bool(right))
                if (child := self.target[edge]) < 0:
                    endings.append(Ending(edge, inside, taken))
                elif child in known:
                    known[child] = hull(known[child][0], inside), known[child][1] | taken
                else:
                    known[child] = inside, taken
        return endings

    def onward(self, box: Box, edge: int) -> tuple[int, int]:
        """The last edge that every input in `box` takes from `edge` on, and the tests passed."""
        tests, target, passed = self.graph.tests, self.target, 0
        while (node := target[edge]) >= 0:
            feature, rank, nan_left = tests[node]
            if feature not in box:
                break
            low, high, nan = box[feature]
            if high <= rank and (nan_left or not nan):
                edge = 2 * node
            elif low > rank and not (nan and nan_left):
                edge = 2 * node + 1
            else:
                break
            passed += 1
        return edge, passed
