"""Jump threading: joins the trees into one graph of blocks. Enter at `Chain`.

A leaf knows every test on the way to it, so it leads straight to the first test of the next tree
that is still in doubt. A busy leaf gets duplicates of the next few such tests, without the known
ones between them. Both hold for any input; the sample only says what is worth its bytes.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from flashforest.layouts.code.costs import Cost
from flashforest.layouts.code.threading.blocks import (
    Block,
    JoinBlock,
    LeafBlock,
    TestBlock,
)
from flashforest.layouts.code.threading.boxes import Box, Paths, hull
from flashforest.layouts.code.threading.duplication import ORIGINAL, Choice, Duplicates, Side
from flashforest.rewrites.fixed_point import Floats, Integers

_MOST_MERGED = 8
# The tests that one duplicate can hope to spare a row. This sets the least traffic that it needs.
_MOST_SPARED = 2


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


class Duplication(NamedTuple):
    #: The links that get a block to themselves, each with the number of its first duplicate.
    own: dict[_Link, int]
    sides: list[list[Side]]
    choice: Choice


class Chain:
    """`joins` are numbers of trees after which every way must meet. `running` is for `trace`."""

    def __init__(
        self,
        paths: Paths,
        leaves: Integers,
        order: Sequence[int],
        joins: Collection[int],
        running: list[int],
    ) -> None:
        self.paths, self.order, self.running = paths, order, running
        self.joins = {0, *joins, len(order)}
        #: Leaves of one kind add to the same totals, so that one block can add several.
        self._kinds = [row.tobytes() for row in (leaves != 0) & (leaves.shape[1] > 1)]
        #: For each stage, the links of each of its leaves.
        self._links = [self._stage_links(stage) for stage in range(len(order))]

    def duplication(self, test: Cost, leaf_bytes: Floats, price: float) -> Duplication:
        """What is worth duplicating, when a byte is worth `price` cycles."""
        rows = self.paths.rows
        price *= rows.weight(rows.every)
        least = price * test.size / (_MOST_SPARED * test.cycles)
        duplicates = Duplicates(self.paths, test, max(1, least))
        shared = [links for stage in self._links for links in stage]
        weights = {link: rows.weight(link.rows) for links in shared for link in links}
        first = {
            link: ORIGINAL if edge is None else duplicates.grown(link.box, link.rows, weight, edge)
            for link, weight in weights.items()
            for edge in [link.way.edge]
        }
        choice, own = duplicates.chosen(price), {}
        for links in shared:
            cost = price * leaf_bytes[links[0].way.leaves[0]] * (len(links) > 1)
            for link in links:
                spared = weights[link] * link.passed * test.cycles
                if spared + choice.gain[first[link]] >= cost:
                    own[link] = first[link]
        return Duplication(own, duplicates.sides, choice)

    def blocks(self, duplication: Duplication | None) -> list[Block]:
        """Parents first, from the join before the first tree to the join after the last."""
        graph, target = self.paths.graph, self.paths.target
        own = duplication.own if duplication else {}
        leans_right = (graph.left_share < 0.5).tolist()
        joins: dict[int, Block] = {len(self.order): JoinBlock(len(self.order), ())}
        made = list(joins.values())
        tests: dict[int, Block] = {}
        ends: dict[int, Block] = {}

        def original(edge: int) -> Block:
            return tests[target[edge]] if target[edge] >= 0 else ends[edge]

        def test(stage: int, node: int, left: Block, right: Block) -> Block:
            if left is right:
                return left
            made.append(TestBlock(stage, (left, right), graph.tests[node], leans_right[node]))
            return made[-1]

        def duplicated(stage: int, number: int, edge: int, runs_on: bool) -> Block:
            if not duplication or not duplication.choice.kept[int(runs_on), number]:
                return original(edge)
            runs_on_right = duplication.choice.runs_on_right[number]
            left, right = (
                duplicated(stage, side.duplicate, side.edge, is_right == runs_on_right)
                for is_right, side in enumerate(duplication.sides[number])
            )
            return test(stage, target[edge], left, right)

        for stage, tree in reversed(list(enumerate(self.order))):
            for links in self._links[stage]:
                for link in self._merged(stage, links, own):
                    leaves, edge = link.way
                    if edge is None:
                        after = joins[stage + len(leaves)]
                    else:
                        after = duplicated(stage, own.get(link, ORIGINAL), edge, runs_on=True)
                    made.append(LeafBlock(stage, (after,), leaves))
                    ends |= dict.fromkeys(link.edges, made[-1])
            for node in self.paths.nodes(tree):
                tests[node] = test(stage, node, original(2 * node), original(2 * node + 1))
            if stage in self.joins:
                joins[stage] = JoinBlock(stage, (original(self.paths.edge_into(tree)),))
                made.append(joins[stage])
        return made[::-1]

    def _stage_links(self, stage: int) -> list[list[_Link]]:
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
            alike = known >= 0 and self._kinds[known] == self._kinds[leaf]
            if not alike or len(leaves) == _MOST_MERGED:
                return _Way(tuple(leaves), edge), passed
            leaves.append(known)
            passed += 1
        return _Way(tuple(leaves), None), passed

    def _merged(self, stage: int, links: list[_Link], own: Collection[_Link]) -> list[_Link]:
        """One leaf's links, with those that are not worth their own bytes made into one."""
        rest = [link for link in links if link not in own]
        if len(rest) < 2:
            return links
        box = reduce(hull, (link.box for link in rest))
        way, passed = self._way(stage, rest[0].way.leaves[0], box)
        merged = _Link(way, passed, [edge for link in rest for edge in link.edges], box, 0)
        return [merged, *(link for link in links if link in own)]
