"""How good the generated code's answers are on a model's `data`. Enter at `grade`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.exactness.judge import Answers, judge
from flashforest.forest import Task
from flashforest.project.models import Model
from flashforest.scoring.score import Score, score_answers
from flashforest.window.values import as_features


@dataclass(frozen=True)
class Grade:
    #: One for each output of a classifier, or one for a regressor. Empty without `target`.
    scores: tuple[Score, ...]
    #: The answers that would not count as exact. None without `tolerance`.
    changed_by_tolerance: int | None


def grade(model: Model, got: NDArray[Any]) -> Grade:
    """`got` is what `predict` gave for each row of the data."""
    assert model.data
    forest, data = model.request.forest, model.data
    scores, changed = [], None
    if data.targets is not None and forest.task is Task.REGRESSION:
        scores = [score_answers((), data.targets, got)]
    elif data.targets is not None:
        columns = (each.reshape(len(got), -1).T for each in (data.targets, got))
        for output, truth, classes in zip(forest.output_forests(), *columns, strict=True):
            places = np.argmax(classes[:, None] == output.class_values, axis=1)
            scores.append(score_answers(output.labels, truth, places))
    if model.request.tolerance:
        changed = len(
            judge(forest, as_features(forest, data.rows), Answers(predict=got)).mismatches
        )
    return Grade(tuple(scores), changed)
