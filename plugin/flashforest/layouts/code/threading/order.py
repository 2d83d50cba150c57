"""Puts each tree after one whose leaves settle many of its first tests. Enter at `tree_order`."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from flashforest.layouts.code.threading.boxes import Paths
from flashforest.rewrites.fixed_point import Floats, Integers

# Only so many trees are compared with each other, by so many leaves, to keep the time linear.
_BATCH, _LEAVES = 100, 32
#: What it costs to add a leaf and move on, in tests.
LEAF_COST = 1


def tree_order(paths: Paths, worth: Floats | None) -> list[int]:
    """The trees that have tests, in an order that makes few of them.

    Where a walk may stop early, `worth` is how much each tree does to settle the answer, and the
    trees that do most for their cost come first.
    """
    trees = np.flatnonzero(paths.graph.roots >= 0)
    if worth is not None:
        trees = trees[np.argsort(-worth[trees], kind="stable")]
    order: list[int] = []
    for batch in np.array_split(trees, max(1, -(-len(trees) // _BATCH))):
        costs = _costs(paths, batch.tolist())
        tour = _greedy(costs, np.ones(len(batch)) if worth is None else worth[batch])
        order += batch[tour if worth is not None else _improved(costs, tour)].tolist()
    return order


def _costs(paths: Paths, trees: list[int]) -> Integers:
    """The sample's tests in each column's tree after each row's. The last of each is no tree."""
    sample, rows = paths.sample, paths.rows
    alone = (sample.weight @ (sample.length[:, trees] + LEAF_COST)).astype(np.int64)
    costs = np.tile(np.pad(alone, (0, 1)), (len(trees) + 1, 1))
    # A leaf that knows nothing of a tree's first feature spares it no test.
    starting_with = defaultdict(list)
    for column, tree in enumerate(trees):
        edge = paths.edge_into(tree)
        starting_with[paths.graph.tests[paths.target[edge]][0]].append((column, edge))
    for row, tree in enumerate(trees):
        endings = [(rows.weight(ending.rows), ending.box) for ending in paths.endings(tree)]
        spared = [0] * len(trees)
        for weight, box in sorted(endings, key=lambda pair: -pair[0])[:_LEAVES]:
            for feature in box:
                for column, edge in starting_with[feature]:
                    spared[column] += weight * paths.onward(box, edge)[1]
        costs[row, :-1] -= spared
    return costs


def _greedy(costs: Integers, worth: Floats) -> list[int]:
    tour, taken = [len(worth)], np.zeros(len(worth), np.bool_)
    for _ in worth:
        tour.append(int(np.where(taken, -1, worth / costs[tour[-1], :-1]).argmax()))
        taken[tour[-1]] = True
    return tour[1:]


def _improved(costs: Integers, tour: list[int]) -> list[int]:
    """The tour, with neighbouring stretches swapped for as long as that makes it cheaper."""
    tour = [len(tour), *tour, len(tour)]
    gaps = len(tour) - 1
    ascending = np.triu(np.ones((gaps, gaps), np.bool_), 1)
    changed = True
    while changed:
        changed = False
        for first in range(gaps - 2):
            # Cut at three gaps. Each gap's start is then joined to the end of another.
            joins = costs[np.ix_(tour[:-1], tour[1:])]
            gain = joins.diagonal()[:, None] - joins
            total = (gain[first][:, None] + gain + gain[:, first]) * ascending
            total[: first + 1] = 0
            second, third = divmod(int(total.argmax()), gaps)
            if total[second, third] > 0:
                a, b, c = first + 1, second + 1, third + 1
                tour[a:c], changed = tour[b:c] + tour[a:b], True
    return tour[1:-1]
