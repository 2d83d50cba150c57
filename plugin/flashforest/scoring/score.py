"""Answers against true targets, as plain data and as text. Enter at `score_answers`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flashforest.forest import Forest, Label, Task
from flashforest.support.wording import printable

_WIDEST_MATRIX = 16
_LONGEST_LABEL = 24


@dataclass(frozen=True)
class ClassScore:
    labels: tuple[Label, ...]
    #: `confusion[true][answered]` is a count of rows.
    confusion: tuple[tuple[int, ...], ...]

    name = "accuracy"

    @property
    def rows(self) -> int:
        return sum(map(sum, self.confusion))

    @property
    def value(self) -> float:
        return sum(row[place] for place, row in enumerate(self.confusion)) / self.rows

    @property
    def recalls(self) -> tuple[float | None, ...]:
        """The share of each class's rows that were answered rightly; None where it has none."""
        return tuple(
            row[place] / sum(row) if any(row) else None for place, row in enumerate(self.confusion)
        )

    @property
    def text(self) -> str:
        return f"{self.value:.2%}"

    def lines(self) -> list[str]:
        """A headline, then a table with a row for each true class."""
        names = [printable(str(label), _LONGEST_LABEL) for label in self.labels]
        shown = len(names) if len(names) <= _WIDEST_MATRIX else 0
        table = [["true class", "rows", "recall", *["answered:"] * bool(shown), *names[:shown]]]
        for name, row, recall in zip(names, self.confusion, self.recalls, strict=True):
            share = "-" if recall is None else f"{recall:.1%}"
            counts = [f"{count:,}" for count in row[:shown]]
            table.append([name, f"{sum(row):,}", share, *[""] * bool(shown), *counts])
        return [f"accuracy {self.text} on {self.rows:,} rows", *aligned(table)]


@dataclass(frozen=True)
class ValueScore:
    rows: int
    #: One of each for each output.
    r_squared: tuple[float, ...]
    rms_error: tuple[float, ...]
    mean_error: tuple[float, ...]

    name = "R^2"

    @property
    def value(self) -> float:
        return sum(self.r_squared) / len(self.r_squared)

    @property
    def text(self) -> str:
        return f"{self.value:.4f}"

    def lines(self) -> list[str]:
        """A headline, then the errors of each output."""
        lines = [f"R^2 {self.text} on {self.rows:,} rows"]
        for output, r_squared in enumerate(self.r_squared):
            which = f"output {output}: R^2 {r_squared:.4f}, " if len(self.r_squared) > 1 else ""
            lines.append(
                f"  {which}root mean square error {self.rms_error[output]:.4g}, "
                f"mean absolute error {self.mean_error[output]:.4g}"
            )
        return lines


Score = ClassScore | ValueScore


class Tally:
    """Scores answers that come a few at a time, in a fixed memory."""

    def __init__(self, labels: Sequence[Label]) -> None:
        """A regression has no labels."""
        self._labels, self._rows = tuple(labels), 0
        self._confusion = np.zeros((len(labels), len(labels)), np.int64)
        #: For each output: the targets' mean, and sums over the rows.
        self._mean = self._squared_spread = self._squared_error = self._error = np.zeros(1)

    def add(self, truth: ArrayLike, answers: ArrayLike) -> None:
        """With labels, both arrays hold places among them. Without, they hold rows of values."""
        if not (count := np.shape(truth)[0]):
            return
        before, self._rows = self._rows, self._rows + count
        if self._labels:
            pairs = np.asarray(truth, np.intp), np.asarray(answers, np.intp)
            np.add.at(self._confusion, pairs, 1)
            return
        values = np.asarray(truth, np.float64).reshape(count, -1)
        errors = np.asarray(answers, np.float64).reshape(values.shape) - values
        self._squared_error = self._squared_error + np.square(errors).sum(axis=0)
        self._error = self._error + np.abs(errors).sum(axis=0)
        # Chan's rule joins the spreads, since a sum of squares would lose a small one.
        shift, share = values.mean(axis=0) - self._mean, count / self._rows
        spread = count * values.var(axis=0) + before * share * np.square(shift)
        self._mean, self._squared_spread = self._mean + share * shift, self._squared_spread + spread

    def score(self) -> Score | None:
        """None if there were no rows."""
        if not self._rows:
            return None
        if self._labels:
            return ClassScore(self._labels, tuple(map(tuple, self._confusion.tolist())))
        sums = zip(self._squared_error.tolist(), self._squared_spread.tolist(), strict=True)
        # As in scikit-learn, a constant target scores 1 if it is met and otherwise 0.
        r_squared = [1 - error / spread if spread else float(not error) for error, spread in sums]
        rms, mean = np.sqrt(self._squared_error / self._rows), self._error / self._rows
        return ValueScore(self._rows, tuple(r_squared), tuple(rms.tolist()), tuple(mean.tolist()))


def score_answers(labels: Sequence[Label], truth: ArrayLike, answers: ArrayLike) -> Score:
    """The score of one or more rows, given as `Tally.add` takes them."""
    tally = Tally(labels)
    tally.add(truth, answers)
    score = tally.score()
    assert score is not None
    return score


def answers_of(forest: Forest, X: ArrayLike) -> NDArray[Any]:
    """A forest's answers in the form that `score_answers` takes."""
    answers = forest.predict(X)
    if forest.task is Task.REGRESSION:
        return answers.reshape(len(answers), -1)
    labels = np.array(forest.labels)
    order = np.argsort(labels)
    return order[np.searchsorted(labels[order], answers)]


def aligned(table: Sequence[Sequence[str]]) -> list[str]:
    """Indented lines, with the first column to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join(["", first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in table
    ]
