"""Checked access to what a scikit-learn object holds, whether it is fitted here or saved."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest.checks import check_count
from flashforest.readers.containers.saved import Saved
from flashforest.readers.subclasses import check_methods, library_class
from flashforest.support.wording import printable


def describe(value: Any) -> Saved:
    """A scikit-learn object as `Saved`. Anything else, or anything altered, is refused by name."""
    saved = value if isinstance(value, Saved) else _describe_object(value)
    if saved.package != "sklearn":
        raise FlashforestError(f"{printable(saved.origin)} is not supported")
    check_methods(saved.name, saved.state)
    return saved


def _describe_object(value: Any) -> Saved:
    own = library_class(value, "sklearn")
    if own is None or own.__module__ == "sklearn.base":
        return Saved(f"{type(value).__module__}.{type(value).__name__}")
    state = vars(value) if hasattr(value, "__dict__") else value.__getstate__()
    version = sys.modules["sklearn"].__version__
    return Saved(f"{own.__module__}.{own.__name__}", state={**state, "_sklearn_version": version})


def library_version(model: Saved) -> tuple[int, int]:
    """The major and minor version of the scikit-learn that a model came from."""
    major, minor = re.findall(r"\d{1,4}", model.field("_sklearn_version", str)[:20])[:2]
    return int(major), int(minor)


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
