import numpy as np
import pytest
from sklearn import metrics
from sklearn.tree import DecisionTreeClassifier

import flashforest
from flashforest.scoring.score import Tally, answers_of, score_answers


def test_class_score_is_scikit_learns():
    truth, answers = np.random.default_rng(0).integers(0, 3, (2, 200))
    score = score_answers("abcd", truth, answers)
    assert score.value == metrics.accuracy_score(truth, answers)
    assert np.array_equal(
        score.confusion, metrics.confusion_matrix(truth, answers, labels=range(4))
    )
    assert score.recalls == (*metrics.recall_score(truth, answers, average=None), None)


def test_class_score_lines():
    assert score_answers(("idle", "run", "fall"), [0, 0, 0, 1], [0, 0, 1, 1]).lines() == [
        "accuracy 75.00% on 4 rows",
        "  true class  rows  recall  answered:  idle  run  fall",
        "  idle           3   66.7%                2    1     0",
        "  run            1  100.0%                0    1     0",
        "  fall           0       -                0    0     0",
    ]


def test_value_score_is_scikit_learns():
    truth, answers = np.random.default_rng(0).normal(size=(2, 50, 3))
    truth[:, 2] = 1
    score = score_answers((), truth, answers)
    each = {"multioutput": "raw_values"}
    assert score.value == pytest.approx(metrics.r2_score(truth, answers))
    assert score.rms_error == pytest.approx(metrics.root_mean_squared_error(truth, answers, **each))
    assert score.mean_error == pytest.approx(metrics.mean_absolute_error(truth, answers, **each))
    assert len(score.lines()) == 4


def test_a_small_spread_about_a_large_mean_is_kept_across_batches():
    truth = 1e9 + np.random.default_rng(0).normal(size=999)
    answers, tally = truth + 0.5, Tally(())
    for part in np.split(np.arange(999), [0, 500, 501]):
        tally.add(truth[part], answers[part])
    assert tally.score().value == pytest.approx(metrics.r2_score(truth, answers))


def test_answers_are_places_among_the_labels():
    X, y = np.arange(3.0)[:, None], ["b", "c", "a"]
    assert answers_of(flashforest.load(DecisionTreeClassifier().fit(X, y)), X).tolist() == [1, 2, 0]
