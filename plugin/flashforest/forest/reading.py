"""`Reading`: what a user states because a model file leaves it out."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from flashforest.errors import FlashforestError
from flashforest.support.wording import suggestion

#: A key of a saved dict, or a place in a saved tuple or list.
Entry = str | int

_CHOICES = {"fitted_on": ("float32", "float64"), "categories": ("values", "codes")}


@dataclass(frozen=True)
class Reading:
    """Each field is a key of the manifest and of `load`. None leaves the matter to the file."""

    #: What to call the classes, in the model's order.
    labels: Sequence[int | float | str] | None = None
    #: The type of the rows that the model, or its scalers, were fitted on.
    fitted_on: str | None = None
    #: What the firmware passes for categories that are numbers.
    categories: str | None = None
    #: Each factor's levels in the order of its codes. For ranger, "sorted" stands for all.
    levels: Mapping[str, Sequence[Any]] | str | None = None
    #: XGBoost's `missing`.
    missing: float | None = None
    #: Whether it was fitted on a sparse matrix.
    sparse: bool | None = None
    #: R's `cutoff`, by class or in the order of the classes.
    cutoff: Mapping[Any, float] | Sequence[float] | None = None
    #: The model, the steps before it and the encoder of its labels, where they were saved together.
    model: Entry | None = None
    scaler: Entry | Sequence[Entry] | None = None
    label_encoder: Entry | Sequence[Entry] | None = None

    def __post_init__(self) -> None:
        for key, choices in _CHOICES.items():
            if getattr(self, key) not in (None, *choices):
                raise ReadingError(f"`{key}` must be {' or '.join(choices)}", key)

    def levels_of(self, factors: Collection[str]) -> dict[str, list[str]]:
        """What `levels` lists, which must be among `factors`."""
        stated = self.levels if isinstance(self.levels, Mapping) else {}
        for name in stated:
            if name not in factors:
                raise ReadingError(
                    f"`levels` names {name!r}; {suggestion(name, factors)}", "levels"
                )
        return {name: [str(level) for level in listed] for name, listed in stated.items()}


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
