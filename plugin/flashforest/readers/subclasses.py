"""Refuses a fitted object whose own code may predict something other than its trees do."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from flashforest.errors import FlashforestError

# Methods that a subclass may replace, since predicting never calls them.
_HARMLESS = re.compile(r"__\w+__|fit\w*|score|[gs]et_params|set_\w+_request|_more_tags|_repr_\w+")
_PREDICTING = ("predict", "predict_proba", "decision_function", "score_samples", "transform")


def library_class(value: Any, package: str) -> type | None:
    """The nearest class of `package` that `value` is an instance of, and predicts as."""
    lineage = type(value).__mro__
    own = next((each for each in lineage if each.__module__.startswith(f"{package}.")), None)
    if own is None:
        return None
    for added in (each for each in lineage if each not in own.__mro__):
        for name in vars(added):
            inherited = getattr(own, name, None)
            is_code = callable(inherited) or isinstance(inherited, property)
            if is_code and not _HARMLESS.fullmatch(name):
                raise FlashforestError(
                    f"{added.__name__} overrides {name} of {own.__name__}, "
                    "so its predictions may not be those of its trees"
                )
    return own


def check_methods(name: str, state: Any) -> None:
    """Refuse an object whose attributes, in `state`, hide one of its class's methods."""
    for method in _PREDICTING:
        if isinstance(state, Mapping) and state.get(method) is not None:
            raise FlashforestError(f"this {name} has had its {method} replaced")
