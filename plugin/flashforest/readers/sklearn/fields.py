"""Checked access to what a scikit-learn object holds, whether it is fitted here or saved."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest.checks import check_count
from flashforest.readers.containers.live import as_saved
from flashforest.readers.containers.saved import Saved, plain_values
from flashforest.support.wording import printable


def describe(value: Any) -> Saved:
    """A scikit-learn object as `Saved`. Anything else, or anything altered, is refused by name."""
    saved = as_saved(value)
    if saved.package != "sklearn":
        raise FlashforestError(f"{printable(saved.origin)} is not supported")
    return saved


def library_version(model: Saved) -> tuple[int, ...]:
    """The version of the scikit-learn that a model came from."""
    return tuple(map(int, re.findall(r"\d{1,4}", model.field("_sklearn_version", str)[:20])[:3]))


def check_version(model: Saved) -> None:
    is_recorded = model.get("_sklearn_version") is not None
    if not is_recorded or not (0, 24) <= library_version(model) < (2, 0):
        version = printable(model.field("_sklearn_version", str)) if is_recorded else "before 0.18"
        raise FlashforestError(
            f"it comes from scikit-learn {version}; we read models from 0.24 and every 1.x, "
            "so train it again with one of those"
        )


def input_count(model: Saved) -> int:
    count = model.field("n_features_in_", int)
    check_count(count, limits.MAX_FEATURES, "features")
    return count


def input_names(model: Saved) -> list[str]:
    """The columns of the data frame that it was fitted on, if it was."""
    # The second is a ColumnTransformer's in 0.24.
    for key in ("feature_names_in_", "_feature_names_in"):
        if model.get(key) is not None:
            return [str(name) for name in plain_values(model.get(key), "feature name")]
    return []


def node_arrays(holders: Iterable[Saved], known: set[str]) -> list[NDArray[Any]]:
    """Each tree's table of nodes. A column that we do not know may change where an input goes."""
    tables: list[NDArray[Any]] = [holder.field("nodes", np.ndarray) for holder in holders]
    check_count(len(tables), limits.MAX_TREES, "trees")
    check_count(sum(table.size for table in tables), limits.MAX_NODES, "nodes")
    for dtype in {table.dtype for table in tables}:
        for name in sorted(set(dtype.names or ()) - known):
            raise FlashforestError(
                f"its nodes have the field '{printable(name)}', which is from a scikit-learn "
                "newer than we know; upgrade flashforest"
            )
    return tables
