"""The promises of `Forest`, checked once for every model that comes from outside."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import chain

import numpy as np

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import WHOLE_HIGHEST, WHOLE_LOWEST, Forest, Link, Task
from flashforest.forest.composite import score_counts

_LINKS = {
    Task.CLASSIFICATION: (Link.IDENTITY, Link.LOGISTIC, Link.SOFTMAX),
    Task.REGRESSION: (Link.IDENTITY, Link.LOGISTIC, Link.EXP),
    Task.ANOMALY: (Link.ISOLATION,),
}
# Shares stored as float32 miss 1 by far less, even over thousands of classes.
_VOTE_SUM_SLACK = 1e-4


def check_count(count: int, limit: int, what: str) -> None:
    """Refuse a model that has none of `what`, or too many."""
    _require(count > 0, f"the model has no {what}")
    check_limit(count, limit, what)


def check_limit(count: int, limit: int, what: str) -> None:
    _require(count <= limit, f"the model has {count:,} {what}; the limit is {limit:,}")


def check_forest(forest: Forest) -> None:
    """Refuse a forest that a layout could not trust, given arrays of the right shapes."""
    check_count(len(forest.roots), limits.MAX_TREES, "trees")
    check_count(len(forest.feature_names), limits.MAX_FEATURES, "features")
    check_count(forest.score_count, limits.MAX_CLASSES, "classes or outputs")
    _require_distinct(forest.feature_names, "features are named")
    _require(forest.naming in ("model", "position", "unordered"), "its feature naming is unknown")
    _check_nodes(forest)
    if forest.output_labels:
        _check_outputs(forest)
    if forest.members:
        _check_members(forest)
    for part in forest.member_forests() if forest.members else forest.output_forests():
        _check_scores(part)
        _check_labels(part)
    names = set(forest.feature_names)
    for entry in forest.categories:
        well_formed = [type(part) for part in entry] == [str, str, int] and entry[0] in names
        _require(well_formed and abs(entry[2]) <= WHOLE_HIGHEST, "a category is malformed")
    # Half of a surrogate pair passes through JSON and pickle, but cannot be written as UTF-8.
    labels = chain(forest.labels, *forest.output_labels)
    texts = [*names, *map(str, labels), *(level for _, level, _ in forest.categories)]
    _require(not re.search("[\ud800-\udfff]", "".join(texts)), "a name is not valid Unicode")


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise FlashforestError(fault)


def _require_distinct(values: Iterable[Hashable], what: str) -> None:
    for value, count in Counter(values).most_common(1):
        _require(count == 1, f"{count} {what} {value!r}; each needs its own name")


def _check_nodes(forest: Forest) -> None:
    count = len(forest.feature)
    for references in (forest.roots, forest.left, forest.right):
        inside = (references >= -len(forest.leaves)) & (references < count)
        _require(inside.all(), "a tree refers to a node or leaf that is not there")
    for children in (forest.left, forest.right):
        onward = (children < 0) | (children > np.arange(count))
        _require(onward.all(), "a node's child comes before it, so a tree may have a cycle")
    known = (forest.feature >= 0) & (forest.feature < len(forest.feature_names))
    _require(known.all(), "a node tests a feature that the model does not have")
    _require(not np.isnan(forest.threshold).any(), "a threshold is not a number")
    whole = (forest.whole_threshold >= WHOLE_LOWEST) & (forest.whole_threshold <= WHOLE_HIGHEST)
    _require(whole.all(), "an integer threshold is out of range")
    shares = (forest.left_share >= 0) & (forest.left_share <= 1)
    _require(shares.all(), "a node's share of rows is not between 0 and 1")
    if (doubles := forest.double_threshold) is not None:
        _require(doubles.shape == (count,) and not np.isnan(doubles).any(), "a threshold is lost")
    fine = set(forest.fine_features) <= set(range(len(forest.feature_names)))
    _require(fine, "a fine feature is not among its features")


def _check_outputs(forest: Forest) -> None:
    check_limit(len(forest.output_labels), limits.MAX_OUTPUTS, "classified outputs")
    plain = forest.task is Task.CLASSIFICATION and not (forest.labels or forest.class_weights)
    matches = all(forest.output_labels) and sum(score_counts(forest)) == forest.score_count
    _require(plain and matches, "its outputs' labels do not match its scores")


def _check_members(forest: Forest) -> None:
    check_count(len(forest.members), limits.MAX_OUTPUTS, "members with a forest of their own")
    _, counts, weights = zip(*forest.members, strict=True)
    plain = forest.task is Task.CLASSIFICATION and forest.link is Link.MEAN and forest.divisor == 1
    plain &= len(forest.labels) > 1 and not (forest.class_weights or forest.cutoff)
    matches = min(counts) > 0 and len(forest.labels) <= sum(counts) == forest.score_count
    _require(plain and matches, "its members do not match its scores")
    adds_up = min(weights) > 0 and math.isclose(sum(weights), 1)
    _require(adds_up, "its members' weights are not positive shares of 1")


def _check_scores(forest: Forest) -> None:
    _require(
        forest.link in _LINKS[forest.task],
        f"the {forest.link.value} link is not supported for {forest.task.value}",
    )
    _require(np.isfinite(forest.leaves).all(), "a leaf's value is not a finite number")
    _require(np.isfinite(forest.base).all(), "the starting score is not a finite number")
    _require(0 < forest.divisor < math.inf, "the divisor of its scores is not a positive number")
    _require(math.isfinite(forest.cutoff), "its cutoff is not a finite number")
    if forest.task is Task.CLASSIFICATION and forest.link is Link.IDENTITY:
        shares = (forest.leaves >= 0).all() and (forest.leaves <= 1 + _VOTE_SUM_SLACK).all()
        if forest.votes:
            totals = forest.leaves.sum(axis=1)
        else:
            totals = forest.scores(np.zeros((1, len(forest.feature_names)))).sum(axis=1)
        _require(
            shares and not forest.base.any() and (abs(totals - 1) < _VOTE_SUM_SLACK).all(),
            "a leaf's class shares are negative or do not add up to 1",
        )


def _check_labels(forest: Forest) -> None:
    labels, scores = len(forest.labels), forest.score_count
    for label in forest.labels:
        usable = isinstance(label, str | int) or (isinstance(label, float) and math.isfinite(label))
        _require(usable, f"a class label is a {type(label).__name__}, not text or a finite number")
    _require_distinct(forest.labels, "classes are labelled")
    if forest.task is Task.REGRESSION:
        matches = labels == 0
    elif forest.task is Task.ANOMALY:
        matches = (labels, scores) == (2, 1)
    else:
        matches = labels == scores or ((labels, scores) == (2, 1) and forest.link is Link.LOGISTIC)
    _require(matches, f"its {labels} class labels do not match its {scores} scores")
    weights = forest.class_weights
    _require(
        len(weights) in (0, scores) and all(0 < weight < math.inf for weight in weights),
        "its class weights are not one positive number for each class",
    )
