"""Parts a multi-label or multi-output classifier. Enter at `Forest.output_forests`."""

from __future__ import annotations

from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from flashforest.forest import Forest, Label, Link
from flashforest.forest.edits import tests_of


def score_counts(forest: Forest) -> list[int]:
    """How many of the forest's scores each output has."""
    logistic = forest.link is Link.LOGISTIC
    return [1 if logistic and len(each) == 2 else len(each) for each in forest.output_labels]


def output_forests(forest: Forest) -> tuple[Forest, ...]:
    spans = pairwise(accumulate(score_counts(forest), initial=0))
    return tuple(
        _output(forest, labels, slice(*span))
        for labels, span in zip(forest.output_labels, spans, strict=True)
    )


def _output(forest: Forest, labels: tuple[Label, ...], scores: slice) -> Forest:
    leaves, row = np.unique(forest.leaves[:, scores] + 0.0, axis=0, return_inverse=True)
    count = len(forest.feature)
    # A reference indexes this table: nodes from its start, and leaves from its end.
    target = np.r_[np.arange(count), ~row.ravel()[::-1]]
    # A test is skipped where this output gets the same leaf on both sides of it.
    waiting = np.arange(count)
    while True:
        left, right = target[forest.left[waiting]], target[forest.right[waiting]]
        ended = (left == right) & (left < 0)
        if not ended.any():
            break
        target[waiting[ended]] = left[ended]
        waiting = waiting[~ended]
    roots = target[forest.roots]
    adds = np.r_[np.ones(count, np.bool_), leaves[::-1].any(axis=1)][roots]
    roots = roots[adds] if adds.any() else roots[:1]

    references = np.r_[roots, left, right]
    rows = np.unique(~references[references < 0])
    number = np.zeros(count + len(leaves), np.int32)
    number[waiting], number[~rows] = np.arange(len(waiting)), ~np.arange(len(rows))
    return replace(
        forest,
        **tests_of(forest, waiting),
        roots=number[roots],
        left=number[left],
        right=number[right],
        leaves=leaves[rows],
        base=forest.base[scores],
        divisor=float(len(roots)) if forest.votes else forest.divisor,
        labels=labels,
        output_labels=(),
    )
