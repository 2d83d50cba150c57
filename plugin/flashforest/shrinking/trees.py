"""The student's trees, and what their parts cost in the compact form of `packed`."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flashforest.shrinking.cuts import Cuts
from flashforest.shrinking.losses import Doubles
from flashforest.shrinking.sizing import Costs

#: Tests and distinct leaves share the values of one byte, as do steps and distinct leaves.
CODES = 256
#: A tree's length takes one byte.
_MOST_SPLITS = 84
SPLIT_BYTES, _TREE_BYTES = 2.35, 1.0
#: Above any gain, and far from overflow.
_BARRED = 1e30


@dataclass(slots=True, eq=False)
class Node:
    """Every node knows how it would do as a leaf, so that pruning needs no rows."""

    value: Doubles
    loss: float
    curves: Doubles
    #: Its row of the codebook, which then stands for `value`; or -1.
    code: int
    test: int = -1
    #: The left and the right child, or none.
    children: tuple[Node, ...] = ()

    def __iter__(self) -> Iterator[Node]:
        """In preorder."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting += node.children[::-1]

    def splits(self) -> list[Node]:
        return [node for node in self if node.children]

    def leaves(self) -> list[Node]:
        return [node for node in self if not node.children]

    @property
    def size(self) -> float:
        """The bytes of a tree, without its tests."""
        return _TREE_BYTES + sum(node.split_bytes for node in self.splits())

    @property
    def split_bytes(self) -> float:
        left, right = self.children
        return 2.0 if right.children else 2.2 if left.children else 3.0


class _Parts:
    """Things that are stored once for all the tests that need them, and their uses."""

    def __init__(self, part_of_test: NDArray[np.intp], sizes: ArrayLike) -> None:
        self.of = part_of_test
        self.uses = np.zeros(part_of_test.max() + 1, np.int64)
        self.sizes = np.resize(np.asarray(sizes, np.float64), len(self.uses))

    def tolls(self) -> Doubles:
        """Bytes for one more use of each test. They fall with use, so rare parts die out."""
        tolls: Doubles = (self.sizes * 2 / (self.uses + 1.0) / (self.uses + 2))[self.of]
        return tolls


class Tests:
    """Counts the uses of each test, of its feature, and of that feature's statistic."""

    def __init__(self, cuts: Cuts, most: int, costs: Costs) -> None:
        self._cuts, self._most = cuts, most
        features = np.array([feature for feature, _, _ in cuts.columns])[cuts.column_of]
        self._parts = (
            _Parts(np.arange(len(features)), costs.test),
            _Parts(cuts.column_of, costs.feature),
            _Parts(costs.statistic_of[features], costs.statistics),
        )
        self._uses = self._parts[0].uses
        self._scarcity, self._price = 1.0, 0.0
        self._tolls: Doubles | None = None

    @property
    def size(self) -> float:
        return sum(float(parts.sizes[parts.uses > 0].sum()) for parts in self._parts)

    def count(self, test: int, change: int) -> None:
        for parts in self._parts:
            parts.uses[parts.of[test]] += change
        if self._uses[test] <= 1:
            self._tolls = None

    def count_tree(self, tree: Node, change: int) -> None:
        for node in tree.splits():
            self.count(node.test, change)

    def tolls(self, price: float) -> Doubles:
        """What one more use of each test costs, at this price of a byte."""
        if self._tolls is None or price != self._price:
            own, *shared = (parts.tolls() for parts in self._parts)
            self._tolls, self._price = sum(shared, own * self._scarcity) * price, price
            self._tolls[self._cuts.first[1:] - 1] = _BARRED
            if np.count_nonzero(self._uses) >= self._most:
                self._tolls[self._uses == 0] = _BARRED
        return self._tolls

    def ration(self) -> None:
        """Raise the tolls while the tests are all taken, so that better ones can replace some."""
        full = np.count_nonzero(self._uses) >= 0.98 * self._most
        self._scarcity, self._tolls = max(1, self._scarcity * (1.6 if full else 0.8)), None

    def cut_to_fit(self, tree: Node) -> None:
        """Prune until the tree's length, and each step over a left subtree, fits its byte."""
        self.prune([tree], len(tree.splits()) - _MOST_SPLITS)
        while tree.children:
            left, tree = tree.children
            while (
                sum(2 + (not node.children[1].children) for node in left.splits()) > self._most - 2
            ):
                self.prune([left], 1)

    def prune(self, trees: Collection[Node], splits: int) -> None:
        """Make leaves of this many splits, those that gain least for their bytes first."""
        if splits <= 0:
            return
        parents = {child: node for tree in trees for node in tree for child in node.children}
        weakest: list[tuple[float, int, Node]] = []
        order = count()

        def offer(node: Node) -> None:
            if node.children and not any(child.children for child in node.children):
                size = SPLIT_BYTES + _TREE_BYTES * (node not in parents)
                for parts in self._parts:
                    part = parts.of[node.test]
                    size += parts.sizes[part] / parts.uses[part] ** 2
                gain = node.loss - sum(child.loss for child in node.children)
                heapq.heappush(weakest, (gain / size, next(order), node))

        for tree in trees:
            for node in tree:
                offer(node)
        while weakest and splits > 0:
            node, splits = heapq.heappop(weakest)[2], splits - 1
            self.count(node.test, -1)
            node.children = ()
            offer(parents.get(node, node))
