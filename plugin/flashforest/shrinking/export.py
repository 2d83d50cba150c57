"""A student as a `Forest`. Enter at `as_forest`."""

from __future__ import annotations

import numpy as np

from flashforest.forest import Forest, Link
from flashforest.shrinking.losses import SOFTMAX
from flashforest.shrinking.sizing import forest_like
from flashforest.shrinking.student import Student
from flashforest.shrinking.trees import Node


def as_forest(student: Student) -> Forest:
    """It must have its codes. Branches are weighed by the rows that it last studied."""
    lesson, model = student.lesson, student.lesson.model
    splits = [node for tree in student.trees for node in tree.splits()]
    codes = sorted({leaf.code for tree in student.trees for leaf in tree.leaves()})
    numbers = {node: number for number, node in enumerate(splits)}
    rows = {leaf: len(part) for tree in student.trees for leaf, part in student.reach(tree)}
    for node in reversed(splits):
        rows[node] = sum(rows[child] for child in node.children)

    def reference(node: Node) -> int:
        return numbers[node] if node.children else ~codes.index(node.code)

    # Two classes keep the model's probabilities, since a cutoff can say what it favours.
    has_cutoff = model.link is Link.LOGISTIC and model.score_count < len(model.labels)
    cutoff = student.rounded(np.array([model.cutoff * has_cutoff]))
    base = student.rounded(student.base + cutoff + lesson.offset / lesson.unit) * lesson.unit
    if lesson.loss == SOFTMAX:
        base -= base.min()
    return forest_like(
        model,
        roots=[reference(tree) for tree in student.trees] or [~0],
        tests=[lesson.cuts.test(node.test) for node in splits],
        children=[[reference(child) for child in node.children] for node in splits],
        left_share=[(rows[node.children[0]] + 0.5) / (rows[node] + 1) for node in splits],
        leaves=student.codebook[codes] * lesson.unit if codes else np.zeros((1, len(base))),
        base=base,
        cutoff=float(cutoff[0]),
    )
