"""Tail duplication: private tests for inputs of which something is known. Enter at `Duplicates`."""

from __future__ import annotations

from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest.layouts.code.costs import JUMP, Cost
from flashforest.layouts.code.threading.boxes import Box, Paths, narrowed
from flashforest.rewrites.fixed_point import Floats

#: In place of a duplicate's number: the tree's own block.
ORIGINAL = 0

_DEEPEST = 7
# What a taken branch adds, in cycles, and how often a tree's own branches are taken.
_TAKEN, _TAKEN_SHARE = 1, 0.375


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
    #: The cycles that running on into it saves, less its priced bytes.
    gain: Floats


class Duplicates:
    """Candidates, each a test that at least `least_weight` of the sample comes to."""

    def __init__(self, paths: Paths, test: Cost, least_weight: float) -> None:
        self.paths, self.test, self.least_weight = paths, test, least_weight
        self.sides = [[Side(0, 0, ORIGINAL, 0)] * 2]
        self._depths = [-1]

    def grown(self, box: Box, rows: int, weight: int, edge: int, depth: int = 0) -> int:
        """The number of a candidate for the test that `edge` leads to. `weight` is the rows'."""
        paths, node = self.paths, self.paths.target[edge]
        if node < 0 or depth == _DEEPEST or weight < self.least_weight:
            return ORIGINAL
        test, sides = paths.graph.tests[node], []
        parts = paths.rows.split(rows, test)
        right_weight = paths.rows.weight(parts[1])
        for right, weight_there in enumerate((weight - right_weight, right_weight)):
            edge, passed, duplicate = 2 * node + right, 0, ORIGINAL
            if paths.target[edge] >= 0:
                inside = narrowed(box, test, bool(right))
                edge, passed = paths.onward(inside, edge)
                duplicate = self.grown(inside, parts[right], weight_there, edge, depth + 1)
            sides.append(Side(edge, passed, duplicate, weight_there))
        self.sides.append(sides)
        self._depths.append(depth)
        return len(self.sides) - 1

    def chosen(self, price: float) -> Choice:
        """The best duplicates to keep when a byte costs `price` cycles of one row."""
        numbers = np.fromiter(chain.from_iterable(chain.from_iterable(self.sides)), np.int64)
        _, passed, below, weight = numbers.reshape(len(self.sides), 2, -1).T
        count, depths = len(self.sides), np.array(self._depths)
        gain = np.zeros((2, count))
        kept, runs_on_right = np.zeros((2, count), np.bool_), np.zeros(count, np.bool_)
        # Running on into a duplicate also spares the jump to the original.
        jump = JUMP.cycles * weight + price * JUMP.size
        own = (weight * (_TAKEN_SHARE + passed * self.test.cycles)).sum(axis=0)
        own -= price * (self.test.size + JUMP.size)
        for depth in reversed(range(_DEEPEST)):
            at = np.flatnonzero(depths == depth)
            children = below[:, at]
            branching = gain[0, children] - _TAKEN * weight[:, at]
            ways = (gain[1, children] - jump[:, at]) + branching[::-1]
            right = runs_on_right[at] = ways[1] > ways[0]
            best = own[at] + np.where(right, ways[1], ways[0])
            spared = JUMP.cycles * weight[:, at].sum(axis=0) + price * JUMP.size
            gain[:, at] = np.maximum(0, [best, best + spared])
            kept[:, at] = gain[:, at] > 0
        return Choice(kept, runs_on_right, gain[1])
