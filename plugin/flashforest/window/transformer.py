"""`WindowFeatures`: the device's statistics as a scikit-learn transformer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from flashforest.errors import FlashforestError
from flashforest.forest.window import Window
from flashforest.window.counts import as_counts, shows_counts
from flashforest.window.settings import SETTINGS, window_and_features
from flashforest.window.statistics import Feature
from flashforest.window.values import feature_rows


class WindowFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns windows of samples into the float32 features that the generated C works with.

    `X` has the shape (windows, length, channels), or is flat with a row for each window. The
    parameters are the options of `flashforest features`; `step` only tells the device's stream.
    A saved Pipeline that starts with this step is a `source` that needs no `window` key.
    """

    def __init__(
        self,
        channels: Sequence[str],
        length: int,
        step: int | None = None,
        *,
        input: str = "int16",
        scale: float | Sequence[float] | Mapping[str, float] = 1.0,
        statistics: Sequence[str] | None = None,
        features: Sequence[str] | None = None,
        units: str | None = None,
    ) -> None:
        self.channels = channels
        self.length = length
        self.step = step
        self.input = input
        self.scale = scale
        self.statistics = statistics
        self.features = features
        self.units = units

    def fit(self, X: ArrayLike, y: Any = None) -> WindowFeatures:
        """Settle whether windows hold counts or the model's units, and keep that as `units_`."""
        window, _ = self._settled()
        samples = _samples(X, window)
        if self.units not in (None, "counts", "model"):
            raise FlashforestError(f"units is 'counts' or 'model', not {self.units!r}")
        counts = (
            self.units == "counts"
            if self.units
            else shows_counts([samples], window.input, window.scales)
        )
        if counts is None:
            raise FlashforestError(
                "the whole numbers in X could be counts or values in the model's units; "
                "pass units='counts' or units='model'"
            )
        self.units_ = "counts" if counts else "model"
        self.n_features_in_ = np.shape(X)[1]
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float32]:
        """A row of features for each window."""
        check_is_fitted(self)
        window, features = self._settled()

        def error(row: int, channel: int, cause: str) -> FlashforestError:
            number, sample = divmod(row, window.length)
            return FlashforestError(f"X[{number}, {sample}, {channel}]: {cause}")

        scales = None if self.units_ == "counts" else window.scales
        counts = as_counts(_samples(X, window), window.input, scales, error)
        return feature_rows(counts.reshape(-1, window.size), features, window)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Names such as `ax_std`."""
        return np.array([feature.name for feature in self._settled()[1]], object)

    def _settled(self) -> tuple[Window, list[Feature]]:
        return window_and_features(*(getattr(self, key) for key in SETTINGS))


def _samples(X: ArrayLike, window: Window) -> NDArray[Any]:
    """A row for each sample."""
    windows, channels = np.asarray(X), len(window.channels)
    if windows.shape[1:] not in ((window.length, channels), (window.size,)):
        raise FlashforestError(
            f"X has shape {windows.shape}; expected (windows, {window.length}, {channels})"
        )
    return (windows if windows.dtype.kind in "iu" else windows.astype(float)).reshape(-1, channels)
