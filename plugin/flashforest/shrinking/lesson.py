"""`Lesson`: mixed rows with the best answers to be had for them. Enter at `prepare_lesson`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest, Link
from flashforest.scoring.held_out import held_out_rows
from flashforest.shrinking.cuts import Cuts
from flashforest.shrinking.examples import (
    MIXED_FOR_EACH_ROW,
    MOST_FEATURES,
    MOST_MIXED_ROWS,
    Examples,
    rarity,
)
from flashforest.shrinking.lanes import padded
from flashforest.shrinking.losses import LOGISTIC, POISSON, SOFTMAX, SQUARED, Doubles, Floats
from flashforest.shrinking.mixing import Mixture, evened, neighbours
from flashforest.shrinking.original import favour_of, outputs_of
from flashforest.shrinking.splits import Bins
from flashforest.shrinking.teacher import Teacher, nonzero, telling_features

_FEWEST_MIXED_ROWS = 4_000
#: Bounds the time that a model of very many trees takes to answer.
_MOST_WALKS = 300_000_000
#: A rare class is answered at least this share as often as by the model that is imitated.
_KEPT_SHARE = 0.8
#: A row is started from in proportion to this plus the share of its neighbours in other classes.
_BASE_CHANCE = 0.25
_REGRESSION_LOSSES = {Link.IDENTITY: SQUARED, Link.LOGISTIC: LOGISTIC, Link.EXP: POISSON}


@dataclass(frozen=True, eq=False)
class Lesson:
    #: Gives the task, the features and the labels.
    model: Forest
    loss: int
    cuts: Cuts
    bins: Bins
    #: Rows are in random order. Of two classes, only the second has a column.
    targets: Floats
    #: A score in the model's units is `offset + unit * score`. Each unit is a power of two.
    offset: Doubles
    unit: Doubles
    #: How many of the user's rows it was mixed from.
    real_rows: int
    #: For each class, whether it has less than an even share of those.
    rare: NDArray[np.bool_]


def prepare_lesson(
    model: Forest,
    examples: Examples,
    trust: float,
    effort: float,
    seed: int,
    advance: Callable[[float], None],
) -> Lesson:
    """`trust` is the greatest share that the model may have in the answers, given true ones."""
    X, everything = examples.X, range(len(model.feature_names))
    truth: Any = examples.truth
    if truth is None:
        outputs = outputs_of(model, X)
        truth = (outputs * favour_of(model)).argmax(axis=1) if model.labels else outputs
    features = list(everything)
    if len(features) > MOST_FEATURES:
        features = telling_features(evened(X, features), truth, MOST_FEATURES, seed)
    places = evened(X, features)

    most = min(MOST_MIXED_ROWS * effort, _MOST_WALKS / len(model.roots))
    count = max(round(min(MIXED_FOR_EACH_ROW * len(X), most)), _FEWEST_MIXED_ROWS)
    mixture = _mixture(model, replace(examples, truth=truth), places, count, seed)
    advance(0.05)

    width = len(model.labels) or model.score_count
    answers, own_share = np.zeros((count, width), np.float32 if model.labels else np.float64), 1.0
    if examples.truth is not None:
        teacher = Teacher(places, truth, examples.weights, len(model.labels), effort, seed)
        held = _validation_rows(examples, seed)
        own_share = min(teacher.choose_shares(held, outputs_of(model, X[held])), trust)
        teacher.answer(partial(mixture.parts, places, features), answers, advance)
        answers *= 1 - own_share
    own_counts, rare = np.zeros(len(model.labels)), np.zeros(len(model.labels), np.bool_)
    if own_share or (model.labels and len(model.feature)):
        for rows, mixed in mixture.parts(X, everything):
            outputs = outputs_of(model, mixed)
            answers[rows] += own_share * outputs
            if model.labels:
                own_counts += class_counts(outputs * favour_of(model))

    if model.labels:
        rare = np.bincount(truth, minlength=width) < len(truth) / width
        loss, targets, offset, unit = _class_targets(answers, favour_of(model), own_counts * rare)
    else:
        loss, targets, offset, unit = _value_targets(model.link, answers)
    targets, cuts = padded(targets), Cuts(X, features)
    del answers
    return Lesson(model, loss, cuts, cuts.bins(X, mixture), targets, offset, unit, len(X), rare)


def class_counts(merits: NDArray[Any]) -> NDArray[np.intp]:
    """How often each column is the highest."""
    return np.bincount(merits.argmax(axis=1), minlength=merits.shape[1])


def lifts(scores: NDArray[Any], counts: NDArray[Any]) -> Doubles:
    """What to add to each class's score so that it is the highest nearly `counts` times."""
    lift, wanted = np.zeros(len(counts)), (_KEPT_SHARE * counts).astype(np.intp)
    for k in np.flatnonzero(class_counts(scores) < wanted):
        behind = scores.max(axis=1) - scores[:, k]
        lift[k] = np.partition(behind, wanted[k])[wanted[k]]
    return lift


def _mixture(model: Forest, examples: Examples, places: Floats, count: int, seed: int) -> Mixture:
    """Rows of rare classes, and rows near other classes, are started from more often."""
    nearest, classes = neighbours(places), examples.truth
    chances = np.ones(len(examples)) if examples.weights is None else examples.weights
    if model.labels and classes is not None:
        chances = chances * (_BASE_CHANCE + (classes[nearest] != classes[:, None]).mean(axis=1))
        chances *= rarity(classes, chances)
    ordered = ~np.isin(model.feature_names, [feature for feature, _, _ in model.categories])
    random = np.random.default_rng(seed)
    return Mixture(examples.X, nearest, ordered, chances / chances.sum(), count, random)


def _validation_rows(examples: Examples, seed: int) -> NDArray[np.bool_]:
    several = examples.groups is not None and len(np.unique(examples.groups)) > 2
    return examples.held_out(seed + 1) if several else held_out_rows(len(examples), None, seed + 1)


def _class_targets(
    answers: NDArray[Any], favour: Doubles, own_counts: Doubles
) -> tuple[int, NDArray[Any], Doubles, Doubles]:
    """Probabilities whose highest is the answer. `own_counts` are the model's, of rare classes."""
    answers += 1e-6
    answers *= favour
    answers *= np.exp(lifts(np.log(answers), own_counts))
    answers /= answers.sum(axis=1, keepdims=True)
    loss, targets = (LOGISTIC, answers[:, 1:]) if len(favour) == 2 else (SOFTMAX, answers)
    return loss, targets, np.zeros(targets.shape[1]), np.ones(targets.shape[1])


def _value_targets(link: Link, values: NDArray[Any]) -> tuple[int, NDArray[Any], Doubles, Doubles]:
    loss, width = _REGRESSION_LOSSES[link], values.shape[1]
    offset, unit = np.zeros(width), np.ones(width)
    if loss == SQUARED:
        offset, unit = values.mean(axis=0), 2 ** np.rint(np.log2(nonzero(values.std(axis=0))))
        return loss, (values - offset) / unit, offset, unit
    values = np.clip(values, 0, 1 if loss == LOGISTIC else None)
    if loss == POISSON:
        offset = np.log(nonzero(values.mean(axis=0)))
    return loss, values / np.exp(offset), offset, unit
