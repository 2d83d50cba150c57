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

from flashforest.forest.thresholds import Precision, find_cuts
from flashforest.training.encoding import Codebook
from flashforest.training.kernels.structs import NODE
from flashforest.training.storage import Store
from flashforest.training.workspace import Nodes

#: A piece is a run of a tree's splits, stored as these columns, followed by their new leaves.
COLUMNS: dict[str, np.dtype[Any]] = {
    "left": np.dtype(np.int32),
    "right": np.dtype(np.int32),
    "feature": np.dtype(np.uint16),
    "threshold": np.dtype(np.float32),
    "nan_left": np.dtype(np.bool_),
    "left_share": np.dtype(np.float32),
}
_LISTED = 3  # numbers for each piece
#: What a `DeepTree` reads of a node.
_READ = "slot weight left_weight mean label feature order low high saw_missing"
_RANKED = np.dtype([(name, NODE[name]) for name in _READ.split()])


@dataclass(frozen=True)
class StoredTree:
    """References are as in `Forest`. The first leaves are the pure ones, one for each class."""

    seed: int
    store: Store
    class_count: int
    root: int
    split_count: int
    leaf_count: int
    #: Where its pieces are listed: the offset and the two counts of each.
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
        return self.tree.store.read(offset, self.leaf_count * scores, np.float64).reshape(
            -1, scores
        )


class DeepTree:
    """Writes its nodes as they come, each after its parent."""

    def __init__(self, seed: int, codebook: Codebook, store: Store) -> None:
        self._seed, self._codebook, self._store = seed, codebook, store
        self._root = self.split_count = self._leaf_count = 0
        #: What `_LISTED` says of each piece, and its first split. A small budget makes many pieces.
        self._pieces, self._firsts = array("q"), array("q")

    def wants_children(self, seed: int) -> bool:
        return True

    def add(self, runs: Iterable[Nodes]) -> None:
        for nodes, totals in runs:
            labels, first = nodes["label"], self.split_count
            splits = np.flatnonzero(nodes["feature"] >= 0)
            mixed = np.flatnonzero((nodes["feature"] & labels) < 0)
            first_leaf = self._codebook.class_count + self._leaf_count
            references = ~labels
            references[splits] = np.arange(first, first + len(splits))
            references[mixed] = ~np.arange(first_leaf, first_leaf + len(mixed))

            slots = nodes["slot"] - 2 * first
            earlier = np.flatnonzero(slots < 0)
            for index, slot in zip(earlier.tolist(), nodes["slot"][earlier].tolist(), strict=True):
                if slot < 0:
                    self._root = int(references[index])
                    continue
                piece = bisect_right(self._firsts, slot >> 1) - 1
                offset, count = self._pieces[_LISTED * piece : _LISTED * piece + 2]
                place = (slot & 1) * count + (slot >> 1) - self._firsts[piece]
                self._store.write(offset + 4 * place, references[index : index + 1])
            slots[earlier] = -1
            children = np.zeros(2 * len(splits) + 1, np.int32)
            children[slots] = references

            if self._codebook.class_count:
                leaves = totals[mixed] / nodes["weight"][mixed, None]
            else:
                leaves = nodes["mean"][mixed]
            offset = self._write(nodes, splits, children[:-1].reshape(-1, 2).T)
            self._store.append(leaves)
            self._firsts.append(first)
            self._pieces.extend((offset, len(splits), len(mixed)))
            self.split_count += len(splits)
            self._leaf_count += len(mixed)

    def finish(self) -> StoredTree:
        listed_at = self._store.append(np.frombuffer(self._pieces, np.int64))
        counts = self.split_count, self._leaf_count, listed_at, len(self._firsts)
        return StoredTree(self._seed, self._store, self._codebook.class_count, self._root, *counts)

    def _write(self, nodes: NDArray[Any], splits: NDArray[Any], children: NDArray[np.int32]) -> int:
        features, turns = nodes["feature"][splits], (nodes["order"][splits] & 1).astype(np.uint32)
        masks = self._codebook.fields["mask"][features]
        low = self._codebook.values(features, nodes["low"][splits] - turns & masks)
        high = self._codebook.values(features, nodes["high"][splits] - turns & masks)
        # As in scikit-learn: half-way between the two sides, or infinite if one is all NaN.
        middle = np.where(
            np.isnan(high), np.inf, np.where(np.isnan(low), -np.inf, (low + high) / 2)
        )
        share = nodes["left_weight"][splits] / nodes["weight"][splits]
        # Where the node saw no NaN, they follow the heavier child, also as in scikit-learn.
        nan_left = np.where(nodes["saw_missing"][splits], turns > 0, share > 0.5)
        threshold = find_cuts(features, middle, Precision.FLOAT32).threshold
        return self._store.append(
            children, features.astype(np.uint16), threshold, nan_left, share.astype(np.float32)
        )


class RankedTree:
    """Holds the best splits found so far. More nodes can only push others out."""

    #: Its nodes get their slots at the end.
    split_count = 0

    def __init__(self, seed: int, max_leaves: int, store: Store) -> None:
        self.seed, self._max_leaves, self._store = seed, max_leaves, store
        self._known: list[Nodes] = []
        self._chosen: set[int] = set()

    def wants_children(self, seed: int) -> bool:
        return seed in self._chosen

    def add(self, runs: Iterable[Nodes]) -> None:
        self._known += [(nodes.copy(), totals.copy()) for nodes, totals in runs]
        nodes, totals = (np.concatenate(parts) for parts in zip(*self._known, strict=True))
        place = {seed: index for index, seed in enumerate(nodes["seed"].tolist())}
        costs, features = (-nodes["gain"]).tolist(), nodes["feature"].tolist()
        children = nodes[["left_seed", "right_seed"]].tolist()
        nodes["slot"] = self._max_leaves
        kept: list[int] = []
        heap: list[tuple[float, int]] = []
        reached, self._chosen = (self.seed,), set()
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

    def finish(self) -> Ranking:
        nodes, totals = self._known[0]
        ranked = np.empty(len(nodes), _RANKED)
        for name in _RANKED.names or ():
            ranked[name] = nodes[name]
        return Ranking(self.seed, self._store, self._store.append(ranked, totals), len(nodes))


@dataclass(frozen=True)
class Ranking:
    """The root, then each chosen split's two children. `slot` is the turn of a node's split."""

    seed: int
    store: Store
    offset: int
    node_count: int

    def cut_to(self, leaves: int | None, codebook: Codebook, store: Store) -> StoredTree:
        """The very tree that a lower limit of `leaves` would have given."""
        count = min(self.node_count, 2 * leaves - 1) if leaves else self.node_count
        nodes = self.store.read(self.offset, count, _RANKED)
        totals_at = self.offset + self.node_count * _RANKED.itemsize
        totals = self.store.read(totals_at, count * codebook.class_count, np.int64)
        turns = np.minimum(nodes["slot"], count // 2)
        order = np.argsort(turns, kind="stable")
        nodes = nodes[order]
        nodes["feature"][count // 2 :] = -1
        nodes["slot"] = order - 1
        tree = DeepTree(self.seed, codebook, store)
        tree.add([(nodes, totals.reshape(count, codebook.class_count)[order])])
        return tree.finish()
