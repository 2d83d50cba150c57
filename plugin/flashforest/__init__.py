"""Exact, small and fast decision forests for microcontrollers. Enter at `load`."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from flashforest.errors import FlashforestError

if TYPE_CHECKING:
    from flashforest.building.in_python import build, flash_size
    from flashforest.forest import Forest
    from flashforest.readers import load
    from flashforest.shrinking import shrink
    from flashforest.training.estimators import RafioClassifier, RafioRegressor
    from flashforest.window.transformer import WindowFeatures

__version__ = "0.2.0"
__all__ = [
    "FlashforestError",
    "Forest",
    "RafioClassifier",
    "RafioRegressor",
    "WindowFeatures",
    "build",
    "flash_size",
    "load",
    "shrink",
]

# Imported on first use, so that `--help` and an unchanged build never pay for numpy.
_HOMES = {
    "Forest": "forest",
    "build": "building.in_python",
    "flash_size": "building.in_python",
    "shrink": "shrinking",
    "load": "readers",
    "RafioClassifier": "training.estimators",
    "RafioRegressor": "training.estimators",
    "WindowFeatures": "window.transformer",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'flashforest' has no attribute {name!r}")
    return getattr(import_module(f"flashforest.{_HOMES[name]}"), name)
