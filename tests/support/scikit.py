"""Small scikit-learn models, and comparisons whose oracle is the fitted estimator itself."""

import warnings

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from flashforest.forest import Task

#: They have since scikit-learn 1.10, which needs Python 3.12.
TREES_HAVE_CATEGORIES = "categorical_features" in DecisionTreeRegressor().get_params()


def table(rows=200, features=4, missing=0.0, seed=0):
    """Readings to two decimals, a value to predict, and three classes."""
    generator = np.random.default_rng(seed)
    X = (generator.normal(size=(rows, features)) * 3 + 1).round(2)
    value = X[:, 0] - 2 * X[:, -1] + generator.normal(size=rows)
    X[generator.random(X.shape) < missing] = np.nan
    return X, value, np.digitize(value, [-4, 2])


def spelt(rows):
    """The numbers that a user typed, if these float32 rows are what reached the device."""
    return rows.astype(np.float64) if rows.dtype.kind != "f" else rows.astype(str).astype(float)


def ask(method, rows):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return method(rows)


def assert_agrees(ours, library, forest, rows, library_rows=None, slack=1e-9, values=None):
    """`ours` answers for `rows` as `library` does, to `slack` of each result's scale.

    `values` is what `ours` returns for each class, where that is not its label.
    """
    given = rows if library_rows is None else library_rows
    assert len(rows)
    found, expected = ours.predict(rows), ask(library.predict, given)
    if forest.task is Task.REGRESSION:
        if forest.link.value == "exp":
            found, expected = np.log(found), np.log(expected)
        reached = np.abs(forest.leaves)[forest.leaves_reached(rows)].sum(axis=1)
        scale = np.abs(forest.base) + reached / forest.divisor
        assert found.shape == expected.shape
        assert (np.abs(found - expected) <= slack * scale.reshape(found.shape)).all()
        return
    places = {value: place for place, value in enumerate(values or forest.labels)}
    chosen = np.array([places[value] for value in found.tolist()])
    same = np.array(forest.labels)[chosen] == expected
    if forest.task is Task.ANOMALY:
        scores = ask(library.score_samples, given)
        score = getattr(ours, "score_samples", None) or ours.score
        assert np.abs(score(rows) - scores).max() <= slack
        assert same.all()
        return
    shares = ask(library.predict_proba, given)[:, : len(forest.labels)]
    assert np.abs(ours.predict_proba(rows) - shares).max() <= slack
    # Among fractional votes, a class as good as the best to rounding is also right.
    whole_votes = np.isin(forest.leaves, (0, 1)).all()
    near = shares[np.arange(len(rows)), chosen] >= shares.max(axis=1) - min(slack, 1e-6)
    assert (same if whole_votes else same | near).all()
