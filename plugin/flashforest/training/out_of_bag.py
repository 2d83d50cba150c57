"""Scores rows by the trees that never saw them. Enter at `out_of_bag_score`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest.training.encoding import keys_of
from flashforest.training.monitor import Monitor
from flashforest.training.storage import StoredTable, address, mapped_zeros
from flashforest.training.stored_forest import StoredForest
from flashforest.training.workspace import Workspace

#: Each batch of rows reads every tree, so scoring all the rows would take quadratic time.
MOST_ROWS = 100_000
#: A small budget lowers that to what this many batches hold, but not below the fewest rows.
_BATCHES, _FEWEST_ROWS = 8, 2000


class Score(NamedTuple):
    #: Accuracy, or R squared. NaN if no row was left out of any tree.
    value: float
    rows: int


def out_of_bag_score(
    forest: StoredForest, table: StoredTable, workspace: Workspace, room: int, monitor: Monitor
) -> Score:
    codebook = forest.codebook
    width = (codebook.class_count or 1) + 1
    size = max(1, min(room // (codebook.row_bytes + 8 * width + 4), table.row_count, 2 * MOST_ROWS))
    step = max(1, workspace.chunk_rows // width)
    wanted = min(table.row_count, MOST_ROWS, max(_BATCHES * size, _FEWEST_ROWS))
    monitor.begin("Scoring", wanted * len(forest.trees))
    count, right, mean, spread, error = 0, 0, 0.0, 0.0, 0.0
    for rows in _sample(table, wanted, size, workspace.chunk_rows):
        votes = _votes(forest, rows, width, workspace, monitor)
        for start in range(0, len(rows), step):
            voted = start + np.flatnonzero(votes[start : start + step, -1])
            truth, scores = codebook.targets(rows[voted]), votes[voted]
            count += len(voted)
            if codebook.class_count:
                right += int((scores[:, :-1].argmax(axis=1) == truth).sum())
            elif len(voted):
                error += float(np.square(scores[:, 0] / scores[:, 1] - truth).sum())
                # Welford's update, since a sum of squares would lose a small spread.
                before, mean = mean, mean + float((truth - mean).sum()) / count
                spread += float(((truth - before) * (truth - mean)).sum())
        del votes
    if not count:
        return Score(math.nan, 0)
    if codebook.class_count:
        return Score(right / count, count)
    return Score(1 - error / spread if spread > 0 else float(error == 0), count)


def _sample(table: StoredTable, wanted: int, size: int, step: int) -> Iterator[NDArray[np.uint32]]:
    """About `wanted` rows, `size` at a time, chosen by their first numbers alone."""
    batch, filled = mapped_zeros(size * table.row_words, np.uint32).reshape(size, -1), 0
    highest = min((wanted << 32) // table.row_count, 0xFFFFFFFF)
    for rows in table.chunks(np.empty((step, table.row_words), np.uint32)):
        rows = rows[rows[:, -1] * np.uint32(0x9E3779B1) <= highest]
        while count := min(size - filled, len(rows)):
            batch[filled : filled + count], rows = rows[:count], rows[count:]
            filled = (filled + count) % size
            if not filled:
                yield batch
    if filled:
        yield batch[:filled]


def _votes(
    forest: StoredForest, rows: NDArray[Any], width: int, workspace: Workspace, monitor: Monitor
) -> NDArray[np.float64]:
    """For each row, its summed scores, and then how many trees gave them."""
    votes = mapped_zeros(len(rows) * width, np.float64).reshape(-1, width)
    cursors, kernels = mapped_zeros(len(rows), np.int32), workspace.kernels
    batch = address(rows), len(rows), address(cursors)
    for tree in forest.trees:
        kernels.place_left_out(workspace.address, tree.seed, tree.root, *batch)
        first_split, first_leaf = 0, tree.class_count
        for piece in tree.pieces():
            splits = np.empty((piece.split_count, 5), np.int32)
            splits[:, 1] = keys_of(piece.read("threshold")).view(np.int32)
            for place, name in ((0, "feature"), (2, "nan_left"), (3, "left"), (4, "right")):
                splits[:, place] = piece.read(name)
            leaves = piece.read("leaves")
            kernels.walk(
                workspace.address,
                *batch,
                address(votes),
                *(address(splits), first_split, first_split + len(splits)),
                *(address(leaves), first_leaf, first_leaf + len(leaves)),
            )
            first_split, first_leaf = first_split + len(splits), first_leaf + len(leaves)
        monitor.advance(len(rows))
    return votes
