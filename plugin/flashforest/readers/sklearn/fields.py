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
from flashforest.forest_checks import check_count
from flashforest.readers.saved import Saved, printable

# Methods that a subclass may replace, since predicting never calls them.
_HARMLESS = re.compile(r"__\w+__|fit\w*|score|[gs]et_params|set_\w+_request|_more_tags|_repr_\w+")


def describe(value: Any) -> Saved:
    """A scikit-learn object as `Saved`. Anything else, or anything altered, is refused by name."""
    saved = value if isinstance(value, Saved) else _describe_object(value)
    if saved.package != "sklearn":
        raise FlashforestError(f"{printable(saved.origin)} is not supported inside a model")
    for method in ("predict", "predict_proba", "decision_function", "score_samples", "transform"):
        if saved.get(method) is not None:
            raise FlashforestError(f"this {saved.name} has had its {method} replaced")
    return saved


def _describe_object(value: Any) -> Saved:
    lineage = type(value).__mro__
    own = next((each for each in lineage if each.__module__.startswith("sklearn.")), None)
    if own is None or own.__module__ == "sklearn.base":
        return Saved(f"{lineage[0].__module__}.{lineage[0].__name__}")
    for added in (each for each in lineage if each not in own.__mro__):
        for name in vars(added):
            inherited = getattr(own, name, None)
            is_code = callable(inherited) or isinstance(inherited, property)
            if is_code and not _HARMLESS.fullmatch(name):
                raise FlashforestError(
                    f"{added.__name__} overrides {name} of {own.__name__}, "
                    "so its predictions may not be those of its trees"
                )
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
