"""`train --flash`: hands a sample of the rows to the shrinker, which needs no forest to begin."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest
from flashforest.scoring.score import Score, answers_of
from flashforest.shrinking.examples import RARE_SHARE, Examples, most_rows, working_memory
from flashforest.shrinking.shrinker import Shrinker
from flashforest.shrinking.sizing import check_flash
from flashforest.support.progress import Listener
from flashforest.training.encoding import values_of
from flashforest.training.intake import Intake
from flashforest.training.scores import new_tally
from flashforest.training.trainer import Training

#: The floor with --flash covers this much of the shrinker's work.
_IN_THE_FLOOR = 100 << 20


def shrinker_for(training: Training, flash: int, seed: int, progress: Listener) -> Shrinker:
    """A shrinker for a sample, whose size does not follow the budget, or the model would too."""
    intake = training.intake
    # One leaf makes the description a whole forest, which tells the shrinker the task.
    leaf = np.eye(1, intake.description.score_count)
    model = replace(intake.description, roots=np.array([~0], np.int32), leaves=leaf)
    check_flash(model, flash)
    size = min(most_rows(len(model.feature_names)), intake.codebook.row_count)
    needed = working_memory(size, len(model.feature_names), model.score_count)
    training.budget.require(needed - _IN_THE_FLOOR)
    return Shrinker(model, _sample(intake, size, seed), seed, progress)


def held_out_score(forest: Forest, training: Training) -> Score | None:
    """The forest's score on the rows of `--test`, or of the groups that are held out."""
    tally = new_tally(forest.labels)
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
    sure = np.minimum(counts, RARE_SHARE * room / len(counts))
    rest = (room - sure.sum()) / (counts - sure).sum()
    return np.asarray((sure + rest * (counts - sure)) / counts)
