import math

import pytest

from flashforest.rewrites.fitting import largest_fitting
from flashforest.rewrites.passes import Passes


def doubled(number):
    return 2 * number


def negated(number):
    return -number


def test_passes_run_in_order_and_can_be_left_out_and_dumped():
    seen = []
    passes = Passes(dump=lambda *result: seen.append(result))
    assert passes.run(3, doubled, negated) == -6
    assert passes.without("doubled").run(3, doubled, negated) == -3
    assert seen == [("doubled", 6), ("negated", -6), ("negated", -3)]


@pytest.mark.parametrize("first", [None, 1, 40])
@pytest.mark.parametrize(
    "size_of",
    [lambda n: 500 + 3 * n, lambda n: n**3, math.sqrt, lambda n: 10 * (n // 700), math.log],
)
def test_the_search_finds_the_highest_setting_that_fits_in_few_tries(size_of, first):
    settings = range(1, 5000)
    for room in (-1, size_of(1), size_of(77), size_of(3000) + 0.5, size_of(4999)):
        tried = []
        found = largest_fitting(lambda n, t=tried: t.append(n) or n, size_of, room, settings, first)
        assert found == max((n for n in settings if size_of(n) <= room), default=None)
        assert len(tried) <= 3 * math.log2(len(settings))


def test_the_search_ends_at_a_size_that_is_enough():
    tried = []
    found = largest_fitting(lambda n: tried.append(n) or n, doubled, 900, range(9999), enough=800)
    assert 400 <= found <= 450
    assert len(tried) == 2
