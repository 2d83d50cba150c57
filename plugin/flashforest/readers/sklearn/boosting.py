"""GradientBoosting and HistGradientBoosting."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import Forest, Link, Task
from flashforest.forest_checks import check_count
from flashforest.readers.assemble import Tree, assemble
from flashforest.readers.intervals import Intervals
from flashforest.readers.saved import Saved, plain_values, printable
from flashforest.readers.sklearn.fields import describe, library_version, node_arrays
from flashforest.readers.sklearn.forests import read_trees
from flashforest.readers.thresholds import Precision, Transform, below

#: By a classifier's loss class, under its names before and since 1.4: the link, and the factor
#: that scores take before it.
_CLASS_LINKS = {
    "HalfBinomialLoss": (Link.LOGISTIC, 1.0),
    "BinomialDeviance": (Link.LOGISTIC, 1.0),
    "ExponentialLoss": (Link.LOGISTIC, 2.0),
    "HalfMultinomialLoss": (Link.SOFTMAX, 1.0),
    "MultinomialDeviance": (Link.SOFTMAX, 1.0),
}
_VALUE_LINKS = {"IdentityLink": Link.IDENTITY, "LogLink": Link.EXP, "LogitLink": Link.LOGISTIC}
_NODE_FIELDS = {
    *("left", "right", "feature_idx", "num_threshold", "missing_go_to_left", "value", "is_leaf"),
    *("is_categorical", "bitset_idx", "count", "gain", "depth", "bin_threshold"),
}
_MOST_CATEGORIES = 256


@dataclass(frozen=True)
class _Categories:
    """A feature's known categories: each one's bit in a split, and the inputs that mean it."""

    bits: NDArray[Any]
    lows: NDArray[np.float64]
    highs: NDArray[np.float64]


def gradient_boosting(model: Saved, transform: Transform | None) -> Forest:
    score_count = model.field("estimators_", np.ndarray).shape[1]
    rate = model.field("learning_rate", float)
    link, factor, labels, cutoff = Link.IDENTITY, 1.0, [], 0.0
    if model.name.endswith("Classifier"):
        link, factor = _class_link(model)
        labels = plain_values(model.get("classes_"), "class label")
        # A score of exactly 0 is the second class's, except under the old log loss.
        if describe(model.get("_loss")).name != "BinomialDeviance" and link is Link.LOGISTIC:
            cutoff = math.nextafter(0.0, -math.inf)
    trees = [
        replace(tree, value=np.asarray(tree.value)[:, 0, 0] * rate * factor, score=at % score_count)
        for at, tree in enumerate(read_trees(model))
    ]
    return assemble(
        trees,
        task=Task.CLASSIFICATION if labels else Task.REGRESSION,
        precision=Precision.FLOAT32,
        features=model.field("n_features_in_", int),
        base=_starting_scores(model, link, score_count),
        link=link,
        labels=labels,
        cutoff=cutoff,
        transform=transform,
    )


def _class_link(model: Saved) -> tuple[Link, float]:
    loss = describe(model.get("_loss")).name
    if loss not in _CLASS_LINKS:
        raise FlashforestError(f"the loss {loss} is not supported for a {model.name}")
    return _CLASS_LINKS[loss]


def _starting_scores(model: Saved, link: Link, score_count: int) -> list[float]:
    if isinstance(model.get("init_"), str):  # "zero"
        return [0.0] * score_count
    start = describe(model.get("init_"))
    if start.name == "DummyRegressor" and link is Link.IDENTITY:
        return [float(start.numbers("constant_").item())]
    if start.name != "DummyClassifier" or link is Link.IDENTITY:
        raise FlashforestError(
            f"init={start.name} is not supported; use the default, 'zero' or a Dummy estimator"
        )
    least = float(np.finfo(np.float32 if library_version(model) < (1, 8) else np.float64).eps)
    shares = np.clip(_dummy_shares(start), least, 1 - least).tolist()
    if link is Link.LOGISTIC:
        return [math.log(shares[1] / (1 - shares[1]))]
    logs = [math.log(share) for share in shares]
    middle = math.fsum(logs) / len(logs)
    return [each - middle for each in logs]


def _dummy_shares(dummy: Saved) -> NDArray[np.float64]:
    prior, strategy = dummy.numbers("class_prior_"), dummy.field("_strategy", str)
    check_count(prior.size, limits.MAX_CLASSES, "classes")
    if strategy == "prior":
        return prior.astype(np.float64)
    if strategy == "uniform":
        return np.full(len(prior), 1 / len(prior))
    if strategy == "most_frequent":
        return np.where(np.arange(len(prior)) == prior.argmax(), 1.0, 0.0)
    raise FlashforestError(
        f"init=DummyClassifier(strategy='{printable(strategy)}') is not supported"
    )


def histogram_boosting(model: Saved, transform: Transform | None) -> Forest:
    feature_count = model.field("n_features_in_", int)
    check_count(feature_count, limits.MAX_FEATURES, "features")
    base = model.numbers("_baseline_prediction").ravel()
    factor, labels = 1.0, []
    if model.name.endswith("Classifier"):
        link, factor = _class_link(model)
        labels = plain_values(model.get("classes_"), "class label")
    else:
        link_name = describe(describe(model.get("_loss")).get("link")).name
        if link_name not in _VALUE_LINKS:
            raise FlashforestError(f"a loss with the link {link_name} is not supported")
        link = _VALUE_LINKS[link_name]
    trees = _histogram_trees(model, feature_count, len(base), factor)
    if len(labels) == 1:  # the library fits this as two classes, of which one never occurs
        trees, link, base = [Tree([0], [0], [-1], [-1], [1.0])], Link.IDENTITY, np.zeros(1)
    forest = assemble(
        trees,
        task=Task.CLASSIFICATION if labels else Task.REGRESSION,
        precision=Precision.FLOAT64,
        features=feature_count,
        base=base * factor,
        link=link,
        labels=labels,
        transform=transform,
    )
    return replace(forest, categories=_text_levels(model, forest.feature_names))


def _histogram_trees(
    model: Saved, feature_count: int, score_count: int, factor: float
) -> list[Tree]:
    rounds = model.field("_predictors", list)
    check_count(len(rounds) * score_count, limits.MAX_TREES, "trees")
    if any(len(each) != score_count for each in rounds):
        raise model.damaged("_predictors")
    predictors = [describe(predictor) for each in rounds for predictor in each]
    columns, categories = _columns(model, feature_count)
    trees, tests = [], 0
    for at, nodes in enumerate(node_arrays(predictors, _NODE_FIELDS)):
        is_split = nodes["is_leaf"] == 0
        column = np.where(is_split, nodes["feature_idx"], 0)
        if (column < 0).any():
            raise predictors[at].damaged("nodes")
        intervals = {}
        for node in np.flatnonzero(is_split & (nodes["is_categorical"] != 0)).tolist():
            words = predictors[at].numbers("raw_left_cat_bitsets")[nodes["bitset_idx"][node]]
            nan_left = bool(nodes["missing_go_to_left"][node])
            intervals[node] = _category_split(categories[column[node]], words, nan_left)
            tests += len(intervals[node].edges) + 1
            check_count(tests, limits.MAX_NODES, "nodes")
        trees.append(
            Tree(
                feature=columns[column],
                threshold=nodes["num_threshold"],
                left=np.where(is_split, nodes["left"].astype(np.int64), -1),
                right=nodes["right"],
                value=nodes["value"] * factor,
                nan_left=nodes["missing_go_to_left"],
                count=nodes["count"],
                score=at % score_count,
                intervals=intervals,
            )
        )
    return trees


def _category_split(categories: _Categories, words: NDArray[Any], nan_left: bool) -> Intervals:
    """An unknown category counts as missing, so only those that go the other way are tested."""
    goes_left = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    apart = goes_left[categories.bits] != nan_left
    return Intervals.of_ranges(categories.lows[apart], categories.highs[apart], not nan_left)


def _columns(model: Saved, feature_count: int) -> tuple[NDArray[Any], dict[int, _Categories]]:
    """The feature that each of the trees' columns holds, and the categories by column."""
    if model.get("is_categorical_") is None:
        return np.arange(feature_count), {}
    is_categorical = model.numbers("is_categorical_").astype(np.bool_)
    if is_categorical.shape != (feature_count,):
        raise model.damaged("is_categorical_")
    categories = {}
    if model.get("_preprocessor") is None:
        # Before 1.4, inputs were the codes themselves, and a fraction was dropped.
        known = describe(model.get("_bin_mapper")).field("bin_thresholds_", list)
        for column in np.flatnonzero(is_categorical).tolist():
            codes = np.array(plain_values(known[column], "category code"), np.float64)
            categories[column] = _Categories(codes.astype(np.intp), codes, below(codes + 1))
        return np.arange(feature_count), categories
    # The model's own encoder numbers the categories, and moves their features to the front.
    for column, levels in enumerate(encoder_categories(model)):
        bits = np.arange(len(levels))
        inputs = np.array(bits if is_text(levels) else levels, np.float64)
        categories[column] = _Categories(bits, inputs, inputs)
    return np.argsort(~is_categorical, kind="stable"), categories


def encoder_categories(model: Saved) -> list[list[Any]]:
    """The categories that the model's own encoder knows, for each categorical feature."""
    _, encoder, _ = describe(model.get("_preprocessor")).field("transformers_", list)[0]
    listed = describe(encoder).field("categories_", list)
    count = np.count_nonzero(model.numbers("is_categorical_"))
    if len(listed) != count or any(len(each) > _MOST_CATEGORIES for each in listed):
        raise model.damaged("_preprocessor")
    # NaN comes last where it occurs, and is no category.
    return [[one for one in plain_values(each, "category name") if one == one] for each in listed]


def is_text(values: list[Any]) -> bool:
    """Whether the firmware passes these categories' positions, since it cannot pass themselves."""
    return not all(isinstance(value, int | float) for value in values)


def _text_levels(model: Saved, names: tuple[str, ...]) -> tuple[tuple[str, str, int], ...]:
    if model.get("_preprocessor") is None:
        return ()
    features = np.flatnonzero(model.numbers("is_categorical_")).tolist()
    return tuple(
        (names[feature], str(level), code)
        for feature, levels in zip(features, encoder_categories(model), strict=True)
        if is_text(levels)
        for code, level in enumerate(levels)
    )
