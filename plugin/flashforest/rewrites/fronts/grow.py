"""Splits the input space into boxes in which many tests are already known. Enter at `Zoning`."""

from __future__ import annotations

import heapq
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flashforest.rewrites.fixed_point import Decision, Floats, Integers, Sums, distinct
from flashforest.rewrites.graph import Graph
from flashforest.rewrites.sample import Sample

_MOST_CANDIDATES = 40
# A search for answers alone goes on while so many splits prove this share of what was left.
_PATIENCE, _LEAST_PROGRESS = 200, 1 / 64
# Proving an answer takes work for each leaf and class.
_MOST_BALLOTS = 2_000_000


@dataclass(eq=False)
class Zone:
    """A box of ranks, and what is left of some trees inside it."""

    trees: Integers
    low: Integers
    high: Integers
    #: The sample's rows in the box, and their weight.
    rows: Integers
    weight: float
    #: Where each tree starts: a node, or `~leaf` where no other leaf can be reached.
    entries: Integers
    skipped: Integers
    #: The places in `Graph.leaf_edges` that may be reached. Kept only to prove answers.
    live: Integers
    #: The class of every input in the box, where that is proved.
    answer: int | None = None
    #: A feature and a rank; `sides` holds the zones at or below that rank, and above it.
    split: tuple[int, int] | None = None
    sides: tuple[Zone, ...] = ()


class Zoning:
    """Grows a tree of zones for each group of trees, the most useful split first."""

    def __init__(self, graph: Graph, sums: Sums, sample: Sample, decides: bool) -> None:
        self.graph, self.sums, self.sample = graph, sums, sample
        self.decides = (
            decides
            and sums.decision is not Decision.NONE
            and not sums.multipliers
            and len(graph) * sums.count <= _MOST_BALLOTS
        )
        self._hulls: dict[int, tuple[Integers, Integers]] = {}

    def grown(self, groups: list[Integers], splits: int, least_weight: float = 0) -> list[Zone]:
        """One root zone for each group, with at most `splits` splits among them.

        With a `least_weight` for a zone to be split, only answers are sought.
        """
        roots = [self._whole(trees) for trees in groups]
        queue: list[tuple[float, int, tuple[int, int], Zone]] = []
        fresh, order = roots, 0
        unproved = before = roots[0].weight
        for made in range(1, splits + 1):
            unproved -= sum(zone.weight for zone in fresh if zone.answer is not None)
            if least_weight and made % _PATIENCE == 0:
                if unproved > before * (1 - _LEAST_PROGRESS):
                    break
                before = unproved
            for zone in fresh:
                open_ = zone.answer is None and zone.weight >= least_weight
                if open_ and (best := self._best_split(zone)):
                    heapq.heappush(queue, (-best[0], order := order + 1, best[1], zone))
            if not queue:
                break
            *_, split, zone = heapq.heappop(queue)
            fresh = [self._side(zone, *split, right) for right in (False, True)]
            zone.split, zone.sides = split, tuple(fresh)
        return roots

    def _whole(self, trees: Integers) -> Zone:
        high = np.array([len(keys) for keys in self.graph.keys])
        rows, entries = np.arange(len(self.sample.weight)), self.graph.roots[trees]
        live = np.arange(len(self.graph.leaf_edges[0]) if self.decides else 0)
        weight = float(self.sample.weight.sum())
        return self._settled(Zone(trees, high * 0, high, rows, weight, entries, entries * 0, live))

    def _best_split(self, zone: Zone) -> tuple[float, tuple[int, int]] | None:
        """The test, among those that the trees start with, that saves the most other tests."""
        graph = self.graph
        nodes = zone.entries[zone.entries >= 0]
        if len(nodes) < 2 - self.decides or not len(zone.rows):
            return None
        tests = distinct(graph.feature[nodes] << 32 | graph.rank[nodes])
        if len(tests) > _MOST_CANDIDATES:
            tests = np.sort(graph.feature[nodes] << 32 | graph.rank[nodes])
            tests = distinct(tests[np.arange(_MOST_CANDIDATES) * len(tests) // _MOST_CANDIDATES])
        features, ranks = tests >> 32, tests & 0xFFFFFFFF
        weight = self.sample.weight[zone.rows]
        left_weight = weight @ (self.sample.ranks[zone.rows[:, None], features] <= ranks)

        # Both sides of every candidate, against every tree that starts with the same feature.
        side_feature = np.tile(features, 2)
        side_low = np.concatenate([zone.low[features], ranks + 1])
        side_high = np.concatenate([ranks, zone.high[features]])
        side, place = np.nonzero(side_feature[:, None] == graph.feature[nodes])
        node, saved = nodes[place], np.zeros(len(side_feature))
        while len(node):
            feature, rank = graph.feature[node], graph.rank[node]
            own = feature == side_feature[side]
            right = np.where(own, side_low[side], zone.low[feature]) > rank
            known = right | (np.where(own, side_high[side], zone.high[feature]) <= rank)
            side, node = side[known], graph.children[(2 * node + right)[known]]
            # Reaching a leaf saves the call as well as the test.
            saved += np.bincount(side, 1 + 2 * (node < 0), len(saved))
            side, node = side[node >= 0], node[node >= 0]
        left_saved, right_saved = saved[: len(tests)], saved[len(tests) :]
        gain = left_weight * left_saved + (zone.weight - left_weight) * right_saved
        best = int(gain.argmax())
        return float(gain[best] - zone.weight), (int(features[best]), int(ranks[best]))

    def _side(self, zone: Zone, feature: int, rank: int, right: bool) -> Zone:
        graph, low, high, live = self.graph, zone.low.copy(), zone.high.copy(), zone.live
        if right:
            low[feature] = rank + 1
        else:
            high[feature] = rank
        entries, skipped = zone.entries.copy(), zone.skipped.copy()
        moving = np.flatnonzero(entries >= 0)
        while len(moving):
            node = entries[moving]
            tested, at = graph.feature[node], graph.rank[node]
            goes_right = low[tested] > at
            known = goes_right | (high[tested] <= at)
            moving = moving[known]
            entries[moving] = node = graph.children[(2 * node + goes_right)[known]]
            skipped[moving] += 1
            moving = moving[node >= 0]
        if self.decides:
            lowest, highest = self._hull(feature)
            live = live[highest[live] > rank if right else lowest[live] <= rank]
        rows = zone.rows[(self.sample.ranks[zone.rows, feature] > rank) == right]
        weight = float(self.sample.weight[rows].sum())
        return self._settled(Zone(zone.trees, low, high, rows, weight, entries, skipped, live))

    def _settled(self, zone: Zone) -> Zone:
        """The zone, with trees that can give only one leaf settled, and its answer if proved."""
        if not self.decides:
            return zone
        edge_leaf = self.graph.leaf_edges[1]
        live = zone.live[zone.entries[self._edge_tree[zone.live]] >= 0]
        starts, leaves = self._tree_starts(live), edge_leaf[live]
        same = starts[np.minimum.reduceat(leaves, starts) == np.maximum.reduceat(leaves, starts)]
        zone.entries[self._edge_tree[live[same]]] = ~leaves[same]
        zone.live = live[zone.entries[self._edge_tree[live]] >= 0]

        ballots, start = self._ballots
        known, leaves = ~zone.entries[zone.entries < 0], edge_leaf[zone.live]
        starts, total = self._tree_starts(zone.live), start + ballots[known].sum(axis=0)
        # If any class always wins, it also wins when each tree gives its first leaf.
        best = int((total + ballots[leaves[starts]].sum(axis=0)).argmax())
        leads = ballots[leaves, best][:, None] - ballots[leaves]
        lead = total[best] - total + np.minimum.reduceat(leads, starts).sum(axis=0)
        if (lead[:best] > self.sums.margin).all() and (lead[best:] >= 0).all():
            zone.answer = best
        return zone

    def _tree_starts(self, live: Integers) -> Integers:
        trees = self._edge_tree[live]
        return np.flatnonzero(trees != np.concatenate([trees[:1] - 1, trees[:-1]]))

    @cached_property
    def _edge_tree(self) -> Integers:
        return self.graph.tree[self.graph.leaf_edges[0] // 2]

    @cached_property
    def _ballots(self) -> tuple[Integers, Integers]:
        """What each leaf gives each class, and what each class starts from."""
        sums = self.sums
        if sums.decision is Decision.CUT:
            return np.hstack([sums.leaves * 0, sums.leaves]), np.array([sums.cut, *sums.start])
        return sums.leaves, sums.start

    @cached_property
    def _levels(self) -> list[Integers]:
        """The edges between nodes, in batches such that parents come before their children."""
        edges = np.flatnonzero(self.graph.children >= 0)
        heights = self.graph.heights[edges // 2]
        order = np.argsort(-heights, kind="stable")
        return np.split(edges[order], np.flatnonzero(np.diff(heights[order])) + 1)

    def _hull(self, feature: int) -> tuple[Integers, Integers]:
        """Bounds on the ranks of a feature that reach each leaf edge."""
        if feature not in self._hulls:
            graph, top = self.graph, len(self.graph.keys[feature])
            tests = graph.feature == feature
            floor, ceiling = np.zeros(2 * len(graph), np.int64), np.full(2 * len(graph), top)
            floor[1::2][tests], ceiling[::2][tests] = graph.rank[tests] + 1, graph.rank[tests]
            low, high = np.full(len(graph), top), np.zeros(len(graph), np.int64)
            roots = graph.roots[graph.roots >= 0]
            low[roots], high[roots] = 0, top
            for edges in self._levels:
                below = graph.children[edges]
                np.minimum.at(low, below, np.maximum(low[edges // 2], floor[edges]))
                np.maximum.at(high, below, np.minimum(high[edges // 2], ceiling[edges]))
            edges = graph.leaf_edges[0]
            self._hulls[feature] = (
                np.maximum(low[edges // 2], floor[edges]),
                np.minimum(high[edges // 2], ceiling[edges]),
            )
        return self._hulls[feature]

    def tests_left(self, zone: Zone) -> Floats:
        """For each tree, the tests that the zone's rows still make in it, by weight."""
        weight = self.sample.weight[zone.rows]
        made: Floats = weight @ self.sample.length[zone.rows[:, None], zone.trees]
        return (made - zone.weight * zone.skipped) * (zone.entries >= 0)
