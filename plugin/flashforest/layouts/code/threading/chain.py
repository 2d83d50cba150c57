"""Threads trees into one graph of blocks, within a flash allowance. Enter at `Chain`.

A leaf knows every test on the way to it, so it leads straight to the first test of the next tree
that is still in doubt. A busy leaf gets duplicates of the next few such tests, without the known
ones between them. Both hold for any input; the sample only says what is worth its bytes.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest.layouts.code.threading.blocks import Block, JoinBlock, LeafBlock, TestBlock
from flashforest.layouts.code.threading.boxes import Box, Paths, hull
from flashforest.layouts.code.threading.duplication import ORIGINAL, Choice, Costs, Duplicates
from flashforest.rewrites.byte_price import lowest_price
from flashforest.rewrites.fixed_point import Integers

_MOST_MERGED = 8
# A duplicate needs this share of the traffic that an even spread of bytes would serve.
_LEAST_SHARE = 1 / 8


class _Way(NamedTuple):
    """Where a leaf leads: the leaves that are then known, its own first, and the edge after."""

    leaves: tuple[int, ...]
    #: None at a join.
    edge: int | None


@dataclass(eq=False)
class _Link:
    """The edges of one tree that end in the same leaf, and go on in the same way."""

    way: _Way
    passed: int
    edges: list[int]
    box: Box
    rows: int
    #: Whether it gets a block to itself, rather than sharing one with the leaf's other links.
    own: bool = False
    duplicate: int = ORIGINAL


class Chain:
    """`joins` are numbers of trees after which every way must meet. `running` is for `trace`."""

    def __init__(
        self,
        paths: Paths,
        leaves: Integers,
        order: list[int],
        joins: Collection[int],
        running: list[int],
    ) -> None:
        self.paths, self.order, self.running = paths, order, running
        self.joins = {0, *joins, len(order)}
        self._totals = [tuple(np.flatnonzero(row).tolist()) for row in leaves]
        self._one_total = leaves.shape[1] == 1
        #: For each stage, the links of each of its leaves.
        self._stages = [self._links(stage) for stage in range(len(order))]

    def blocks(self, costs: Costs, allowance: int) -> list[Block]:
        """Parents first, from the join before the first tree to the join after the last."""
        duplicates, choice = self._spend(costs, allowance)
        graph, target = self.paths.graph, self.paths.target
        joins: dict[int, Block] = {len(self.order): JoinBlock(len(self.order), ())}
        made = list(joins.values())
        tests: dict[int, Block] = {}
        leaf_blocks: dict[int, Block] = {}

        def original(edge: int) -> Block:
            return tests[target[edge]] if target[edge] >= 0 else leaf_blocks[edge]

        def test(stage: int, node: int, left: Block, right: Block) -> Block:
            if left is right:
                return left
            made.append(
                TestBlock(stage, (left, right), graph.tests[node], graph.left_share[node] < 0.5)
            )
            return made[-1]

        def duplicated(stage: int, duplicate: int, edge: int, runs_on: bool) -> Block:
            if not choice.kept[int(runs_on), duplicate]:
                return original(edge)
            left, right = (
                duplicated(
                    stage, side.duplicate, side.edge, is_right == choice.runs_on_right[duplicate]
                )
                for is_right, side in enumerate(duplicates.sides[duplicate])
            )
            return test(stage, target[edge], left, right)

        for stage, tree in reversed(list(enumerate(self.order))):
            for links in self._stages[stage]:
                for link in self._joined(stage, links):
                    leaves, edge = link.way
                    after = joins.get(stage + len(leaves))
                    if edge is not None:
                        after = duplicated(stage, link.duplicate, edge, runs_on=True)
                    assert after
                    made.append(LeafBlock(stage, (after,), leaves))
                    leaf_blocks |= dict.fromkeys(link.edges, made[-1])
            for node in self.paths.nodes(tree):
                tests[node] = test(stage, node, original(2 * node), original(2 * node + 1))
            if stage in self.joins:
                joins[stage] = JoinBlock(stage, (original(self.paths.edge_into(tree)),))
                made.append(joins[stage])
        return made[::-1]

    def _spend(self, costs: Costs, allowance: int) -> tuple[Duplicates, Choice]:
        """Sets each link's `own` and `duplicate`."""
        rows = self.paths.rows
        traffic = sum(rows.weight(running) for running in self.running[1:-1])
        least = _LEAST_SHARE * traffic * costs.test_bytes / allowance if allowance > 0 else np.inf
        duplicates = Duplicates(self.paths, costs, max(1, least))
        shared = [links for stage in self._stages for links in stage]
        every = [link for links in shared for link in links]
        for link in every:
            edge = link.way.edge
            link.duplicate = (
                ORIGINAL if edge is None else duplicates.grown(link.box, link.rows, edge)
            )
        first = np.array([link.duplicate for link in every], np.int64)
        spared = np.array([rows.weight(link.rows) * link.passed for link in every])
        sizes = [costs.leaf_bytes(links[0].way.leaves[0]) * (len(links) > 1) for links in shared]
        size = np.repeat(sizes, [len(links) for links in shared])

        def owning(choice: Choice, price: float) -> NDArray[np.bool_]:
            gain = spared * costs.test_cycles + choice.gain[first]
            return np.asarray(gain >= price * size)

        def bytes_at(price: float) -> float:
            choice = duplicates.chosen(price * rows.weight(rows.every))
            own = owning(choice, price * rows.weight(rows.every))
            return float((size + choice.size[first])[own].sum())

        price = lowest_price(bytes_at, allowance) * rows.weight(rows.every)
        choice = duplicates.chosen(price)
        for link, own in zip(every, owning(choice, price).tolist(), strict=True):
            link.own = own
        return duplicates, choice

    def _links(self, stage: int) -> list[list[_Link]]:
        by_leaf: dict[int, dict[_Way, _Link]] = {}
        for edge, box, rows in self.paths.endings(self.order[stage]):
            leaf, rows = ~self.paths.target[edge], rows & self.running[stage + 1]
            way, passed = self._way(stage, leaf, box)
            if link := by_leaf.setdefault(leaf, {}).get(way):
                link.edges.append(edge)
                link.box, link.rows = hull(link.box, box), link.rows | rows
            else:
                by_leaf[leaf][way] = _Link(way, passed, [edge], box, rows)
        return [list(links.values()) for links in by_leaf.values()]

    def _way(self, stage: int, leaf: int, box: Box) -> tuple[_Way, int]:
        """Where the inputs in `box` go next, and how many tests that spares them."""
        leaves, passed = [leaf], 0
        while (stage := stage + 1) not in self.joins:
            edge, more = self.paths.onward(box, self.paths.edge_into(self.order[stage]))
            known, passed = ~self.paths.target[edge], passed + more
            joins = known >= 0 and (self._one_total or self._totals[known] == self._totals[leaf])
            if not joins or len(leaves) == _MOST_MERGED:
                return _Way(tuple(leaves), edge), passed
            leaves.append(known)
            passed += 1
        return _Way(tuple(leaves), None), passed

    def _joined(self, stage: int, links: list[_Link]) -> list[_Link]:
        """One leaf's links, with those that are not worth their own bytes made into one."""
        rest = [link for link in links if not link.own]
        if len(rest) < 2:
            return links
        box = reduce(hull, (link.box for link in rest))
        way, passed = self._way(stage, rest[0].way.leaves[0], box)
        joined = _Link(way, passed, [edge for link in rest for edge in link.edges], box, 0)
        return [joined, *(link for link in links if link.own)]
