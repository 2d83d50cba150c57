"""Reader for scikit-learn's tree models, fitted or saved. It never imports scikit-learn.

Enter at `from_estimator` or `from_saved`. Searches and pipelines end here; the models are in
`forests` and `boosting`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from flashforest import readers
from flashforest.errors import FlashforestError
from flashforest.forest import Forest
from flashforest.forest.checks import check_count, check_forest
from flashforest.forest.thresholds import Transform
from flashforest.readers.containers import pickled_boosters
from flashforest.readers.containers.saved import Saved, plain_values
from flashforest.readers.sklearn import boosting, forests
from flashforest.readers.sklearn.fields import describe, library_version
from flashforest.readers.sklearn.scalers import Scaling
from flashforest.support.wording import printable

_MODELS: dict[str, Callable[[Saved, Transform | None], Forest]] = {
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
#: Estimators that predict by the one in this field.
_WRAPPERS = {
    "GridSearchCV": "best_estimator_",
    "RandomizedSearchCV": "best_estimator_",
    "HalvingGridSearchCV": "best_estimator_",
    "HalvingRandomSearchCV": "best_estimator_",
    "FrozenEstimator": "estimator",
}
_MOST_STEPS = 100


def from_estimator(estimator: Any, transform: Transform | None = None) -> Forest:
    """The `Forest` of a fitted scikit-learn object. Its scalers are its own affair."""
    assert transform is None
    return from_saved(estimator)


def from_saved(root: Any) -> Forest:
    """The `Forest` of a model, a search or a pipeline, as `Saved` or as the object itself."""
    *scalers, final = steps_of(root)
    scaling = Scaling([describe(scaler) for scaler in scalers]) if scalers else None
    forest = _converted(final, scaling)
    if scaling and scaling.feature_count != len(forest.feature_names):
        raise FlashforestError("the pipeline's steps were fitted on different numbers of features")
    # Only the first step has seen the user's own column names.
    first = scalers[0] if scalers else final
    if _is_sklearn(first) and describe(first).get("feature_names_in_") is not None:
        names = plain_values(describe(first).get("feature_names_in_"), "feature name")
        renamed = dict(zip(forest.feature_names, map(str, names), strict=True))
        forest = replace(
            forest,
            feature_names=tuple(renamed.values()),
            categories=tuple((renamed[old], level, code) for old, level, code in forest.categories),
            naming="model",
        )
    check_forest(forest)
    return forest


def steps_of(root: Any) -> list[Any]:
    """What an input passes through, in order, once searches and pipelines are opened."""
    steps, waiting = [], [root]
    for _ in range(_MOST_STEPS):
        step = waiting.pop()
        model = describe(step) if _is_sklearn(step) else Saved("")
        if model.name in _WRAPPERS:
            inner = model.get(_WRAPPERS[model.name])
            if inner is None:
                raise FlashforestError(
                    f"{model.name} holds no fitted model; fit it, and leave refit on"
                )
            waiting.append(inner)
        elif model.name == "Pipeline":
            listed = model.get("steps")
            check_count(len(listed), _MOST_STEPS, "pipeline steps")
            waiting += [inner for _, inner in reversed(listed)]
        elif not (step is None or (isinstance(step, str) and step == "passthrough")) or not waiting:
            steps.append(step)
        if not waiting:
            return steps
    raise FlashforestError(f"the pipeline has more than the limit of {_MOST_STEPS} steps")


def _is_sklearn(step: Any) -> bool:
    return (step.package if isinstance(step, Saved) else readers.library_of(step)) == "sklearn"


def _converted(final: Any, scaling: Scaling | None) -> Forest:
    if not _is_sklearn(final):
        return _foreign(final, scaling)
    model = describe(final)
    if model.name not in _MODELS:
        raise FlashforestError(
            f"{model.name} is not supported; from scikit-learn we read decision trees, "
            "RandomForest, ExtraTrees, IsolationForest, GradientBoosting and HistGradientBoosting"
        )
    if all(model.get(key) is None for key in ("tree_", "estimators_", "_predictors")):
        raise FlashforestError(f"{model.name} is not fitted; call fit() first")
    if not (1, 2) <= library_version(model) < (2, 0):
        raise FlashforestError(
            f"it comes from scikit-learn {printable(model.field('_sklearn_version', str))}; "
            "we read models from 1.2 and every later 1.x"
        )
    with np.errstate(all="ignore"):  # `assemble` refuses whatever is not finite
        return _MODELS[model.name](model, scaling)


def _foreign(final: Any, scaling: Scaling | None) -> Forest:
    if not isinstance(final, Saved):
        return readers.from_estimator(final, scaling)
    if final.package in ("xgboost", "lightgbm"):
        return pickled_boosters.convert(final, scaling)
    if final.package == "flashforest":
        raise FlashforestError("save flashforest's own models with .forest_.save('NAME.forest')")
    raise FlashforestError(
        f"it holds {printable(final.origin)}, which is not a supported model; "
        "nothing that a file names is run, so a class of your own cannot be read"
    )
