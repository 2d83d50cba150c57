"""Which columns a feature selector keeps. Most save only their scores. Enter at `support`."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest.checks import check_count
from flashforest.readers.containers import pickled_boosters
from flashforest.readers.containers.live import as_saved
from flashforest.readers.containers.saved import Saved
from flashforest.readers.sklearn.fields import describe, input_count
from flashforest.readers.sklearn.forests import single_trees

#: By selector, its `mode` in GenericUnivariateSelect and its own name for the parameter.
_UNIVARIATE = {
    "SelectKBest": ("k_best", "k"),
    "SelectPercentile": ("percentile", "percentile"),
    "SelectFpr": ("fpr", "alpha"),
    "SelectFdr": ("fdr", "alpha"),
    "SelectFwe": ("fwe", "alpha"),
}
SELECTORS = (
    *(*_UNIVARIATE, "GenericUnivariateSelect", "VarianceThreshold", "SelectFromModel"),
    *("RFE", "RFECV", "SequentialFeatureSelector"),
)
_THRESHOLD = re.compile(r"\s*(?:(.*)\*)?\s*(mean|median)\s*")
# A model with an L1 penalty keeps every coefficient above this.
_LEAST_COEFFICIENT = 1e-5


def support(selector: Saved) -> NDArray[np.bool_]:
    if selector.name in _UNIVARIATE:
        mode, key = _UNIVARIATE[selector.name]
        return _univariate(selector, mode, key)
    if selector.name == "GenericUnivariateSelect":
        return _univariate(selector, selector.field("mode", str), "param")
    if selector.name == "VarianceThreshold":
        return selector.numbers("variances_") > selector.field("threshold", float)
    if selector.name == "SelectFromModel":
        return _most_important(selector)
    return selector.numbers("support_").astype(np.bool_)


def _univariate(selector: Saved, mode: str, key: str) -> NDArray[np.bool_]:
    scores = selector.numbers("scores_")
    scores = scores if scores.dtype.kind == "f" else scores.astype(np.float64)
    scores, count = np.where(np.isnan(scores), np.finfo(scores.dtype).min, scores), len(scores)
    if isinstance(selector.get(key), str):  # "all"
        return np.ones(count, np.bool_)
    limit = selector.field(key, float)
    if mode == "k_best":
        # Among equals, the later column wins.
        return np.argsort(np.argsort(scores, kind="stable")) >= count - limit
    if mode == "percentile":
        edge = np.percentile(scores, 100 - limit)
        room = int(count * limit / 100) - np.count_nonzero(scores > edge)
        on_edge = np.isin(np.arange(count), np.flatnonzero(scores == edge)[:room])
        return np.asarray((scores > edge) | on_edge)
    chances = selector.numbers("pvalues_")
    if mode == "fdr":
        rising = np.sort(chances)
        passed = rising[rising <= limit / count * np.arange(1, count + 1)]
        return np.asarray(chances <= passed.max(initial=-1))
    return chances < (limit if mode == "fpr" else limit / count)


def ranking_model(selector: Saved) -> Saved:
    fitted = selector.get("estimator_")
    return as_saved(selector.get("estimator") if fitted is None else fitted)


def _most_important(selector: Saved) -> NDArray[np.bool_]:
    model = ranking_model(selector)
    scores, threshold = importances(selector), selector.get("threshold")
    if threshold is None:
        threshold = _LEAST_COEFFICIENT if _has_l1_penalty(model) else "mean"
    elif not isinstance(threshold, str):
        threshold = selector.field("threshold", float)
    if isinstance(threshold, str):
        factor, middle = _THRESHOLD.findall(threshold[:100])[0]
        threshold = float(factor or 1) * (np.mean if middle == "mean" else np.median)(scores)
    kept = ~(scores < threshold)
    if selector.get("max_features") is not None:
        key = "max_features_" if selector.get("max_features_") else "max_features"
        kept &= np.argsort(np.argsort(-scores, kind="stable")) < selector.field(key, int)
    return np.asarray(kept)


def _has_l1_penalty(model: Saved) -> bool:
    penalty = model.get("penalty")
    ratio = model.get("l1_ratio_" if model.name.endswith("CV") else "l1_ratio")
    mixes = model.name.startswith(("ElasticNet", "LogisticRegression"))
    if mixes and isinstance(ratio, int | float | np.ndarray) and np.all(np.equal(ratio, 1)):
        return True
    return "Lasso" in model.name or (isinstance(penalty, str) and penalty == "l1")


def importances(selector: Saved) -> NDArray[Any]:
    """The scores by which SelectFromModel ranks the columns."""
    model, getter = ranking_model(selector), selector.get("importance_getter")
    is_usual = isinstance(getter, str) and getter in ("auto", "coef_", "feature_importances_")
    if is_usual and model.package in ("xgboost", "lightgbm"):
        return pickled_boosters.importances(model)
    if is_usual and model.get("coef_") is not None:
        weights, order = model.numbers("coef_"), selector.field("norm_order", float)
        return abs(weights) if weights.ndim == 1 else np.linalg.norm(weights, order, axis=0)
    if is_usual and re.match("(DecisionTree|ExtraTree|RandomForest|GradientBoosting)", model.name):
        return _impurity_decrease(describe(model))
    raise FlashforestError(
        f"SelectFromModel is not supported with this {model.name} or importance_getter; put "
        "ColumnTransformer([('kept', 'passthrough', selector.get_support())]) in its place"
    )


def _impurity_decrease(model: Saved) -> NDArray[np.float64]:
    count = input_count(model)
    trees = [describe(each.get("tree_")).field("nodes", np.ndarray) for each in single_trees(model)]
    check_count(sum(map(len, trees)) + len(trees) * count, 10 * limits.MAX_NODES, "nodes")
    total = np.zeros(count)
    for nodes in trees:
        mass = nodes["weighted_n_node_samples"] * nodes["impurity"]
        is_split = nodes["left_child"] >= 0
        splits = nodes[is_split]
        gain = mass[is_split] - mass[splits["left_child"]] - mass[splits["right_child"]]
        gains = np.zeros(count)
        np.add.at(gains, splits["feature"], gain)
        # A forest gives each tree the same say, and boosting does not.
        is_boosted = model.name.startswith("Gradient")
        total += gains / (nodes["weighted_n_node_samples"][0] if is_boosted else gains.sum() or 1)
    return np.asarray(total / (total.sum() or 1))
