"""Grows a group of trees from a stored table. Enter at `Grower.grow`.

1. Passes that the trees share split their large nodes (`searches`).
2. One more pass writes the rows again for each tree, so that each waiting node's lie together.
3. Each tree is put together from its root down. A node whose rows fit is loaded, and its whole
   subtree is grown in memory (the paper's scenario 1). One that is still large goes back to 1.

With loading on demand off, nodes are split one by one through a cache of blocks, as under paging.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.training.budget import Plan
from flashforest.training.encoding import Codebook
from flashforest.training.kernels.structs import DROPPED, LARGE, SMALL, SPLIT
from flashforest.training.monitor import Monitor
from flashforest.training.passes import Passes, Place, Spill
from flashforest.training.scans import BlockReader, SharedScan
from flashforest.training.searches import Splitter
from flashforest.training.settings import Recipe
from flashforest.training.storage import Scratch, Store
from flashforest.training.tops import Tops
from flashforest.training.trees import DeepTree, RankedTree
from flashforest.training.workspace import Nodes, Workspace

Tree = DeepTree | RankedTree


class Grower:
    def __init__(
        self,
        scan: SharedScan,
        codebook: Codebook,
        recipe: Recipe,
        plan: Plan,
        scratch: Scratch,
        monitor: Monitor,
    ) -> None:
        self._scan, self._codebook, self._plan = scan, codebook, plan
        self._scratch, self._monitor = scratch, monitor
        self._workspace = Workspace(codebook, recipe, plan)
        self._passes = Passes(self._workspace, codebook, plan, scratch, monitor)
        self.usage = self._passes.usage
        self._blocks = None
        if plan.marks_blocks:
            buffer = self._passes.buffer
            self._blocks = BlockReader(scan.table, plan.block_shift, buffer, plan.cache)

    def grow(self, seeds: Sequence[int], new_tree: Callable[[int], Tree]) -> Iterator[Tree]:
        """The tree of each seed, as soon as it has all its nodes."""
        plan, mark_bytes = self._plan, self._blocks.mark_bytes if self._blocks else 0
        records = Store(self._scratch, plan.kept_records)
        tops = Tops(seeds, self._codebook, mark_bytes, records)
        splitter = Splitter(tops, self._passes, self._workspace, self._codebook, plan)
        whole, roots = Place(self._scan.table, -1, self._blocks), np.arange(len(seeds))
        if not plan.splits_on_disk:
            count = self._workspace.kernels.bag_size
            tops.routes["rows"] = [count(self._workspace.address, seed) for seed in seeds]
            fits = tops.routes["rows"] <= self._passes.rows_that_fit
            tops.routes["state"][fits] = SMALL
        if self._blocks or not plan.splits_on_disk:
            waiting = splitter.split(whole, roots)
        else:
            with self._scan.joined():
                waiting = splitter.split(replace(whole, reader=self._scan), roots)
        for some in np.array_split(roots, -(-len(roots) // plan.spilled_trees)):
            trees = tops.routes["tree"][waiting]
            spill = self._spilled(tops, whole, waiting[(some[0] <= trees) & (trees <= some[-1])])
            for root in some.tolist():
                tree = new_tree(seeds[root])
                self._assemble(tree, root, splitter, tops, whole, spill)
                yield tree
            del spill

    def _spilled(self, tops: Tops, place: Place, waiting: NDArray[Any]) -> Spill | None:
        """The nodes' rows, reordered, unless it costs less to read the table once for each."""
        rows = tops.routes["rows"][waiting].sum(dtype=np.int64)
        passes = len(waiting) + 3 * np.count_nonzero(tops.routes["state"][waiting] == LARGE)
        saves = (passes - 1) * place.table.row_count > 2 * rows
        if not (saves and self._plan.reorders and self._plan.splits_on_disk):
            return None
        with self._passes.counted_as(1):
            return self._passes.reorder(tops, place, waiting)

    def _assemble(
        self,
        tree: Tree,
        root: int,
        splitter: Splitter,
        tops: Tops,
        whole: Place,
        spill: Spill | None,
    ) -> None:
        """Give a tree its nodes depth first, the lighter child first."""
        share = 1 / int(tops.routes["rows"][root])
        # A node, its slot in its parent, where its rows are, and the routes that it still needs.
        stack = [(root, -1, whole, spill, tops.count)]
        in_use = tops.count
        while stack:
            index, slot, place, spill, tops.count = stack.pop()
            place = (spill and spill.place(index)) or place
            state, rows, parent = tops.routes[["state", "rows", "parent"]][index].tolist()
            if state == DROPPED or (parent >= 0 and not tree.wants_children(tops.seed(parent))):
                self._monitor.advance(rows * share)
            elif state == LARGE:
                waiting = splitter.split(place, np.array([index]))
                stack.append((index, slot, place, self._spilled(tops, place, waiting), tops.count))
            elif state == SPLIT:
                record, left = tops.finished_split(index), int(tops.routes["left"][index])
                node, slots = record["node"].copy(), 2 * tree.split_count
                node["slot"] = slot
                tree.add([(node, record["totals"])])
                sides = (1, 0) if 2 * node["left_weight"] <= node["weight"] else (0, 1)
                stack += [(left + side, slots + side, place, spill, tops.count) for side in sides]
            else:
                record = tops.read(index)
                record["node"]["slot"] = slot
                if state == SMALL:
                    with self._passes.counted_as(1):
                        tree.add(self._subtree(tops, place, index, record, tree.split_count))
                else:
                    tree.add([(record["node"].copy(), record["totals"])])
                self._monitor.advance(rows * share)
        tops.count = in_use

    def _subtree(
        self, tops: Tops, place: Place, index: int, record: NDArray[Any], splits_before: int
    ) -> Iterator[Nodes]:
        self.usage.nodes[1] += 1
        loaded = self._passes.load(tops, place, index, record["marks"][0])
        seed, slot = record["node"][["seed", "slot"]][0].tolist()
        for run in self._workspace.grow(
            *loaded, seed, int(record["depth"][0]), slot, splits_before
        ):
            self._monitor.advance(0)
            yield run
