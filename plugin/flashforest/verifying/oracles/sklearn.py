"""Asks the installed scikit-learn about a saved model or pipeline. Enter at `saved_oracle`."""

from __future__ import annotations

from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray

from flashforest.forest import Forest
from flashforest.forest.thresholds import stands_for
from flashforest.readers.containers.saved import Saved
from flashforest.readers.sklearn import steps_of
from flashforest.readers.sklearn.categories import encoder_levels, is_text
from flashforest.readers.sklearn.forests import takes_nan
from flashforest.support.wording import printable
from flashforest.verifying.oracles import Absence, Oracle
from flashforest.verifying.oracles.pickled_boosters import booster_oracle
from flashforest.verifying.oracles.sklearn_rebuild import rebuild
from flashforest.verifying.oracles.sklearn_scalers import Scalers, quietly


def saved_oracle(root: Saved, forest: Forest) -> Oracle:
    """Real estimators, given the arrays of a file that `load` has already accepted."""
    *steps, final = steps_of(root)
    scalers = Scalers(steps)
    is_own = final.package == "sklearn"
    oracle = SklearnOracle(final, scalers) if is_own else booster_oracle(final, scalers, forest)
    # Damage to a field that only the library reads shows here, where the file gets the blame.
    oracle.predict(np.zeros((1, len(forest.feature_names)), np.float32))
    return oracle


class SklearnOracle:
    absence: Absence | None = None

    def __init__(self, final: Saved, scalers: Scalers) -> None:
        self._scalers = scalers
        self._model = rebuild(final)
        self._saved = final
        saved_by = printable(final.field("_sklearn_version", str))
        self.description = (
            f"scikit-learn {sklearn.__version__} ({final.name}, rebuilt from the file's arrays"
            + ("" if saved_by == sklearn.__version__ else f"; saved by {saved_by}")
            + ")"
        )

    def accepts(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        accepted, seen = self._scalers.accepts(rows), self._seen(rows)
        if not self._is_histogram:
            seen = quietly(seen.astype, np.float32)
        elif self._saved.get("_preprocessor") is None and self._model.is_categorical_ is not None:
            # Before 1.4, a code went through a cast to uint8, which C leaves undefined past 255.
            accepted &= ~(seen[:, self._model.is_categorical_] >= 256).any(axis=1)
        if not (takes_nan(self._saved) and self._takes(np.nan)):
            accepted &= ~np.isnan(seen).any(axis=1)
        if not self._takes(np.inf):
            accepted &= ~np.isinf(seen).any(axis=1)
        return accepted

    def predict(self, rows: NDArray[Any]) -> NDArray[Any]:
        return quietly(self._model.predict, self._seen(rows))

    def predict_proba(self, rows: NDArray[Any]) -> NDArray[Any]:
        # HistGradientBoosting has a second column even where it has only one class.
        return quietly(self._model.predict_proba, self._seen(rows))[:, : len(self._model.classes_)]

    def score_samples(self, rows: NDArray[Any]) -> NDArray[Any]:
        return quietly(self._model.score_samples, self._seen(rows))

    @property
    def _is_histogram(self) -> bool:
        return self._saved.name.startswith("Hist")

    def _takes(self, value: float) -> bool:
        try:
            quietly(self._model.predict, np.full((1, self._model.n_features_in_), value))
        except ValueError:
            return False
        return True

    def _seen(self, rows: NDArray[Any]) -> NDArray[Any]:
        if self._scalers.steps:
            return self._scalers.transform(rows)
        categories = {
            at: each for at, each in encoder_levels(self._saved).items() if not is_text(each)
        }
        if self._is_histogram:
            return stands_for(rows, _histogram_thresholds(self._model) | categories)
        return stands_for(rows, categories) if categories else quietly(rows.astype, np.float64)


def _histogram_thresholds(model: Any) -> dict[int, NDArray[Any]]:
    """By feature, the numbers that the trees compare it with."""
    nodes = np.concatenate([tree.nodes for trees in model._predictors for tree in trees])
    nodes = nodes[(nodes["is_leaf"] == 0) & (nodes["is_categorical"] == 0)]
    features = np.arange(model.n_features_in_)
    if model._preprocessor is not None:
        features = np.r_[features[model.is_categorical_], features[~model.is_categorical_]]
    return {
        feature: nodes["num_threshold"][nodes["feature_idx"] == column]
        for column, feature in enumerate(features.tolist())
    }
