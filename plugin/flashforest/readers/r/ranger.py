"""R's ranger objects, as `predict.ranger` reads them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest.checks import check_count
from flashforest.forest.reading import KeyNeeded, Reading, ReadingError
from flashforest.readers.ensemble import Tree
from flashforest.readers.intervals import Intervals
from flashforest.readers.r.model import MOST_LEVELS, RModel, factor_split, mask_bits, votes
from flashforest.readers.r.rds_values import Kind, RValue
from flashforest.support.wording import listing

_VOTES, _SHARES, _VALUES = "Classification", "Probability estimation", "Regression"
_FACTOR_MODE = "respect.unordered.factors"


def read_model(model: RValue, call: RValue, reading: Reading) -> RModel:
    """The trees and settings of an object of class ranger, which `call` has trained."""
    forest = model["forest"]
    _check_supported(forest)
    [kind] = forest["treetype"].texts
    names = forest["independent.variable.names"].texts
    is_number = forest["is.ordered"].numbers != 0
    if len(names) != len(is_number):
        raise FlashforestError(f"it names {len(names)} features but has {len(is_number)}")

    stored = {at: each.texts for at, each in enumerate(forest["covariate.levels"].items) if each}
    levels = stored | _coded_levels(
        call, {names[at]: (at, each) for at, each in stored.items() if is_number[at]}, reading
    )
    places = {at: _places(levels[at], stored[at]) for at in stored if levels[at] != stored[at]}
    class_values = np.empty(0) if kind == _VALUES else forest["class.values"].numbers
    # ranger began to predict for NA in the release that began to record max.depth.
    takes_nan = bool(model["max.depth"])

    parts = [forest[name].items for name in ("child.nodeIDs", "split.varIDs", "split.values")]
    check_count(len(parts[0]), limits.MAX_TREES, "trees")
    if any(len(part) != forest["num.trees"].numbers[0] for part in parts):
        raise FlashforestError("its lists of trees are not as long as num.trees says")
    shares = forest["terminal.class.counts"].items
    trees = []
    for index, (children, variables, splits) in enumerate(zip(*parts, strict=True)):
        left, right, *default = (side.numbers for side in children.items)
        feature, split = variables.numbers, splits.numbers
        is_split = (left != 0) | (right != 0)
        value: NDArray[Any] = split
        if kind == _VOTES:
            value = votes(split, np.sort(class_values))
        elif kind == _SHARES:
            value = _shares(shares[index], is_split, class_values)
        intervals = _factor_splits(np.where(is_split, feature, -1), split, is_number, places)
        nan_left = np.full(len(left), takes_nan)
        if default:
            nan_left = (default[0] == 0) | (default[0] == left)
        for node, by_level in intervals.items():
            if takes_nan and not is_number[int(feature[node])]:
                nan_left[node] = by_level.first_left  # In a mask, NA picks the first level's bit.
        trees.append(
            Tree(
                feature=feature,
                threshold=split,
                left=np.where(is_split, left, -1),
                right=right,
                value=value,
                nan_left=nan_left,
                intervals=intervals,
            )
        )
    highest = dict.fromkeys(np.flatnonzero(~is_number).tolist(), MOST_LEVELS)
    return RModel(
        package="ranger",
        trees=trees,
        features=names,
        levels=levels,
        highest_codes=highest | {at: len(levels[at]) for at in places},
        classes=_classes(forest["levels"].texts, np.sort(class_values)),
        takes_nan=takes_nan,
        thresholds_from_data=model["splitrule"].texts != ["extratrees"],
    )


def _check_supported(forest: RValue) -> None:
    if not forest:
        raise FlashforestError("it holds no trees; train it with write.forest=TRUE")
    if forest["treetype"].texts[0] not in (_VOTES, _SHARES, _VALUES):
        raise FlashforestError(
            f"a ranger forest of type {forest['treetype'].texts[0]} is not supported; "
            f"expected {_VOTES}, {_SHARES} or {_VALUES}"
        )
    if forest["dependent.varID"]:
        raise FlashforestError("a ranger older than 0.11.5 grew this forest; train it again")
    if forest["snp.order"]:
        raise FlashforestError("forests of GWA data (snp.order) are not supported")


def _classes(levels: list[str], values: NDArray[np.float64]) -> list[str]:
    if not levels:
        return [np.format_float_positional(value, trim="-") for value in values]
    if not np.isin(values, np.arange(len(levels)) + 1).all():
        raise FlashforestError("its class.values do not match its levels")
    return [levels[int(value) - 1] for value in values]


def _shares(
    counts: RValue, is_split: NDArray[np.bool_], class_values: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Each leaf's class shares, which ranger lists in the order in which it met the classes."""
    check_count(len(is_split) * len(class_values), limits.MAX_LEAF_VALUES, "leaf values")
    shares = np.zeros((len(is_split), len(class_values)))
    nodes = counts.items
    shares[~is_split] = [nodes[node].numbers for node in np.flatnonzero(~is_split)]
    return shares[:, np.argsort(class_values)]


def _coded_levels(
    call: RValue, factors: dict[str, tuple[int, list[str]]], reading: Reading
) -> dict[int, list[str]]:
    """The levels in the order of their codes, where ranger's own order may be another.

    The mode "order" stores levels ranked by the response, and forgets the data's own order.
    """
    stated = reading.levels_of(factors)
    if reading.levels == "sorted":
        stated = {name: _default_order(stored) for name, (_, stored) in factors.items()}
    for name, (_, stored) in factors.items():
        if name not in stated and _may_rank_levels(call):
            raise KeyNeeded(
                f'with {_FACTOR_MODE}="order", ranger does not save the order of the levels of '
                f"{name}, which gives their codes",
                "levels",
                ["sorted", f"{{{name}: [{listing(_default_order(stored))}]}}"],
            )
        if sorted(stated.get(name, stored)) != sorted(stored):
            raise ReadingError(f"`levels` must list each of {listing(stored)} for {name}", "levels")
    return {factors[name][0]: listed for name, listed in stated.items()}


def _default_order(levels: list[str]) -> list[str]:
    """As `factor()` sorts numbers or words."""
    try:
        return sorted(levels, key=float)
    except ValueError:
        return sorted(levels, key=lambda level: (level.casefold(), level.swapcase()))


def _may_rank_levels(call: RValue) -> bool:
    # R matches an argument by any unambiguous start of its name.
    given = [value for tag, value in call.pairs if tag and _FACTOR_MODE.startswith(tag)]
    if not given:
        return not call or any(value.symbol == "..." for _, value in call.pairs)
    if given[0].kind == Kind.LOGICAL:
        return bool(given[0].numbers[0])
    return given[0].texts in ([], ["order"])


def _places(coded: list[str], stored: list[str]) -> NDArray[np.float64]:
    """The number that ranger compares for each code, and for a level that it has not seen."""
    place = {level: number for number, level in enumerate(stored, 1)}
    return np.array([*(place[level] for level in coded), np.inf])


def _factor_splits(
    feature: NDArray[np.float64],
    split: NDArray[np.float64],
    is_number: NDArray[np.bool_],
    places: Mapping[int, NDArray[np.float64]],
) -> dict[int, Intervals]:
    factors = [*np.flatnonzero(~is_number), *places]
    splits = {}
    for node in np.flatnonzero(np.isin(feature, factors)).tolist():
        place = places.get(int(feature[node]))
        # In a mask, a set bit goes right.
        goes_left = ~mask_bits(split[node], 64) if place is None else place <= split[node]
        splits[node] = factor_split(goes_left)
    return splits
