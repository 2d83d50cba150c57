"""What `flashforest features` and `WindowFeatures` are told. Enter at `window_and_features`."""

from __future__ import annotations

from typing import Any

import numpy as np

from flashforest.errors import FlashforestError
from flashforest.forest.window import Window
from flashforest.window.statistics import BASIC, Feature, feature_names, features_named

#: The arguments of `window_and_features`, which are the parameters of `WindowFeatures` too.
SETTINGS = ("channels", "length", "step", "input", "scale", "statistics", "features")


def window_and_features(
    channels: Any, length: Any, step: Any, input: Any, scale: Any, statistics: Any, features: Any
) -> tuple[Window, list[Feature]]:
    """Each of `statistics` for each channel, then the `features` that are named in full.

    With neither, the statistics are the basic seven. `scale` is one number, a list or a dict.
    """
    channels = _names(channels, "channels")
    if isinstance(scale, dict):
        if set(scale) != set(channels):
            raise FlashforestError(f"scale must name each channel: {', '.join(channels)}")
        scale = [scale[channel] for channel in channels]
    scales = list(scale) if isinstance(scale, list | tuple | np.ndarray) else [scale]
    if len(scales) == 1:
        scales *= len(channels)
    window = Window(tuple(channels), length, length if step is None else step, input, tuple(scales))
    if statistics is None:
        statistics = BASIC if features is None else ()
    names = feature_names(channels, _names(statistics, "statistics"))
    names += _names(() if features is None else features, "features")
    if not names:
        raise FlashforestError("there are no features; name some statistics")
    return window, features_named(list(dict.fromkeys(names)), window)


def _names(values: Any, key: str) -> list[str]:
    is_list = np.iterable(values) and not isinstance(values, str)
    if not is_list or not all(isinstance(value, str) for value in values):
        raise FlashforestError(f"{key} must be a list of names")
    return [str(value) for value in values]
