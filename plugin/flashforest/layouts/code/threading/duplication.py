"""Tail duplication: private tests for inputs of which something is known. Enter at `Duplicates`."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest.layouts.code.threading.boxes import Box, Paths, narrowed
from flashforest.rewrites.fixed_point import Floats

#: In place of a duplicate's number: the tree's own block.
ORIGINAL = 0

_DEEPEST = 7
# In cycles: a jump, what a taken branch adds, and how often a tree's own branches are taken.
_JUMP, _TAKEN, _TAKEN_SHARE = 2, 1, 0.375
_JUMP_BYTES = 2


class Costs(NamedTuple):
    test_cycles: float
    test_bytes: int
    #: The bytes that add a row of `Sums.leaves` and move on.
    leaf_bytes: Callable[[int], int]


class Side(NamedTuple):
    """What follows a test: the edge reached, the known tests passed, and any duplicate."""

    edge: int
    passed: int
    duplicate: int
    weight: int


class Choice(NamedTuple):
    """For each duplicate. The first index of `kept` is whether the way into it is by running on."""

    kept: NDArray[np.bool_]
    runs_on_right: NDArray[np.bool_]
    #: The cycles that running on into it saves, less its priced bytes; and the bytes.
    gain: Floats
    size: Floats


class Duplicates:
    """Candidates, each a test that at least `least_weight` of the sample comes to."""

    def __init__(self, paths: Paths, costs: Costs, least_weight: float) -> None:
        self.paths, self.costs, self.least_weight = paths, costs, least_weight
        self.sides = [[Side(0, 0, ORIGINAL, 0)] * 2]
        self._depths = [-1]
        self._table = np.zeros((0, 2, len(Side._fields)), np.int64)

    def grown(self, box: Box, rows: int, edge: int, depth: int = 0) -> int:
        """The number of a candidate for the test that `edge` leads to."""
        paths, node = self.paths, self.paths.target[edge]
        if node < 0 or depth == _DEEPEST or paths.rows.weight(rows) < self.least_weight:
            return ORIGINAL
        test, sides = paths.graph.tests[node], []
        for right, taken in enumerate(paths.rows.split(rows, test)):
            inside = narrowed(box, test, bool(right))
            edge, passed = paths.onward(inside, 2 * node + right)
            duplicate = self.grown(inside, taken, edge, depth + 1)
            sides.append(Side(edge, passed, duplicate, paths.rows.weight(taken)))
        self.sides.append(sides)
        self._depths.append(depth)
        return len(self.sides) - 1

    def chosen(self, price: float) -> Choice:
        """The best duplicates to keep when a byte costs `price` cycles of one row."""
        if len(self._table) < len(self.sides):
            self._table = np.array(self.sides, np.int64)
        _, passed, below, weight = self._table.transpose(2, 1, 0)
        count, depths = len(self.sides), np.array(self._depths)
        gain, size = np.zeros((2, count)), np.zeros((2, count))
        kept, runs_on_right = np.zeros((2, count), np.bool_), np.zeros(count, np.bool_)
        # Running on into a duplicate also spares the jump to the original.
        jump = _JUMP * weight + price * _JUMP_BYTES
        own = (weight * (_TAKEN_SHARE + passed * self.costs.test_cycles)).sum(axis=0)
        own -= price * (self.costs.test_bytes + _JUMP_BYTES)
        for depth in reversed(range(_DEEPEST)):
            at = np.flatnonzero(depths == depth)
            children = below[:, at]
            branching = gain[0, children] - _TAKEN * weight[:, at]
            ways = (gain[1, children] - jump[:, at]) + branching[::-1]
            right = runs_on_right[at] = ways[1] > ways[0]
            best = own[at] + np.where(right, ways[1], ways[0])
            runs_on, branches = np.where(right, children[::-1], children)
            taken = self.costs.test_bytes + _JUMP_BYTES + size[1, runs_on] + size[0, branches]
            spared = _JUMP * weight[:, at].sum(axis=0) + price * _JUMP_BYTES
            gain[:, at] = np.maximum(0, [best, best + spared])
            kept[:, at] = gain[:, at] > 0
            size[:, at] = kept[:, at] * [taken + _JUMP_BYTES, taken]
        return Choice(kept, runs_on_right, gain[1], size[1])
