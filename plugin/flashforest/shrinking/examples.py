"""`Examples`: the rows to learn from or to score on, and how many rows are used."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest
from flashforest.scoring.held_out import held_out_rows
from flashforest.scoring.score import Score, answers_of, score_answers

#: A row's number and its ranks take 16 bits.
_MOST_ROWS, _MOST_WIDE_ROWS, _MOST_VALUES = 40_000, 10_000, 64 * 40_000
#: A class is sampled as if it had at least this much of an even share of the rows.
RARE_SHARE = 0.2
MOST_FEATURES = 128
MOST_MIXED_ROWS, MIXED_FOR_EACH_ROW = 150_000, 40


def most_rows(feature_count: int) -> int:
    """The rows that are learnt from. More would cost time and memory, and add little."""
    return min(max(_MOST_VALUES // feature_count, _MOST_WIDE_ROWS), _MOST_ROWS)


def working_memory(rows: int, features: int, scores: int) -> int:
    """The bytes that shrinking takes beside its libraries. It lies just above measured peaks."""
    mixed = min(MIXED_FOR_EACH_ROW * rows, MOST_MIXED_ROWS)
    for_each_mixed = 250 + 5 * min(features, MOST_FEATURES) // 2 + 28 * scores
    return mixed * for_each_mixed + rows * (200 + 10 * features + 48 * scores)


@dataclass(frozen=True, eq=False)
class Examples:
    X: NDArray[np.float32]
    #: Places among the labels, or rows of values. Without it, the model's own answers are learnt.
    truth: NDArray[Any] | None = None
    weights: NDArray[np.float64] | None = None
    groups: NDArray[np.str_] | None = None

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: NDArray[Any]) -> Examples:
        return replace(
            self, **{key: each[rows] for key, each in vars(self).items() if each is not None}
        )

    def score(self, forest: Forest, original: Forest) -> Score:
        """Against the truth, or without it against the original's answers."""
        truth = answers_of(original, self.X) if self.truth is None else self.truth
        return score_answers(forest.labels, truth, answers_of(forest, self.X))

    def count_among(self, others: Examples) -> int:
        """How many of the rows the `others` have too."""
        known = {row.tobytes() for row in others.X}
        return sum(row.tobytes() in known for row in self.X)

    def held_out(self, seed: int) -> NDArray[np.bool_]:
        """Which rows to keep for a score: whole groups, if there are any."""
        return held_out_rows(len(self), None if self.groups is None else self.groups.tolist(), seed)

    def sampled(self, seed: int) -> Examples:
        """At most `most_rows`. Rare classes keep more of theirs, and the weights make up for it."""
        most = most_rows(self.X.shape[1])
        if len(self) <= most:
            return self
        favour = np.ones(len(self))
        if self.truth is not None and self.truth.ndim == 1:
            favour = rarity(self.truth, favour)
        draws = np.random.default_rng(seed).random(len(self)) / favour
        kept = np.sort(np.argsort(draws)[:most])
        weights = 1 / np.minimum(favour[kept] * draws[kept].max(), 1)
        some = self[kept]
        return replace(some, weights=weights if some.weights is None else weights * some.weights)


def rarity(classes: NDArray[np.intp], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each row, how many times over to count it so that its class is no longer rare."""
    totals = np.bincount(classes, weights)
    least = RARE_SHARE * totals.sum() / np.count_nonzero(totals)
    times: NDArray[np.float64] = np.maximum(least / np.where(totals, totals, least), 1)[classes]
    return times
