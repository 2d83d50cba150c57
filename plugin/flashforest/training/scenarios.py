"""Grows trees from the stored table, loading for each node only what fits. Enter at `Grower`.

The paper's three scenarios:

1. The node's rows fit. They are loaded, and its whole subtree is grown in memory.
2. The columns that it tries fit. They are loaded, and it alone is split.
3. Its rows are counted in buckets, chunk by chunk, and again wherever a better split may hide.

With loading on demand off, nodes are split one by one through a cache of blocks, as under paging.
A node whose blocks all fit the cache would cause no more reads, so it is finished as in 1.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from flashforest.training.budget import Plan
from flashforest.training.encoding import Codebook
from flashforest.training.kernels.structs import (
    COUNT,
    FEWEST_BUCKETS,
    LOAD,
    MARGIN,
    MISSING_KEY,
    SUM,
    SURVEY,
    TASK,
)
from flashforest.training.monitor import Monitor
from flashforest.training.passes import Need, Node, Scheduler, Work
from flashforest.training.settings import Recipe
from flashforest.training.storage import BlockReader, Blocks, Scratch, StoredTable, address
from flashforest.training.workspace import Nodes, Workspace


class Tree(Protocol):
    """Takes a tree's parts in any order. Seeds tell where they belong."""

    seed: int

    def wants_children(self, seed: int) -> bool: ...

    def add_split(self, node: Nodes) -> None: ...

    def add_subtree(self, seed: int, runs: Iterable[Nodes]) -> None: ...


class Grower:
    is_exact = True

    def __init__(
        self,
        table: StoredTable,
        codebook: Codebook,
        recipe: Recipe,
        plan: Plan,
        scratch: Scratch,
        monitor: Monitor,
    ) -> None:
        self.codebook, self.plan, self._monitor = codebook, plan, monitor
        self.workspace = Workspace(codebook, recipe, plan)
        self.reader = BlockReader(table, plan.block_shift, plan.chunk_rows, plan.cache)
        self._scheduler = Scheduler(self.reader, self.workspace, codebook, plan, scratch, monitor)
        self._kernels, self.usage = self.workspace.kernels, self._scheduler.usage
        #: The stored words that a subtree is grown from.
        self.sources = list(range(codebook.row_words - 1))
        self._trees_at_once = 1

    def grow(self, trees: Sequence[Tree]) -> None:
        self._trees_at_once = len(trees)
        self._scheduler.run(map(self._start, trees))

    def rows_that_fit(self, sources: list[int], room: int) -> int:
        return room // (4 * self._column_count(sources)) - 2

    def load(
        self, node: Node, blocks: Blocks, rows: int, sources: list[int], scenario: int = 1
    ) -> Generator[Need, None, tuple[NDArray[np.uint32], int]]:
        """The columns, with room for `rows`, and how many of the node's rows the blocks held."""
        # An odd length keeps the columns from competing for the same lines of the cache.
        stride, columns = rows | 1, self._column_count(sources)
        need = Need(LOAD, [node], blocks, scenario, 8 * ((stride * columns + 1) // 2))
        if blocks is not node.blocks:
            # In a shared pass it would also get its rows from the blocks of the others.
            need.size = self.plan.room
        need.sources, need.stride = np.array(sources, np.int64), stride
        yield need
        loaded = need.memory[: 4 * stride * columns].view(np.uint32).reshape(columns, stride)
        return loaded, need.loaded

    def after_subtree(self, columns: NDArray[np.uint32], count: int) -> None:
        """Sees the rows of each subtree that is grown in memory, in the order of its leaves."""

    def after_large_leaf(self, node: Node) -> Iterator[Need]:
        """Sees each leaf whose rows were never loaded."""
        return iter(())

    def _column_count(self, sources: list[int]) -> int:
        return len(sources) + (1 if self.codebook.class_count else 2)

    def _words_of(self, features: Any) -> list[int]:
        """The stored words that hold these features, and any regression target."""
        words = self.codebook.fields["word"][features].tolist()
        return sorted(set(words)) + self.codebook.target_words

    def _only(self, features: Any) -> NDArray[np.int64]:
        """Sources that keep each word in its own column, and skip those that are not needed."""
        sources, words = np.full(self.codebook.row_words - 1, -1), self._words_of(features)
        sources[words] = words
        return sources.astype(np.int64)

    def _start(self, tree: Tree) -> Work:
        root = Node(tree.seed)
        rows = self._kernels.bag_size(self.workspace.address, tree.seed)
        if self._is_loaded_whole(rows, None):
            root.record["rows"] = rows
        else:
            yield self._survey([root], None, 3)
        yield self._develop(tree, root, 1 / rows)

    def _is_loaded_whole(self, rows: int, blocks: Blocks) -> bool:
        if rows > self.rows_that_fit(self.sources, self.plan.room):
            return False
        if not self.plan.cache:
            return True
        return sum(map(len, self.reader.numbers(blocks))) <= self.reader.cached_blocks

    def _survey(self, nodes: list[Node], blocks: Blocks, scenario: int) -> Need:
        for node in nodes:
            totals = np.zeros((1, self.codebook.class_count), np.int64)
            ranges = np.zeros((self.codebook.feature_count, 2), np.uint32)
            ranges[:, 0] = MISSING_KEY
            node.survey, node.blocks = (totals, ranges), self.reader.no_blocks()
            node.record[["totals", "ranges"]] = (address(totals), address(ranges))
        return Need(SURVEY, nodes, blocks, scenario)

    def _develop(self, tree: Tree, node: Node, progress_per_row: float) -> Work:
        rows = node["rows"]
        if node.parent is None or tree.wants_children(node.parent["seed"]):
            if not self._is_loaded_whole(rows, node.blocks):
                rows = yield from self._split(tree, node, progress_per_row)
            else:
                self.usage.nodes[1] += 1
                columns, count = yield from self.load(node, node.blocks, rows, self.sources)
                assert count == rows
                tree.add_subtree(node["seed"], self._watched(columns, node))
                self.after_subtree(columns, count)
        node.blocks = node.survey = None
        self._monitor.advance(rows * progress_per_row)

    def _watched(self, columns: NDArray[np.uint32], node: Node) -> Iterator[Nodes]:
        for run in self.workspace.grow(columns, node["rows"], node["seed"], node.depth):
            self._monitor.advance(0)
            yield run

    def _split(
        self, tree: Tree, node: Node, progress_per_row: float
    ) -> Generator[Need | Work, None, int]:
        """Make one surveyed node, and start its children. Returns the rows that end here."""
        assert node.survey is not None
        totals, rows = node.survey[0], int(node["rows"])
        would_fit = rows <= self.rows_that_fit(self.sources, self.plan.room)
        if node["highest"] > node["lowest"]:
            yield Need(SUM, [node], node.blocks, 1 if would_fit else 3, sources=self._only([]))
        self._kernels.begin_search(self.workspace.address, node.address, node.depth)
        tasks = self.workspace.listed_tasks()
        if not len(tasks):
            tree.add_subtree(node["seed"], [(node.record, totals)])
            yield from self.after_large_leaf(node)
            return rows

        sources = self._words_of(tasks["feature"])
        # Trees share the passes of scenario 3, so one node may not take all their room.
        tried_fit = rows <= self.rows_that_fit(sources, self.plan.room // self._trees_at_once)
        scenario = 1 if would_fit else 2 if tried_fit else 3
        self.usage.nodes[scenario] += 1
        if scenario == 2 and not self.plan.cache:
            yield from self._search_loaded(node, tasks["feature"], sources)
        else:
            yield from self._search_in_chunks(node, tasks, scenario)

        node.record[["low", "high"]] = (0, MISSING_KEY)
        children = [Node(node["left_seed"], node, 0), Node(node["right_seed"], node, 1)]
        yield self._survey(children, node.blocks, scenario)
        tree.add_split((node.record, totals))
        for child in children:
            yield self._develop(tree, child, progress_per_row)
        return 0

    def _search_loaded(self, node: Node, tried: NDArray[Any], sources: list[int]) -> Iterator[Need]:
        columns, count = yield from self.load(node, node.blocks, node["rows"], sources, 2)
        # Any other feature that the node draws is constant, and a field of no bits looks the same.
        fields = np.zeros_like(self.codebook.fields)
        fields[tried] = self.codebook.fields[tried]
        fields["word"] = np.searchsorted(sources, fields["word"])
        for made, _ in self.workspace.grow(columns, count, node["seed"], node.depth, fields):
            node.record[:] = made

    def _search_in_chunks(self, node: Node, tasks: NDArray[Any], scenario: int) -> Iterator[Need]:
        work, bucket_bytes = self.workspace.address, 8 * self.codebook.channels
        most_tasks = self.plan.room // (bucket_bytes * (FEWEST_BUCKETS + 2))
        while len(tasks):
            batch, tasks = tasks[-most_tasks:].copy(), tasks[:-most_tasks]
            cells = self._scheduler.fair_share // bucket_bytes
            most = _cells_for_each(batch, cells, self.plan.most_buckets)
            self._kernels.choose_buckets(node.address, address(batch), len(batch), most)
            ends = np.cumsum(batch["pitch"]) * bucket_bytes
            batch["cells"] = ends - batch["pitch"] * bucket_bytes
            need = Need(COUNT, [node], node.blocks, scenario, int(ends[-1]), batch)
            need.sources = self._only(batch["feature"])
            yield need

            if self.codebook.class_count == 0:
                sums = need.memory[: ends[0]].view(np.int64).reshape(4, -1).sum(axis=1)
                node.record["total"] = sums[0] - sums[1]
            found = [tasks]
            for index in range(len(batch)):
                self._kernels.sweep(work, node.address, address(batch) + index * TASK.itemsize)
                if self.is_exact:
                    found.append(self.workspace.listed_tasks())
            tasks = np.concatenate(found, dtype=TASK)
            tasks = tasks[tasks["bound"] >= node["gain"] * MARGIN]
        self._kernels.end_search(work, node.address)


def _cells_for_each(tasks: NDArray[Any], cells: int, most: int) -> int:
    """The limit on one task's cells that keeps them all within `cells`."""
    wanted = np.minimum(tasks["high"] - tasks["low"] + 3, most)
    # A task with few buckets may count them in up to four copies.
    while most > FEWEST_BUCKETS + 2 and np.minimum(4 * wanted, most).sum() > cells:
        most = max(most * 3 // 4, FEWEST_BUCKETS + 2)
    return most
