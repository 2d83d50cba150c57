"""Asks the installed scikit-learn about a saved model or pipeline. Enter at `SklearnOracle`."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray

from flashforest.oracles.sklearn_rebuild import rebuild
from flashforest.readers.saved import Saved, printable
from flashforest.readers.sklearn import steps_of
from flashforest.readers.sklearn.forests import takes_nan
from flashforest.readers.thresholds import stands_for


class SklearnOracle:
    """Real estimators, given the arrays of a file that `load` has already accepted."""

    def __init__(self, root: Saved) -> None:
        *scalers, final = steps_of(root)
        self._scalers = [rebuild(scaler) for scaler in scalers]
        self._model = rebuild(final)
        self._saved = final
        saved_by = printable(final.field("_sklearn_version", str))
        self.description = (
            f"scikit-learn {sklearn.__version__} ({final.name}, rebuilt from the file's arrays"
            + ("" if saved_by == sklearn.__version__ else f"; saved by {saved_by}")
            + ")"
        )

    def accepts(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        seen = self._meant(rows)
        accepted = np.ones(len(rows), np.bool_)
        for scaler in self._scalers:
            accepted &= ~np.isinf(seen).any(axis=1)
            seen = _quietly(scaler.transform, np.where(np.isinf(seen), 0, seen))
        if not self._is_histogram:
            seen = _quietly(seen.astype, np.float32)
        elif self._saved.get("_preprocessor") is None and self._model.is_categorical_ is not None:
            # Before 1.4, a code went through a cast to uint8, which C leaves undefined past 255.
            accepted &= ~(seen[:, self._model.is_categorical_] >= 256).any(axis=1)
        if not (takes_nan(self._saved) and self._takes(np.nan)):
            accepted &= ~np.isnan(seen).any(axis=1)
        if not self._takes(np.inf):
            accepted &= ~np.isinf(seen).any(axis=1)
        return accepted

    def predict(self, rows: NDArray[Any]) -> NDArray[Any]:
        return _quietly(self._model.predict, self._seen(rows))

    def predict_proba(self, rows: NDArray[Any]) -> NDArray[Any]:
        # HistGradientBoosting has a second column even where it has only one class.
        return _quietly(self._model.predict_proba, self._seen(rows))[:, : len(self._model.classes_)]

    def score_samples(self, rows: NDArray[Any]) -> NDArray[Any]:
        return _quietly(self._model.score_samples, self._seen(rows))

    @property
    def _is_histogram(self) -> bool:
        return self._saved.name.startswith("Hist")

    def _takes(self, value: float) -> bool:
        try:
            _quietly(self._model.predict, np.full((1, self._model.n_features_in_), value))
        except ValueError:
            return False
        return True

    def _seen(self, rows: NDArray[Any]) -> NDArray[Any]:
        seen = self._meant(rows)
        for scaler in self._scalers:
            seen = _quietly(scaler.transform, seen)
        return seen

    def _meant(self, rows: NDArray[Any]) -> NDArray[Any]:
        if self._scalers:
            return stands_for(rows)
        if self._is_histogram:
            return stands_for(rows, _histogram_thresholds(self._model))
        return _quietly(rows.astype, np.float64)


def _quietly(function: Any, argument: Any) -> NDArray[Any]:
    """Probes overflow on purpose."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return np.asarray(function(argument))


def _histogram_thresholds(model: Any) -> dict[int, NDArray[Any]]:
    """By feature, the numbers that the trees or the category encoder compare it with."""
    nodes = np.concatenate([tree.nodes for trees in model._predictors for tree in trees])
    nodes = nodes[(nodes["is_leaf"] == 0) & (nodes["is_categorical"] == 0)]
    features, categories = np.arange(model.n_features_in_), []
    if model._preprocessor is not None:
        features = np.r_[features[model.is_categorical_], features[~model.is_categorical_]]
        categories = model._preprocessor.named_transformers_["encoder"].categories_
    compared = {
        feature: nodes["num_threshold"][nodes["feature_idx"] == column]
        for column, feature in enumerate(features.tolist())
    }
    return compared | dict(zip(features.tolist(), categories, strict=False))
