"""The trees are those that scikit-learn's rules give. Its own trees are the oracle."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import r2_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from flashforest.forest.checks import check_forest
from flashforest.training import scores
from flashforest.training.settings import Recipe
from support.shared import shared_path
from support.training import SMALL_BUDGET, awkward_table, grown


def one_tree(X, y, memory=None, **settings):
    recipe = Recipe(trees=1, bootstrap=False, max_features="all", **settings)
    forest = grown(X, y, recipe, memory=memory).forest().in_memory()
    check_forest(forest)
    return forest


def their_tree(y, **settings):
    kind = DecisionTreeRegressor if y.dtype.kind == "f" else DecisionTreeClassifier
    return kind(random_state=0, **settings)


def impurity(y):
    """Summed over the rows: the squared error, or the Gini index."""
    values = y[:, None] if y.dtype.kind == "f" else np.eye(y.max() + 1)[y]
    return np.square(values - values.mean(axis=0)).sum()


def as_ranks(X):
    """The same order, in values that scikit-learn does not take as equal within 1e-7."""
    ranks = np.stack([np.unique(column, return_inverse=True)[1] for column in X.T], axis=1)
    return np.where(np.isnan(X), np.nan, ranks).astype(np.float32)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("classes", [0, 2, 5, 20])
@pytest.mark.parametrize(
    ("rows", "depth", "memory"), [(200, None, None), (30_000, 3, SMALL_BUDGET)]
)
def test_no_split_is_worse_than_scikit_learns_best(classes, rows, depth, memory):
    X, y = awkward_table(classes, rows, classes)
    forest, ranks = one_tree(X, y, memory, max_depth=depth), as_ranks(X)
    waiting = [(forest.roots[0], np.arange(rows))]
    while waiting:
        node, here = waiting.pop()
        if node < 0:
            shares = np.bincount(y[here], minlength=classes) / len(here) if classes else None
            assert forest.leaves[~node] == pytest.approx(shares if classes else y[here].mean())
            assert depth or impurity(y[here]) == 0
            continue
        values = X[here, forest.feature[node]]
        left = np.where(np.isnan(values), forest.nan_left[node], values <= forest.threshold[node])
        sides = their_tree(y, max_depth=1).fit(ranks[here], y[here]).apply(ranks[here])
        theirs = sum(impurity(y[here][sides == side]) for side in set(sides))
        ours = impurity(y[here[left]]) + impurity(y[here[~left]])
        # A regression counts in 2**-26 of a node's range, so splits closer than this may swap.
        assert ours <= theirs + 1e-7 * impurity(y[here])
        assert forest.left_share[node] == pytest.approx(left.mean())
        waiting += [(forest.left[node], here[left]), (forest.right[node], here[~left])]


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("limit", [{"max_leaves": 24}, {"max_depth": 4}])
def test_a_limited_tree_predicts_as_scikit_learns_does_on_new_rows(classes, limit):
    X, y = awkward_table(1, 9000, classes)
    X = X[:, [0, 1, 2, 3, 6]]
    new = X[6000:].copy()
    new[::3, 0] = np.nan  # Never missing in training.
    X, y = X[:6000], y[:6000]
    forest = one_tree(X, y, **limit)
    theirs = their_tree(y, max_leaf_nodes=limit.get("max_leaves"), max_depth=limit.get("max_depth"))
    theirs.fit(X, y)
    assert len(forest.feature) + 1 == theirs.get_n_leaves()
    expected = theirs.predict_proba(new) if classes else theirs.predict(new)[:, None]
    np.testing.assert_allclose(forest.scores(new), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("classes", [0, 3])
def test_weights_mean_what_they_do_to_scikit_learn(classes):
    X, y = awkward_table(8, 6000, classes)
    X, weights = X[:, [0, 1, 2, 3, 6]], np.random.default_rng(0).integers(0, 40, 4000)
    by_class = {"class_weight": {0: 7, 2: 0.5}} if classes else {}
    recipe = Recipe(1, None, 20, "all", bootstrap=False, class_weights=by_class.get("class_weight"))
    forest = grown(X[:4000], y[:4000], recipe, weights).forest().in_memory()
    theirs = their_tree(y, max_leaf_nodes=20, **by_class).fit(X[:4000], y[:4000], weights)
    expected = theirs.predict_proba(X) if classes else theirs.predict(X)[:, None]
    np.testing.assert_allclose(forest.scores(X), expected, rtol=0, atol=1e-9)


def test_the_bootstrap_keeps_the_share_of_each_weight():
    y = np.repeat([0, 1, 2], [9000, 990, 10])
    weights = np.where(y == 1, 0.25, 1)
    recipe = Recipe(trees=200, class_weights={2: 300})
    forest = grown(np.zeros((len(y), 1)), y, recipe, weights).forest().in_memory()
    shares = np.array([9000, 990 / 4, 3000])
    assert forest.predict_proba([[0]])[0] == pytest.approx(shares / shares.sum(), rel=0.06)


def test_neighbouring_floats_are_told_apart():
    tiny, huge = np.finfo(np.float32).smallest_subnormal, np.finfo(np.float32).max
    values = [-huge, -tiny, -0.0, tiny, 1, np.nextafter(np.float32(1), np.float32(2)), huge, np.nan]
    X, y = np.array([*values, 0.0], np.float32)[:, None], np.array([*range(8), 2])
    assert one_tree(X, y).predict(X).tolist() == y.tolist()


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_the_scale_of_a_target_does_not_matter(scale, offset):
    X, y = awkward_table(2, 2000, 0)
    usual, moved = (one_tree(X, target, max_depth=4) for target in (y, y * scale + offset))
    assert np.array_equal(usual.threshold, moved.threshold)
    np.testing.assert_allclose((moved.predict(X) - offset) / scale, usual.predict(X), atol=1e-6)


def test_equal_rows_with_different_labels_share_a_leaf():
    X, y = np.zeros((4, 2), np.float32), np.array([0, 1, 1, 1])
    assert one_tree(X, y).predict_proba(X[:1]).tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize("memory", [None, SMALL_BUDGET])
def test_the_out_of_bag_score_uses_just_the_trees_that_missed_each_row(memory):
    X, y = awkward_table(3, 12_000, 0)
    labels = (y > 0).astype(int) + (y > 1)
    regression = grown(X, y, Recipe(trees=4), memory=memory)
    forest = regression.forest().in_memory()
    values = forest.leaves[forest.leaves_reached(X), 0]
    # A full tree returns the very target of each row that it saw.
    unseen = values != y[:, None]
    assert unseen.mean() == pytest.approx(1 / np.e, abs=0.01)
    scored = unseen.any(axis=1)
    means = (values * unseen)[scored].sum(axis=1) / unseen[scored].sum(axis=1)
    expected = r2_score(y[scored], means), scored.sum()
    score = regression.out_of_bag()
    assert (score.value, score.rows) == pytest.approx(expected)

    # The same seed draws the same rows.
    classification = grown(X, labels, Recipe(trees=4, max_depth=9), memory=memory)
    forest = classification.forest().in_memory()
    votes = (forest.leaves[forest.leaves_reached(X)] * unseen[:, :, None]).sum(axis=1)
    expected = (votes.round(9).argmax(axis=1) == labels)[scored].mean(), scored.sum()
    score = classification.out_of_bag()
    assert (score.value, score.rows) == pytest.approx(expected)


def test_a_large_table_is_scored_on_the_same_sample_under_any_budget(monkeypatch):
    monkeypatch.setattr(scores, "MOST_ROWS", 1000)
    X, y = awkward_table(4, 20_000, 3)
    recipe = Recipe(trees=20, max_depth=3)
    trainings = [grown(X, y, recipe, memory=memory) for memory in (None, SMALL_BUDGET)]
    one, other = (training.out_of_bag() for training in trainings)
    assert one == other
    assert one.rows == pytest.approx(1000, abs=20)


def test_a_forest_on_the_papers_data_is_like_scikit_learns():
    arrays = np.load(shared_path("training-data", "adult.npz"))
    X, y = arrays["X"], arrays["y"].astype(int)
    theirs = RandomForestClassifier(25, random_state=0).fit(X[:20_000], y[:20_000])
    ours = grown(X[:20_000], y[:20_000], Recipe(trees=25)).forest().in_memory()
    accuracy = (ours.predict(X[20_000:]) == y[20_000:]).mean()
    assert accuracy == pytest.approx(theirs.score(X[20_000:], y[20_000:]), abs=0.003)
    splits = sum(tree.get_n_leaves() - 1 for tree in theirs.estimators_)
    assert len(ours.feature) == pytest.approx(splits, rel=0.03)
