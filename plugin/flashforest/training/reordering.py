"""The paper's throw-away tree: rows that share its leaves are stored together.

Other trees tend to keep the same rows together, so their nodes then lie in few blocks.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from flashforest.training.budget import Plan
from flashforest.training.encoding import Codebook
from flashforest.training.monitor import Monitor
from flashforest.training.passes import Need, Node
from flashforest.training.scenarios import Grower
from flashforest.training.settings import Recipe
from flashforest.training.storage import Scratch, Store, StoredTable
from flashforest.training.workspace import Nodes

_MOST_LOADS, _PARTS = 64, 16


def rounds(codebook: Codebook, plan: Plan) -> Iterator[int]:
    """For each round of reordering, the fewest rows in a node that is split.

    Each load from an unordered table reads all of it, which is quadratic in the table's size. So
    a table of many loads is first sorted coarsely, at the price of writing it once more.
    """
    rows = codebook.row_count
    while rows * codebook.row_bytes > _MOST_LOADS * plan.room:
        rows //= _PARTS
        yield 2 * rows
    yield max(2, 1 << plan.block_shift >> 1)


class _ThrowAwayTree:
    seed = 0

    def wants_children(self, seed: int) -> bool:
        return True

    def add_split(self, node: Nodes) -> None:
        pass

    def add_subtree(self, seed: int, runs: Iterable[Nodes]) -> None:
        for _ in runs:  # Growing it is what sorts the rows.
            pass


class Reorderer(Grower):
    # Any good cut will do, and a closer look would take more passes.
    is_exact = False

    def __init__(
        self, table: StoredTable, codebook: Codebook, plan: Plan, scratch: Scratch, monitor: Monitor
    ) -> None:
        # With every feature tried, it makes the cuts that the other trees make most often.
        recipe = Recipe(bootstrap=False, max_features="all")
        super().__init__(table, codebook, recipe, plan, scratch, monitor)
        self.sources.insert(codebook.code_words, codebook.row_words - 1)
        self._table, self._store = table, Store(scratch)

    def reordered(self, fewest_rows: int) -> StoredTable:
        """The same rows, each with its first number, written again in the order of the leaves."""
        self.workspace.set(fewest_rows=fewest_rows)
        self.grow([_ThrowAwayTree()])
        assert self._store.size == self.codebook.table_bytes
        return replace(self._table, content=self._store)

    def after_subtree(self, columns: NDArray[np.uint32], count: int) -> None:
        order = np.argsort(self.sources)
        for start in range(0, count, self.plan.chunk_rows):
            self._store.append(columns[order, start : min(start + self.plan.chunk_rows, count)].T)

    def after_large_leaf(self, node: Node) -> Iterator[Need]:
        step = self.rows_that_fit(self.sources, self.plan.room) >> self.plan.block_shift
        for numbers in self.reader.numbers(node.blocks):
            for start in range(0, len(numbers), step):
                some, blocks = numbers[start : start + step], self.reader.no_blocks()
                np.bitwise_or.at(blocks, some >> 3, (1 << (some & 7)).astype(np.uint8))
                rows = len(some) << self.plan.block_shift
                self.after_subtree(*(yield from self.load(node, blocks, rows, self.sources)))
