"""What `predict` runs first: fronts, whose leaves are answers or lists of entries to the trees.

Enter at `with_fronts`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from flashforest.layouts.packed.nodes import NodeEncoder
from flashforest.layouts.packed.stream import NodeRecord, Stream, bytes_for, headed, stream
from flashforest.layouts.packed.trees import Trees
from flashforest.layouts.sizes import Parts
from flashforest.rewrites.fixed_point import Decision, signed_bits
from flashforest.rewrites.fronts.grow import Zoning
from flashforest.rewrites.fronts.prune import (
    GROUP_SIZE,
    Prices,
    Region,
    edge_flow,
    fronts,
    leans_right,
    nan_features,
)
from flashforest.rewrites.sample import sample

# A region's known votes take a word for each class.
_MOST_FOLDED_CLASSES = 16
_SAMPLE_ROWS = 1000
_MOST_SPLITS = 2000
# Modelled on Cortex-M0+: a ranked node, and entering a tree and adding its leaf.
_TEST_CYCLES, _CALL_CYCLES = 12, 16
# About the share of the trees that are walked before a vote is settled.
_SHARE_WALKED = 5 / 8


@dataclass(frozen=True, eq=False)
class Fronts:
    #: The first region of each front.
    regions: tuple[Region, ...]
    #: A leaf is a class's position, or else `answers` plus a place in `lists`.
    stream: Stream
    leaf_bytes: int
    answers: int
    #: For each region: the votes known there if `folds`, entries, 0, and any next front's start.
    lists: tuple[int, ...]
    folds: bool
    #: Where each front starts, in bytes from the start of the lists, which the stream follows.
    starts: tuple[int, ...]
    #: A NaN in any of these must bypass the fronts.
    nan_features: tuple[int, ...]
    entry_bytes: int

    @property
    def most_nodes_visited(self) -> int:
        return self.stream.most_nodes_visited

    @property
    def nan_feature_bytes(self) -> int:
        return signed_bits(max(self.nan_features, default=0)) // 8

    @property
    def table_bytes(self) -> int:
        features = len(self.nan_features) * self.nan_feature_bytes
        return len(self.stream.data) + len(self.lists) * self.entry_bytes + features

    def parts(self, trees: Trees) -> Parts:
        return trees.descent_parts(self.stream) + Parts({
            "front": 1, "front leaf byte": self.leaf_bytes, "known votes": self.folds,
            "several fronts": len(self.starts) > 1, "front for no NaN": bool(self.nan_features),
        })  # fmt: skip


def fixed_bytes(trees: Trees) -> int:
    """Roughly what any fronts take: their code, and one list of all the trees."""
    nan_scan = (70 + 2 * len(trees.graph.nan_left_features)) * trees.nodes.nan_varies
    return 110 + 16 * trees.nodes.size + nan_scan + (len(trees.roots) + 2) * trees.entry_bytes


def with_fronts(trees: Trees, allowance: int) -> tuple[Trees, Fronts | None]:
    """Fronts of about `allowance` bytes, and the trees laid out for the rows that pass them."""
    job, graph, entry_bytes = trees.job, trees.graph, trees.entry_bytes
    sums = trees.sums
    # A list word must be able to hold the start of any front.
    allowance = min(allowance, 256**entry_bytes * 3 // 4)
    if allowance <= 0 or not len(graph):
        return trees, None
    hard = sums.decision is Decision.MAJORITY and sums.unit == 1
    folds = hard and sums.count <= _MOST_FOLDED_CLASSES
    prices = Prices(
        test=_TEST_CYCLES, call=_CALL_CYCLES, test_bytes=trees.nodes.size + 2,
        call_bytes=entry_bytes, region_bytes=2 + entry_bytes * (2 + folds * sums.count),
        answer_bytes=2, folds=folds,
    )  # fmt: skip
    zoning = Zoning(graph, sums, sample(graph, job.request.rows, _SAMPLE_ROWS), decides=True)
    # Grow half again as many splits as the allowance could hold, for pruning to choose among.
    listed = min(len(graph.roots) if zoning.decides else GROUP_SIZE, 40)
    splits = 3 * allowance // (listed * entry_bytes + 8) // 2
    roots = fronts(zoning, prices, allowance, min(splits + 8, _MOST_SPLITS))
    scanned = nan_features(graph, roots)
    saved = sum(_cycles_saved(zoning, root) for root in roots)
    if trees.stops:
        saved *= _SHARE_WALKED
    if saved <= _TEST_CYCLES * (len(scanned) + folds * sums.count):
        roots = fronts(zoning, prices, allowance=0, splits=0)
    if trees.nodes.either_way:
        trees = replace(trees, leans=leans_right(graph, edge_flow(zoning, roots)))
    if not any(root.sides or root.zone.answer is not None for root in roots):
        return trees, None
    return trees, _encoded(trees, tuple(roots), folds)


def _cycles_saved(zoning: Zoning, root: Region) -> float:
    """By one front, for the mean row."""
    spent = 0.0
    for region in root:
        if region.sides:
            spent += region.zone.weight * _TEST_CYCLES
        elif region.zone.answer is None:
            spent += float(zoning.tests_left(region.zone).sum()) * _TEST_CYCLES
            spent += region.zone.weight * (1 + len(region.calls)) * _CALL_CYCLES
    whole = root.zone
    before = float(zoning.sample.weight @ zoning.sample.length[:, whole.trees].sum(axis=1))
    return (before * _TEST_CYCLES - spent) / whole.weight + len(whole.trees) * _CALL_CYCLES


def _encoded(trees: Trees, regions: tuple[Region, ...], folds: bool) -> Fronts:
    answers, chained = len(trees.job.forest.labels), len(regions) > 1
    places = dict(enumerate(trees.stream.places))
    #: Each distinct list, with the number of the front that it belongs to, and its place.
    lists: dict[tuple[int, tuple[int, ...]], int] = {}
    list_words = 0

    def leaf(number: int, region: Region) -> int:
        nonlocal list_words
        votes, entries = entries_of(trees, region, places, folds)
        words = (*votes, *entries, 0)
        if lists.setdefault((number, words), list_words) == list_words:
            list_words += len(words) + chained
        return answers + lists[number, words]

    roots, nodes = front_nodes(trees, regions, leaf)
    leaf_bytes = bytes_for((answers + list_words).bit_length() + 1)
    records = stream(roots, nodes, lambda n: headed(n, leaf_bytes, leaf=True), trees.nodes.always)
    starts = [max(1, list_words) * trees.entry_bytes + root for root in records.roots]
    following = [[start] * chained for start in (*starts[1:], 0)]
    words = [word for number, listed in lists for word in (*listed, *following[number])]
    return Fronts(
        regions, records, leaf_bytes, answers, tuple(words or [0]), folds, tuple(starts),
        tuple(nan_features(trees.graph, list(regions))), trees.entry_bytes,
    )  # fmt: skip


def entries_of(
    trees: Trees, region: Region, places: dict[int, dict[int, int]], folds: bool
) -> tuple[list[int], list[int]]:
    """The votes that are known in a region, and where it enters each tree, given their places."""
    votes = trees.sums.leaves[region.known].sum(axis=0).tolist() if folds else []
    calls = zip(region.zone.trees[region.calls].tolist(), region.entries, strict=True)
    return votes, [places[tree][entry] for tree, entry in calls]


def front_nodes(
    trees: Trees, regions: tuple[Region, ...], leaf: Callable[[int, Region], int]
) -> tuple[list[int], list[NodeRecord]]:
    """Each front's root, and their nodes. `leaf` numbers a front's regions that have no answer."""
    encoder = NodeEncoder(trees.graph, trees.nodes)
    nodes: dict[NodeRecord, int] = {}
    made: dict[Region, int] = {}
    for number, root in enumerate(regions):
        for region in reversed(list(root)):
            if not region.sides:
                answer = region.zone.answer
                made[region] = ~(leaf(number, region) if answer is None else answer)
                continue
            left, right = (made[side] for side in region.sides)
            # No NaN gets here unless it goes right, so either way may stand for the likelier side.
            nan_left = region.split[0] in trees.graph.nan_left_features and not region.leans_right
            node = encoder.record((*region.split, nan_left), left, right, region.leans_right)
            made[region] = left if left == right else nodes.setdefault(node, len(nodes))
    return [made[root] for root in regions], list(nodes)
