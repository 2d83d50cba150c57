"""LightGBM's `.txt` files, and the same text in a pickle. It needs no LightGBM."""

from __future__ import annotations

import re
from collections.abc import Mapping
from math import nextafter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import Link, Task
from flashforest.forest.checks import check_count
from flashforest.forest.reading import Reading
from flashforest.forest.thresholds import Precision
from flashforest.readers.ensemble import CERTAIN, Ensemble, Tree, named_features
from flashforest.readers.intervals import Intervals
from flashforest.readers.lightgbm.categories import category_names

_LINKS = {
    "regression": Link.IDENTITY,
    "regression_l1": Link.IDENTITY,
    "huber": Link.IDENTITY,
    "fair": Link.IDENTITY,
    "quantile": Link.IDENTITY,
    "mape": Link.IDENTITY,
    "lambdarank": Link.IDENTITY,
    "rank_xendcg": Link.IDENTITY,
    "poisson": Link.EXP,
    "gamma": Link.EXP,
    "tweedie": Link.EXP,
    "cross_entropy": Link.LOGISTIC,
    "binary": Link.LOGISTIC,
    "multiclassova": Link.LOGISTIC,
    "multiclass": Link.SOFTMAX,
}
_VERSIONS = ("v2", "v3", "v4")

# The bits of a node's decision_type.
_CATEGORICAL, _DEFAULT_LEFT, _MISSING = 1, 2, 12
_ZERO_IS_MISSING, _NAN_IS_MISSING = 4, 8

# LightGBM reads every input from -_NEAR_ZERO to _NEAR_ZERO as 0.
_NEAR_ZERO = float(np.float32(1e-35))
# It rounds a category towards zero, so -0.5 is category 0.
_ABOVE_MINUS_ONE = nextafter(-1.0, 0.0)


def read(path: Path, reading: Reading) -> Ensemble:
    """The model in a file that `save_model` wrote."""
    return from_text(path.read_text(encoding="utf-8-sig"))


def from_text(
    text: str, settings: Mapping[str, Any] | None = None, best_iteration: int = 0
) -> Ensemble:
    """A saved Booster, and the attributes of any estimator around it.

    A pickled Booster holds every tree, so it comes with its `best_iteration`.
    """
    header, blocks, tail = _sections(text)
    objective, sigmoid = _objective(header)
    if (
        header["version"] == "v2"
        and "average_output" in header
        and _LINKS[objective] is not Link.IDENTITY
    ):
        raise FlashforestError(
            "LightGBM 2.2 or earlier wrote this random forest, and its file does not say whether "
            "the leaves are scores or results; train it again with 2.3 or later"
        )
    if settings and settings.get("_other_params", {}).get("pred_early_stop"):
        raise FlashforestError("pred_early_stop is not supported; switch it off")
    scores = int(header.get("num_tree_per_iteration", header["num_class"]))
    check_count(scores, limits.MAX_CLASSES, "classes")
    if scores != int(header["num_class"]):
        raise FlashforestError("num_class and num_tree_per_iteration disagree")
    if len(blocks) % scores:
        raise FlashforestError(f"its {len(blocks)} trees do not divide among {scores} classes")
    if best_iteration > 0:
        blocks = blocks[: best_iteration * scores]
    names = header["feature_names"].split(" ")
    if len(names) != int(header["max_feature_idx"]) + 1:
        raise FlashforestError("feature_names and max_feature_idx disagree")

    ranges = header["feature_infos"].split(" ")
    features = named_features(names, "Column_")
    labels = _labels(objective, scores, settings)
    if len(labels) == 1:
        trees, link, divisor = [CERTAIN], Link.IDENTITY, 1
    else:
        trees = [_tree(block, index, scores, sigmoid) for index, block in enumerate(blocks)]
        link = _LINKS[objective]
        divisor = len(blocks) // scores if "average_output" in header else 1
    return Ensemble(
        trees,
        task=Task.CLASSIFICATION if labels else Task.REGRESSION,
        precision=Precision.FLOAT64,
        features=features,
        base=np.zeros(scores),
        divisor=divisor,
        link=link,
        labels=labels,
        levels=category_names(ranges, tail),
        extents={
            at: float(np.ptp(np.array(each.strip("[]").split(":"), np.float64)))
            for at, each in enumerate(ranges)
            if each.startswith("[")
        },
    )


def _sections(text: str) -> tuple[dict[str, str], list[str], str]:
    """The header's entries, the text of each tree, and what follows the trees."""
    if not re.match(r"\s*tree[ \t]*\n", text):
        raise FlashforestError("not a LightGBM model; write one with save_model()")
    body, _, tail = text.partition("\nend of trees")
    if not tail and not re.search(r"\nversion=v[3-9]", body):
        raise FlashforestError(
            "a LightGBM before 2.2 wrote it, or it is cut off; load it with 2.2 or later and "
            "save it again"
        )
    # The Python package adds the last entry, and the core library the one before it.
    if not re.search(r"\n(end of parameters|pandas_categorical:(null|\[.*\]))\s*\Z", tail):
        raise FlashforestError("the file is cut off before its last line; save the model again")
    start, *blocks = body.split("\nTree=", limits.MAX_TREES + 1)
    header = _entries(start)
    if header.get("version") not in _VERSIONS:
        raise FlashforestError(
            f"its format version is {header.get('version')}, and {', '.join(_VERSIONS)} "
            "are supported; upgrade flashforest"
        )
    check_count(len(blocks), limits.MAX_TREES, "trees")
    if "tree_sizes" in header and len(header["tree_sizes"].split()) != len(blocks):
        raise FlashforestError(f"it has {len(blocks)} trees, which is not what tree_sizes lists")
    return header, blocks, tail


def _entries(block: str) -> dict[str, str]:
    lines = (line.partition("=") for line in block.split("\n"))
    return {key.strip(): value.strip(" \t") for key, _, value in lines}


def _objective(header: Mapping[str, str]) -> tuple[str, float]:
    """The objective's name, and the factor that it applies to scores before the link."""
    name, *words = header.get("objective", "custom").split()
    if name == "custom":
        raise FlashforestError("a custom objective is not supported; use a built-in one")
    if name not in _LINKS:
        raise FlashforestError(
            f"the objective {name!r} is not supported; expected one of {', '.join(_LINKS)}"
        )
    options = dict(word.partition(":")[::2] for word in words)
    if unknown := options.keys() - {"num_class", "sigmoid"}:
        option = "reg_sqrt" if "sqrt" in unknown else min(unknown)
        raise FlashforestError(f"the objective's option {option} is not supported")
    return name, float(options.get("sigmoid", 1))


def _labels(objective: str, scores: int, settings: Mapping[str, Any] | None) -> list[Any]:
    """The class labels, or none for a model that predicts numbers. A file records none."""
    if settings is None:
        classifies = objective in ("binary", "multiclass", "multiclassova")
        return list(range(max(scores, 2))) if classifies else []
    if settings.get("_classes") is None:
        return []
    if _LINKS[objective] not in (Link.LOGISTIC, Link.SOFTMAX):
        raise FlashforestError(
            f"a classifier with the objective {objective} gives no probabilities; use binary"
        )
    return list(settings["_classes"])


def _tree(block: str, index: int, scores: int, sigmoid: float) -> Tree:
    entries = _entries(block)
    if entries.get("is_linear", "0") != "0":
        raise FlashforestError(f"tree {index}: linear leaves (linear_tree) are not supported")

    def numbers(key: str, count: int, dtype: type = np.int64) -> NDArray[Any]:
        values: NDArray[Any] = np.array(entries.get(key, "").split(), dtype)
        if len(values) != count:
            raise FlashforestError(f"tree {index}: {key} has {len(values)} entries, not {count}")
        return values

    leaves = int(entries["num_leaves"])
    splits = leaves - 1
    leaf_value = numbers("leaf_value", leaves, np.float64)
    kind, written = numbers("decision_type", splits), numbers("threshold", splits, np.float64)
    if ((kind < 0) | (kind >= _MISSING)).any():
        raise FlashforestError(f"tree {index}: a decision_type is unknown; upgrade flashforest")

    threshold = np.where(abs(written) <= _NEAR_ZERO, _NEAR_ZERO, written)
    threshold[(written < 0) & (written >= -_NEAR_ZERO)] = nextafter(-_NEAR_ZERO, -1.0)
    categorical, missing = kind & _CATEGORICAL != 0, kind & _MISSING
    # Without a side of its own, NaN counts as 0. It is never a category.
    nan_left = np.where(missing, kind & _DEFAULT_LEFT != 0, written >= 0) & ~categorical

    intervals = {
        node: Intervals.up_to(threshold[node]).redirected(
            [-_NEAR_ZERO], [_NEAR_ZERO], nan_left[node]
        )
        for node in np.flatnonzero((missing == _ZERO_IS_MISSING) & ~categorical).tolist()
    }
    if categorical.any():
        bounds = numbers("cat_boundaries", int(entries["num_cat"]) + 1)
        words = numbers("cat_threshold", bounds[-1], np.uint32)
        intervals |= _category_splits(index, np.flatnonzero(categorical), written, bounds, words)

    def with_leaves(values: NDArray[Any], fill: int = 0) -> NDArray[Any]:
        return np.concatenate([values, np.full(leaves, fill, values.dtype)])

    def children(key: str) -> NDArray[Any]:
        child = numbers(key, splits)
        return with_leaves(np.where(child < 0, splits + ~child, child), -1)

    counts = f"{entries.get('internal_count', '')} {entries.get('leaf_count', '')}".split()
    return Tree(
        feature=with_leaves(numbers("split_feature", splits)),
        threshold=with_leaves(threshold),
        left=children("left_child"),
        right=children("right_child"),
        value=np.concatenate([np.zeros(splits), leaf_value * sigmoid]),
        nan_left=with_leaves(nan_left),
        count=np.array(counts, np.float64) if len(counts) == splits + leaves else 1.0,
        score=index % scores,
        intervals=intervals,
    )


def _category_splits(
    index: int,
    nodes: NDArray[Any],
    thresholds: NDArray[np.float64],
    bounds: NDArray[Any],
    words: NDArray[Any],
) -> dict[int, Intervals]:
    """A node's threshold numbers its own set of bits, and a set bit goes left."""
    if not np.array_equal(np.sort(thresholds[nodes]), np.arange(len(bounds) - 1)) or (
        np.diff(bounds, prepend=0).min() < 0
    ):
        raise FlashforestError(f"tree {index}: its sets of categories do not match its nodes")
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    sets = np.split(bits, 32 * bounds)[1:]
    return {
        node: Intervals.of_codes(
            np.flatnonzero(sets[int(thresholds[node])]), True, _ABOVE_MINUS_ONE
        )
        for node in nodes.tolist()
    }
