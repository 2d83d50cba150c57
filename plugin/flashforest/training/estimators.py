"""The trainer as scikit-learn estimators: `RafioClassifier` and `RafioRegressor`."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from flashforest.data.numbers import is_number
from flashforest.forest import Task, silent_floats
from flashforest.support.sizes import parse_size
from flashforest.training.scores import first_highest
from flashforest.training.settings import BALANCED, Recipe, Resources
from flashforest.training.sources import Arrays
from flashforest.training.sources.levels import Levels
from flashforest.training.trainer import Training

_Self = TypeVar("_Self", bound="_Rafio")


class _Rafio(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        max_features: int | float | str | None = "auto",
        skip_constant_features: bool = False,
        bootstrap: bool = True,
        oob_score: bool = False,
        random_state: Any = None,
        memory: int | str | None = None,
        n_jobs: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        reorder: bool = True,
        on_demand: bool = True,
        scratch: str | os.PathLike[str] | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.max_features = max_features
        self.skip_constant_features = skip_constant_features
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.random_state = random_state
        self.memory = memory
        self.n_jobs = n_jobs
        self.class_weight = class_weight
        self.reorder = reorder
        self.on_demand = on_demand
        self.scratch = scratch

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(
        self: _Self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> _Self:
        """Grow the forest, and keep it as `forest_`.

        NaN in `X` is a missing value, and a data frame's column of text is a category.
        """
        recipe, resources = self._settings()
        if self.oob_score and not self.bootstrap:
            raise ValueError("oob_score needs bootstrap=True")
        self._levels = _levels_of(X)
        # The values are checked chunk by chunk later, so a large X is not copied here.
        rows, target = validate_data(self, self._coded(X), y, ensure_all_finite=False)
        task, numbers = self._task_and_numbers(target)
        names = list(getattr(self, "feature_names_in_", ())) or None
        source = Arrays(rows, numbers, names, _sample_weights(sample_weight, len(rows)))
        source.categories = tuple(
            (source.feature_names[place], *entry)
            for place, levels in self._levels.items()
            for entry in levels.codes.items()
        )
        with silent_floats():
            training = Training(source, task, self._by_class_number(recipe), resources)
            training.grow()
        if self.oob_score:
            score = training.out_of_bag()
            self.oob_score_ = score.value if score else math.nan
        training.release_table()
        labels = np.asarray(getattr(self, "classes_", ())).tolist()
        plain = (label.item() if isinstance(label, np.generic) else label for label in labels)
        self.forest_ = replace(training.forest().in_memory(), labels=tuple(plain))
        return self

    def _task_and_numbers(self, y: NDArray[Any]) -> tuple[Task, NDArray[Any]]:
        raise NotImplementedError

    def _by_class_number(self, recipe: Recipe) -> Recipe:
        """The trainer sees each class as its place in `classes_`."""
        if not isinstance(recipe.class_weights, Mapping) or not hasattr(self, "classes_"):
            return recipe
        places = {label: place for place, label in enumerate(self.classes_.tolist())}
        listed = recipe.class_weights
        # As in scikit-learn, a fold may lack a class, but a misspelt one leaves another unweighed.
        if (strangers := listed.keys() - places.keys()) and places.keys() - listed.keys():
            raise ValueError(f"class_weight has {strangers}, which y lacks")
        known = {places[label]: listed[label] for label in places.keys() & listed.keys()}
        return replace(recipe, class_weights=known)

    def _coded(self, X: Any) -> Any:
        """A data frame with its levels as their codes."""
        if not self._levels or not hasattr(X, "iloc") or X.shape[1] <= max(self._levels):
            return X
        X = X.copy(deep=False)
        for place, levels in self._levels.items():
            X.isetitem(place, np.array(levels.coded(_cells(X.iloc[:, place])), np.float32))
        return X

    def _scores(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self, "forest_")
        rows = validate_data(
            self, self._coded(X), reset=False, dtype=np.float32, ensure_all_finite="allow-nan"
        )
        return self.forest_.scores(rows)

    def _settings(self) -> tuple[Recipe, Resources]:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        recipe = Recipe(
            trees=self.n_estimators,
            max_depth=self.max_depth,
            max_leaves=self.max_leaf_nodes,
            max_features={"auto": None, None: "all"}.get(self.max_features, self.max_features),  # type: ignore[arg-type]
            skip_constant_features=bool(self.skip_constant_features),
            bootstrap=bool(self.bootstrap),
            seed=int(seed),
            class_weights=BALANCED
            if self.class_weight == "balanced_subsample"
            else self.class_weight,
        )
        resources = Resources(
            memory=None if self.memory is None else parse_size(self.memory, "memory"),
            jobs=self.n_jobs,
            reorder=self.reorder,
            on_demand=self.on_demand,
            scratch=None if self.scratch is None else Path(self.scratch),
        )
        return recipe, resources


def _cells(column: Any) -> list[str]:
    return [str(cell).strip() for cell in column.astype(object).where(column.notna(), "")]


def _levels_of(X: Any) -> dict[int, Levels]:
    """By their places, the columns of a data frame that hold text."""
    found = {}
    for place, kind in enumerate(X.dtypes if hasattr(X, "iloc") and X.ndim == 2 else ()):
        cells = _cells(X.iloc[:, place]) if kind.kind == "O" else []
        if not all(map(is_number, set(cells))):
            levels = found[place] = Levels(f"X: column {X.columns[place]!r}")
            levels.add(cells)
            levels.settle()
    return found


def _sample_weights(given: ArrayLike | None, count: int) -> NDArray[Any] | None:
    if given is None:
        return None
    if isinstance(given, Real):
        return np.full(count, given)
    weights: NDArray[Any] = check_array(given, ensure_2d=False, input_name="sample_weight")
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}; expected ({count},)")
    return weights


class RafioClassifier(ClassifierMixin, _Rafio):  # type: ignore[misc]
    """A random forest that classifies, grown exactly within `memory`.

    Parameters with the names of `RandomForestClassifier`'s mean the same, and `max_features="auto"`
    is "sqrt". `skip_constant_features` leaves a feature that is constant in a node out of the count
    of those tried. `memory` (bytes, or a size such as "30MiB"), `n_jobs`, the paper's switches
    `reorder` and `on_demand`, and `scratch`, a folder for temporary files, never change the forest.
    """

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class with the highest mean probability, for each row."""
        places = first_highest(self._scores(X))
        chosen: NDArray[Any] = self.classes_[places]
        return chosen

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Each class's probability for each row, in the order of `classes_`."""
        return self._scores(X)

    def _task_and_numbers(self, y: NDArray[Any]) -> tuple[Task, NDArray[Any]]:
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        return Task.CLASSIFICATION, numbers


class RafioRegressor(RegressorMixin, _Rafio):  # type: ignore[misc]
    """A random forest that predicts one number, grown exactly within `memory`.

    Its parameters are those of `RafioClassifier`, but `max_features="auto"` tries every feature,
    and `class_weight` must be None.
    """

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        """The mean of the trees' values, for each row."""
        return self._scores(X)[:, 0]

    def _task_and_numbers(self, y: NDArray[Any]) -> tuple[Task, NDArray[Any]]:
        return Task.REGRESSION, y
