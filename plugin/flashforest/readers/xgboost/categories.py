"""The categories of an XGBoost model's data frame. Enter at `recorded_names` and `stated_names`."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from flashforest.forest.reading import KeyNeeded, Reading

# By a category column's type. UBJSON stores these as signed numbers.
_UNSIGNED_BITS = {10: 8, 12: 16, 14: 32, 16: 64}


def unrecorded_columns(learner: Mapping[str, Any], version: tuple[int, ...]) -> dict[str, int]:
    """By name, the places of the `category` columns of a file from before XGBoost saved those."""
    typed = zip(learner.get("feature_names", ()), learner.get("feature_types", ()), strict=False)
    return {name: at for at, (name, kind) in enumerate(typed) if kind == "c" and version < (3, 1)}


def stated_names(columns: Mapping[str, int], reading: Reading) -> dict[int, list[Any]]:
    stated = reading.levels_of(columns)
    for name in columns:
        if name not in stated and reading.categories != "codes":
            raise KeyNeeded(
                f"before 3.1, XGBoost did not save the categories of {name}, so the firmware must "
                "pass its cat.codes unless `levels` lists them",
                "categories",
                ["codes"],
            )
    return {columns[name]: levels for name, levels in stated.items()}


def recorded_names(model: Mapping[str, Any], version: tuple[int, ...]) -> dict[int, list[Any]]:
    """By feature, the categories of a DataFrame's column, which XGBoost records since 3.1."""
    names = {}
    for feature, column in enumerate(model.get("cats", {}).get("enc", ())):
        names[feature] = list(column["values"])
        if bits := _UNSIGNED_BITS.get(column.get("type")):
            names[feature] = [int(value) % 2**bits for value in column["values"]]
        if "offsets" in column:
            text = np.fromiter(column["values"], np.int64).astype(np.uint8).tobytes()
            # XGBoost 3.1 and 3.2 count characters here but store bytes, which garbles accents.
            is_intact = version >= (3, 4) or text.isascii()
            spans = pairwise(sorted(column["offsets"]) if is_intact else ())
            names[feature] = [text[start:end].decode() for start, end in spans]
    return names
