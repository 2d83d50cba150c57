"""Windows of every kind, and forests whose thresholds lie exactly on their features."""

import numpy as np

from flashforest.boards import find_board
from flashforest.forest import Forest, Task
from flashforest.forest.input_type import InputType
from flashforest.forest.window import Window
from flashforest.layouts.contract import Request
from flashforest.window.statistics import BASIC, STATISTICS, feature_names, features_named
from flashforest.window.values import feature_rows

RUNNING = [name for name in STATISTICS if name != "mean_crossings"]
XYZ = ("x", "y", "z")

#: Name to the window and its features.
CASES = {
    "usual": (Window(XYZ, 50, 20, "int16", (0.001, 0.001, 0.3)), feature_names(XYZ, BASIC)),
    "one-channel": (Window(("x",), 32, 16), feature_names("x", RUNNING)),
    "unsigned": (
        Window(("x", "y"), 21, 30, "uint16", (1 / 3, 1 / 3)),
        [*feature_names("x", BASIC), "y_max", "magnitude_x_y_std", "magnitude_x_y_rms"],
    ),
    "bytes": (
        Window(XYZ, 64, 64, "int8", (0.016,) * 3),
        [*feature_names("x", RUNNING), "y_min", "z_rms", "magnitude_x_y_z_max"],
    ),
    "unsigned-bytes": (Window(("x", "y"), 27, 1, "uint8"), [*feature_names("x", BASIC), "y_mean"]),
    "kept": (
        Window(XYZ, 40, 15),
        [
            "x_power_bins_1_4",
            "x_power_bins_5_20",
            "y_mean_crossings",
            "magnitude_x_z_power_bins_2_3",
        ],
    ),
    "many-channels": (Window(tuple(f"c{n}" for n in range(64)), 13, 13), ["c63_std", "c63_range"]),
    "power-of-two": (Window(("x",), 16, 24), ["x_power_bins_3_8"]),
    "odd": (Window(("x",), 7, 3), ["x_power_bins_1_3", "x_std"]),
}


def random_windows(window, count, seed=0):
    """Flat, of every size and level, with the type's extremes among them."""
    random, bounds = np.random.default_rng(seed), np.iinfo(window.input)
    shape = (count, 1, len(window.channels))
    sizes = 2.0 ** random.uniform(0, bounds.bits + 1, shape)
    levels = random.uniform(bounds.min, bounds.max, shape) * random.integers(0, 2, shape)
    noise = random.normal(size=(count, window.length, len(window.channels)))
    windows = np.clip(np.rint(levels + sizes * noise), bounds.min, bounds.max)
    windows[0], windows[1], windows[2] = bounds.min, bounds.max, bounds.min
    windows[2, ::2] = bounds.max
    return windows.astype(window.input).reshape(count, -1)


def ruler(window, names, windows):
    """A regressor that counts the thresholds below each feature, one output to a feature.

    Each window's value is a threshold, as is the float32 before it, so any error shows.
    """
    values = feature_rows(windows, features_named(names, window), window)
    tests = [
        (feature, threshold)
        for feature, column in enumerate(values.T)
        for threshold in np.unique([column, np.nextafter(column, np.float32(-np.inf))])
    ]
    feature, threshold = map(np.array, zip(*tests, strict=True))
    count = len(tests)
    return Forest(
        Task.REGRESSION,
        tuple(names),
        roots=np.arange(count, dtype=np.int32),
        feature=feature.astype(np.int32),
        threshold=threshold,
        whole_threshold=np.zeros(count, np.int64),
        nan_left=np.zeros(count, bool),
        left=np.full(count, ~len(names), np.int32),
        right=~feature.astype(np.int32),
        left_share=np.full(count, 0.5, np.float32),
        leaves=np.eye(len(names) + 1, len(names)),
        base=np.zeros(len(names)),
        window=window,
    )


def request_for(forest, board="generic", **settings):
    return Request("door", forest, find_board(board), InputType(forest.window.input), **settings)
