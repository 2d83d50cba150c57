"""Reader for estimators in scikit-learn's style, fitted or saved. It never imports scikit-learn.

Enter at `Unfolding.model`. Searches and pipelines end here. The steps before a model are in
`transformers`, and the models are in `forests`, `boosting` and `combined`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import Forest
from flashforest.forest.checks import check_count
from flashforest.forest.reading import Reading
from flashforest.forest.thresholds import Precision
from flashforest.readers.columns import check_columns, rewired
from flashforest.readers.containers import pickled_boosters
from flashforest.readers.containers.saved import Saved
from flashforest.readers.ensemble import Ensemble
from flashforest.readers.sklearn import boosting, combined, forests
from flashforest.readers.sklearn.fields import check_version, input_names
from flashforest.readers.sklearn.pipelines import steps_of
from flashforest.readers.sklearn.row_types import settle_row_types
from flashforest.readers.sklearn.scalers import RowType
from flashforest.readers.sklearn.transformers import trace_steps
from flashforest.support.wording import printable

_MODELS: dict[str, Callable[[Saved], Ensemble]] = {
    "DecisionTreeClassifier": forests.classifier,
    "DecisionTreeRegressor": forests.regressor,
    "ExtraTreeClassifier": forests.classifier,
    "ExtraTreeRegressor": forests.regressor,
    "RandomForestClassifier": forests.classifier,
    "RandomForestRegressor": forests.regressor,
    "ExtraTreesClassifier": forests.classifier,
    "ExtraTreesRegressor": forests.regressor,
    "IsolationForest": forests.isolation_forest,
    "GradientBoostingClassifier": boosting.gradient_boosting,
    "GradientBoostingRegressor": boosting.gradient_boosting,
    "HistGradientBoostingClassifier": boosting.histogram_boosting,
    "HistGradientBoostingRegressor": boosting.histogram_boosting,
}
#: What to do in place of some estimators that no sum of trees can equal.
_WAYS_ON = {
    "AdaBoostRegressor": "it takes a weighted median; train a GradientBoostingRegressor",
    "CalibratedClassifierCV": "save the model that it calibrates",
    "TransformedTargetRegressor": "save its regressor_, and undo the transform in the firmware",
    "ClassifierChain": "train a MultiOutputClassifier",
    "RegressorChain": "train a MultiOutputRegressor",
}
_TREE_MODELS = (
    "from scikit-learn we read decision trees, RandomForest, ExtraTrees, IsolationForest, "
    "GradientBoosting, HistGradientBoosting, AdaBoostClassifier, and Bagging, Voting and "
    "MultiOutput of those"
)
_DEEPEST_NESTING = 8


class Unfolding:
    """One reading of an estimator and all that it holds. A file may share parts without bound."""

    def __init__(self) -> None:
        #: The type in which each scaler that has been met does its arithmetic.
        self.row_types: dict[Saved, RowType] = {}
        self._depth = self._models = self._nodes = self._columns = 0

    def model(self, objects: Sequence[Any], reading: Reading) -> Ensemble | Forest:
        """The model that `objects` are when each feeds the next."""
        steps = steps_of(objects)
        if len(steps) > 1 and steps[0].name == "WindowFeatures":
            model = self._model_of(steps[1:], replace(reading, fitted_on="float32"))
            return _behind_window(steps[0], model)
        return self._model_of(steps, reading)

    def member(self, estimator: Any, reading: Reading) -> Ensemble:
        """An estimator within another."""
        self._depth += 1
        check_count(self._depth, _DEEPEST_NESTING, "estimators within one another")
        ensemble = self._pipeline(steps_of([estimator]), reading)
        self._depth -= 1
        self._read_columns(ensemble.feature_count)
        return ensemble

    def _model_of(self, steps: list[Saved], reading: Reading) -> Ensemble | Forest:
        own = steps[0].get("forest_")
        return (
            own if len(steps) == 1 and isinstance(own, Forest) else self._pipeline(steps, reading)
        )

    def _read_columns(self, count: int) -> None:
        self._columns += count
        check_count(self._columns, limits.MAX_PARSE_STEPS, "columns in all its steps")

    def _pipeline(self, steps: list[Saved], reading: Reading) -> Ensemble:
        *transformers, final = steps
        if transformers:
            table = trace_steps(transformers, bool(reading.sparse))
            self._read_columns(table.columns_read)
            ensemble = self._final(final, replace(reading, sparse=table.is_sparse))
            columns = settle_row_types(table.traces, ensemble, reading, self.row_types)
            ensemble = rewired(ensemble, columns, table.feature_count)
            ensemble = replace(
                ensemble,
                levels={**ensemble.levels, **table.levels},
                extents={**ensemble.extents, **table.extents},
            )
        else:
            ensemble = self._final(final, reading)
        # Only the first step has seen the user's own column names.
        names = input_names(steps[0]) if steps[0].package == "sklearn" else []
        if names and len(names) != ensemble.feature_count:
            raise steps[0].damaged("feature_names_in_")
        return replace(ensemble, features=names) if names else ensemble

    def _final(self, model: Saved, reading: Reading) -> Ensemble:
        self._models += 1
        check_count(self._models, limits.MAX_TREES, "estimators")
        if model.package in ("xgboost", "lightgbm", "catboost"):
            ensemble = pickled_boosters.convert(model, reading)
        else:
            _check_supported(model)
            if model.name in combined.MODELS:
                return combined.MODELS[model.name](model, lambda each: self.member(each, reading))
            ensemble = _MODELS[model.name](model)
        self._nodes += ensemble.node_count
        check_count(self._nodes, limits.MAX_NODES, "nodes")
        return ensemble


def _behind_window(step: Saved, model: Ensemble | Forest) -> Ensemble | Forest:
    from flashforest.window.settings import SETTINGS, window_and_features

    window, features = window_and_features(*map(step.get, SETTINGS))
    names = tuple(feature.name for feature in features)
    check_columns(len(names), len(model.feature_names))
    if isinstance(model, Forest):
        return replace(model, feature_names=names, naming="model", window=window)
    return replace(model, features=names, window=window, precision=Precision.FLOAT32)


def _check_supported(model: Saved) -> None:
    if model.package == "flashforest":
        if model.get("forest_") is None:
            raise FlashforestError(f"{model.name} is not fitted; call fit() first")
        if isinstance(model.get("forest_"), Forest):
            raise FlashforestError(f"{model.name} cannot follow a scaler or be part of a model")
        raise FlashforestError("save flashforest's own models with .forest_.save('NAME.forest')")
    if model.package != "sklearn":
        raise FlashforestError(
            f"it holds {printable(model.origin)}, which is not a tree model that we know; if it "
            "is a subclass of one, save flashforest.load(model) as a .forest file"
        )
    if model.name not in _MODELS and model.name not in combined.MODELS:
        way_on = _WAYS_ON.get(model.name, _TREE_MODELS)
        raise FlashforestError(f"{model.name} is not supported; {way_on}")
    if all(model.get(key) is None for key in ("tree_", "estimators_", "_predictors")):
        raise FlashforestError(f"{model.name} is not fitted; call fit() first")
    check_version(model)
