"""The trainer as scikit-learn estimators: `RafioClassifier` and `RafioRegressor`."""

from __future__ import annotations

import os
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from flashforest.forest import Task, silent_floats
from flashforest.support.sizes import parse_size
from flashforest.training.settings import Recipe, Resources
from flashforest.training.sources import Arrays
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
        self.reorder = reorder
        self.on_demand = on_demand
        self.scratch = scratch

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self: _Self, X: ArrayLike, y: ArrayLike) -> _Self:
        """Grow the forest, and keep it as `forest_`. NaN in `X` is a missing value."""
        recipe, resources = self._settings()
        if self.oob_score and not self.bootstrap:
            raise ValueError("oob_score needs bootstrap=True")
        # The values are checked chunk by chunk later, so a large X is not copied here.
        rows, target = validate_data(self, X, y, ensure_all_finite=False)
        task, numbers = self._task_and_numbers(target)
        names = list(getattr(self, "feature_names_in_", ())) or None
        with silent_floats():
            training = Training(Arrays(rows, numbers, names), task, recipe, resources)
            training.grow()
            stored = training.forest()
        if self.oob_score:
            self.oob_score_ = training.out_of_bag(stored).value
        training.release_table()
        labels = np.asarray(getattr(self, "classes_", ())).tolist()
        plain = (label.item() if isinstance(label, np.generic) else label for label in labels)
        self.forest_ = replace(stored.in_memory(), labels=tuple(plain))
        return self

    def _task_and_numbers(self, y: NDArray[Any]) -> tuple[Task, NDArray[Any]]:
        raise NotImplementedError

    def _scores(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self, "forest_")
        rows = validate_data(self, X, reset=False, dtype=np.float32, ensure_all_finite="allow-nan")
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
        )
        resources = Resources(
            memory=None if self.memory is None else parse_size(self.memory),
            jobs=self.n_jobs,
            reorder=self.reorder,
            on_demand=self.on_demand,
            scratch=None if self.scratch is None else Path(self.scratch),
        )
        return recipe, resources


class RafioClassifier(ClassifierMixin, _Rafio):  # type: ignore[misc]
    """A random forest that classifies, grown exactly within `memory`.

    Parameters with the names of `RandomForestClassifier`'s mean the same, and `max_features="auto"`
    is "sqrt". `skip_constant_features` leaves a feature that is constant in a node out of the count
    of those tried. `memory` (bytes, or a size such as "30MiB"), `n_jobs`, the paper's switches
    `reorder` and `on_demand`, and `scratch`, a folder for temporary files, never change the forest.
    """

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class with the highest mean probability, for each row."""
        places = self._scores(X).argmax(axis=1)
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

    Its parameters are those of `RafioClassifier`, but `max_features="auto"` tries every feature.
    """

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        """The mean of the trees' values, for each row."""
        return self._scores(X)[:, 0]

    def _task_and_numbers(self, y: NDArray[Any]) -> tuple[Task, NDArray[Any]]:
        return Task.REGRESSION, y
