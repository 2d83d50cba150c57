"""The arrays of a packed model. Enter at `Tables` for the trees and `Route` for their fronts."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from flashforest.layouts.job import Job
from flashforest.layouts.packed.records import Leaves, Operand, Tests, bytes_for, headed
from flashforest.layouts.packed.stream import Node, Stream, stream
from flashforest.rewrites.fixed_point import Decision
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

_RANKING_CODE_BYTES = 150
_MOST_KEY_BYTES = 256
# A region's known votes take a word for each class.
_MOST_FOLDED_CLASSES = 16
_SAMPLE_ROWS = 1000


def word_bytes(largest: int) -> int:
    return 1 if largest < 2**8 else 2 if largest < 2**16 else 4


class Tables:
    """The trees, which every function of a model shares."""

    def __init__(self, job: Job) -> None:
        self.job, graph = job, job.graph
        self.leaves = Leaves(graph, job.sums)
        self.tests = self._best_tests()
        self.arrange(leans_right(graph, np.zeros(2 * len(graph))))

    def _best_tests(self) -> Tests:
        """The smallest, or of two that are as small the faster, within the stack budget."""
        graph, request = self.job.graph, self.job.request
        plain, ranks, keys = (Tests(graph, request.input, operand) for operand in Operand)
        choices = []
        saving = len(graph) * (plain.size - ranks.size) - ranks.table_bytes
        # The table of thresholds also holds the features' numbers and counts, in the input's type.
        holds = len(graph.keys) <= 256**request.input.dtype.itemsize
        if saving > _RANKING_CODE_BYTES and holds:
            choices.append(ranks)
        # A test that must see to NaN by itself takes more than twice as long as one of a key.
        often = len(graph.roots) * int(graph.heights.max(initial=0)) > 2 * keys.selectors
        if keys.nan_varies and often and keys.ram_bytes <= _MOST_KEY_BYTES:
            choices.append(keys)
        budget = request.stack_budget
        return next((t for t in choices if budget is None or self._stack(t) <= budget), plain)

    def arrange(self, leans: NDArray[np.bool_]) -> None:
        """Lay out the trees with the likelier child of each node next, where that is free."""
        graph, records = self.job.graph, self.leaves.records
        columns = graph.tests, graph.left.tolist(), graph.right.tolist(), leans.tolist()
        nodes = [self.tests.node(*node) for node in zip(*columns, strict=True)]
        roots = graph.roots.tolist()
        self.trees = stream(roots, nodes, records.__getitem__, self.tests.always)
        self.roots = [*(self.trees.place[root] for root in roots), 0, 0]
        self.entry_bytes = 2 if max(len(self.trees.data), len(roots)) < 2**16 else 4

    @property
    def keys(self) -> list[int]:
        """For each feature that is used: its number and, for ranks, a count and thresholds."""
        graph = self.job.graph
        if not self.tests.ranked:
            return list(graph.used_features)
        words = [[used, len(graph.keys[used]), *graph.keys[used]] for used in graph.used_features]
        dtype = np.int32 if self.job.request.input.is_float else self.job.request.input.dtype
        keys: list[int] = np.concatenate(words).astype(dtype).tolist()
        return keys

    @property
    def adds_whole_heads(self) -> bool:
        """Whether a leaf is added just as it is stored, since `starts` allows for the excess."""
        return self.job.sums.count == 1 and not self.job.sums.unit

    @property
    def sums_in_assembly(self) -> bool:
        narrow = self.job.sums.bits <= 32 and self.leaves.head_bytes <= 4
        return self.adds_whole_heads and narrow and self.tests.suit_thumb2(self.trees)

    @property
    def starts(self) -> list[int]:
        sums, leaves = self.job.sums, self.leaves
        excess = self.adds_whole_heads * (2 ** (8 * leaves.head_bytes - 1) - leaves.lowest)
        half = 2 ** (sums.bits - 1)
        starts = [start - excess * len(self.job.graph.roots) for start in sums.start.tolist()]
        return [(start + half) % (2 * half) - half for start in starts]

    @property
    def flash(self) -> dict[str, int]:
        sums, leaves = self.job.sums, self.leaves
        code = 220 + _RANKING_CODE_BYTES * self.tests.prepared + 70 * bool(leaves.count_bits)
        code += 100 * self.sums_in_assembly
        code += 14 * (self.tests.size + self.trees.step_bytes + leaves.head_bytes)
        code += 100 * (sums.bits == 64) + 90 * self.job.request.input.is_float
        starts = sums.count * sums.bits // 8 * (len(set(sums.start.tolist())) > 1)
        return {
            "trees": len(self.trees.data) + len(self.roots) * self.entry_bytes + starts,
            "thresholds": self.tests.table_bytes,
            "code": code + self.job.result_flash,
        }

    @property
    def stack(self) -> int:
        return self._stack(self.tests)

    def _stack(self, tests: Tests) -> int:
        sums = self.job.sums
        arrays = tests.ram_bytes + sums.count * sums.bits // 8
        spills = 16 * (bool(self.leaves.count_bits) + (sums.bits == 64))
        return (arrays + 55) // 16 * 16 + spills + self.job.result_stack

    def most_nodes_visited(self) -> int:
        """The longest path through every tree, jumps included."""
        graph, heights = self.job.graph, list[int]()
        for left, right in zip(graph.left.tolist(), graph.right.tolist(), strict=True):
            below = [heights[c] + (c in self.trees.jumps) if c >= 0 else 0 for c in (left, right)]
            heights.append(1 + max(below))
        return sum(heights[root] for root in graph.roots.tolist() if root >= 0)


class Route:
    """What `predict` runs first: fronts, whose leaves are answers or lists of entries to trees."""

    def __init__(self, tables: Tables, allowance: int) -> None:
        self.tables, job = tables, tables.job
        sums, entry_bytes = job.sums, tables.entry_bytes
        hard = sums.decision is Decision.MAJORITY and sums.unit == 1
        self.folds = hard and sums.count <= _MOST_FOLDED_CLASSES
        prices = Prices(
            test=12, call=16, test_bytes=tables.tests.size + 2, call_bytes=entry_bytes,
            region_bytes=2 + entry_bytes * (2 + self.folds * sums.count), answer_bytes=2,
            folds=self.folds,
        )  # fmt: skip
        self.answers = len(job.forest.labels)
        self.roots: list[Region] = []
        # A list word must be able to hold the start of any front.
        allowance = min(allowance, 256**entry_bytes * 3 // 4)
        if allowance > 0 and len(job.graph):
            rows = sample(job.graph, job.request.rows, _SAMPLE_ROWS)
            zoning = Zoning(job.graph, sums, rows, decides=True)
            group = len(job.graph.roots) if zoning.decides else GROUP_SIZE
            splits = 3 * allowance // (min(group, 40) * entry_bytes + 8) // 2
            self.roots = fronts(zoning, prices, allowance, min(splits + 8, 2000))
            if tables.tests.either_way:
                tables.arrange(leans_right(job.graph, edge_flow(zoning, self.roots)))
        if not any(root.sides or root.zone.answer is not None for root in self.roots):
            self.roots = []
        self.nan_features = nan_features(job.graph, self.roots)
        self._nodes: dict[Node, int] = {}
        #: Each distinct list, with the number of the front that it belongs to, and its place.
        self._lists: dict[tuple[int, tuple[int, ...]], int] = {}
        self.list_words = 0
        self._references = [self._front(*numbered) for numbered in enumerate(self.roots)]
        self.leaf_bytes = bytes_for((self.answers + self.list_words).bit_length() + 1)

    def _front(self, number: int, root: Region) -> int:
        made: dict[Region, int] = {}
        for region in reversed(list(root)):
            if not region.sides:
                made[region] = ~self._leaf(number, region)
                continue
            left, right = (made[side] for side in region.sides)
            # No NaN gets here unless it goes right, so either way may stand for the likelier side.
            nan_left = self.tables.tests.nan_varies and not region.leans_right
            nan_left &= region.split[0] in self.tables.job.graph.nan_left_features
            node = self.tables.tests.node(
                (*region.split, nan_left), left, right, region.leans_right
            )
            made[region] = left if left == right else self._nodes.setdefault(node, len(self._nodes))
        return made[root]

    def _leaf(self, number: int, region: Region) -> int:
        if region.zone.answer is not None:
            return region.zone.answer
        votes = self.tables.job.sums.leaves[region.known].sum(axis=0).tolist() if self.folds else []
        words = (*votes, *(self.tables.trees.place[entry] for entry in region.entries), 0)
        if (number, words) not in self._lists:
            self._lists[number, words] = self.list_words
            self.list_words += len(words) + (len(self.roots) > 1)
        return self.answers + self._lists[number, words]

    @cached_property
    def fronts(self) -> Stream:
        def record(leaf: int) -> bytes:
            return headed(leaf, self.leaf_bytes, leaf=True)

        return stream(self._references, list(self._nodes), record, self.tables.tests.always)

    @property
    def starts(self) -> list[int]:
        """Where each front starts, in bytes from the start of the lists; then 0."""
        lists = max(1, self.list_words) * self.tables.entry_bytes
        return [*(lists + self.fronts.place[reference] for reference in self._references), 0]

    @property
    def lists(self) -> list[int]:
        """The lists. Where there are several fronts, each is followed by the start of the next."""
        starts, chained = self.starts, len(self.roots) > 1
        lists = ((*words, *[starts[number + 1]] * chained) for number, words in self._lists)
        return [word for words in lists for word in words] or [0]

    @property
    def flash(self) -> int:
        if not self.roots:
            return 0
        words = (self.list_words + 2) * self.tables.entry_bytes
        return self.code_bytes(self.tables) + len(self.fronts.data) + words

    @staticmethod
    def code_bytes(tables: Tables) -> int:
        nan_scan = 70 + 2 * min(len(tables.job.graph.nan_left_features), 2000)
        return 110 + 16 * tables.tests.size + nan_scan * tables.tests.nan_varies

    @property
    def most_nodes_visited(self) -> int:
        """Each test of a front, and a jump after each."""
        return 2 * sum(root.depth for root in self.roots)
