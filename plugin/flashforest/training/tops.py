"""The tops of a group of trees: their nodes down to those whose rows fit in memory.

A node is known by the number of its route, which is all of it that stays in memory. Its record
waits in a temporary file. No list of rows is kept: a pass finds them by following the routes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.training.encoding import Codebook
from flashforest.training.kernels.structs import (
    DROPPED,
    LARGE,
    MISSING_KEY,
    NODE,
    ROUTE,
    SMALL,
    SPLIT,
    UNSEEN,
)
from flashforest.training.storage import Store, address

#: An array of one `Tops.record_type`.
Record = NDArray[Any]


class Tops:
    def __init__(
        self, seeds: Sequence[int], codebook: Codebook, mark_bytes: int, store: Store
    ) -> None:
        self.seeds, self._store = np.array(seeds, np.int64), store
        self.record_type = np.dtype(
            [
                ("node", NODE),
                ("depth", "i8"),
                ("totals", "i8", (codebook.class_count,)),
                ("ranges", "u4", (codebook.feature_count, 2)),
                ("marks", "u1", (mark_bytes,)),
            ]
        )
        self._routes = np.zeros(0, ROUTE)
        self.count = 0
        # Until a survey, a record holds what is known from above: here, that anything may occur.
        record = np.zeros(1, self.record_type)
        record["totals"], record["marks"] = 1, 255
        record["ranges"][0, :, 1] = codebook.highest_codes
        for tree, seed in enumerate(seeds):
            record["node"]["seed"] = seed
            self._add(record, -1, tree, codebook.row_count * 0.632, np.inf)

    @property
    def routes(self) -> NDArray[Any]:
        return self._routes[: self.count]

    def read(self, index: int) -> Record:
        size = self.record_type.itemsize
        record = self._store.read(index * size, 1, self.record_type)
        for name in ("totals", "ranges"):
            record["node"][name] = address(record[name])
        return record

    def seed(self, index: int) -> int:
        return int(self.read(index)["node"]["seed"][0])

    def write(self, index: int, record: Record) -> None:
        self._store.write(index * record.itemsize, record)

    def split(self, index: int, record: Record) -> None:
        """Note a node's split, and add its children."""
        self.write(index, record)
        node, route = record["node"][0].copy(), self._routes[index]
        feature, cut, turn = int(node["feature"]), int(node["cut"]), int(node["order"]) & 1
        route["feature"], route["cut"], route["turn"] = feature, cut, turn
        route["state"], route["left"] = SPLIT, self.count
        route["rank"] = min(float(route["rank"]), node["gain"])
        share = node["left_weight"] / node["weight"]
        for side, name in enumerate(("left_seed", "right_seed")):
            child = record.copy()
            child["depth"] += 1
            child["node"]["seed"], child["node"]["edge"] = node[name], side * MISSING_KEY
            if not turn:
                child["ranges"][0, feature, 1 - side] = cut + side
            rows = node["rows"] * (1 - share if side else share)
            self._add(child, index, route["tree"], rows, route["rank"])

    def finished_split(self, index: int) -> Record:
        """A split's record, with the codes on each side of its cut."""
        record, left = self.read(index), int(self._routes["left"][index])
        for side, name in enumerate(("low", "high")):
            record["node"][name] = self.read(left + side)["node"]["edge"]
        return record

    def drop_all_but_best(self, splits: int) -> None:
        """Give up the nodes whose parents can no longer be among their tree's best `splits`.

        The best splits are made first, which is in falling order of rank.
        """
        routes = self.routes
        is_split = routes["state"] == SPLIT
        for tree in np.flatnonzero(np.bincount(routes["tree"][is_split]) > splits):
            own = routes["tree"] == tree
            least = np.sort(routes["rank"][own & is_split])[-splits]
            beaten = own & (routes["parent"] >= 0) & (routes["rank"][routes["parent"]] < least)
            routes["state"][beaten & ~is_split] = DROPPED

    def waiting(self, indexes: NDArray[Any]) -> NDArray[Any]:
        """Those of the nodes whose subtrees are still to be grown."""
        states = self._routes["state"][indexes]
        return np.compress((states == LARGE) | (states == SMALL), indexes)

    def ways_to(self, indexes: NDArray[Any], root: int) -> NDArray[np.int32]:
        """The nodes and their ancestors up to `root`, tree by tree, with parents first."""
        is_on_way = np.zeros(self.count, bool)
        while len(indexes):
            is_on_way[indexes] = True
            indexes = self._routes["parent"][indexes[indexes != root]]
            indexes = indexes[(indexes >= 0) & ~is_on_way[indexes]]
        found = np.flatnonzero(is_on_way).astype(np.int32)
        return found[np.argsort(self._routes["tree"][found], kind="stable")]

    def _add(self, record: Record, parent: int, tree: int, rows: float, rank: float) -> None:
        if self.count == len(self._routes):
            self._routes = np.concatenate([self._routes, np.zeros(16 + self.count // 8, ROUTE)])
        route = self._routes[self.count]
        route["parent"], route["tree"], route["state"] = parent, tree, UNSEEN
        route["rows"], route["rank"] = rows, rank
        self.write(self.count, record)
        self.count += 1
