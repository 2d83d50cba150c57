"""`Student`: a sum of small trees that lowers `loss + price * bytes`, one tree at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import partial

import numpy as np

from flashforest.shrinking.lanes import padded
from flashforest.shrinking.lesson import Lesson
from flashforest.shrinking.losses import (
    POISSON,
    SQUARED,
    Doubles,
    RowNumbers,
    Rows,
    fit_leaf,
    misfits,
    shift_rows,
)
from flashforest.shrinking.splits import best_split, best_test, partition
from flashforest.shrinking.trees import SPLIT_BYTES, Node, Tests

#: The ridge on leaves, in bytes. A strong one spreads the work over many trees, which both learns
#: better and leaves values that a small codebook can hold.
_RIDGE_BYTES, _VALUE_RIDGE_BYTES = 15, 150
#: The chances, on a visit, that a node's subtree is grown afresh and its test chosen again.
_REGROWN, _RETESTED = 0.25, 0.6
#: A split that pays this much of its way is tried, since its children may pay the rest.
_HOPE = 0.6
_MOST_NEW_LEVELS = 6

#: A subtree, and its loss plus the price of its bytes.
Priced = tuple[Node, float]


class Change(Enum):
    """What a visit to a tree may change. Each allows more than the one before, and takes longer."""

    LEAVES = auto()
    TESTS = auto()
    ANY = auto()


class Student:
    def __init__(
        self, lesson: Lesson, tests: Tests, firmness: float, random: np.random.Generator
    ) -> None:
        """`firmness` multiplies the ridge."""
        self.lesson, self.tests, self.random = lesson, tests, random
        width = lesson.targets.shape[1]
        #: Each with its bytes.
        self.trees: dict[Node, float] = {}
        self.base = np.zeros(width)
        #: The values that leaves may have, once there are any. All are multiples of `step`.
        self.codebook, self.step = np.empty((0, width)), 0.0
        #: Of a byte, in loss for each row.
        self.price = 1e-9
        self.data = Rows(lesson.loss, padded(lesson.targets), lesson.targets)
        self.rows: RowNumbers = np.empty(0, np.uint32)
        of_values = lesson.loss in (SQUARED, POISSON)
        self._ridge_bytes = firmness * (_VALUE_RIDGE_BYTES if of_values else _RIDGE_BYTES)
        columns = lesson.cuts.column_of
        self._columns: list[int] = columns.tolist()
        self._last_left: list[int] = (np.arange(len(columns)) - lesson.cuts.first[columns]).tolist()

    @property
    def size(self) -> float:
        """Modelled bytes of the trees and their tests."""
        return sum(self.trees.values()) + self.tests.size

    @property
    def ridge(self) -> float:
        return self._byte * self._ridge_bytes

    @property
    def _byte(self) -> float:
        return self.price * len(self.rows)

    def study(self, count: int) -> None:
        """Turn to another run of this many of the lesson's rows."""
        total = len(self.data.rest)
        rows = (np.arange(min(count, total)) + self.random.integers(total)) % total
        self.rows = np.sort(rows).astype(np.uint32)
        self.data.rest[:] = self.data.loss != SQUARED
        shift_rows(self.data, self.rows, self.base)
        for tree in self.trees:
            self._add(tree, 1)
        change = self.fitted(self.rows, np.zeros_like(self.base))
        self.move_base(self.rounded(self.base + change) - self.base)

    def add_trees(self, room: float) -> Iterator[None]:
        """Add trees while they pay and the size is under `room`, pausing after each."""
        while self.size < room:
            tree = self._improved(Node(np.zeros_like(self.base), 0, self.base, -1), Change.ANY)
            if not tree.children:
                return
            self.trees[tree] = tree.size
            yield

    def revise(self, tree: Node, change: Change) -> None:
        """Put a better tree in this one's place, or none if none pays."""
        del self.trees[tree]
        self._add(tree, -1)
        if (tree := self._improved(tree, change)).children:
            self.trees[tree] = tree.size

    def trim(self, size: float) -> None:
        """Prune to a modelled size. `study` must come before any more learning."""
        while self.trees and (excess := self.size - size) > 0:
            self.tests.prune(self.trees, max(1, int(excess / 3)))
            self.base += sum(self.value(tree) for tree in self.trees if not tree.children)
            self.trees = {tree: tree.size for tree in self.trees if tree.children}

    def value(self, leaf: Node) -> Doubles:
        return leaf.value if leaf.code < 0 else self.codebook[leaf.code]

    def rounded(self, values: Doubles) -> Doubles:
        return np.rint(values / self.step) * self.step if self.step else values

    def fitted(self, rows: RowNumbers, start: Doubles) -> Doubles:
        """What is best added to the scores of `rows`."""
        none = self.codebook[:0]
        value: Doubles = fit_leaf(self.data, rows, start, self._byte, self._byte / 10, none, -1)[0]
        return value

    def move_base(self, change: Doubles) -> None:
        self.base = self.base + change
        shift_rows(self.data, self.rows, change)

    def reach(self, tree: Node) -> Iterator[tuple[Node, RowNumbers]]:
        """Each leaf, with the rows that reach it."""
        waiting = [(tree, self.rows)]
        while waiting:
            node, rows = waiting.pop()
            if node.children:
                waiting += zip(node.children, self._sides(node.test, rows), strict=True)
            else:
                yield node, rows

    def _add(self, tree: Node, sign: int) -> None:
        for leaf, rows in self.reach(tree):
            shift_rows(self.data, rows, sign * self.value(leaf))

    def _sides(self, test: int, rows: RowNumbers) -> tuple[RowNumbers, RowNumbers]:
        return partition(self.lesson.bins.dense[self._columns[test]], self._last_left[test], rows)

    def _improved(self, old: Node, change: Change) -> Node:
        """A better tree than `old`. It is added to the scores, which must lack `old`."""
        self._change = change
        self._places = {node: place for place, node in enumerate(old)}
        tests = [
            (self._columns[node.test], self._last_left[node.test], self._places[node.children[1]])
            if node.children
            else (0, 0, 0)
            for node in self._places
        ]
        values = np.array([self.value(node) for node in self._places])
        self._flat = np.array(tests, np.int32), values, np.exp(values.clip(-80, 80), dtype="f4")
        tree = self._revised(old, change is Change.ANY, self.rows)[0]
        self.tests.cut_to_fit(tree)
        if tree.children:
            self._add(tree, 1)
        else:
            self.move_base(self.rounded(tree.value))
        return tree

    def _leaf(self, like: Node, rows: RowNumbers) -> Node:
        enough = self._byte / 5
        return Node(
            *fit_leaf(self.data, rows, like.value, self.ridge, enough, self.codebook, like.code)
        )

    def _revised(self, old: Node, may_grow: bool, rows: RowNumbers) -> Priced:
        """The best of a leaf, the old subtree improved, and now and then a new one."""
        if self._change is Change.LEAVES and old.children:
            return self._with_new_leaves(old, rows)
        node = self._leaf(old, rows)
        if not old.children:
            return self._grown(node, _MOST_NEW_LEVELS * may_grow, rows)
        test = old.test
        self.tests.count(test, -1)
        if self.random.random() < _RETESTED:
            bins, tolls = self.lesson.bins, self.tests.tolls(self._byte)
            test = best_test(self.data, bins, rows, self._flat, self._places[old], tolls)
        regrow = may_grow and self.random.random() < _REGROWN
        fresh = Node(node.value, node.loss, node.curves, node.code)
        sides = [partial(self._revised, child, may_grow and not regrow) for child in old.children]
        kept, cost = self._split(node, test, rows, *sides)
        if regrow:
            self.tests.count_tree(kept, -1)
            fresh, fresh_cost = self._grown(fresh, _MOST_NEW_LEVELS, rows)
            if fresh_cost < cost:
                return fresh, fresh_cost
            self.tests.count_tree(fresh, -1)
            self.tests.count_tree(kept, 1)
        return kept, cost

    def _with_new_leaves(self, old: Node, rows: RowNumbers) -> Priced:
        """Only leaves read rows. How a split would do as a leaf is estimated from its children."""
        parts = zip(old.children, self._sides(old.test, rows), strict=True)
        (left, left_cost), (right, right_cost) = (self._revised(c, False, p) for c, p in parts)
        # Each child's loss holds a ridge, and one leaf would pay only one.
        losses = -self.ridge * np.square(self.codebook).sum(axis=1) / 2
        for child in (left, right):
            more = misfits(self.data.loss, child.value, child.curves + self.ridge, self.codebook)
            losses += child.loss + more - more[child.code]
        curves = left.curves + right.curves
        value = (left.value * left.curves + right.value * right.curves) / (curves + self.ridge)
        node = Node(value, losses.min(), curves, int(losses.argmin()), old.test, (left, right))
        return self._kept_if_cheaper(node, left_cost + right_cost)

    def _grown(self, leaf: Node, levels: int, rows: RowNumbers) -> Priced:
        if not levels or len(rows) < 2:
            return leaf, leaf.loss
        tolls = self.tests.tolls(self._byte)
        test, gain = best_split(self.data, self.lesson.bins, rows, leaf.value, self.ridge, tolls)
        if gain < _HOPE * SPLIT_BYTES * self._byte:
            return leaf, leaf.loss

        def side(rows: RowNumbers) -> Priced:
            return self._grown(self._leaf(leaf, rows), levels - 1, rows)

        return self._split(leaf, test, rows, side, side)

    def _split(
        self, leaf: Node, test: int, rows: RowNumbers, *sides: Callable[[RowNumbers], Priced]
    ) -> Priced:
        """Give a leaf the children that `sides` make, if they pay."""
        toll = self.tests.tolls(self._byte)[test]
        self.tests.count(test, 1)
        made = [side(part) for side, part in zip(sides, self._sides(test, rows), strict=True)]
        leaf.test, leaf.children = test, tuple(child for child, _ in made)
        cost = sum(cost for _, cost in made)
        if self._change is Change.ANY:
            cost += toll + self._byte * leaf.split_bytes
        return self._kept_if_cheaper(leaf, cost)

    def _kept_if_cheaper(self, node: Node, cost: float) -> Priced:
        """A split whose children come to this `cost`, or else the same node as a leaf."""
        if cost < node.loss - self._byte / 100:
            return node, cost
        self.tests.count_tree(node, -1)
        node.children = ()
        return node, node.loss
