"""The Python side of each statistic, against exact arithmetic and against numpy."""

from decimal import Context, Decimal
from fractions import Fraction

import numpy as np
import pytest

from flashforest import FlashforestError
from flashforest.forest.window import MAX_LENGTH, Window
from flashforest.window.statistics import features_named
from flashforest.window.values import feature_rows, values_of

from .cases import XYZ, random_windows

NUMPY = {
    "mean": np.mean,
    "std": np.std,
    "var": np.var,
    "min": np.min,
    "max": np.max,
    "range": np.ptp,
    "rms": lambda x: np.sqrt(np.mean(x * x)),
    "mean_abs": lambda x: np.mean(abs(x)),
    "mean_abs_diff": lambda x: np.mean(abs(np.diff(x))),
    "zero_crossings": lambda x: np.count_nonzero(np.diff(x < 0)),
    "mean_crossings": lambda x: np.count_nonzero(np.diff(x < x.mean())),
}


def values(name, window, windows):
    return feature_rows(windows, features_named([name], window), window)[:, 0]


def nearest(exact):
    """The float32 nearest to a fraction, or the even one of two."""
    rough = np.float32(float(exact))
    near = [np.nextafter(rough, np.float32(way)) for way in (-np.inf, np.inf)] + [rough]
    return min(near, key=lambda f: (abs(Fraction(float(f)) - exact), f.view(np.uint32) % 2))


def root(exact):
    digits = Context(prec=80)
    return Fraction(digits.sqrt(digits.divide(Decimal(exact.numerator), exact.denominator)))


@pytest.mark.parametrize(
    ("input_type", "length", "scale"),
    [("int16", 16, 1), ("int16", 25, 0.001), ("uint16", 8, 9.81 / 4096), ("int8", 32, 0.25)],
)
def test_a_feature_is_the_float32_nearest_to_its_exact_value(input_type, length, scale):
    window = Window(("x",), length, 1, input_type, (scale,))
    windows = random_windows(window, 150)
    got = {name: values(f"x_{name}", window, windows) for name in ("mean", "var", "std", "rms")}
    for row, counts in enumerate(windows.tolist()):
        x = [count * Fraction(scale) for count in counts]
        mean = sum(x) / length
        var = sum((each - mean) ** 2 for each in x) / length
        exact = {"mean": mean, "var": var, "std": root(var), "rms": root(var + mean * mean)}
        assert {name: got[name][row] for name in got} == {n: nearest(v) for n, v in exact.items()}


def test_rounding_through_float64_would_not_do():
    """Half-way between two float32s, plus less than float64 can hold."""
    window = Window(("x",), MAX_LENGTH, 1, "uint16")
    middle = (2**24 + 1) * 2**32
    keys = np.array([middle - 1, middle, middle + 1])
    got = values_of(keys, features_named(["x_var"], window)[0], window) / 16
    assert got.tolist() == [2**24, 2**24, 2**24 + 2]


@pytest.mark.parametrize("name", NUMPY)
@pytest.mark.parametrize("length", [50, MAX_LENGTH])
def test_it_is_what_numpy_gives_in_float64(name, length):
    window = Window(("x",), length, 1, "int16", (0.001,))
    windows = random_windows(window, 200 if length == 50 else 8)[2:]
    wanted = np.array([NUMPY[name](row * 0.001) for row in windows])
    got = values(f"x_{name}", window, windows)
    # Where the exact value is 0, numpy leaves its own rounding.
    exact = (got == wanted.astype(np.float32)) | ((got == 0) & (abs(wanted) < 1e-12))
    varies = np.ptp(windows, axis=1) != 0
    assert exact[varies].all()


@pytest.mark.parametrize("name", ["min", "max", "rms", "mean", "std", "range"])
def test_a_magnitude_is_exact_or_within_its_rounding(name):
    window = Window(XYZ, 20, 1, "uint16", (0.01,) * 3)
    windows = random_windows(window, 100)
    sizes = np.linalg.norm(windows.reshape(100, 20, 3) * 0.01, axis=2)
    wanted = np.array([NUMPY[name](row) for row in sizes]).astype(np.float32)
    counts = {"mean": 0.5, "std": 0.5, "range": 1}.get(name, 0)
    error = abs(values(f"magnitude_x_y_z_{name}", window, windows) - wanted)
    assert (error <= counts * (0.01 + np.spacing(wanted))).all()


@pytest.mark.parametrize("length", [2, 7, 50, 128, 200, 999, 1024, 4096])
def test_band_power_is_as_near_to_numpys_as_the_manual_says(length):
    window = Window(("x",), length, 1, "uint16")
    noise = random_windows(window, 20)
    angles = 2 * np.pi * np.arange(length) / length * np.array([[1], [length // 4], [2.5]])
    waves = np.rint(32767.5 + 32767 * np.r_[np.sin(angles), np.sign(np.sin(angles))])
    windows = np.r_[noise, waves.astype(np.uint16)]
    power = 2 * abs(np.fft.rfft(windows) / length) ** 2
    power[:, -1] /= 2 - length % 2
    for first, last in ((1, 1), (1, length // 2), (length // 4 + 1, length // 2)):
        got = values(f"x_power_bins_{first}_{last}", window, windows)
        error = abs(np.sqrt(got) - np.sqrt(power[:, first : last + 1].sum(axis=1)))
        assert (error <= 1e-4 * np.ptp(windows, axis=1) + 0.05).all()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("x_median", "the statistics are mean, std, .* power_bins_FIRST_LAST"),
        ("x_sdt", "did you mean x_std"),
        ("w_mean", "is of 'w', which is none of the window's channels, x, y, z"),
        ("magnitude_x_x_mean", "none of the window's channels"),
        ("magnitude_x_z_mean", "scales differ"),
        ("x_power_bins_0_3", "needs bins from 1 to 8"),
        ("x_power_bins_4_9", "needs bins from 1 to 8"),
        ("x_power_bins_4_3", "in order"),
    ],
)
def test_a_name_that_is_no_statistic_is_refused(name, message):
    with pytest.raises(FlashforestError, match=message):
        features_named([name], Window(XYZ, 16, 16, scales=(1, 1, 2)))


def test_a_channel_may_have_underscores_and_the_name_of_a_statistic():
    window = Window(("acc_x", "acc_y", "mean", "magnitude"), 4, 4)
    names = ["acc_y_mean_abs", "mean_mean", "magnitude_max", "magnitude_acc_y_acc_x_std"]
    signals = [feature.signal.channels for feature in features_named(names, window)]
    assert signals == [(1,), (2,), (3,), (0, 1)]
