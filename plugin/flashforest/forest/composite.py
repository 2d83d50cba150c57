"""Parts a classifier that is made of several: one for each output, or members that are averaged.

Enter at `Forest.output_forests` and `Forest.member_forests`.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from flashforest.forest import Forest, Link
from flashforest.forest.edits import with_only_scores
from flashforest.forest.model import spans


def score_counts(forest: Forest) -> list[int]:
    """How many of the forest's scores each output has."""
    logistic = forest.link is Link.LOGISTIC
    return [1 if logistic and len(each) == 2 else len(each) for each in forest.output_labels]


def output_forests(forest: Forest) -> tuple[Forest, ...]:
    outputs = []
    for labels, scores in zip(forest.output_labels, spans(score_counts(forest)), strict=True):
        own = with_only_scores(forest, scores)
        divisor = float(len(own.roots)) if forest.votes else forest.divisor
        outputs.append(replace(own, labels=labels, output_labels=(), divisor=divisor))
    return tuple(outputs)


def member_forests(forest: Forest) -> tuple[Forest, ...]:
    members = []
    counts = [member.score_count for member in forest.members]
    for member, scores in zip(forest.members, spans(counts), strict=True):
        own = with_only_scores(forest, scores)
        votes = member.link is Link.IDENTITY and np.allclose(own.leaves.sum(axis=1), 1)
        divisor = float(len(own.roots)) if votes else 1.0
        members.append(replace(own, link=member.link, members=(), divisor=divisor))
    return tuple(members)
