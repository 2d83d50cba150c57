"""Decides from the target's values whether to classify or regress, and numbers the classes."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import Label, Task
from flashforest.training.sources.levels import refuse_lookalikes

#: A target of up to this many whole values classifies unless the user says otherwise.
USUAL_CLASSES = 32

_PLAIN_NUMBER = re.compile(r"[-+]?(\d{1,15}(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?", re.ASCII)


class Targets:
    """Sees the target chunk by chunk: floats, or text in an array of objects."""

    def __init__(self, place: str, task: Task | None) -> None:
        self._place, self._task = place, task
        self._texts: dict[str, int] = {}
        self._values = np.empty(0)
        self._counts: NDArray[Any] = np.empty(0)
        self._has_fractions = False
        self._classes = np.empty(0, np.int64)

    def numbers(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """The values, with each text as its number in order of appearance."""
        if values.dtype.kind != "O":
            return values
        if self._task is Task.REGRESSION:
            raise FlashforestError(f"{self._place} is text, and a regression needs numbers")
        cells = values.tolist()
        for text in dict.fromkeys(cells):
            self._texts.setdefault(text, len(self._texts))
        self._check_class_count(len(self._texts))
        return np.fromiter(map(self._texts.__getitem__, cells), np.float64, len(cells))

    def add(self, numbers: NDArray[np.float64]) -> None:
        self._has_fractions |= bool((numbers != np.floor(numbers)).any())
        if self._task is Task.CLASSIFICATION or self._texts or len(self._values) <= USUAL_CLASSES:
            found, counts = np.unique(numbers, return_counts=True)
            self._values, places = np.unique(np.append(self._values, found), return_inverse=True)
            self._counts = np.bincount(places, np.append(self._counts, counts))
        if self._task is Task.CLASSIFICATION:
            self._check_class_count(len(self._values))

    def decide(self) -> tuple[tuple[Label, ...], str]:
        """The sorted labels, or none for a regression, and the reason."""
        count = len(self._values)
        if self._task is not None:
            classifies, reason = self._task is Task.CLASSIFICATION, "as asked"
        elif self._texts:
            classifies, reason = True, "because the target is text"
        elif self._has_fractions:
            classifies, reason = False, "because the target has fractions"
        elif count <= USUAL_CLASSES:
            classifies, reason = (
                True,
                f"because the target has at most {USUAL_CLASSES} whole values",
            )
        else:
            raise FlashforestError(
                f"{self._place} has more than {USUAL_CLASSES} whole values, which could be "
                "classes or amounts; say which with --task classification or --task regression"
            )
        if not classifies:
            return (), reason
        found: list[Any] = self._values.tolist()
        if texts := list(self._texts):
            found = [texts[int(number)] for number in found]
        if not self._texts or all(map(_PLAIN_NUMBER.fullmatch, found)):
            found = [float(label) + 0.0 for label in found]
            if all(label.is_integer() for label in found):
                found = list(map(int, found))
        else:
            refuse_lookalikes(texts, self._place)
        places = {label: place for place, label in enumerate(sorted(set(found)))}
        self._classes = np.array([places[label] for label in found])
        return tuple(places), reason

    @property
    def class_counts(self) -> NDArray[Any]:
        """After `decide`: the rows of each class."""
        return np.bincount(self._classes, self._counts[: len(self._classes)])

    def stranger(self, numbers: NDArray[np.float64]) -> str:
        """The first of these targets that is no class."""
        number = numbers[~np.isin(numbers, self._values)][0]
        return list(self._texts)[int(number)] if self._texts else f"{number:g}"

    def stored(self, numbers: NDArray[np.float64]) -> NDArray[Any] | None:
        """After `decide`: class numbers, or the amounts. None if a class was not seen before."""
        if not len(self._classes):
            return numbers
        places = np.minimum(np.searchsorted(self._values, numbers), len(self._values) - 1)
        return self._classes[places] if np.array_equal(self._values[places], numbers) else None

    def _check_class_count(self, count: int) -> None:
        if count > limits.MAX_CLASSES:
            raise FlashforestError(
                f"{self._place} has more than the limit of {limits.MAX_CLASSES:,} classes"
            )
