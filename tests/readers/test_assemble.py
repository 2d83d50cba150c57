"""A library's trees become a sound `Forest`, or one message."""

from dataclasses import replace

import numpy as np
import pytest

from flashforest import FlashforestError, limits
from flashforest.forest import Task
from flashforest.forest.thresholds import Precision, below
from flashforest.readers.assemble import assemble
from flashforest.readers.ensemble import Ensemble, Tree
from flashforest.readers.intervals import Intervals

STUMP = Tree(0, 0.5, left=[1, -1, -1], right=[2, -1, -1], value=[0, 1, 2])


def regression(*trees, **fields):
    fields = {"task": Task.REGRESSION, "features": 1, **fields}
    return assemble(Ensemble(trees, precision=Precision.FLOAT32, **fields))


def chain(depth):
    splits = np.arange(depth)
    left, right = (
        np.r_[child, np.full(depth + 1, -1)] for child in (splits + depth + 1, splits + 1)
    )
    return Tree(0, np.arange(len(left)), left, right, np.arange(len(left)) - depth - 1)


def test_nodes_may_come_in_any_order_and_unreachable_ones_are_dropped():
    tree = Tree(
        feature=[0, 0, 0, 0, 0, 99],
        threshold=[0, 1, 0, 0, 2, 0],
        left=[-1, 0, -1, -1, 1, 5],
        right=[-1, 2, -1, -1, 3, 77],
        value=[10, 0, 20, 10, 0, np.nan],
        count=[1, 4, 3, 4, 8, 0],
        root=4,
    )
    forest = regression(tree)
    assert forest.predict([[1], [2], [3]]).tolist() == [10, 20, 10]
    assert forest.left_share.tolist() == [0.5, 0.25]
    assert forest.leaves.tolist() == [[10], [20]]


def test_a_tree_may_be_one_leaf_or_feed_one_score():
    leaf = Tree(0, 0, [-1], [-1], [5], score=2)
    forest = regression(STUMP, replace(STUMP, score=1), leaf, base=[0, 10, 20])
    assert forest.predict([[0], [1]]).tolist() == [[1, 11, 25], [2, 12, 25]]


@pytest.mark.parametrize("nan_left", [False, True])
def test_a_test_that_no_number_passes(nan_left):
    forest = regression(replace(STUMP, threshold=below(-np.inf), nan_left=nan_left))
    assert forest.predict([[-np.inf], [np.inf], [np.nan]]).tolist() == [2, 2, 1 if nan_left else 2]
    assert forest.predict(np.array([[-(2**31)], [2**31 - 1]])).tolist() == [2, 2]


def test_ranges_and_nan_reach_their_sides():
    random = np.random.default_rng(0)
    points = np.r_[-np.inf, np.arange(-20, 20), np.inf]
    inputs = np.r_[np.nan, points, points + 0.5][:, None]
    for _ in range(200):
        first = random.integers(len(points), size=random.integers(12))
        last = np.minimum(first + random.integers(3, size=len(first)), len(points) - 1)
        inside_left, nan_left = (random.random(2) < 0.5).tolist()
        split = Intervals.of_ranges(points[first], points[last], inside_left)
        forest = regression(STUMP, replace(STUMP, nan_left=nan_left, intervals={0: split}))
        goes_left = ((inputs >= points[first]) & (inputs <= points[last])).any(
            axis=1
        ) == inside_left
        goes_left[0] = nan_left
        expected = np.where(goes_left, 1, 2) + np.where(inputs[:, 0] <= 0.5, 1, 2)
        assert (forest.predict(inputs) == expected).all()


def test_a_search_of_many_ranges_is_balanced():
    tests = Intervals.of_ranges(np.arange(500), np.arange(500), True).tests(nan_left=False)
    depths = {0: 1}
    for index, test in enumerate(tests):
        depths |= {child: depths[index] + 1 for child in (test.left, test.right) if child >= 0}
    assert (len(tests), max(depths.values())) == (1000, 10)


def test_depth_needs_no_recursion_and_has_a_limit():
    assert regression(chain(3000)).predict([[2500]]).tolist() == [2500]
    with pytest.raises(FlashforestError, match="deeper than the limit of 10,000"):
        regression(chain(limits.MAX_DEPTH + 1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"left": [0, -1, -1]}, "tree 1, node 0: it is reached twice, so the tree has a cycle"),
        ({"left": [2, -1, -1]}, "tree 1, node 2: it is reached twice"),
        ({"right": [3, -1, -1]}, "tree 1, node 0: its child is not in the tree"),
        ({"right": [-1, -1, -1]}, "tree 1, node 0: its child is not in the tree"),
        ({"feature": 1}, "tree 1, node 0: it tests a feature that is not among the model's 1"),
        ({"value": [0, np.inf, 1]}, "tree 1, node 1: the leaf's value is not a finite number"),
        ({"value": [0, 1]}, "tree 1: its values do not match"),
        ({"threshold": [0, 1]}, "tree 1: its arrays differ in length"),
        ({"root": 3}, "tree 1 has no root"),
        ({"score": -1}, "its trees do not match"),
    ],
)
def test_a_damaged_tree_is_named(change, message):
    with pytest.raises(FlashforestError, match=message):
        regression(STUMP, replace(STUMP, **change))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"features": 10**9}, "1,000,000,000 features; the limit is"),
        ({"features": ["a", "a"]}, "2 features are named 'a'"),
        ({"features": ["\ud800"]}, "not valid Unicode"),
        ({"base": [np.nan]}, "the starting score is not a finite number"),
        ({"task": Task.CLASSIFICATION, "labels": [0]}, "do not add up to 1"),
        ({"labels": [0, 1]}, "2 class labels do not match"),
    ],
)
def test_an_unsound_model_is_refused(fields, message):
    with pytest.raises(FlashforestError, match=message):
        regression(STUMP, **fields)
