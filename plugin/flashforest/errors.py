"""The one exception that users see, and the message for a missing extra."""

from __future__ import annotations

import sys
from importlib import import_module
from types import ModuleType


class FlashforestError(ValueError):
    """A user's mistake. The text names the file, the place and the cause."""


class MissingExtra(FlashforestError):
    """A package that only an extra installs is needed."""

    def __init__(self, message: str, extra: str = "") -> None:
        super().__init__(message)
        self.extra = extra


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a package that only an extra installs, or say how to get it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f"{purpose} needs the package {module}; in the flashforest folder, run: "
            f'"{sys.executable}" -m pip install ".[{extra}]"',
            extra,
        ) from error
