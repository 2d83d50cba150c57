"""R's randomForest objects, as `predict.randomForest` reads them."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest.checks import check_count
from flashforest.readers.ensemble import Tree
from flashforest.readers.r.model import RModel, factor_split, mask_bits, votes
from flashforest.readers.r.rds_values import RValue

_TERMINAL = -1


def read_model(model: RValue) -> RModel:
    """The trees and settings of an object of class randomForest."""
    [kind] = model["type"].texts
    if kind not in ("classification", "regression"):
        raise FlashforestError(f"an {kind} randomForest predicts nothing; train it with a response")
    forest = model["forest"]
    if not forest:
        raise FlashforestError("it holds no trees; train it with keep.forest=TRUE")
    names = _feature_names(model)
    level_counts = forest["ncat"].numbers
    if len(names) != len(level_counts):
        raise FlashforestError(f"it names {len(names)} features but has {len(level_counts)}")

    classes = model["classes"].texts if kind == "classification" else []
    cutoff = forest["cutoff"].numbers if classes else np.ones(1)
    if not (cutoff > 0).all():
        raise FlashforestError("its cutoff is not positive for each class")
    # corr.bias=TRUE fits a straight line to the forest's predictions.
    base, slope = model["coefs"].numbers if model["coefs"] and not classes else (0.0, 1.0)
    made_up = names == [str(number + 1) for number in range(len(names))]
    return RModel(
        package="randomForest",
        trees=_trees(forest, level_counts, len(classes), slope),
        features=len(names) if made_up else names,
        levels={at: each.texts for at, each in enumerate(forest["xlevels"].items) if each.texts},
        highest_codes={at: int(count) for at, count in enumerate(level_counts) if count != 1},
        classes=classes,
        class_weights=() if len(set(cutoff)) == 1 else (1 / cutoff).tolist(),
        base=base,
    )


def _feature_names(model: RValue) -> list[str]:
    importance = model["importance"]
    labels = importance.attribute("dimnames").items or [importance.attribute("names")]
    names = labels[0].texts
    if "randomForest.formula" in model.attribute("class").texts:
        columns = {value.symbol for _, value in model["terms"].attribute("variables").pairs}
        for name in names:
            if name not in columns:
                raise FlashforestError(
                    f"the formula computes the term {name}; make it a column of the data, "
                    "and compute it in the firmware"
                )
    return names


def _trees(
    forest: RValue, level_counts: NDArray[np.float64], classes: int, slope: float
) -> list[Tree]:
    count, room = int(forest["ntree"].numbers[0]), int(forest["nrnodes"].numbers[0])
    check_count(count, limits.MAX_TREES, "trees")
    sizes = forest["ndbigtree"].numbers[:count]
    if len(sizes) < count or not ((sizes > 0) & (sizes <= room)).all():
        raise FlashforestError("its tree sizes (ndbigtree) do not match its trees")

    def table(name: str, *shape: int) -> NDArray[np.float64]:
        return forest[name].numbers.reshape(-1, *shape, room)

    if forest["treemap"]:
        left, right = table("treemap", 2).swapaxes(0, 1)
    else:
        left, right = table("leftDaughter"), table("rightDaughter")
    status, feature = table("nodestatus"), table("bestvar")
    split, prediction = table("xbestsplit"), table("nodepred")

    trees = []
    for index, size in enumerate(sizes.astype(int)):
        at = np.s_[index, :size]
        is_split = status[at] != _TERMINAL
        if not (left[at][is_split] >= 1).all():
            raise FlashforestError(f"tree {index}: a split has no left child")
        tested = np.where(is_split, feature[at] - 1, 0).astype(np.intp)
        levels = level_counts.take(tested, mode="clip")
        # A set bit goes left.
        intervals = {
            node: factor_split(mask_bits(split[index, node], int(levels[node])))
            for node in np.flatnonzero(is_split & (levels != 1)).tolist()
        }
        value = prediction[at]
        trees.append(
            Tree(
                feature=tested,
                threshold=split[at],
                left=np.where(is_split, left[at] - 1, -1),
                right=right[at] - 1,
                value=votes(value - 1, np.arange(classes)) if classes else value * slope,
                intervals=intervals,
            )
        )
    return trees
