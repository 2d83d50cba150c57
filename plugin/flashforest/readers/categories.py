"""Records the names of categories, so that a header and a data file can use them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from flashforest.forest import Forest
from flashforest.forest_checks import check_forest


def with_categories(
    forest: Forest, names: Mapping[int, Sequence[Any]], first_code: int = 0
) -> Forest:
    """`forest` with the categories of some of its features, each list in the order of its codes."""
    categories = tuple(
        (forest.feature_names[feature], str(name), code)
        for feature, column in sorted(names.items())
        for code, name in enumerate(column, first_code)
    )
    if categories:
        forest = replace(forest, categories=categories)
        check_forest(forest)
    return forest
