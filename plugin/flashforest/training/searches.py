"""Splits the nodes whose rows do not fit in memory, many to a pass. Enter at `Splitter.split`.

A node's first pass surveys it, and also counts the features that it will most likely try, in
buckets (the paper's scenario 3). The next pass loads the rows of those buckets that may hide a
better split (scenario 2), or counts them again more finely if they are too many.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.training.budget import Plan
from flashforest.training.encoding import Codebook
from flashforest.training.kernels.structs import (
    COUNT,
    FEWEST_BUCKETS,
    LARGE,
    LEAF,
    MARGIN,
    MISSING_KEY,
    NEED,
    SEARCHED,
    SMALL,
    SUM,
    SURVEY,
    TASK,
    UNSEEN,
)
from flashforest.training.passes import Passes, Place
from flashforest.training.scans import BlockReader, SharedScan
from flashforest.training.storage import address
from flashforest.training.tops import Record, Tops
from flashforest.training.workspace import Workspace

_NO_TASKS = np.zeros(0, TASK)
#: Once the large nodes hold less than this share of a table, they are better off in their own.
_TAIL = 0.5


@dataclass(slots=True)
class _Search:
    index: int
    record: Record
    #: What it needs of the next pass.
    kind: int
    tasks: NDArray[Any]
    #: How many of the tasks that pass has room for.
    counted: int = 0

    @property
    def node(self) -> NDArray[Any]:
        return self.record["node"]


class Splitter:
    def __init__(
        self, tops: Tops, passes: Passes, workspace: Workspace, codebook: Codebook, plan: Plan
    ) -> None:
        self._tops, self._passes, self._workspace = tops, passes, workspace
        self._codebook, self._plan, self._kernels = codebook, plan, workspace.kernels
        self._bucket_bytes = 8 * codebook.channels

    def split(self, place: Place, roots: NDArray[Any]) -> NDArray[Any]:
        """Split `roots` and their descendants while it pays. Returns the nodes left waiting."""
        tops, plan = self._tops, self._plan
        first, splits, searches = tops.count, True, list[_Search]()
        while True:
            if self._workspace.max_leaves:
                tops.drop_all_but_best(self._workspace.max_leaves - 1)
            own = np.concatenate([roots, np.arange(first, tops.count)])
            states, rows = tops.routes["state"], tops.routes["rows"]
            # Past some point, the nodes are only surveyed, and wait to have their rows reordered.
            if splits and tops.count > first:
                busy = own[states[own] <= LARGE]
                large = rows[busy][rows[busy] > self._passes.rows_that_fit].sum(dtype=np.int64)
                sharers = plan.jobs if isinstance(place.reader, SharedScan) else 1
                pays = plan.marks_blocks or large * sharers >= _TAIL * place.table.row_count
                splits = pays and tops.count - first < 2 * plan.top_splits * len(roots)
            if not splits:
                states[own[states[own] == SEARCHED]] = LARGE
            searches = [each for each in searches if states[each.index] == SEARCHED]
            ready = own[(states[own] == UNSEEN) | (splits & (states[own] == LARGE))]
            # The largest nodes have the most passes ahead of them.
            ready = ready[np.argsort(rows[ready], kind="stable")[::-1]]
            for index in ready[: plan.searches - len(searches)].tolist():
                searches.append(self._begin(index, splits))
            searches = [each for each in searches if states[each.index] == SEARCHED]
            if searches:
                self._run_pass(place, searches)
            elif not len(ready):
                return tops.waiting(own)

    def _begin(self, index: int, splits: bool) -> _Search:
        """Without `splits`, the node is only surveyed, and then waits."""
        search = _Search(index, self._tops.read(index), SURVEY, _NO_TASKS)
        route = self._tops.routes[index]
        was_seen, route["state"] = route["state"] == LARGE, SEARCHED
        if was_seen:
            self._after_survey(search)
            return search
        may_be_large = route["rows"] > self._passes.rows_that_fit * 0.9
        # A regression cannot count before it knows the node's mean.
        if splits and may_be_large and self._codebook.class_count:
            search.node["rows"] = search.node["weight"] = route["rows"]
            search.tasks = self._first_tasks(search)
        search.node[["rows", "weight", "total", "lowest", "highest"]] = (0, 0, 0, np.inf, -np.inf)
        search.record["totals"], search.record["ranges"] = 0, (MISSING_KEY, 0)
        return search

    def _run_pass(self, place: Place, searches: list[_Search]) -> None:
        largest = self._tops.routes["rows"][[each.index for each in searches]].max()
        with self._passes.counted_as(1 if largest <= self._passes.rows_that_fit else 3):
            served = self._share_out(searches)
            needs = np.zeros(len(served), NEED)
            marks = reduce(np.bitwise_or, (each.record["marks"][0] for each in served)).copy()
            for at, each in enumerate(served):
                marked = (
                    address(each.record["marks"]) if isinstance(place.reader, BlockReader) else 0
                )
                needs[at] = each.kind, address(each.node), address(each.tasks), each.counted, marked
                if each.kind == SURVEY:
                    each.record["marks"] = 0
            indexes = np.array([each.index for each in served])
            self._passes.serve(self._tops, place, indexes, needs, marks)
            for each in served:
                self._advance(place, each)

    def _share_out(self, searches: list[_Search]) -> list[_Search]:
        """Give the room to the tasks as buckets. Returns the searches that the pass can serve."""
        room = self._plan.room // self._bucket_bytes
        left = room // (FEWEST_BUCKETS + 2)
        for each in searches:
            each.counted = min(len(each.tasks), left)
            left -= each.counted
        served = [each for each in searches if each.counted or each.kind != COUNT]
        counting = [(address(each.node), address(each.tasks), each.counted) for each in served]
        # The largest nodes hold up the rest, so they get the most.
        rows = self._tops.routes["rows"][[each.index for each in served]] + 1.0
        claims = (rows / rows.max()).tolist()
        share = min(room, 16 * room // max(1, sum(each.counted for each in served)))
        start = address(self._passes.memory)
        while True:
            end = start
            for arguments, claim in zip(counting, claims, strict=True):
                end = self._kernels.allot(
                    self._workspace.address, *arguments, int(share * claim), end
                )
            if end - start <= self._plan.room:
                break
            share = share * 7 // 8
        self._passes.memory[: end - start] = 0
        return served

    def _advance(self, place: Place, search: _Search) -> None:
        """Take a search one step on, with what the pass has found."""
        counted, search.tasks = search.tasks[: search.counted], search.tasks[search.counted :]
        if search.kind == SUM:
            self._start_counting(search)
        elif search.kind == COUNT:
            self._sweep(search, counted)
        else:
            route = self._tops.routes[search.index]
            route["rows"] = search.node["rows"][0]
            self._tops.write(search.index, search.record)
            is_small = route["rows"] <= self._passes.rows_that_fit
            if isinstance(place.reader, BlockReader) and not self._plan.reorders:
                is_small &= not place.reader.overflows_cache(search.record["marks"][0])
            self._after_survey(search)
            if route["state"] != LEAF and is_small:
                route["state"] = SMALL
            elif route["state"] != LEAF and len(counted):
                self._sweep(search, self._guessed_rightly(search, counted))

    def _after_survey(self, search: _Search) -> None:
        if search.node["highest"] > search.node["lowest"]:
            search.kind, search.tasks = SUM, _NO_TASKS
        else:
            self._start_counting(search)

    def _start_counting(self, search: _Search) -> None:
        search.kind, search.tasks = COUNT, self._first_tasks(search)
        if not len(search.tasks):
            self._tops.routes["state"][search.index] = LEAF
            self._tops.write(search.index, search.record)

    def _first_tasks(self, search: _Search) -> NDArray[Any]:
        work, depth = self._workspace.address, int(search.record["depth"][0])
        return self._workspace.tasks(self._kernels.begin_search(work, address(search.node), depth))

    @staticmethod
    def _guessed_rightly(search: _Search, counted: NDArray[Any]) -> NDArray[Any]:
        """The tasks that the survey counted on a guess and that the node does try.

        They leave the search's list, since they need no pass of their own.
        """
        _, ours, theirs = np.intersect1d(counted["order"], search.tasks["order"], True, True)
        counted = counted[ours]
        counted["saw_missing"] = search.tasks["saw_missing"][theirs]
        search.tasks = np.delete(search.tasks, theirs)
        return counted

    def _sweep(self, search: _Search, counted: NDArray[Any]) -> None:
        work, node = self._workspace.address, address(search.node)
        if self._codebook.class_count == 0:
            start = int(counted["cells"][0]) - address(self._passes.memory)
            cells = self._passes.memory[start : start + int(counted["pitch"][0]) * 32]
            above, below = cells.view(np.int64).reshape(4, -1)[:2].sum(axis=1)
            search.node["total"] = above - below
        places = range(address(counted), address(counted) + counted.nbytes, TASK.itemsize)
        # The first round finds the gain to beat, so that the second lists fewer ranges.
        for task in places:
            self._kernels.sweep(work, node, task)
        for task in np.array(places)[counted["room"] > 0].tolist():
            self._kernels.search_range(work, node, task)
        self._workspace.face_chunks()
        found = [self._workspace.tasks(self._kernels.sweep(work, node, task)) for task in places]
        tasks = np.concatenate([search.tasks, *found], dtype=TASK)
        search.tasks = tasks[tasks["bound"] >= search.node["gain"] * MARGIN]
        if not len(search.tasks):
            self._kernels.end_search(work, node)
            self._passes.usage.nodes[3] += 1
            self._tops.split(search.index, search.record)
