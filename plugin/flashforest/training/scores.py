"""Scores a forest in bounded memory: out of bag, or on rows that were held out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flashforest.forest import Label
from flashforest.scoring.score import Score, Tally
from flashforest.training.encoding import keys_of
from flashforest.training.monitor import Monitor
from flashforest.training.storage import StoredTable, address, mapped_zeros
from flashforest.training.stored_forest import StoredForest
from flashforest.training.workspace import Workspace

#: Each batch of rows reads every tree, so scoring all the rows would take quadratic time.
MOST_ROWS = 100_000
#: A small budget lowers that to what this many batches hold, but not below the fewest rows.
_BATCHES, _FEWEST_ROWS = 8, 2000
#: With more classes, the counts for each pair of them would outgrow the budget.
MOST_CLASSES_COMPARED = 100


class _RightOrWrong(Tally):
    """Counts only whether each answer was right."""

    def add(self, truth: ArrayLike, answers: ArrayLike) -> None:
        wrong = np.asarray(truth) != np.asarray(answers)
        super().add(np.zeros_like(wrong), wrong)


def new_tally(labels: Sequence[Label]) -> Tally:
    """With very many classes, its score has an accuracy and nothing for each class."""
    return _RightOrWrong(("any", "wrong")) if len(labels) > MOST_CLASSES_COMPARED else Tally(labels)


def batch_size(forest: StoredForest, row_words: int, room: int) -> int:
    """The rows that can be scored together."""
    row_bytes = 4 * row_words + 8 * forest.codebook.score_count + 12
    return max(1, min(room // row_bytes, 2 * MOST_ROWS))


def out_of_bag_score(
    forest: StoredForest, table: StoredTable, workspace: Workspace, room: int, monitor: Monitor
) -> Score | None:
    """By the trees that never saw each row of a sample. None if every tree saw every row."""
    size = min(batch_size(forest, table.row_words, room), table.row_count)
    wanted = min(table.row_count, MOST_ROWS, max(_BATCHES * size, _FEWEST_ROWS))
    monitor.begin("Scoring", wanted * len(forest.trees))
    sample = _sample(table, wanted, size, workspace.chunk_rows)
    batches = ((rows, forest.codebook.targets(rows)) for rows in sample)
    return score(forest, batches, workspace, monitor, out_of_bag=True)


def score(
    forest: StoredForest,
    batches: Iterable[tuple[NDArray[np.uint32], NDArray[Any]]],
    workspace: Workspace,
    monitor: Monitor,
    out_of_bag: bool = False,
) -> Score | None:
    """A batch is rows, in the encoding of the workspace, and their targets."""
    tally, width = new_tally(forest.codebook.labels), forest.codebook.score_count + 1
    step = max(1, workspace.chunk_rows // width)
    for rows, truth in batches:
        votes = _votes(forest, rows, width, workspace, monitor, out_of_bag)
        for start in range(0, len(rows), step):
            voted = start + np.flatnonzero(votes[start : start + step, -1])
            means = votes[voted, :-1] / votes[voted, -1:]
            tally.add(truth[voted], first_highest(means) if forest.codebook.labels else means[:, 0])
        del votes
    return tally.score()


def first_highest(shares: NDArray[np.float64]) -> NDArray[Any]:
    """Shares that are equal on paper may differ in their last digits."""
    return np.asarray(shares.round(12).argmax(axis=1))


def _sample(table: StoredTable, wanted: int, size: int, step: int) -> Iterator[NDArray[np.uint32]]:
    """About `wanted` rows, `size` at a time, chosen by their numbers in the data alone."""
    batch, filled = mapped_zeros(size * table.row_words, np.uint32).reshape(size, -1), 0
    # A row is taken if the hash of its number is this low.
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
    forest: StoredForest,
    rows: NDArray[Any],
    width: int,
    workspace: Workspace,
    monitor: Monitor,
    out_of_bag: bool,
) -> NDArray[np.float64]:
    """For each row, its summed scores, and then how many trees gave them."""
    votes = mapped_zeros(len(rows) * width, np.float64).reshape(-1, width)
    cursors, kernels = mapped_zeros(len(rows), np.int32), workspace.kernels
    batch = address(rows), len(rows), address(cursors)
    for tree in forest.trees:
        cursors.fill(tree.root)
        if out_of_bag:
            kernels.pass_over_bag(workspace.address, tree.seed, *batch)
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
