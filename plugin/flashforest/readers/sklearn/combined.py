"""Estimators that are made of others: AdaBoost, Bagging, Voting and one model for each output."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import Link, Member, Task
from flashforest.forest.checks import check_count
from flashforest.forest.thresholds import Precision
from flashforest.readers.columns import Column, in_float64, rewired
from flashforest.readers.containers.saved import Saved, plain_values
from flashforest.readers.ensemble import Ensemble, Tree
from flashforest.readers.sklearn.fields import describe, input_count, library_version

#: Reads an estimator that another holds.
Reader = Callable[[Any], Ensemble]


def ada_boost(model: Saved, read: Reader) -> Ensemble:
    labels = plain_values(model.get("classes_"), "class label")
    parts, classes = _members(model, read), len(labels)
    if any(len(part.trees) > 1 or not _has_shares(part) for part in parts):
        raise FlashforestError("AdaBoost is supported only for single decision trees")
    if classes == 1:
        return parts[0]
    weights = model.numbers("estimator_weights_")
    trees = []
    for part, weight in zip(parts, weights, strict=False):
        shares = np.asarray(part.trees[0].value)
        if uses_real_samme(model):
            logs = np.log(np.maximum(shares, np.finfo(np.float64).eps))
            scores = (classes - 1) * (logs - logs.mean(axis=1, keepdims=True))
        else:
            against = -1 / (classes - 1) if library_version(model) >= (1, 3, 1) else 0
            scores = weight * np.where(
                np.arange(classes) == shares.argmax(axis=1)[:, None], 1, against
            )
        scores = scores[:, 1] - scores[:, 0] if classes == 2 else scores / (classes - 1)
        # AdaBoost refuses NaN, whatever its trees would do.
        trees.append(replace(part.trees[0], value=scores / weights.sum(), nan_left=False))
    link = Link.LOGISTIC if classes == 2 else Link.SOFTMAX
    return replace(_merged(parts), trees=trees, link=link, labels=labels, divisor=1.0)


def uses_real_samme(model: Saved) -> bool:
    """Whether AdaBoost adds up probabilities, as was its default until 1.6 dropped that."""
    return isinstance(model.get("algorithm"), str) and model.get("algorithm") == "SAMME.R"


def bagging(model: Saved, read: Reader) -> Ensemble:
    parts = []
    for part, subset in zip(
        _members(model, read), model.field("estimators_features_", list), strict=True
    ):
        if (
            not isinstance(subset, np.ndarray)
            or subset.dtype.kind != "i"
            or subset.shape != (part.feature_count,)
            or subset.min() < 0
        ):
            raise model.damaged("estimators_features_")
        parts.append(rewired(part, [Column(at) for at in subset.tolist()], input_count(model)))
    return _mean(model, parts, np.ones(len(parts)))


def voting(model: Saved, read: Reader) -> Ensemble:
    if model.name == "VotingClassifier" and model.field("voting", str) != "soft":
        raise FlashforestError(
            "hard voting is not supported; set voting='soft', which needs no new fit"
        )
    return _mean(model, _members(model, read), voting_weights(model))


def voting_weights(model: Saved) -> NDArray[np.float64]:
    """The weight of each estimator that has not been dropped."""
    kept = [not isinstance(each, str) for _, each in model.get("estimators")]
    given = [1] * len(kept) if model.get("weights") is None else model.get("weights")
    weights = np.array([float(weight) for weight in given])[kept]
    if not (weights >= 0).all() or not weights.any():
        raise FlashforestError(f"the weights of a {model.name} must not be negative")
    return weights


def side_by_side(model: Saved, read: Reader) -> Ensemble:
    """One estimator for each output."""
    binarizer = model.get("label_binarizer_")
    if binarizer is not None and not describe(binarizer).field("y_type_", str).startswith(
        "multilabel"
    ):
        raise FlashforestError(
            "OneVsRestClassifier is supported only for multi-label targets; train the tree model "
            "on the classes directly"
        )
    check_count(len(model.field("estimators_", list)), limits.MAX_OUTPUTS, "outputs")
    parts = _members(model, read)
    if {part.link for part in parts} == {Link.LOGISTIC, Link.SOFTMAX}:
        parts = [_as_softmax(part) for part in parts]
    if len({(part.link, part.task, part.cutoff > 0) for part in parts}) > 1:
        raise FlashforestError(
            "its outputs are models of different kinds; list each in the manifest"
        )
    if parts[0].members:
        raise FlashforestError(
            "each of its outputs is a mean of boosted classifiers; list each in the manifest"
        )
    all_vote = all(map(_votes_evenly, parts))
    joined = _with_scores_apart(parts if all_vote else list(map(_undivided, parts)))
    return replace(
        joined,
        divisor=len(joined.trees) if all_vote else 1.0,
        labels=(),
        output_labels=[part.labels for part in parts] if parts[0].labels else (),
    )


MODELS: dict[str, Callable[[Saved, Reader], Ensemble]] = {
    "AdaBoostClassifier": ada_boost,
    "BaggingClassifier": bagging,
    "BaggingRegressor": bagging,
    "VotingClassifier": voting,
    "VotingRegressor": voting,
    "MultiOutputClassifier": side_by_side,
    "MultiOutputRegressor": side_by_side,
    "OneVsRestClassifier": side_by_side,
}


def _members(model: Saved, read: Reader) -> list[Ensemble]:
    listed = model.field("estimators_", list)
    check_count(len(listed), limits.MAX_TREES, "estimators")
    parts = [read(each) for each in listed]
    if any(part.output_labels or part.task is Task.ANOMALY for part in parts):
        raise FlashforestError(f"a {model.name} is supported only for models of one output")
    return parts


def _mean(model: Saved, parts: list[Ensemble], weights: NDArray[np.float64]) -> Ensemble:
    labels = plain_values(model.get("classes_"), "class label") if parts[0].labels else []
    weighed = zip(parts, (weights / weights.sum()).tolist(), strict=True)
    parts, shares = map(
        list, zip(*((part, share) for part, share in weighed if share), strict=True)
    )
    if all(part.link is Link.IDENTITY for part in parts):
        return _mean_of_scores(parts, shares, labels)
    if not labels:
        raise FlashforestError(
            f"this {model.name} averages boosted models after a link function, such as the "
            "Poisson loss's; list its estimators_ in the manifest, and average in the firmware"
        )
    if any(len(part.labels) < len(labels) for part in parts):
        raise FlashforestError(
            f"a member of this {model.name} has not seen every class; raise max_samples"
        )
    return _mean_of_probabilities(parts, shares, labels)


def _mean_of_scores(parts: list[Ensemble], shares: list[float], labels: list[Any]) -> Ensemble:
    """Without links, a mean of sums of trees is one sum of trees."""
    each_tree = [share / part.divisor for part, share in zip(parts, shares, strict=True)]
    count = sum(len(part.trees) for part in parts)
    is_even = all(abs(weight * count - 1) < 1e-12 for weight in each_tree)
    trees = []
    for part, weight in zip(_comparable(parts), each_tree, strict=True):
        for tree in part.trees:
            tree = tree if is_even else _times(tree, weight)
            trees.append(_with_all_classes(tree, part.labels, len(labels)) if labels else tree)
    base = None
    if not labels:
        base = np.dot(shares, [_base(part) for part in parts])
        if len({np.ndim(tree.value) for tree in trees}) > 1:
            trees = [_spread(tree, len(base)) for tree in trees]
    return replace(
        _merged(parts), trees=trees, base=base, divisor=count if is_even else 1.0, labels=labels
    )


def _mean_of_probabilities(
    parts: list[Ensemble], shares: list[float], labels: list[Any]
) -> Ensemble:
    members = [
        member._replace(weight=share * member.weight)
        for part, share in zip(parts, shares, strict=True)
        for member in part.members or [Member(part.link, len(_base(part)), 1.0)]
    ]
    if len(members) == 1:
        return replace(parts[0], labels=labels)
    joined = _with_scores_apart([p if _votes_evenly(p) else _undivided(p) for p in parts])
    return replace(joined, link=Link.MEAN, members=members, labels=labels, divisor=1.0, cutoff=0.0)


def _with_scores_apart(parts: list[Ensemble]) -> Ensemble:
    """All their trees, with each part's scores after those of the one before."""
    bases = [_base(part) for part in parts]
    *starts, scores = np.cumsum([0, *map(len, bases)]).tolist()
    trees = [
        replace(tree, score=start + tree.score)
        for part, start in zip(_comparable(parts), starts, strict=True)
        for tree in part.trees
    ]
    if any(np.ndim(tree.value) > 1 for tree in trees):
        nodes = sum(part.node_count for part in parts)
        check_count(nodes * scores, limits.MAX_LEAF_VALUES, "leaf values")
        trees = [_spread(tree, scores) for tree in trees]
    return replace(_merged(parts), trees=trees, base=np.concatenate(bases))


def _undivided(part: Ensemble) -> Ensemble:
    """The same model, with its divisor folded into its leaves."""
    return replace(part, trees=[_times(tree, 1 / part.divisor) for tree in part.trees], divisor=1.0)


def _votes_evenly(part: Ensemble) -> bool:
    return _has_shares(part) and part.divisor == len(part.trees)


def _has_shares(part: Ensemble) -> bool:
    return part.task is Task.CLASSIFICATION and part.link is Link.IDENTITY


def _base(part: Ensemble) -> NDArray[np.float64]:
    if part.base is not None:
        return np.asarray(part.base, np.float64).ravel()
    return np.zeros(np.size(part.trees[0].value) // np.size(part.trees[0].left))


def _comparable(parts: list[Ensemble]) -> list[Ensemble]:
    """The same models, all comparing in one precision."""
    return parts if len({part.precision for part in parts}) == 1 else list(map(in_float64, parts))


def _merged(parts: list[Ensemble]) -> Ensemble:
    """The first of `parts`, with what all of them know of their features."""
    levels = {at: each for part in parts for at, each in part.levels.items()}
    for part in parts:
        if part.feature_count != parts[0].feature_count or any(
            levels[at] != each for at, each in part.levels.items()
        ):
            raise FlashforestError("its estimators differ in their features or categories")
    is_mixed = len({part.precision for part in parts}) > 1
    return replace(
        parts[0],
        precision=Precision.FLOAT64 if is_mixed else parts[0].precision,
        levels=levels,
        is_folded=is_mixed or any(part.is_folded for part in parts),
        scaled=frozenset().union(*(part.scaled for part in parts)),
        extents={at: each for part in parts for at, each in part.extents.items()},
        thresholds_from_data=all(part.thresholds_from_data for part in parts),
        keys=frozenset().union(*(part.keys for part in parts)),
    )


def _times(tree: Tree, factor: float) -> Tree:
    return replace(tree, value=np.asarray(tree.value) * factor)


def _spread(tree: Tree, scores: int) -> Tree:
    """The tree with a value for every score."""
    own = np.reshape(tree.value, (np.size(tree.left), -1))
    value = np.pad(own, [(0, 0), (tree.score, scores - tree.score - own.shape[1])])
    return replace(tree, value=value, score=0)


def _with_all_classes(tree: Tree, known: Sequence[Any], classes: int) -> Tree:
    """A member's labels are places among the whole's, and its rows may have lacked some."""
    if len(known) == classes:
        return tree
    check_count(np.size(tree.left) * classes, limits.MAX_LEAF_VALUES, "leaf values")
    value = np.zeros((np.size(tree.left), classes))
    value[:, [int(label) for label in known]] = tree.value
    return replace(tree, value=value)


def _as_softmax(part: Ensemble) -> Ensemble:
    """The logistic function of a score is the softmax of 0 and that score."""
    if part.link is Link.SOFTMAX or len(_base(part)) > 1:
        return part
    trees = [replace(tree, score=1) for tree in part.trees]
    return replace(part, trees=trees, base=[0, *_base(part)], link=Link.SOFTMAX, cutoff=0.0)
