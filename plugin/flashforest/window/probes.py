"""Windows that find a wrong sum or a wrong cut. Enter at `probe_windows`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest
from flashforest.forest.window import Window
from flashforest.window.statistics import Feature, features_named
from flashforest.window.values import feature_rows


def probe_windows(
    forest: Forest, count: int, typical: NDArray[Any] | None = None, period: int = 0
) -> NDArray[Any]:
    """About `count` flat windows: extremes, then pairs one count apart across a threshold.

    With `period`, each is only so many samples, which `repeated` makes a window of.
    """
    window = forest.window
    assert window
    random, period = np.random.default_rng(0), period or window.length
    features = features_named(forest.feature_names, window)
    extremes = _extremes(window, period)
    pairs = max(count - len(extremes), 2) // 2
    pool = [extremes, _made_up(forest, features, window, (pairs + 8, period), random)]
    if typical is not None:
        some = typical[random.integers(len(typical), size=2 * pairs)]
        samples = some.reshape(len(some), window.length, -1)
        pool.append(samples[:, np.arange(period) * window.length // period])
    windows = np.concatenate(pool).astype(np.int64)
    values = feature_rows(repeated(windows, window), features, window)

    found = [extremes]
    if len(forest.feature):
        starts = random.integers(len(extremes), len(windows), size=pairs)
        nodes = _nodes_reached(forest, values[starts], random)
        for number in np.unique(forest.feature[nodes]):
            chosen, feature = forest.feature[nodes] == number, features[number]
            thresholds, near = forest.threshold[nodes[chosen]], windows[starts[chosen]]
            # Only this feature's channels change, so that the node is likely still reached.
            far, channels = near.copy(), list(feature.signal.channels)
            across = _nearest_across(values[:, number], starts[chosen], thresholds)
            far[:, :, channels] = windows[across][:, :, channels]
            found += _straddling(near, far, feature, thresholds, window)
    return np.concatenate(found).reshape(-1, period * len(window.channels)).astype(window.input)


def repeated(patterns: NDArray[Any], window: Window) -> NDArray[Any]:
    """Whole windows, each of its pattern of samples over and over."""
    samples = patterns.reshape(len(patterns), -1, len(window.channels))
    if samples.shape[1] == window.length:
        return samples
    return samples[:, np.arange(window.length) % samples.shape[1]]


def _extremes(window: Window, period: int) -> NDArray[np.int64]:
    """What makes each sum its greatest and its least."""
    low, high = np.iinfo(window.input).min, np.iinfo(window.input).max
    at = np.arange(period)
    highs = [at < 0, at >= 0, at % 2 == 0, at < period // 2, at == 0, at < period - 1]
    shapes = np.array([*(np.where(each, high, low) for each in highs), 0 * at], np.int64)
    return np.repeat(shapes[:, :, None], len(window.channels), axis=2)


def _made_up(
    forest: Forest,
    features: list[Feature],
    window: Window,
    shape: tuple[int, int],
    random: np.random.Generator,
) -> NDArray[np.int64]:
    """Noisy waves, whose levels and sizes are those of the model's thresholds."""
    bounds = np.iinfo(window.input)
    channels = []
    for channel, scale in enumerate(window.scales):
        levels = [np.array([0, bounds.max / 2])]
        for number, feature in enumerate(features):
            if channel in feature.signal.channels and (power := feature.statistic.power):
                found = forest.threshold[forest.feature == number].astype(np.float64)
                levels.append(np.sign(found) * abs(found) ** (1 / power) / scale)
        known = np.clip(np.concatenate(levels), -bounds.max, bounds.max)
        level, size = random.choice(known, (2, shape[0], 1))
        angle = np.pi * random.random((shape[0], 1)) ** 2 * np.arange(shape[1])
        noise = random.random((shape[0], 1)) * random.uniform(-1, 1, shape)
        channels.append(level + size * random.random((shape[0], 1)) * (np.sin(angle) + noise))
    return np.asarray(np.clip(np.stack(channels, axis=2), bounds.min, bounds.max), np.int64)


def _nodes_reached(
    forest: Forest, rows: NDArray[np.float32], random: np.random.Generator
) -> NDArray[Any]:
    """For each row, some node on its way through some tree."""
    node = random.choice(forest.roots[forest.roots >= 0], len(rows))
    chosen, depth = node.copy(), 1
    while len(going := np.flatnonzero(node >= 0)):
        at = node[going]
        chosen[going] = np.where(random.random(len(at)) * depth < 2, at, chosen[going])
        goes_left = rows[going, forest.feature[at]] <= forest.threshold[at]
        node[going], depth = np.where(goes_left, forest.left[at], forest.right[at]), depth + 1
    return np.asarray(chosen)


def _nearest_across(
    values: NDArray[np.float32], starts: NDArray[Any], thresholds: NDArray[np.float32]
) -> NDArray[np.intp]:
    """For each start, the row whose value is nearest on the other side of its threshold."""
    order = np.argsort(values, kind="stable")
    above = np.searchsorted(values[order], thresholds, "right")
    return np.asarray(order.take(above - (values[starts] > thresholds), mode="clip"))


def _straddling(
    near: NDArray[np.int64],
    far: NDArray[np.int64],
    feature: Feature,
    thresholds: NDArray[np.float32],
    window: Window,
) -> list[NDArray[np.int64]]:
    """Halves the way from `near` to `far`, on which one sample at a time moves by one count."""
    period, distance = near.shape[1], np.maximum(abs(far - near).max(axis=(1, 2)), 1)

    def at(steps: NDArray[np.int64]) -> NDArray[np.int64]:
        moves = (steps[:, None] + np.arange(period)) // period
        return np.asarray(near + (far - near) * moves[:, :, None] // distance[:, None, None])

    def goes_left(steps: NDArray[np.int64]) -> NDArray[np.bool_]:
        return feature_rows(repeated(at(steps), window), [feature], window)[:, 0] <= thresholds

    low, high = 0 * distance, distance * period
    first = goes_left(low)
    while (high - low > 1).any():
        middle = (low + high) // 2
        stays = goes_left(middle) == first
        low, high = np.where(stays, middle, low), np.where(stays, high, middle)
    return [at(low), at(high)]
