"""Judges a device's answers against the training library's. Enter at `judge`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest, Link, Task
from flashforest.forest.model import TIE, spans

VOTE_ERROR = 1e-6
BOOSTED_ERROR = 1e-5
VALUE_ERROR = 1e-5  # of the size of the leaves reached
# A link function is worked out in float32, after the rules have applied.
_LINK_ROUNDING = 4 * float(np.finfo(np.float32).eps)
_LEAST_FLOAT = float(np.finfo(np.float32).smallest_subnormal)


@dataclass(frozen=True)
class Answers:
    """What the C functions give for each row; None for one that was not called."""

    #: Class values or regression values, with a column for each output if there are several.
    predict: NDArray[Any] | None = None
    predict_proba: NDArray[Any] | None = None
    score: NDArray[Any] | None = None
    #: Rows of a class value and its confidence.
    classify: NDArray[Any] | None = None


@dataclass(frozen=True)
class Verdict:
    rows: NDArray[Any]
    got: Answers
    expected: Answers
    #: For each function judged, the rows that it got wrong.
    wrong: dict[str, NDArray[np.bool_]]
    #: Rows that the library refuses, for which the forest's defined behaviour is the reference.
    refused: NDArray[np.bool_]

    @property
    def mismatches(self) -> NDArray[np.intp]:
        """The numbers of the rows that any function got wrong."""
        return np.flatnonzero(np.any(list(self.wrong.values()), axis=0))

    def describe(self, row: int) -> str:
        """A mismatch, with an input that can be typed back in."""
        faults = "; ".join(
            f"{name} gave {_text(getattr(self.got, name)[row])}, "
            f"expected {_text(getattr(self.expected, name)[row])}"
            for name, wrong in self.wrong.items()
            if wrong[row]
        )
        return f"for {_text(self.rows[row])}: {faults}"

    def __str__(self) -> str:
        first = "".join(f"\n{self.describe(row)}" for row in self.mismatches[:3])
        return f"{len(self.mismatches)} mismatches in {len(self.rows)} rows{first}"


def judge(
    forest: Forest, rows: NDArray[Any], got: Answers, oracle: Any = None, tolerance: float = 0.0
) -> Verdict:
    """Hold `got` to what "exact" means. `rows` are in the order of the oracle and of `forest`.

    `oracle` is from `oracles.open_oracle`, or a fitted estimator. Without one, the reference is
    `forest` itself, which checks a layout but not a reader.
    """
    if oracle is None:
        oracle = forest
    accepted = oracle.accepts(rows) if hasattr(oracle, "accepts") else np.ones(len(rows), bool)

    outputs = forest.output_forests()

    def reference(method: str) -> list[NDArray[Any]]:
        """For each output, the oracle's answers, or the forest's where the oracle refuses."""
        parts = [
            _by_output(outputs, method, getattr(source, method)(rows[chosen]))
            for source, chosen in ((oracle, accepted), (forest, ~accepted))
            if chosen.any()
        ]
        order = np.argsort(np.argsort(~accepted, kind="stable"))
        return [np.concatenate(pieces)[order] for pieces in zip(*parts, strict=True)]

    classes = reference("predict")
    if forest.task is Task.CLASSIFICATION:
        shares = reference("predict_proba")
        expected = [Answers(*each) for each in zip(classes, shares, strict=True)]
    else:
        score = reference("score_samples")[0] if forest.task is Task.ANOMALY else None
        expected = [Answers(classes[0], score=score)]
    wrong: dict[str, NDArray[np.bool_]] = {}
    for output, given, right in zip(outputs, _parted(got, outputs), expected, strict=True):
        for function, mask in _wrong_answers(output, rows, given, right, tolerance):
            wrong[function] = wrong.get(function, False) | mask
    assert wrong, "there are no answers to judge"
    whole = expected[0]
    if forest.output_labels:
        whole = Answers(np.column_stack(classes), np.hstack(shares))
    elif got.classify is not None:
        whole = replace(whole, classify=np.c_[classes[0], _share(forest, classes[0], shares[0])])
    return Verdict(rows, got, whole, wrong, ~accepted)


def predictions(forest: Forest, rows: NDArray[Any]) -> NDArray[Any]:
    """What `predict` should give in C: a class value, or a row of values, for each row."""
    answers = _by_output(forest.output_forests(), "predict", forest.predict(rows))
    return answers[0] if forest.labels else np.column_stack(answers)


def probability_error(forest: Forest, tolerance: float) -> float:
    """The error allowed in each probability."""
    return max(tolerance, VOTE_ERROR if forest.votes else BOOSTED_ERROR)


def _by_output(outputs: Sequence[Forest], method: str, answers: Any) -> list[NDArray[Any]]:
    """A library's answers as an array for each output, with labels as class values."""
    if method != "predict" or not outputs[0].labels:
        return list(map(np.asarray, answers if len(outputs) > 1 else [answers]))
    columns = np.reshape(answers, (len(answers), -1)).T.tolist()
    values = [dict(zip(each.labels, each.class_values, strict=True)) for each in outputs]
    return [
        np.array([value_of[label] for label in column], np.int64)
        for value_of, column in zip(values, columns, strict=True)
    ]


def _parted(got: Answers, outputs: Sequence[Forest]) -> Iterator[Answers]:
    if len(outputs) == 1:
        yield got
        return
    for number, classes in enumerate(spans(len(output.labels) for output in outputs)):
        yield Answers(
            None if got.predict is None else got.predict[:, number],
            None if got.predict_proba is None else got.predict_proba[:, classes],
        )


def _wrong_answers(
    forest: Forest, rows: NDArray[Any], got: Answers, expected: Answers, tolerance: float
) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    allowed = probability_error(forest, tolerance)
    if got.predict is not None:
        yield "predict", _wrong_predictions(forest, rows, got.predict, expected, tolerance)
    if got.classify is not None:
        classes, confidence = got.classify.T
        wrong = _wrong_predictions(forest, rows, classes, expected, tolerance)
        share = _share(forest, classes, expected.predict_proba)
        yield "classify", wrong | _beyond(confidence, share, allowed)
    if got.predict_proba is not None:
        yield "predict_proba", _beyond(got.predict_proba, expected.predict_proba, allowed)
    if got.score is not None:
        error = value_error(forest, rows, expected.score, tolerance)
        yield "score", _beyond(got.score, expected.score, error)


def _share(forest: Forest, classes: NDArray[Any], shares: Any) -> NDArray[np.float64]:
    """Each row's probability of its class value."""
    return np.asarray((shares * (classes[:, None] == forest.class_values)).sum(axis=1))


def _wrong_predictions(
    forest: Forest, rows: NDArray[Any], got: NDArray[Any], expected: Answers, tolerance: float
) -> NDArray[np.bool_]:
    if forest.task is Task.REGRESSION:
        error = value_error(forest, rows, expected.predict, tolerance)
        return _beyond(got, expected.predict, error)
    got = np.ravel(got)
    chosen = got[:, None] == np.array(forest.class_values)
    if expected.predict_proba is None:
        assert expected.score is not None
        error = value_error(forest, rows, expected.score, tolerance)[:, 0]
        boundary = -np.exp(-forest.cutoff) if forest.link is Link.ISOLATION else forest.cutoff
        close = chosen.any(axis=1) & (np.abs(np.ravel(expected.score) - boundary) <= error)
    else:
        weights = np.array(forest.class_weights or (1.0,))
        merit = expected.predict_proba * weights
        margin = max(VOTE_ERROR, 2 * tolerance) * weights.max()
        close = (chosen & (merit >= merit.max(axis=1, keepdims=True) - margin)).any(axis=1)
    wrong: NDArray[np.bool_] = (got != expected.predict) & ~close
    if forest.votes and not tolerance and not forest.class_weights:
        # An exact tie goes to the first class, even where the library's float sum misses it.
        shares = forest.predict_proba(rows)
        behind = shares.max(axis=1, keepdims=True) - shares
        tied = behind <= TIE
        exact = (tied.sum(axis=1) > 1) & (tied == (behind <= VOTE_ERROR)).all(axis=1)
        wrong |= exact & (got != np.take(forest.class_values, tied.argmax(axis=1)))
    return wrong


def value_error(
    forest: Forest, rows: NDArray[Any], expected: Any, tolerance: float
) -> NDArray[np.float64]:
    """The error allowed in each value: the bound on its score, carried through the link."""
    size = np.zeros((len(rows), forest.score_count))
    for reached in forest.leaves_reached(rows).T:
        size += np.abs(forest.leaves[reached])
    error = VALUE_ERROR * (size / abs(forest.divisor) + np.abs(forest.base))
    if forest.link is not Link.IDENTITY:
        value = np.abs(np.reshape(expected, error.shape).astype(np.float64))
        slope = value if forest.link in (Link.EXP, Link.ISOLATION) else value * (1 - value)
        with np.errstate(over="ignore", invalid="ignore"):
            error = np.nan_to_num(slope * np.expm1(error) + value * _LINK_ROUNDING)
    return np.maximum(error, max(tolerance, _LEAST_FLOAT))


def _beyond(got: NDArray[Any], expected: Any, allowed: Any) -> NDArray[np.bool_]:
    wanted = np.asarray(expected, np.float64).reshape(len(expected), -1)
    got = np.reshape(got, wanted.shape)
    with np.errstate(over="ignore", invalid="ignore"):
        right = (np.abs(got - wanted) <= allowed) | (got == wanted.astype(np.float32))
    wrong: NDArray[np.bool_] = ~right.all(axis=1)
    return wrong


def _text(values: Any) -> str:
    items = [str(value) for value in np.ravel(values)]
    return items[0] if len(items) == 1 else f"[{', '.join(items)}]"
