"""Each cut is the greatest input that the library's own comparison sends left."""

import numpy as np
import pytest

from flashforest.forest import WHOLE_HIGHEST, WHOLE_LOWEST
from flashforest.forest.thresholds import (
    Precision,
    below,
    find_cuts,
    stands_for,
    untransformed,
    widened,
)
from support.scikit import spelt

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
INFINITY = np.float32(np.inf)


@pytest.fixture(scope="module")
def limits():
    random = np.random.default_rng(0)
    floats = random.integers(0, 2**32, 1500, np.uint32).view(np.float32)
    floats = floats[np.isfinite(floats)]
    halves = (floats.astype(float) + np.nextafter(floats, INFINITY)) / 2
    whole = random.integers(-(2**31), 2**31, 500) + random.choice([0, 0.5], 500)
    edges = np.array([0, 1e-320, 1e-46, 1.5e-45, 2**24, 2**24 + 1, 2**31, 3.5e38, 1e300, np.inf])
    decimals = random.normal(size=500).round(2)
    return np.concatenate([floats, spelt(floats), halves, whole, decimals, edges, -edges])


def assert_greatest(cuts, floats_go_left, integers_go_left):
    cut, whole, _ = cuts
    none = np.isnan(cut)
    assert (floats_go_left(cut) | none).all()
    higher = np.where(none, -INFINITY, np.nextafter(cut, INFINITY))
    assert (~floats_go_left(higher) | (cut == INFINITY)).all()
    assert not np.signbit(cut[cut == 0]).any()
    assert ((whole >= WHOLE_LOWEST) & (whole <= WHOLE_HIGHEST)).all()
    assert (integers_go_left(whole) | (whole == WHOLE_LOWEST)).all()
    assert (~integers_go_left(whole + 1) | (whole == WHOLE_HIGHEST)).all()


@pytest.mark.parametrize("strict", [False, True])
def test_input_cast_to_float32(limits, strict):
    def goes_left(values):
        return (np.less if strict else np.less_equal)(values.astype(np.float32), limits)

    written = below(limits) if strict else limits
    cuts = find_cuts(np.zeros(len(limits)), written, Precision.FLOAT32)
    assert_greatest(cuts, goes_left, goes_left)


@pytest.mark.parametrize("features", [1, 5000])
def test_float64_library_sees_the_decimal_or_the_threshold_itself(limits, features):
    feature = np.arange(len(limits)) % features
    tests = set(zip(feature.tolist(), limits.tolist(), strict=True))

    def goes_left(values):
        itself = [test in tests for test in zip(feature.tolist(), values.tolist(), strict=True)]
        return np.where(itself, values, spelt(values)) <= limits

    cuts = find_cuts(feature, limits, Precision.FLOAT64)
    assert_greatest(cuts, goes_left, lambda values: values <= limits)


@pytest.mark.parametrize("precision", Precision)
@pytest.mark.parametrize(
    "scale",
    [lambda x: (x - 1013.25) / 0.37, lambda x: x * 1e-9 + 0.1, lambda x: np.clip(x / 7, -1, 1)],
)
def test_scaled_input(limits, precision, scale):
    def goes_left(values):
        return scale(spelt(values)).astype(precision.value) <= limits

    feature, seen = (
        np.zeros(len(limits)),
        widened(limits) if precision is Precision.FLOAT32 else limits,
    )
    raw = untransformed(feature, seen, lambda _, values: scale(values))
    assert (np.isnan(raw) | (scale(raw).astype(precision.value) <= limits)).all()
    higher = np.nextafter(np.nan_to_num(raw, nan=-np.inf, posinf=np.inf), np.inf)
    assert ((raw == np.inf) | (scale(higher).astype(precision.value) > limits)).all()
    assert_greatest(find_cuts(feature, raw, Precision.FLOAT64, scaled=[0]), goes_left, goes_left)


def test_what_a_row_stands_for():
    values = np.array([1.6, 5.1, np.nan, -np.inf], np.float32)
    first, second = values[:2].tolist()
    np.testing.assert_array_equal(stands_for(values, np.array([1.6])), [1.6, 5.1, np.nan, -np.inf])
    assert stands_for(values, np.array([first, 0.123456789]))[:2].tolist() == [first, 5.1]
    readings = np.array([4.9, 5.3, 5.8], np.float32).astype(np.float64)
    middles = np.nextafter((readings[1:] + readings[:-1]) / 2, np.inf)
    assert stands_for(values, middles)[:2].tolist() == [first, second]
