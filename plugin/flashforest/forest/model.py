"""`Forest`: the one form that every reader and the trainer produce, and every layout consumes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flashforest.errors import FlashforestError
from flashforest.forest.window import Window

Label = int | float | str | bool

#: `whole_threshold` spans int32 and one step below it, where no input goes left.
WHOLE_LOWEST = -(2**31) - 1
WHOLE_HIGHEST = 2**31 - 1

_WALKS_AT_ONCE = 1 << 16
#: Sums of fractional votes that are equal on paper differ by less than this.
TIE = 1e-12


def silent_floats() -> np.errstate:
    """Infinities and denormals are ordinary here, whatever the caller has told numpy to raise."""
    return np.errstate(all="ignore")


class Task(Enum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"
    ANOMALY = "anomaly"


class Link(Enum):
    """What turns scores into probabilities or values."""

    IDENTITY = "identity"
    LOGISTIC = "logistic"  # of each score alone
    SOFTMAX = "softmax"
    EXP = "exp"
    ISOLATION = "isolation"  # -exp(-score): IsolationForest's score_samples
    MEAN = "mean"  # of the probabilities of `Forest.members`

    def __call__(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        with silent_floats():
            if self is Link.LOGISTIC:
                scores = 1 / (1 + np.exp(-scores))
            elif self is Link.SOFTMAX:
                scores = np.exp(scores - scores.max(axis=1, keepdims=True))
                scores /= scores.sum(axis=1, keepdims=True)
            elif self is Link.EXP:
                scores = np.exp(scores)
            elif self is Link.ISOLATION:
                scores = -np.exp(-scores)
        return scores


class Member(NamedTuple):
    """One of the classifiers whose probabilities a forest averages."""

    link: Link
    score_count: int
    #: The members' weights add up to 1.
    weight: float

    def probabilities(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.link is Link.IDENTITY:
            return np.asarray(scores / scores.sum(axis=1, keepdims=True))
        shares = self.link(scores)
        return np.hstack([1 - shares, shares]) if self.score_count == 1 else shares


def spans(counts: Iterable[int]) -> list[slice]:
    """Where each of some runs lies, when they stand side by side."""
    return [slice(*ends) for ends in pairwise(accumulate(counts, initial=0))]


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees whose every test is `x <= threshold`, and the rule that combines their leaves.

    A reference (in `roots`, `left` and `right`) is a node number, or `~row` for a row of `leaves`.
    A child's number is above its parent's, so there are no cycles. Nodes and rows may be shared.

    `scores = base + sum(leaves reached) / divisor`. A classifier has a score for each class and
    takes the first highest of `scores * class_weights`. Where it has two labels and one score, as
    an anomaly detector does, it takes the second label when `score > cutoff`. A classifier with
    the identity link votes: each leaf sums to 1, `base` is 0 and `divisor` is the number of trees.
    Where trees have unequal votes, their leaves are scaled by those and `divisor` is 1.
    """

    task: Task
    feature_names: tuple[str, ...]
    roots: NDArray[np.int32]
    feature: NDArray[np.int32]
    #: The greatest float32 that goes left. It may be infinite, but never NaN.
    threshold: NDArray[np.float32]
    #: The greatest integer input that goes left; float32 cannot tell them apart beyond 2**24.
    whole_threshold: NDArray[np.int64]
    nan_left: NDArray[np.bool_]
    left: NDArray[np.int32]
    right: NDArray[np.int32]
    #: The share of a node's training rows that went left, or 0.5. It only guides tuning.
    left_share: NDArray[np.float32]
    #: One row for each distinct leaf, one column for each score.
    leaves: NDArray[np.float64]
    base: NDArray[np.float64]
    divisor: float = 1.0
    link: Link = Link.IDENTITY
    labels: tuple[Label, ...] = ()
    class_weights: tuple[float, ...] = ()
    cutoff: float = 0.0
    #: "model" where it gave names and order, "position" for f0, f1..., "unordered" for names only.
    naming: str = "model"
    #: The feature, the level and the code that the firmware passes, for each level of a factor.
    categories: tuple[tuple[str, str, int], ...] = ()
    #: Where the features are statistics of raw samples.
    window: Window | None = None
    #: The greatest float64 that goes left. None where a float64 is first cast to float32.
    double_threshold: NDArray[np.float64] | None = None
    #: The features, by number, that the model tells apart more finely than float32 can.
    fine_features: tuple[int, ...] = ()
    #: Each output's labels, in place of `labels`, where a classifier has several outputs. Their
    #: scores stand side by side, and `output_forests` parts them.
    output_labels: tuple[tuple[Label, ...], ...] = ()
    #: With `Link.MEAN`, the classifiers that are averaged. Their scores stand side by side too.
    members: tuple[Member, ...] = ()
    #: Whether thresholds are known to be training values or their midpoints, and not random.
    thresholds_from_data: bool = False

    @property
    def score_count(self) -> int:
        return int(self.leaves.shape[1])

    @property
    def votes(self) -> bool:
        """Whether the leaves are class shares that the trees average, all with the same weight."""
        shares = self.task is Task.CLASSIFICATION and self.link is Link.IDENTITY
        return shares and self.divisor == len(self.roots)

    @property
    def class_values(self) -> tuple[int, ...]:
        """What C returns for each class: whole-number labels themselves, or else positions."""
        whole = [
            int(label)
            for label in self.labels
            if not isinstance(label, str) and abs(label) <= WHOLE_HIGHEST and label == int(label)
        ]
        return tuple(whole if len(whole) == len(self.labels) else range(len(self.labels)))

    def with_feature_order(self, names: Sequence[str]) -> Forest:
        """The same model, reading its inputs in the order of `names`, which lists them all."""
        place = {name: index for index, name in enumerate(names)}
        moved = np.array([place[name] for name in self.feature_names], np.int32)
        return replace(
            self,
            feature_names=tuple(names),
            feature=moved[self.feature],
            fine_features=tuple(moved[list(self.fine_features)].tolist()),
            naming="model",
        )

    def in_float64(self) -> Forest:
        """The same model, predicting for float64 rows as they are. It is not for a layout."""
        from flashforest.forest.thresholds import widened

        own = self.double_threshold
        doubles: Any = widened(self.threshold) if own is None else own
        return replace(self, threshold=doubles, double_threshold=doubles)

    def output_forests(self) -> tuple[Forest, ...]:
        """An ordinary classifier for each of `output_labels`, or else this forest alone."""
        from flashforest.forest.composite import output_forests

        return output_forests(self) if self.output_labels else (self,)

    def member_forests(self) -> tuple[Forest, ...]:
        """An ordinary classifier for each of `members`, or else this forest alone."""
        from flashforest.forest.composite import member_forests

        return member_forests(self) if self.members else (self,)

    def leaves_reached(self, X: ArrayLike) -> NDArray[np.int32]:
        """The row of `leaves` that each input row reaches in each tree."""
        inputs = self.inputs(X)
        threshold: NDArray[Any] = self.whole_threshold
        if inputs.dtype.kind == "f":
            threshold = (self.in_float64() if self._takes_float64(inputs) else self).threshold
        children = np.stack([self.right, self.left], axis=1).ravel()
        has_nan = bool(np.isnan(inputs).any())
        reached = np.tile(self.roots, (len(inputs), 1))
        step = max(1, _WALKS_AT_ONCE // len(self.roots))
        for start in range(0, len(inputs), step):
            at = reached[start : start + step].reshape(-1)
            values = inputs[start : start + step].reshape(-1)
            walks = np.flatnonzero(at >= 0)
            row_start = walks // len(self.roots) * inputs.shape[1]
            node = at[walks].astype(np.intp)
            while len(walks):
                value = values[row_start + self.feature[node]]
                goes_left = value <= threshold[node]
                if has_nan:
                    goes_left |= np.isnan(value) & self.nan_left[node]
                node = children[2 * node + goes_left].astype(np.intp)
                at[walks] = node
                going = np.flatnonzero(node >= 0)
                walks, row_start, node = walks[going], row_start[going], node[going]
        return ~reached

    def scores(self, X: ArrayLike) -> NDArray[np.float64]:
        """The scores before the link, one row for each input row."""
        reached = self.leaves_reached(X)
        total = np.zeros((len(reached), self.score_count))
        for rows in reached.T:
            total += self.leaves[rows]
        with silent_floats():
            return self.base + total / self.divisor

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The label or the value for each row. Like the device, it reads floats as float32."""
        if self.output_labels:
            return np.column_stack([each.predict(X) for each in self.output_forests()])
        scores = self.scores(X)
        if self.task is Task.REGRESSION:
            values = self.linked(scores)
            return values[:, 0] if self.score_count == 1 else values
        if self.score_count < len(self.labels):
            chosen = (scores[:, 0] > self.cutoff).astype(np.intp)
        else:
            merit = self.linked(scores) if self.members else scores * (self.class_weights or 1.0)
            best = merit.max(axis=1, keepdims=True)
            chosen = np.argmax(merit >= best - TIE * abs(best), axis=1)
        return np.array(self.labels).take(chosen)

    def predict_proba(self, X: ArrayLike) -> Any:
        """Each class's probability for each row; a list of such tables for several outputs."""
        self._expect(Task.CLASSIFICATION, "predict_proba")
        if self.output_labels:
            return [each.predict_proba(X) for each in self.output_forests()]
        shares = self.linked(self.scores(X))
        return np.hstack([1 - shares, shares]) if self.score_count < len(self.labels) else shares

    def score_samples(self, X: ArrayLike) -> NDArray[np.float64]:
        """An anomaly detector's score for each row: the lower, the more unusual."""
        self._expect(Task.ANOMALY, "score_samples")
        return self.linked(self.scores(X))[:, 0]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.forest` file, whole or not at all."""
        from flashforest.forest.file import write_forest

        write_forest(self, path)

    def _expect(self, task: Task, method: str) -> None:
        if self.task is not task:
            raise FlashforestError(f"{method} is for {task.value}; this is {self.task.value}")

    def linked(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """Probabilities or values for these scores."""
        if not self.members:
            return self.link(scores)
        parts = zip(self.members, spans(each.score_count for each in self.members), strict=True)
        return np.asarray(
            sum(each.weight * each.probabilities(scores[:, own]) for each, own in parts)
        )

    def inputs(self, X: Any) -> NDArray[Any]:
        """`X` as the device would get it: float32, or integers that fit int32."""
        columns = [str(column) for column in getattr(X, "columns", ())]
        if columns and self.naming != "position" and set(self.feature_names) <= set(columns):
            X = X[[X.columns[columns.index(name)] for name in self.feature_names]]
        if self.categories and columns and X.shape[1] == len(self.feature_names):
            X = np.stack([self._coded(X.iloc[:, i], i) for i in range(X.shape[1])], axis=1)
        inputs = np.asarray(X)
        if inputs.ndim != 2 or inputs.shape[1] != len(self.feature_names):
            raise FlashforestError(
                f"X has shape {inputs.shape}; expected rows of {len(self.feature_names)} features"
            )
        if inputs.dtype.kind in "iu" and np.array_equal(inputs, inputs.astype(np.int32)):
            return np.ascontiguousarray(inputs, np.int64)
        with silent_floats():
            wide = self._takes_float64(inputs)
            return np.ascontiguousarray(inputs, np.float64 if wide else np.float32)

    def _takes_float64(self, inputs: NDArray[Any]) -> bool:
        """A model with `fine_features` is never built for float32, so it does not round to it."""
        wide = bool(self.fine_features) or self.threshold.dtype != np.float32
        return wide and inputs.dtype != np.float32

    def _coded(self, column: Any, feature: int) -> NDArray[np.float64]:
        """A data frame's column, with levels as their codes. An unknown level is missing."""
        name = self.feature_names[feature]
        codes = {level: code for owner, level, code in self.categories if owner == name}
        if codes and column.dtype.kind not in "iufb":
            return np.array([codes.get(str(cell), np.nan) for cell in column], np.float64)
        return np.asarray(column, np.float64)
