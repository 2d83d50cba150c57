"""Sample weights and class weights, as the one whole number that is stored with each row."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import Label
from flashforest.support.wording import suggestion
from flashforest.training.kernels.structs import MOST_DRAWS, WEIGHT_MASK, WEIGHT_POINT
from flashforest.training.settings import BALANCED, Recipe

#: A tree's weights add up within 32 bits.
_MOST_IN_ALL = 1 << 31


class Weights:
    """Sees each row's target and sample weight. After `settle`, it gives the rows' weights."""

    def __init__(self, recipe: Recipe, place: str) -> None:
        self._recipe, self._place = recipe, place
        #: By the target's number. They are exact, or the chunks' size would show in the forest.
        self._totals: dict[float, Fraction] = defaultdict(Fraction)
        self._lightest, self._heaviest, self._rows = math.inf, 0.0, 0
        self._by_class, self._scale = np.ones(0), 1.0
        #: Whether any row weighs more than another.
        self.differ = False

    def add(self, numbers: NDArray[np.float64], samples: NDArray[np.float32] | None) -> None:
        if samples is None and self._recipe.class_weights is None:
            return
        samples = np.ones(len(numbers), np.float32) if samples is None else samples
        self._lightest = min(self._lightest, float(samples.min()))
        self._heaviest = max(self._heaviest, float(samples.max()))
        self._rows += len(samples)
        kinds = numbers if self._recipe.class_weights is not None else np.zeros(len(numbers))
        fractions, exponents = np.frexp(samples)
        pairs, places = np.unique(kinds + 1j * exponents, return_inverse=True)
        for pair, total in zip(pairs.tolist(), np.bincount(places, fractions), strict=True):
            self._totals[pair.real] += Fraction(math.ldexp(total, int(pair.imag)))
        if len(self._totals) > limits.MAX_CLASSES:
            raise self._no_classes()

    def settle(self, labels: Sequence[Label], classes_of: Callable[..., Any]) -> None:
        """`classes_of` turns the target's numbers into places among the labels."""
        if not self._rows:
            return
        total, chosen = float(sum(self._totals.values())), self._recipe.class_weights
        heaviest, self.differ = self._heaviest, self._lightest < self._heaviest
        if chosen is not None:
            if not labels:
                raise self._no_classes()
            exact = [Fraction()] * len(labels)
            for place, own in zip(
                classes_of(np.array(list(self._totals))), self._totals.values(), strict=True
            ):
                exact[place] += own
            totals = np.array(exact, np.float64)
            if chosen == BALANCED:
                self._by_class = np.divide(totals.max(), totals, where=totals > 0, out=totals * 0)
            else:
                self._by_class = self._listed(chosen, labels)  # type: ignore[arg-type]
            total = math.fsum(totals * self._by_class)
            heaviest *= self._by_class.max()
            self.differ |= self._by_class.min() < self._by_class.max()
        if not total:
            raise FlashforestError(f"{self._place}: every row's weight is zero")
        # A bag then weighs as much as a bag of plain rows. Without one, whole weights stay exact.
        self._scale = self._rows / total
        if not self._recipe.bootstrap:
            most = min(WEIGHT_MASK / heaviest, (_MOST_IN_ALL - self._rows) / total)
            self._scale = 2.0 ** math.floor(math.log2(most))

    def of(self, target: NDArray[Any], samples: NDArray[np.float32] | None) -> NDArray[np.float64]:
        """The weights of rows, where they `differ`. With the bootstrap their mean is 1."""
        weights = self._by_class[target] if len(self._by_class) else np.ones(len(target))
        return np.asarray(weights * (1 if samples is None else samples) * self._scale)

    def stored(self, weights: NDArray[np.float64]) -> NDArray[np.uint32]:
        """In fixed point. A weight past what a tag holds is lowered, and none is rounded to 0."""
        one = 1 << WEIGHT_POINT
        if self._recipe.bootstrap:
            words = np.clip(np.rint(weights * one), weights > 0, WEIGHT_MASK // MOST_DRAWS * one)
        else:
            words = np.maximum(np.rint(weights), weights > 0) * one
        return np.asarray(words, np.uint32)

    def _listed(self, chosen: Mapping[Any, float], labels: Sequence[Label]) -> NDArray[np.float64]:
        weights, names = np.ones(len(labels)), list(map(str, labels))
        for label, weight in chosen.items():
            name = str(label) if str(label) in names else str(label).removesuffix(".0")
            if name not in names:
                raise FlashforestError(
                    f"{self._place} has no class {label!r} to weigh; {suggestion(name, names)}"
                )
            weights[names.index(name)] = weight
        return weights

    def _no_classes(self) -> FlashforestError:
        return FlashforestError(f"{self._place} holds amounts, and class weights need classes")
