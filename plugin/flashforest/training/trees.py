"""Puts a tree's nodes into a store, in an order that does not depend on how they were grown.

A tree without a limit on leaves is numbered depth first, the lighter child first. One with a limit
is numbered in the order that its splits were chosen, the best first.
"""

from __future__ import annotations

import heapq
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.training.encoding import Codebook
from flashforest.training.kernels import load_kernels
from flashforest.training.kernels.structs import PIECE
from flashforest.training.storage import Store, address
from flashforest.training.workspace import Nodes

#: A piece is a run of a tree's splits, stored as these columns, followed by their new leaves.
COLUMNS: dict[str, np.dtype[Any]] = {
    "left": np.dtype(np.int32),
    "right": np.dtype(np.int32),
    "threshold": np.dtype(np.float32),
    "left_share": np.dtype(np.float32),
    "feature": np.dtype(np.uint16),
    "nan_left": np.dtype(np.bool_),
}
_SPLIT_BYTES = sum(kind.itemsize for kind in COLUMNS.values())
#: A tree lists each piece by its offset in the store, its splits and its leaves.
_LISTED = 3


@dataclass(frozen=True)
class StoredTree:
    """References are as in `Forest`. The first leaves are the pure ones, one for each class."""

    seed: int
    store: Store
    class_count: int
    root: int
    split_count: int
    leaf_count: int
    #: Where in the store its pieces are listed.
    listed_at: int
    piece_count: int

    def pieces(self) -> Iterator[Piece]:
        for index in range(self.piece_count):
            listed = self.store.read(self.listed_at + 8 * _LISTED * index, _LISTED, np.int64)
            yield Piece(self, *listed.tolist())

    def moved(self, references: NDArray[Any], splits: int, leaves: int) -> NDArray[np.int32]:
        """References as they are with that many more splits and leaves in front."""
        shift = np.where(references >= 0, splits, (references < -self.class_count) * -leaves)
        return np.asarray(references + shift, np.int32)


@dataclass(frozen=True)
class Piece:
    tree: StoredTree
    offset: int
    split_count: int
    leaf_count: int

    def read(self, column: str, splits_before: int = 0, leaves_before: int = 0) -> NDArray[Any]:
        """One of `COLUMNS`, or "leaves". References count from the start of the tree at least."""
        offset = self.offset
        for name, dtype in COLUMNS.items():
            if name == column:
                values = self.tree.store.read(offset, self.split_count, dtype)
                if name not in ("left", "right"):
                    return values
                return self.tree.moved(values, splits_before, leaves_before)
            offset += self.split_count * dtype.itemsize
        scores = self.tree.class_count or 1
        leaves = self.tree.store.read(offset, self.leaf_count * scores, np.float64)
        return leaves.reshape(-1, scores)


class DeepTree:
    """Writes its nodes as they come, each after its parent."""

    def __init__(self, seed: int, codebook: Codebook, store: Store) -> None:
        self._seed, self._codebook, self._store = seed, codebook, store
        self._root = self.split_count = self._leaf_count = 0
        #: The list of the pieces, and each one's first split. A small budget makes many pieces.
        self._pieces, self._firsts = array("q"), array("q")

    def wants_children(self, seed: int) -> bool:
        """Whether the split with this seed is in the tree."""
        return True

    def add(self, runs: Iterable[Nodes]) -> None:
        codebook, write = self._codebook, load_kernels().write_piece
        classes, tables = codebook.class_count, (codebook.fields, codebook.dictionary)
        for nodes, totals in runs:
            columns = np.empty(len(nodes) * _SPLIT_BYTES, np.uint8)
            leaves = np.empty((len(nodes), classes or 1))
            earlier = np.empty((len(nodes), 2), np.int64)
            given = *map(address, tables), classes, self.split_count, classes + self._leaf_count
            outputs = address(columns), address(leaves), address(earlier)
            piece = np.array([(*given, *outputs, 0, 0, 0)], PIECE)
            write(address(piece), address(nodes), address(totals), len(nodes))
            *_, split_count, leaf_count, earlier_count = piece.item()
            for slot, reference in earlier[:earlier_count].tolist():
                self._link(slot, reference)
            offset = self._store.append(columns[: split_count * _SPLIT_BYTES], leaves[:leaf_count])
            self._firsts.append(self.split_count)
            self._pieces.extend((offset, split_count, leaf_count))
            self.split_count += split_count
            self._leaf_count += leaf_count

    def finish(self) -> StoredTree:
        listed_at = self._store.append(np.frombuffer(self._pieces, np.int64))
        counts = self.split_count, self._leaf_count, listed_at, len(self._firsts)
        return StoredTree(self._seed, self._store, self._codebook.class_count, self._root, *counts)

    def _link(self, slot: int, reference: int) -> None:
        """Tell a split in an earlier piece where its child is."""
        if slot < 0:
            self._root = reference
            return
        piece = bisect_right(self._firsts, slot >> 1) - 1
        offset, count = self._pieces[_LISTED * piece : _LISTED * piece + 2]
        place = (slot & 1) * count + (slot >> 1) - self._firsts[piece]
        self._store.write(offset + 4 * place, np.array([reference], np.int32))


class RankedTree:
    """Holds the best splits found so far. More nodes can only push others out."""

    #: Its nodes get their slots at the end.
    split_count = 0

    def __init__(self, seed: int, max_leaves: int, codebook: Codebook, store: Store) -> None:
        self._seed, self._max_leaves = seed, max_leaves
        self._finished = DeepTree(seed, codebook, store)
        self._known: list[Nodes] = []
        self._chosen: set[int] = set()

    def wants_children(self, seed: int) -> bool:
        return seed in self._chosen

    def add(self, runs: Iterable[Nodes]) -> None:
        """Choose the best splits again, from the root down, and forget the nodes below others."""
        self._known += [(nodes.copy(), totals.copy()) for nodes, totals in runs]
        nodes, totals = (np.concatenate(parts) for parts in zip(*self._known, strict=True))
        place = {seed: index for index, seed in enumerate(nodes["seed"].tolist())}
        costs, features = (-nodes["gain"]).tolist(), nodes["feature"].tolist()
        children = nodes[["left_seed", "right_seed"]].tolist()
        nodes["slot"] = self._max_leaves
        kept: list[int] = []
        heap: list[tuple[float, int]] = []
        reached, self._chosen = (self._seed,), set()
        while True:
            for child in filter(place.__contains__, reached):
                kept.append(place[child])
                if features[place[child]] >= 0:
                    heapq.heappush(heap, (costs[place[child]], child))
            if not heap or len(self._chosen) == self._max_leaves - 1:
                break
            best = heapq.heappop(heap)[1]
            nodes["slot"][place[best]] = len(self._chosen)
            self._chosen.add(best)
            reached = children[place[best]]
        self._known = [(nodes[kept], totals[kept])]

    def finish(self) -> StoredTree:
        # `add` left the root and then each chosen split's two children, so a node's place is one
        # more than its true slot. Until now, `slot` has held the order in which splits were chosen.
        nodes, totals = self._known[0]
        order = np.argsort(nodes["slot"], kind="stable")
        nodes = nodes[order]
        nodes["feature"][len(self._chosen) :] = -1
        nodes["slot"] = order - 1
        self._finished.add([(nodes, totals[order])])
        return self._finished.finish()
