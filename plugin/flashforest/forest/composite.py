"""Parts a classifier that is made of several: one for each output, or members that are averaged.

Enter at `Forest.output_forests` and `Forest.member_forests`.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from flashforest.forest import Forest, Link
from flashforest.forest.edits import tests_of
from flashforest.forest.model import spans


def score_counts(forest: Forest) -> list[int]:
    """How many of the forest's scores each output has."""
    logistic = forest.link is Link.LOGISTIC
    return [1 if logistic and len(each) == 2 else len(each) for each in forest.output_labels]


def output_forests(forest: Forest) -> tuple[Forest, ...]:
    outputs = []
    for labels, scores in zip(forest.output_labels, spans(score_counts(forest)), strict=True):
        own = _feeding(forest, scores)
        divisor = float(len(own.roots)) if forest.votes else forest.divisor
        outputs.append(replace(own, labels=labels, output_labels=(), divisor=divisor))
    return tuple(outputs)


def member_forests(forest: Forest) -> tuple[Forest, ...]:
    members = []
    counts = [member.score_count for member in forest.members]
    for member, scores in zip(forest.members, spans(counts), strict=True):
        own = _feeding(forest, scores)
        votes = member.link is Link.IDENTITY and np.allclose(own.leaves.sum(axis=1), 1)
        divisor = float(len(own.roots)) if votes else 1.0
        members.append(replace(own, link=member.link, members=(), divisor=divisor))
    return tuple(members)


def _feeding(forest: Forest, scores: slice) -> Forest:
    """Only these scores, and the trees and tests that bear on them."""
    leaves, row = np.unique(forest.leaves[:, scores] + 0.0, axis=0, return_inverse=True)
    count = len(forest.feature)
    # A reference indexes this table: nodes from its start, and leaves from its end.
    target = np.r_[np.arange(count), ~row.ravel()[::-1]]
    # A test is skipped where these scores get the same leaf on both sides of it.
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
    )
