"""Settles a model's window from its manifest and its file. Enter at `with_settled_window`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from flashforest.errors import FlashforestError
from flashforest.forest import Forest
from flashforest.forest.resolution import fractional_features
from flashforest.forest.window import SAMPLE_TYPES, Window
from flashforest.project.manifest import Entry
from flashforest.window.precision import fitted_on, with_features_as
from flashforest.window.sidecar import check_same_features
from flashforest.window.statistics import Feature, features_named

#: A model whose every threshold is below this share of the type's range is not in counts.
_LEAST_SHARE = 1e-3


def with_settled_window(forest: Forest, entry: Entry) -> Forest:
    """The forest with the window that the firmware is to have, if any."""
    if entry.window is False or not (entry.window or forest.window):
        return replace(forest, window=None) if forest.window else forest
    window = _window(forest.window, entry)
    if forest.naming == "position":
        raise entry.error(
            f"{entry.source.name} has no feature names, so say which statistic each input is: "
            f"features: [{window.channels[0]}_mean, {window.channels[0]}_std, ...]",
            "window",
        )
    try:
        features = features_named(forest.feature_names, window)
        if forest.window:
            check_same_features(forest.window, window, "the manifest")
    except FlashforestError as error:
        raise entry.error(str(error), "window") from None
    if forest.window is None and entry.scale is None:
        _check_is_in_counts(forest, features, window, entry)
    _check_reach(forest, features, window, entry)
    settled, precision = replace(forest, window=window), feature_precision(forest, entry)
    return with_features_as(settled, precision) if precision else settled


def feature_precision(original: Forest, entry: Entry) -> str | None:
    """The type of the features in training, where the thresholds must be set again for it."""
    if original.window or original.double_threshold is None:
        return None
    return entry.reading.fitted_on or fitted_on(original)


def _window(own: Window | None, entry: Entry) -> Window:
    """What the manifest leaves out is as the model was trained."""
    given = dict(entry.window or {})
    if own is None and not {"channels", "length"} <= set(given):
        raise entry.error(
            f"{entry.source.name} records no window, so this needs channels and length", "window"
        )
    if own:
        # A new length brings the default step with it.
        step = given.get("length", own.step)
        given = {"channels": own.channels, "length": own.length, "step": step} | given
    input_type = own.input if own and not entry.states("input") else entry.input.value
    try:
        window = Window.from_values({**given, "input": input_type})
    except FlashforestError as error:
        raise entry.error(str(error), "window" if input_type in SAMPLE_TYPES else "input") from None

    trained = dict(zip(own.channels, own.scales, strict=True)) if own else {}
    scales = trained if entry.scale is None else entry.scales_of(window.channels, "channel")
    try:
        return replace(window, scales=tuple(scales.get(name, 1.0) for name in window.channels))
    except FlashforestError as error:
        raise entry.error(str(error), "scale") from None


def _check_is_in_counts(
    forest: Forest, features: list[Feature], window: Window, entry: Entry
) -> None:
    """With no `scale`, the model must have been trained on the device's own numbers."""
    whole = {f.name for f in features if f.statistic.is_a_sample}
    tested = {forest.feature_names[number] for number in np.unique(forest.feature)}
    powers = np.array([feature.statistic.power for feature in features])[forest.feature]
    sized = (powers > 0) & np.isfinite(forest.threshold)
    sizes = abs(forest.threshold[sized]) ** (1 / powers[sized])
    tiny = len(sizes) and sizes.max() < _LEAST_SHARE * np.iinfo(window.input).max
    if whole.intersection(fractional_features(forest)) or (tiny and not whole & tested):
        raise entry.error(
            f"the thresholds of {entry.source.name} do not look like {window.input} counts; say "
            "what one count is in its units, such as scale: 0.001, or scale: 1 if they are counts",
            "input",
        )


def _check_reach(forest: Forest, features: list[Feature], window: Window, entry: Entry) -> None:
    """Thresholds lie among the training data, so the device's samples should reach them."""
    from flashforest.layouts.window.keys import node_cuts

    closed = ~node_cuts(forest, features, window)[1] & np.isfinite(forest.threshold)
    if 2 * closed.sum() > len(closed):
        node = np.flatnonzero(closed)[0]
        raise entry.error(
            f"no window of {window} can reach {closed.sum():,} of the model's {len(closed):,} "
            f"thresholds, such as {forest.feature_names[forest.feature[node]]} at "
            f"{forest.threshold[node]:.6g}; `scale` must be one count in the units of training",
            "scale",
        )
