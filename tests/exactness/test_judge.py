"""The judge of answers, and the inputs that it is given."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import flashforest
from flashforest.exactness.judge import Answers, judge
from flashforest.exactness.probes import probe_rows
from flashforest.forest.input_type import InputType
from verifying.projects import ROWS, TARGET

X = ROWS.to_numpy(np.float32)


def wrong_rows(model, rows=X, tolerance=0.0, **answers):
    verdict = judge(flashforest.load(model), rows, Answers(**answers), model, tolerance)
    return verdict.mismatches.tolist()


@pytest.mark.parametrize("scale", [1e-8, 1, 1e6])
def test_a_value_may_be_out_by_1e_5_of_its_leaves_and_no_more(scale):
    model = RandomForestRegressor(5, random_state=0).fit(X, scale * (1 + abs(TARGET)))
    values = model.predict(X)
    values[:4] *= [1 + 0.9e-5, 1 + 1.1e-5, 1 - 1.1e-5, np.nan]
    assert wrong_rows(model, predict=values) == [1, 2, 3]
    assert wrong_rows(model, predict=values, tolerance=scale) == [3]


def test_a_probability_may_be_out_by_1e_6_and_no_more():
    model = RandomForestClassifier(5, max_depth=2, random_state=0).fit(X, TARGET > 0)
    shares = model.predict_proba(X)
    shares[:3, 1] += [0.9e-6, 1.1e-6, np.nan]
    assert wrong_rows(model, predict_proba=shares) == [1, 2]


def test_a_tie_of_whole_votes_has_one_right_answer():
    model = RandomForestClassifier(2, random_state=0).fit(X, np.where(TARGET > 0, 42, 3))
    ties = np.flatnonzero(model.predict_proba(X)[:, 0] == 0.5)
    classes = model.predict(X)
    classes[ties] = 42
    assert len(ties) and wrong_rows(model, predict=classes) == ties.tolist()


def test_a_tie_of_fractional_votes_has_one_too():
    model = RandomForestClassifier(1, bootstrap=False).fit([[0], [0], [1]], [3, 7, 42])
    rows = np.zeros((3, 1), np.float32)
    assert wrong_rows(model, rows, predict=np.array([3, 7, 42])) == [1, 2]


def test_classes_that_all_but_tie_are_both_right():
    model = RandomForestClassifier(1, bootstrap=False).fit([[0], [0]], [3, 7], [1, 1 + 1e-6])
    assert wrong_rows(model, np.zeros((2, 1), np.float32), predict=np.array([3, 7])) == []


@pytest.mark.parametrize("input_type", list(InputType))
@pytest.mark.parametrize("seed", range(3))
def test_probes_reach_every_node_and_leave_it_both_ways_by_the_least_step(input_type, seed):
    random = np.random.default_rng(seed)
    # Even values, so that each threshold is a value of every type.
    data = 2.0 * random.integers(0, 60, (80, 3))
    model = RandomForestRegressor(3, random_state=seed).fit(data, random.normal(size=80))
    rows = probe_rows(flashforest.load(model), input_type)
    assert rows.dtype == input_type.dtype
    rows = rows[np.isfinite(rows).all(axis=1)].astype(np.float32).clip(-1e9, 1e9)
    for estimator in model.estimators_:
        tree, reached = estimator.tree_, estimator.decision_path(rows).toarray().astype(bool)
        for node in np.flatnonzero(tree.feature >= 0):
            on = np.float32(tree.threshold[node])
            above = np.nextafter(on, np.float32(np.inf)) if input_type.is_float else on + 1
            assert {on, above} <= set(rows[reached[:, node], tree.feature[node]])
