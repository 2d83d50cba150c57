"""Asks the installed libraries about a saved estimator or pipeline. Enter at `saved_library`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray

from flashforest.forest.reading import Reading
from flashforest.readers.containers import pickled_boosters
from flashforest.readers.containers.bundle import bundle_of
from flashforest.readers.containers.saved import Saved
from flashforest.readers.sklearn import Unfolding, combined
from flashforest.readers.sklearn.forests import takes_nan
from flashforest.readers.sklearn.pipelines import steps_of
from flashforest.readers.sklearn.transformers import trace_steps
from flashforest.support.wording import printable
from flashforest.verifying.oracles.library import Library, Rows, label_tables
from flashforest.verifying.oracles.sklearn.rebuild import rebuild, rebuild_around
from flashforest.verifying.oracles.sklearn.steps import RowTypes, Steps


def saved_library(root: Any, reading: Reading) -> Library:
    """Real estimators, given the arrays of a file that `load` has already accepted."""
    objects, unfolding = bundle_of(root, reading).steps, Unfolding()
    unfolding.model(objects, reading)
    # An oracle is given a window's features, not its samples.
    steps = [each for each in steps_of(objects) if each.name != "WindowFeatures"]
    return _library(steps, reading, unfolding.row_types)


def _library(steps: Sequence[Saved], reading: Reading, row_types: RowTypes) -> Library:
    *transformers, final = steps
    if transformers:
        is_sparse = trace_steps(transformers, bool(reading.sparse)).is_sparse
        model = _library([final], replace(reading, sparse=is_sparse), row_types)
        return _Pipeline(Steps(transformers, row_types, bool(reading.sparse)), model)
    if final.package != "sklearn":
        return _booster(final, reading)
    if final.name not in combined.MODELS:
        return _Trees(final)
    members = [_library(steps_of([each]), reading, row_types) for each in final.get("estimators_")]
    return _Combined(final, members)


def _booster(saved: Saved, reading: Reading) -> Library:
    booster, settings = pickled_boosters.booster_and_settings(saved)
    model = pickled_boosters.convert(saved, reading)
    if saved.package == "xgboost":
        from flashforest.verifying.oracles.xgboost import XGBoost

        return XGBoost(booster.field("handle", bytes), model, reading, settings)

    from flashforest.verifying.oracles.lightgbm import LightGBM

    text = pickled_boosters.lightgbm_text(booster)
    return LightGBM(text, model, booster.field("best_iteration", int))


class _Pipeline(Library):
    def __init__(self, steps: Steps, model: Library) -> None:
        self._steps, self._model, self.classes_ = steps, model, model.classes_
        is_own = model.description.startswith("scikit-learn")
        self.description = model.description + ("" if is_own else ", after scikit-learn's steps")

    def accepts(self, rows: Rows) -> NDArray[np.bool_]:
        accepted = self._steps.accepts(rows)
        if accepted.any():
            accepted[accepted] = self._model.accepts(self._steps.transform(rows[accepted]))
        return accepted

    def predict(self, rows: Rows) -> NDArray[Any]:
        return self._model.predict(self._steps.transform(rows))

    def predict_proba(self, rows: Rows) -> Any:
        return self._model.predict_proba(self._steps.transform(rows))

    def score_samples(self, rows: Rows) -> NDArray[Any]:
        return self._model.score_samples(self._steps.transform(rows))


class _Rebuilt(Library):
    def __init__(self, saved: Saved, model: Any) -> None:
        self._saved, self._model = saved, model
        labels = getattr(model, "classes_", None)
        is_one_output = isinstance(labels, np.ndarray) and saved.name != "OneVsRestClassifier"
        self.classes_ = np.asarray(labels if is_one_output else ())
        saved_by = printable(saved.field("_sklearn_version", str))
        self.description = (
            f"scikit-learn {sklearn.__version__} ({saved.name}, rebuilt from the file's arrays"
            + ("" if saved_by == sklearn.__version__ else f"; saved by {saved_by}")
            + ")"
        )

    def predict(self, rows: Rows) -> NDArray[Any]:
        return np.asarray(self._model.predict(rows))

    def predict_proba(self, rows: Rows) -> Any:
        shares = self._model.predict_proba(rows)
        if len(self.classes_):
            # HistGradientBoosting has a second column even where it has only one class.
            return shares[:, : len(self.classes_)]
        return shares if isinstance(shares, list) else label_tables(shares)

    def score_samples(self, rows: Rows) -> NDArray[Any]:
        return np.asarray(self._model.score_samples(rows))


class _Trees(_Rebuilt):
    def __init__(self, saved: Saved) -> None:
        super().__init__(saved, rebuild(saved))

    def accepts(self, rows: Rows) -> NDArray[np.bool_]:
        accepted, is_histogram = super().accepts(rows), self._saved.name.startswith("Hist")
        seen = rows if is_histogram else rows.astype(np.float32)
        has_codes = is_histogram and self._model.is_categorical_ is not None
        if has_codes and self._saved.get("_preprocessor") is None:
            # Before 1.4, a code went through a cast to uint8, which C leaves undefined past 255.
            accepted &= ~(seen[:, self._model.is_categorical_] >= 256).any(axis=1)
        if not (takes_nan(self._saved) and self._takes(np.nan)):
            accepted &= ~np.isnan(seen).any(axis=1)
        if not self._takes(np.inf):
            accepted &= ~np.isinf(seen).any(axis=1)
        return accepted

    def _takes(self, value: float) -> bool:
        try:
            self._model.predict(np.full((1, self._model.n_features_in_), value))
        except ValueError:
            return False
        return True


class _Combined(_Rebuilt):
    def __init__(self, saved: Saved, members: list[Library]) -> None:
        super().__init__(saved, rebuild_around(saved, members))
        self._members = members

    def accepts(self, rows: Rows) -> NDArray[np.bool_]:
        accepted = np.isfinite(rows).all(axis=1) | (self._saved.name != "AdaBoostClassifier")
        subsets = self._saved.get("estimators_features_") or [slice(None)] * len(self._members)
        for member, subset in zip(self._members, subsets, strict=True):
            accepted &= member.accepts(rows[:, subset])
        return np.asarray(accepted)
