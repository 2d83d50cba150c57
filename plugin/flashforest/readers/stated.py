"""Applies the keys of `Reading` that mean the same for every library. Enter at `as_stated`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from flashforest.forest import Forest, Task
from flashforest.forest.checks import check_forest
from flashforest.forest.reading import KeyNeeded, Reading, ReadingError
from flashforest.forest.thresholds import Precision, find_cuts
from flashforest.readers.assemble import assemble
from flashforest.readers.columns import Column, Lookup, rewired
from flashforest.readers.ensemble import Ensemble
from flashforest.support.wording import listing

_FOR_EVERY_LIBRARY = frozenset(("labels", "fitted_on", "sparse", "categories"))


def as_stated(model: Ensemble | Forest, reading: Reading) -> Forest:
    """The forest of what a reader found, unless a key is missing or would have no effect."""
    taken = (
        model.keys | _FOR_EVERY_LIBRARY if isinstance(model, Ensemble) else {"labels", "fitted_on"}
    )
    for key, value in vars(reading).items():
        if value is not None and key not in taken:
            raise ReadingError(f"`{key}` does not apply to this kind of model; remove it", key)
    if isinstance(model, Ensemble):
        if reading.fitted_on == "float32":
            model = replace(model, precision=Precision.FLOAT32)
        model = assemble(_with_categories(model, reading))
    elif reading.fitted_on == "float32" and model.double_threshold is not None:
        cuts = find_cuts(model.feature, model.double_threshold, Precision.FLOAT32)
        model = replace(model, **cuts._asdict(), fine_features=())
    if reading.labels is not None:
        count = len(model.labels) if model.task is Task.CLASSIFICATION else 0
        if not 0 < len(set(reading.labels)) == len(reading.labels) == count:
            raise ReadingError(f"`labels` must name each of its {count} classes once", "labels")
        model = replace(model, labels=tuple(np.array(reading.labels, object).tolist()))
        check_forest(model)
    return model


def codes_of_values(ensemble: Ensemble) -> dict[int, Lookup]:
    """By feature, where categories are numbers other than their codes, the code of each."""
    lookups = {}
    for feature, levels in ensemble.levels.items():
        codes = range(ensemble.first_code, ensemble.first_code + len(levels))
        if (values := _numbers(levels)) and values != list(codes):
            lookups[feature] = Lookup(dict(zip(values, codes, strict=True)), other=math.nan)
    return lookups


def _numbers(levels: Sequence[Any]) -> list[float]:
    try:
        values = [float(level) for level in levels]
    except (TypeError, ValueError):
        return []
    return values if len(set(filter(math.isfinite, values))) == len(values) else []


def _with_categories(ensemble: Ensemble, reading: Reading) -> Ensemble:
    if reading.categories == "codes" and not (ensemble.levels or "levels" in ensemble.keys):
        raise ReadingError(
            "this model takes its categories as they were in training; remove `categories`",
            "categories",
        )
    lookups = codes_of_values(ensemble)
    if not lookups or reading.categories == "codes":
        return ensemble
    if reading.categories is None:
        feature = min(lookups)
        raise KeyNeeded(
            f"the categories of {ensemble.feature_names[feature]} are the numbers "
            f"{listing(list(map(str, ensemble.levels[feature])), most=5)}, and the firmware could "
            f"pass those or their codes from {ensemble.first_code}",
            "categories",
            ["values", "codes"],
        )
    count = ensemble.feature_count
    columns = [Column(at, [lookups[at]] if at in lookups else []) for at in range(count)]
    return replace(rewired(ensemble, columns, count), features=ensemble.features)
