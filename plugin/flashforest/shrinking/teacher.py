"""Learners far too large for a chip, and their blend. Enter at `Teacher`.

Each kind is best on some data, so held-out rows set their shares. They work on evened features.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from sklearn import ensemble, neural_network
from sklearn.exceptions import ConvergenceWarning

from flashforest.shrinking.losses import Doubles, Floats

#: From rows to a part of a learner's answers. Parts are added up.
Part = Callable[[Floats], NDArray[Any]]

_BATCHES_OF_TREES, _TREES_IN_A_BATCH = 12, 6
_BOOSTED_TREES, _MOST_ROUNDS = 700, 500
_NETWORKS, _NETWORK_ROWS_SEEN, _MOST_EPOCHS = 2, 800_000, 80
#: A learning rate, and its share of the epochs.
_NETWORK_STAGES = ((4e-3, 0.55), (1.2e-3, 0.3), (2e-4, 0.15))
_LEAST_SHARE = 0.07
#: Few held-out rows choose shares badly, so they are pulled towards even, by this many rows' error.
_PULL_TO_EVEN = 120


class Teacher:
    def __init__(
        self,
        X: Floats,
        truth: NDArray[Any],
        weights: Doubles | None,
        classes: int,
        effort: float,
        seed: int,
    ) -> None:
        """`classes` is 0 for values."""
        self._X, self._classes, self._effort, self._seed = X, classes, effort, seed
        self._width = classes or truth.shape[1]
        weights = np.ones(len(X)) if weights is None else weights / weights.mean()
        # A learner's answer, times `_scale` plus `_offset`, is in proportion to the teacher's.
        if classes:
            # Deep trees hardly heed the weight of a class, so that goes on their probabilities.
            counts = np.bincount(truth, minlength=classes)
            self._scale = nonzero(np.bincount(truth, weights, classes) / nonzero(counts))
            self._offset, self._y, self._weights = 0.0, truth, weights / self._scale[truth]
        else:
            self._offset, self._scale = truth.mean(axis=0), nonzero(truth.std(axis=0))
            self._y = ((truth - self._offset) / self._scale).astype(np.float32)
            self._weights = weights
        self._learners: list[Callable[[Floats, NDArray[Any], Doubles, float], Iterator[Part]]]
        self._learners = [self._random_trees, partial(self._boosted, 48), self._networks]
        if self._width <= 2:
            self._learners.append(partial(self._boosted, 8))
        self._shares = np.ones(len(self._learners))
        #: For the leaves of a booster's trees and an output, the rounds after which it overfitted.
        self._rounds: dict[tuple[int, int], int] = {}

    def choose_shares(self, held: NDArray[np.bool_], rival: Doubles) -> float:
        """Blend learners of the other rows to suit the `held` ones.

        Given a rival's answers for those, it returns the share that the rival deserves beside it.
        """
        rest = self._X[~held], self._y[~held], self._weights[~held], self._effort / 2
        X, truth = self._X[held], self._y[held]
        truth = np.eye(self._classes)[truth] if self._classes else truth
        answers = np.zeros((*truth.shape, len(self._learners)))
        for number, learn in enumerate(self._learners):
            for part in learn(*rest):
                answers[..., number] += part(X)
        count = len(self._learners)
        pull = math.sqrt(_PULL_TO_EVEN * np.square(answers.mean(axis=2) - truth).mean())
        system = np.vstack([answers.reshape(-1, count), pull * np.eye(count)])
        shares = nnls(system, np.append(truth, np.full(count, pull / count)))[0] + 1e-9
        shares[shares < _LEAST_SHARE * shares.sum()] = 0
        self._shares = shares / shares.sum()
        own, rival = answers @ self._shares, (rival - self._offset) / self._scale
        if self._classes:
            rival /= rival.sum(axis=1, keepdims=True)
        share = ((truth - own) * (rival - own)).sum() / nonzero(np.square(rival - own).sum())
        return max(float(share), 0)

    def answer(
        self,
        questions: Callable[[], Iterator[tuple[slice, Floats]]],
        answers: NDArray[Any],
        advance: Callable[[float], None],
    ) -> None:
        """Learn from all rows, and fill in `answers`. One part of the blend is held at a time."""
        for number, (share, learn) in enumerate(zip(self._shares, self._learners, strict=True)):
            advance((2 + number) / (2.5 + len(self._learners)))
            for part in learn(self._X, self._y, self._weights, self._effort) if share else ():
                for rows, X in questions():
                    answers[rows] += share * part(X)
        answers *= self._scale
        answers += self._offset
        if self._classes:
            answers /= answers.sum(axis=1, keepdims=True)

    def _random_trees(
        self, X: Floats, y: NDArray[Any], weights: Doubles, effort: float
    ) -> Iterator[Part]:
        kind = ensemble.ExtraTreesClassifier if self._classes else ensemble.ExtraTreesRegressor
        batches, random = math.ceil(_BATCHES_OF_TREES * effort), np.random.RandomState(self._seed)
        tried = min(math.ceil(X.shape[1] / 2), 32)
        for _ in range(batches):
            trees = kind(_TREES_IN_A_BATCH, max_features=tried, random_state=random)
            yield partial(self._answers, trees.fit(X, _flat(y), weights), 1 / batches)

    def _boosted(
        self, leaves: int, X: Floats, y: NDArray[Any], weights: Doubles, _: float
    ) -> Iterator[Part]:
        kind = ensemble.HistGradientBoostingRegressor
        # Stopping early takes rows of every class.
        stops = len(y) >= 200
        if self._classes:
            kind = ensemble.HistGradientBoostingClassifier
            counts = np.unique(y, return_counts=True)[1]
            stops = stops and counts.min() > 1 and len(y) >= 20 * len(counts)
        most = min(_MOST_ROUNDS, max(round(_BOOSTED_TREES * self._effort / self._width), 10))
        for output, column in enumerate([y] if self._classes else y.T):
            known = self._rounds.get((leaves, output))
            booster = kind(
                max_iter=known or (most if stops else min(most, 100)),
                learning_rate=min(max(18 / most, 0.4 / math.sqrt(leaves)), 0.3),
                max_leaf_nodes=leaves,
                max_features=0.4,
                l2_regularization=1,
                min_samples_leaf=10,
                early_stopping=bool(stops and not known),
                n_iter_no_change=20,
                random_state=self._seed,
            ).fit(X, column, weights if np.ptp(weights) else None)
            self._rounds[leaves, output] = booster.n_iter_
            share = 1 if self._classes else np.eye(self._width)[output]
            yield partial(self._answers, booster, share)

    def _networks(
        self, X: Floats, y: NDArray[Any], _weights: Doubles, effort: float
    ) -> Iterator[Part]:
        count, random = math.ceil(_NETWORKS * effort), np.random.RandomState(self._seed)
        for _ in range(count):
            yield partial(self._answers, self._network(X, y, effort, random), 1 / count)

    def _network(
        self, X: Floats, y: NDArray[Any], effort: float, random: np.random.RandomState
    ) -> Any:
        kind = neural_network.MLPClassifier if self._classes else neural_network.MLPRegressor
        epochs = min(_NETWORK_ROWS_SEEN / len(X), _MOST_EPOCHS) * effort
        network = kind(
            hidden_layer_sizes=(128, 128),
            batch_size=min(128, math.ceil(len(X) / 8)),
            alpha=0.01,
            warm_start=True,
            n_iter_no_change=_MOST_EPOCHS,
            random_state=random,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("error", "Training interrupted")  # It would swallow Ctrl-C.
            for rate, share in _NETWORK_STAGES:
                network.set_params(learning_rate_init=rate, max_iter=math.ceil(epochs * share))
                try:
                    network.fit(X, _flat(y))
                except UserWarning:
                    raise KeyboardInterrupt from None
        return network

    def _answers(self, learner: Any, share: Any, X: Floats) -> NDArray[Any]:
        answers = np.zeros((len(X), self._width))
        if self._classes:
            answers[:, learner.classes_] = learner.predict_proba(X)[:, : len(learner.classes_)]
        else:
            answers[:] = learner.predict(X).reshape(len(X), -1)
        answers *= share
        return answers


def telling_features(X: Floats, y: NDArray[Any], count: int, seed: int) -> list[int]:
    """The `count` features that random trees gain most from."""
    kind = ensemble.ExtraTreesClassifier if y.ndim == 1 else ensemble.ExtraTreesRegressor
    y = y if y.ndim == 1 else y / nonzero(y.std(axis=0))
    trees = kind(40, max_features=0.2, max_leaf_nodes=256, random_state=seed).fit(X, _flat(y))
    return sorted(np.argsort(-trees.feature_importances_, kind="stable")[:count].tolist())


def nonzero(divisors: Any) -> Any:
    return np.where(divisors, divisors, 1)


def _flat(y: NDArray[Any]) -> NDArray[Any]:
    return y[:, 0] if y.shape[1:] == (1,) else y
