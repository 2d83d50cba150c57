"""Passes over a stored table: to count rows for many nodes, to load them, or to reorder them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.training.budget import Plan
from flashforest.training.encoding import Codebook
from flashforest.training.kernels.structs import LOAD, NEED, PADDING, PASS
from flashforest.training.monitor import Monitor
from flashforest.training.scans import BlockReader, Marks, SharedScan
from flashforest.training.storage import Scratch, Store, StoredTable, address, mapped_zeros
from flashforest.training.tops import Tops
from flashforest.training.workspace import Workspace


@dataclass(frozen=True)
class Place:
    """A table that holds a node's rows."""

    table: StoredTable
    #: The node whose rows are all that it holds, or -1 for the whole data.
    root: int = -1
    #: Without one, a pass simply reads it through.
    reader: BlockReader | SharedScan | None = None


@dataclass(frozen=True)
class Spill:
    """The rows of some nodes, written node by node."""

    store: Store
    row_words: int
    #: The nodes in rising order, and the row at which each starts, with the end.
    indexes: NDArray[Any]
    starts: NDArray[np.int64]

    def place(self, index: int) -> Place | None:
        at = int(np.searchsorted(self.indexes, index))
        if at == len(self.indexes) or self.indexes[at] != index:
            return None
        start, end = self.starts[at : at + 2].tolist()
        return Place(StoredTable(self.store, end - start, self.row_words, start), index)


@dataclass
class Usage:
    """By the paper's scenario: 1 for nodes whose rows fit, with reordering, and 3 for the rest.

    Scenario 2 counts as 3, since they share their passes.
    """

    nodes: Counter[int] = field(default_factory=Counter)
    read: Counter[int] = field(default_factory=Counter)
    seconds: dict[int, float] = field(default_factory=lambda: dict.fromkeys((1, 3), 0.0))

    def add(self, other: Usage) -> None:
        for name, counts in vars(other).items():
            for scenario, count in counts.items():
                getattr(self, name)[scenario] += count


class Passes:
    """One job's passes. Each has all of `memory`, so what it leaves lasts until the next."""

    def __init__(
        self,
        workspace: Workspace,
        codebook: Codebook,
        plan: Plan,
        scratch: Scratch,
        monitor: Monitor,
    ) -> None:
        self._workspace, self._codebook, self._plan = workspace, codebook, plan
        self._scratch, self._monitor = scratch, monitor
        self.memory = mapped_zeros(plan.room + 4 * PADDING, np.uint8)
        self.buffer = np.empty((plan.chunk_rows, codebook.row_words), np.uint32)
        self.usage = Usage()
        #: With the tag, and a regression's scratch.
        self._columns = codebook.data_words + (1 if codebook.class_count else 2)
        self.rows_that_fit = plan.room // (4 * self._columns) - 2

    @contextmanager
    def counted_as(self, scenario: int) -> Iterator[None]:
        began, read = self._monitor.clock(), self._scratch.read
        yield
        self.usage.read[scenario] += self._scratch.read - read
        self.usage.seconds[scenario] += self._monitor.clock() - began

    def serve(
        self,
        tops: Tops,
        place: Place,
        indexes: NDArray[Any],
        needs: NDArray[Any],
        marks: Marks,
        stride: int = 0,
    ) -> None:
        """Meet each node's need, in one pass over the marked blocks."""
        tops.routes["need"][indexes] = np.arange(len(indexes))
        order = tops.ways_to(indexes, place.root)
        scan = _pass(tops, place, order, needs=address(needs), stride=stride)
        serve, both = self._workspace.kernels.serve, (self._workspace.address, address(scan))
        if place.reader:
            chunks = place.reader.chunks(marks)
        else:
            chunks = ((address(rows), len(rows), 0) for rows in place.table.chunks(self.buffer))
        for chunk in chunks:
            self._monitor.advance(0)
            serve(*both, *chunk)

    def load(
        self, tops: Tops, place: Place, index: int, marks: Marks
    ) -> tuple[NDArray[np.uint32], int]:
        """A node's rows as columns, and how many they are."""
        # An odd length keeps the columns from competing for the same lines of the cache.
        stride, count = int(tops.routes["rows"][index]) | 1, self._columns
        columns = self.memory[: 4 * stride * count].view(np.uint32).reshape(count, stride)
        need = np.array([(LOAD, 0, address(columns), 0, 0)], NEED)
        self.serve(tops, place, np.array([index]), need, marks, stride)
        return columns, int(need["count"][0])

    def reorder(self, tops: Tops, place: Place, indexes: NDArray[Any]) -> Spill:
        """Write the rows of each surveyed node together, in one pass for any number of trees.

        The chunks are as large as memory allows, so that each write is too.
        """
        routes, width = tops.routes, self._codebook.row_words
        starts = np.concatenate([[0], np.cumsum(routes["rows"][indexes], dtype=np.int64)])
        spill, filled = Spill(Store(self._scratch), width, indexes, starts), starts[:-1].copy()
        size = self._plan.room // (4 * (width + 2)) - PADDING
        words = self.memory[: self._plan.room // 4 * 4].view(np.uint32)
        buffer, items, weights = np.split(words, [size * width, size * (width + 1) + PADDING])
        trees = routes["tree"][indexes]
        by_tree = [np.flatnonzero(trees == tree) for tree in np.flatnonzero(np.bincount(trees))]
        orders = [tops.ways_to(indexes[own], place.root) for own in by_tree]
        scans = [_pass(tops, place, order) for order in orders]
        work, step = self._workspace.address, len(self.buffer)
        self._workspace.set(items=address(items), weights=address(weights))
        for rows in place.table.chunks(buffer.reshape(size, width)):
            self._monitor.advance(0)
            for own, scan in zip(by_tree, scans, strict=True):
                self._workspace.kernels.serve(work, address(scan), address(rows), len(rows), 0)
                begins, ends = routes["start"][indexes[own]], routes["end"][indexes[own]]
                for at, begin, end in np.column_stack([filled[own], begins, ends]).tolist():
                    for first in range(begin, end, step):
                        some = items[first : min(first + step, end)]
                        taken = rows.take(some, 0, self.buffer[: len(some)], "clip")
                        spill.store.write(4 * width * (at + first - begin), taken)
                filled[own] += ends - begins
        self._workspace.face_chunks()
        assert np.array_equal(filled, starts[1:])
        return spill


def _pass(tops: Tops, place: Place, order: NDArray[np.int32], **fields: int) -> NDArray[Any]:
    scan = np.zeros(1, PASS)
    fields |= {"routes": address(tops.routes), "seeds": address(tops.seeds), "root": place.root}
    fields |= {"order": address(order), "order_count": len(order)}
    scan[list(fields)] = tuple(fields.values())
    return scan
