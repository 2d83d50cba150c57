"""`train --flash`: hands a sample of the rows to the shrinker, which needs no forest to begin."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest
from flashforest.scoring.score import Score, answers_of
from flashforest.shrinking.examples import Examples, most_rows
from flashforest.shrinking.shrinker import Shrinker
from flashforest.shrinking.sizing import check_flash
from flashforest.support.progress import Listener
from flashforest.training.encoding import values_of
from flashforest.training.intake import Intake
from flashforest.training.scores import Tally
from flashforest.training.trainer import Training

#: A sample is at least this share as rich in a class as if all classes were equally common.
_RARE = 0.2
#: The floor with --flash covers this much of the shrinker's work.
_IN_THE_FLOOR = 100 << 20


def shrinker_for(training: Training, flash: int, seed: int, progress: Listener) -> Shrinker:
    """The sample's size does not follow the budget, or the model would too."""
    intake = training.intake
    leaf = np.eye(1, intake.description.score_count)
    model = replace(intake.description, roots=np.array([~0], np.int32), leaves=leaf)
    check_flash(model, flash)
    size = min(most_rows(len(model.feature_names)), intake.codebook.row_count)
    training.budget.require(_memory_needed(size, len(model.feature_names), model.score_count))
    return Shrinker(model, _sample(intake, size, seed), seed, progress)


def held_out_score(forest: Forest, training: Training) -> Score | None:
    tally = Tally(forest.labels)
    for rows, truth in training.intake.held_out(training.budget.batch_rows):
        tally.add(truth, answers_of(forest, values_of(rows[:, :-2])).ravel())
    return tally.score()


def _sample(intake: Intake, size: int, seed: int) -> Examples:
    """Up to `size` rows. Rare classes keep more of theirs, and the weights make up for it."""
    classifies = bool(intake.codebook.labels)
    rates = _rates(
        intake.class_counts if classifies else np.array([intake.codebook.row_count]), size
    )
    X = np.empty((size, intake.codebook.feature_count), np.float32)
    truth, weights = np.empty(size, np.intp if classifies else np.float64), np.empty(size)
    random, filled = np.random.default_rng(seed), 0
    for keys, target, own in intake.rows():
        rate = rates[target] if classifies else np.full(len(target), rates[0])
        weight = (1 if own is None else own) / rate
        kept = np.flatnonzero((random.random(len(rate)) < rate) & (weight > 0))[: size - filled]
        part = slice(filled, filled + len(kept))
        X[part], truth[part], weights[part] = values_of(keys[:, kept]).T, target[kept], weight[kept]
        filled = part.stop
    truth, weights = truth[:filled], weights[:filled]
    is_even = not filled or weights.min() == weights.max()
    return Examples(
        X[:filled], truth if classifies else truth[:, None], None if is_even else weights
    )


def _rates(counts: NDArray[np.float64], size: int) -> NDArray[np.float64]:
    """The share of each class's rows to keep."""
    if counts.sum() <= size:
        return np.ones(len(counts))
    # Chance adds a few hundred rows at most, and the last rows of the data must still find room.
    room = size - 4 * size**0.5
    sure = np.minimum(counts, _RARE * room / len(counts))
    rest = (room - sure.sum()) / (counts - sure).sum()
    return np.asarray((sure + rest * (counts - sure)) / counts)


def _memory_needed(rows: int, features: int, scores: int) -> int:
    """What the shrinker takes beyond the floor. It is fitted to measured peaks, from above."""
    mixed = min(40 * rows, 150_000) * (250 + 5 * min(features, 128) // 2 + 28 * scores)
    return mixed + rows * (200 + 10 * features + 48 * scores) - _IN_THE_FLOOR
