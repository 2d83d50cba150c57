"""`Reading`: what a user states because a model file leaves it out. It imports nothing heavy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from flashforest.errors import FlashforestError


@dataclass(frozen=True)
class Reading:
    """Each field is a key of the manifest and of `load`. None leaves the matter to the file."""

    #: What to call the classes, in the model's order.
    labels: Sequence[int | float | str] | None = None


class ReadingError(FlashforestError):
    """A key of `Reading` does not suit the model."""

    def __init__(self, message: str, key: str) -> None:
        super().__init__(message)
        self.key = key


class KeyNeeded(ReadingError):
    """The model can be read in ways that predict differently, and only the user knows which."""

    def __init__(self, doubt: str, key: str, choices: Sequence[str]) -> None:
        stated = " or ".join(f"`{key}: {choice}`" for choice in choices)
        super().__init__(f"{doubt}; state {stated}", key)
        #: Values for the key, in YAML.
        self.choices = tuple(choices)
