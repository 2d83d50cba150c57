"""GradientBoosting and HistGradientBoosting."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import Link, Task
from flashforest.forest.checks import check_count
from flashforest.forest.thresholds import Precision, below
from flashforest.readers.containers.saved import Saved, plain_values
from flashforest.readers.ensemble import CERTAIN, Ensemble, Tree
from flashforest.readers.sklearn.categories import (
    Categories,
    categorical_flags,
    encoder_levels,
    text_levels,
)
from flashforest.readers.sklearn.fields import describe, input_count, library_version, node_arrays
from flashforest.readers.sklearn.forests import read_trees
from flashforest.support.wording import printable

#: By a classifier's loss class, under all the names that it has had: the link, and the factor
#: that scores take before it.
_CLASS_LINKS = {
    "HalfBinomialLoss": (Link.LOGISTIC, 1.0),
    "BinomialDeviance": (Link.LOGISTIC, 1.0),
    "BinaryCrossEntropy": (Link.LOGISTIC, 1.0),
    "CategoricalCrossEntropy": (Link.SOFTMAX, 1.0),
    "ExponentialLoss": (Link.LOGISTIC, 2.0),
    "HalfMultinomialLoss": (Link.SOFTMAX, 1.0),
    "MultinomialDeviance": (Link.SOFTMAX, 1.0),
}
_VALUE_LINKS = {"IdentityLink": Link.IDENTITY, "LogLink": Link.EXP, "LogitLink": Link.LOGISTIC}
_NODE_FIELDS = {
    *("left", "right", "feature_idx", "num_threshold", "missing_go_to_left", "value", "is_leaf"),
    *("is_categorical", "bitset_idx", "count", "gain", "depth", "bin_threshold"),
}
_MOST_CODES = 256


def gradient_boosting(model: Saved) -> Ensemble:
    score_count = model.field("estimators_", np.ndarray).shape[1]
    rate = model.field("learning_rate", float)
    link, factor, labels, cutoff = Link.IDENTITY, 1.0, [], 0.0
    if model.name.endswith("Classifier"):
        link, factor = _class_link(model)
        labels = plain_values(model.get("classes_"), "class label")
        # A score of exactly 0 is the second class's, except under the old log loss.
        if loss_of(model).name != "BinomialDeviance" and link is Link.LOGISTIC:
            cutoff = math.nextafter(0.0, -math.inf)
    trees = [
        replace(tree, value=np.asarray(tree.value)[:, 0, 0] * rate * factor, score=at % score_count)
        for at, tree in enumerate(read_trees(model))
    ]
    return Ensemble(
        trees,
        task=Task.CLASSIFICATION if labels else Task.REGRESSION,
        precision=Precision.FLOAT32,
        features=input_count(model),
        base=_starting_scores(model, link, score_count),
        link=link,
        labels=labels,
        cutoff=cutoff,
    )


def loss_of(model: Saved) -> Saved:
    return describe(model.get("loss_" if model.get("_loss") is None else "_loss"))  # renamed in 1.1


def value_link(model: Saved) -> str:
    """The class name of a HistGradientBoostingRegressor's link. Before 1.1, a loss had none."""
    loss = loss_of(model)
    if library_version(model) < (1, 1):
        return "LogLink" if loss.name == "Poisson" else "IdentityLink"
    return describe(loss.get("link")).name


def baseline(model: Saved) -> NDArray[np.float64]:
    is_one_number = isinstance(model.get("_baseline_prediction"), float | np.floating)  # before 1.1
    return np.ravel(
        model.field("_baseline_prediction", float)
        if is_one_number
        else model.numbers("_baseline_prediction")
    )


def _class_link(model: Saved) -> tuple[Link, float]:
    loss = loss_of(model).name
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


def histogram_boosting(model: Saved) -> Ensemble:
    feature_count = input_count(model)
    base = baseline(model)
    factor, labels = 1.0, []
    if model.name.endswith("Classifier"):
        link, factor = _class_link(model)
        labels = plain_values(model.get("classes_"), "class label")
    else:
        link_name = value_link(model)
        if link_name not in _VALUE_LINKS:
            raise FlashforestError(f"a loss with the link {link_name} is not supported")
        link = _VALUE_LINKS[link_name]
    trees = _histogram_trees(model, feature_count, len(base), factor)
    if len(labels) == 1:  # the library fits this as two classes, of which one never occurs
        trees, link, base = [CERTAIN], Link.IDENTITY, np.zeros(1)
    return Ensemble(
        trees,
        task=Task.CLASSIFICATION if labels else Task.REGRESSION,
        precision=Precision.FLOAT64,
        features=feature_count,
        base=base * factor,
        link=link,
        labels=labels,
        levels=text_levels(model),
        extents=_extents(model, feature_count),
    )


def _extents(model: Saved, feature_count: int) -> dict[int, float]:
    edges = describe(model.get("_bin_mapper")).field("bin_thresholds_", list)
    return {
        feature: float(np.ptp(each))
        for feature, each in zip(_columns(model, feature_count)[0].tolist(), edges, strict=True)
        if isinstance(each, np.ndarray) and each.dtype.kind == "f" and each.size
    }


def _histogram_trees(
    model: Saved, feature_count: int, score_count: int, factor: float
) -> list[Tree]:
    rounds = model.field("_predictors", list)
    check_count(len(rounds) * score_count, limits.MAX_TREES, "trees")
    if any(len(each) != score_count for each in rounds):
        raise model.damaged("_predictors")
    predictors = [describe(predictor) for each in rounds for predictor in each]
    columns, categories = _columns(model, feature_count)
    trees, weighed = [], 0
    for at, nodes in enumerate(node_arrays(predictors, _NODE_FIELDS)):
        is_split = nodes["is_leaf"] == 0
        column = np.where(is_split, nodes["feature_idx"], 0)
        if (column < 0).any():
            raise predictors[at].damaged("nodes")
        intervals = {}
        for node in np.flatnonzero(is_split & (nodes["is_categorical"] != 0)).tolist():
            words = predictors[at].numbers("raw_left_cat_bitsets")[nodes["bitset_idx"][node]]
            nan_left = bool(nodes["missing_go_to_left"][node])
            weighed += len(categories[column[node]].codes) + 1
            check_count(weighed, limits.MAX_NODES, "categories in splits")
            intervals[node] = categories[column[node]].bit_split(words, nan_left)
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


def _columns(model: Saved, feature_count: int) -> tuple[NDArray[Any], dict[int, Categories]]:
    """The feature that each of the trees' columns holds, and the categories by column."""
    if model.get("is_categorical_") is None:
        return np.arange(feature_count), {}
    is_categorical = categorical_flags(model)
    if levels := encoder_levels(model):
        # The encoder moves its features to the front.
        categories = dict(enumerate(map(Categories.of_levels, levels.values())))
        return np.argsort(~is_categorical, kind="stable"), categories
    # Before 1.4, inputs were the codes themselves, and a fraction was dropped.
    known = describe(model.get("_bin_mapper")).field("bin_thresholds_", list)
    categories = {}
    for column in np.flatnonzero(is_categorical).tolist():
        codes = np.array(plain_values(known[column][:_MOST_CODES], "category code"), np.float64)
        categories[column] = Categories(codes.astype(np.intp), codes, below(codes + 1))
    return np.arange(feature_count), categories
