"""Finds the features of a LightGBM model that were a DataFrame's `category` columns.

LightGBM trains on such a column's codes. Its file lists each one's categories, in column order,
but does not say which features they belong to.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from flashforest.errors import FlashforestError


def category_names(ranges: Sequence[str], tail: str) -> dict[int, list[Any]]:
    """The categories by feature, from `feature_infos` and the text that follows the trees."""
    listed = json.loads(tail.partition("\npandas_categorical:")[2] or "null") or []
    if not listed:
        return {}
    needed = [_codes_needed(each) for each in ranges]
    # By default the categorical features are just the unordered `category` columns.
    declared = re.search(r"\n\[categorical_feature: ([0-9,]+)\]", tail)
    features = sorted(map(int, declared[1].split(","))) if declared else []
    if len(features) == len(listed) == len(_placed(listed, features, needed)):
        return dict(zip(features, listed, strict=True))

    earliest = _placed(listed, range(len(ranges)), needed)
    latest = _placed(listed[::-1], reversed(range(len(ranges))), needed)[::-1]
    names = {}
    for levels, first, last in zip(listed, earliest, latest, strict=True):
        if first == last:
            names[first] = levels
        elif not any(isinstance(each, str) for each in levels) and levels != [*range(len(levels))]:
            # Nothing would stop the firmware from passing these numbers in place of their codes.
            raise FlashforestError(
                f"it does not say which feature is the pandas category column of {levels[:3]}...; "
                "train on that column's plain numbers, and list it in categorical_feature if "
                "they have no order"
            )
    return names


def _codes_needed(seen: str) -> float:
    """How many categories a column needs to have had these values: `[low:high]`, or codes."""
    values = [] if seen == "none" else [float(each) for each in seen.strip("[]").split(":")]
    lowest = 0 if seen.startswith("[") else -1  # A list of codes has -1 for missing values.
    if not all(value >= lowest and value.is_integer() for value in values):
        return float("inf")
    return max(values, default=-1) + 1


def _placed(listed: list[list[Any]], features: Iterable[int], needed: list[float]) -> list[int]:
    """For each list of categories in turn, the next of `features` that it could belong to."""
    placed: list[int] = []
    for feature in features:
        if len(placed) < len(listed) and needed[feature] <= len(listed[len(placed)]):
            placed.append(feature)
    return placed
