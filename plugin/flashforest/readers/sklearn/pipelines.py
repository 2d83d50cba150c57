"""Opens searches and pipelines. Enter at `steps_of`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from flashforest.errors import FlashforestError
from flashforest.forest.checks import check_count
from flashforest.readers.containers.live import as_saved
from flashforest.readers.containers.saved import Saved

MOST_STEPS = 100

#: Estimators that predict by the one in this field.
_WRAPPERS = {
    "GridSearchCV": "best_estimator_",
    "RandomizedSearchCV": "best_estimator_",
    "HalvingGridSearchCV": "best_estimator_",
    "HalvingRandomSearchCV": "best_estimator_",
    "FrozenEstimator": "estimator",
}
#: They choose the rows to train on, and do nothing at prediction.
_SAMPLERS = tuple(
    f"imblearn.{home}"
    for home in ("over_sampling.", "under_sampling.", "combine.", "base.FunctionSampler")
)
#: imbalanced-learn's models that differ from scikit-learn's only in training.
_TRAINED_DIFFERENTLY = {
    "BalancedRandomForestClassifier": "RandomForestClassifier",
    "BalancedBaggingClassifier": "BaggingClassifier",
    "EasyEnsembleClassifier": "BaggingClassifier",
}


def steps_of(objects: Sequence[Any], needs_last: bool = True) -> list[Saved]:
    """What a row passes through at prediction, in order. With `needs_last`, a model ends it."""
    steps: list[Saved] = []
    waiting = list(objects[::-1])
    for _ in range(MOST_STEPS):
        value = waiting.pop()
        step = as_saved(value)
        is_known = step.package in ("sklearn", "imblearn")
        if is_known and step.name in _WRAPPERS:
            inner = step.get(_WRAPPERS[step.name])
            if inner is None:
                raise FlashforestError(
                    f"{step.name} holds no fitted model; fit it, and leave refit on"
                )
            waiting.append(inner)
        elif is_known and step.name == "Pipeline":
            listed = step.get("steps")
            check_count(len(listed), MOST_STEPS, "pipeline steps")
            waiting += [inner for _, inner in reversed(listed)]
        elif is_known and step.name in _TRAINED_DIFFERENTLY and step.get("estimators_"):
            steps.append(_as_sklearns(step))
        elif not _does_nothing(value, step) or (needs_last and not waiting):
            steps.append(step)
        if not waiting:
            return steps
    raise FlashforestError(f"the pipeline has more than the limit of {MOST_STEPS} steps")


def _does_nothing(value: Any, step: Saved) -> bool:
    if step.package == "sklearn" and step.name == "FunctionTransformer":
        return step.get("func") is None
    is_passthrough = isinstance(value, str) and value == "passthrough"
    return value is None or is_passthrough or step.origin.startswith(_SAMPLERS)


def _as_sklearns(model: Saved) -> Saved:
    """scikit-learn records its version only in its own objects, such as the trees."""
    member = as_saved(model.get("estimators_")[0])
    tree = as_saved(member.get("steps")[-1][1]) if member.name == "Pipeline" else member
    state = {**model.state, "_sklearn_version": tree.get("_sklearn_version")}
    return Saved(f"sklearn.ensemble.{_TRAINED_DIFFERENTLY[model.name]}", state=state)
