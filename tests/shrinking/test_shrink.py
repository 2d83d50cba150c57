"""`flashforest.shrink`, judged on rows that it never saw."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.datasets import load_digits, make_friedman1
from sklearn.ensemble import IsolationForest, RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import log_loss, r2_score

import flashforest
from flashforest import FlashforestError
from flashforest.forest import Link
from flashforest.forest.checks import check_forest
from flashforest.shrinking import examples, shrink
from flashforest.shrinking.sizing import flash_of, least_flash

pytestmark = pytest.mark.usefixtures("hurried")

RANDOM = np.random.default_rng(0)
X, UNSEEN = RANDOM.uniform(-1, 1, (600, 4)), RANDOM.uniform(-1, 1, (4000, 4))


def ring(rows):
    return np.where(rows[:, 0] ** 2 + rows[:, 1] ** 2 < 0.6, "in", "out")


def forest_of(rows, answers):
    kind = RandomForestRegressor if answers.dtype.kind == "f" else RandomForestClassifier
    return kind(30, random_state=0).fit(rows, answers)


def shrunk(model, *rows, flash=800, **options):
    forest = shrink(model, *rows, flash=flash, **options)
    check_forest(forest)
    assert flash_of(forest) <= flash
    assert flashforest.flash_size(forest, "samd21") <= flash
    return forest


def test_it_beats_a_forest_that_is_many_times_larger():
    rows, labels = load_digits(return_X_y=True)
    seen = np.arange(len(rows)) % 2 == 0
    rival = RandomForestClassifier(8, random_state=0).fit(rows[seen], labels[seen])
    forest = shrunk(forest_of(rows[seen], labels[seen]), rows[seen], labels[seen], flash=1536)
    assert flashforest.flash_size(rival) > 3 * 1536
    assert (forest.predict(rows[~seen]) == labels[~seen]).mean() > rival.score(
        rows[~seen], labels[~seen]
    )
    whole = rows.astype(np.uint8)
    assert np.array_equal(forest.predict(whole), forest.predict(rows))
    assert flashforest.flash_size(forest, input="uint8") <= 1536


def test_the_same_seed_gives_the_same_file(tmp_path):
    model = forest_of(X, ring(X))
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        shrunk(model, X, ring(X), seed=seed).save(tmp_path / name)
    a, b, c = ((tmp_path / name).read_bytes() for name in "abc")
    assert a == b != c


def test_without_answers_it_imitates_the_model():
    model = forest_of(X, ring(X))
    forest = shrunk(model, X)
    assert forest.labels == ("in", "out")
    assert (forest.predict(UNSEEN) == model.predict(UNSEEN)).mean() > 0.97


def test_probabilities_stay_usable():
    def chance(rows):
        return 1 / (1 + np.exp(-3 * rows[:, 0]))

    labels = np.random.default_rng(1).random(len(UNSEEN)) < chance(UNSEEN)
    forest = shrunk(forest_of(UNSEEN, labels), UNSEEN, labels)
    assert np.abs(forest.predict_proba(X)[:, 1] - chance(X)).mean() < 0.04
    assert log_loss(labels, forest.predict_proba(UNSEEN)) < log_loss(labels, chance(UNSEEN)) + 0.01


def test_a_model_that_knows_more_than_the_rows_still_teaches():
    def checkered(rows):
        return (np.floor(rows[:, 0] * 2) + np.floor(rows[:, 1] * 2)) % 2 == 0

    model = forest_of(UNSEEN[:, :2], checkered(UNSEEN))
    forest = shrunk(model, X[:100, :2], checkered(X[:100]))
    assert (forest.predict(X[100:, :2]) == checkered(X[100:])).mean() > 0.9


def test_a_rare_class_survives_sampling_and_a_tiny_size(monkeypatch):
    def label(rows):
        return np.where((rows[:, 2] > 0.8) & (rows[:, 3] > 0.8), "fall", ring(rows))

    monkeypatch.setattr(examples, "_MOST_ROWS", 500)
    forest = shrunk(forest_of(UNSEEN, label(UNSEEN)), UNSEEN, label(UNSEEN), flash=600)
    fresh = np.random.default_rng(2).uniform(-1, 1, (20_000, 4))
    falls, answered = label(fresh) == "fall", forest.predict(fresh) == "fall"
    assert answered[falls].mean() > 0.6
    assert falls[answered].mean() > 0.6


@pytest.mark.parametrize("by", ["cutoff", "class_weights", "training", "sample_weight"])
def test_it_favours_the_class_that_the_model_does(by):
    labels = np.random.default_rng(1).random(len(UNSEEN)) < (UNSEEN[:, 0] + 1) / 5
    weights = {"class_weight": {False: 1, True: 4}} if by == "training" else {}
    model = flashforest.load(
        LGBMClassifier(n_estimators=30, verbose=-1, **weights).fit(UNSEEN, labels)
    )
    if by == "cutoff":
        model = replace(model, cutoff=-np.log(4))
    elif by == "class_weights":
        model = replace(flashforest.load(forest_of(UNSEEN, labels)), class_weights=(1.0, 4.0))
    weights = 1 + 3 * labels if by == "sample_weight" else None
    forest = shrunk(model, UNSEEN, labels, sample_weight=weights)
    # No row is likelier true than false, and half are a quarter as likely or more.
    assert 0.3 < forest.predict(X).mean() < 0.65
    if by == "cutoff":
        assert forest.predict_proba(X)[:, 1].mean() == pytest.approx(0.2, abs=0.03)


def test_missing_values_and_categories_count():
    def table(rows):
        kind = pd.Categorical.from_codes(((rows[:, 1] + 1) * 2).astype(int), list("abcd"))
        frame = pd.DataFrame(
            {"level": np.where(rows[:, 2] > 0.5, np.nan, rows[:, 0]), "kind": kind}
        )
        return frame, (frame.kind == "c") ^ ~(frame.level > 0)

    model = LGBMClassifier(verbose=-1).fit(*table(X))
    forest, (frame, truth) = shrunk(model, *table(X), flash=500), table(UNSEEN)
    assert forest.categories == flashforest.load(model).categories
    assert forest.feature_names == ("level", "kind")
    assert (forest.predict(frame[["kind", "level"]]) == truth).mean() > 0.98


def test_each_output_keeps_its_own_scale():
    rows, value = make_friedman1(3000, 5, random_state=0)
    values = np.stack([1e4 + 100 * value, 1e-4 * rows[:, 0] ** 2], axis=1)
    forest = shrunk(forest_of(rows[:600], values[:600]), rows[:600], values[:600], flash=2048)
    assert r2_score(values[600:], forest.predict(rows[600:]), multioutput="raw_values").min() > 0.9


@pytest.mark.parametrize(
    "objective, link, curve",
    [("poisson", Link.EXP, np.exp), ("cross_entropy", Link.LOGISTIC, lambda x: 1 / (1 + 20**-x))],
)
def test_a_regressor_keeps_its_link(objective, link, curve):
    model = LGBMRegressor(objective=objective, verbose=-1).fit(X, curve(2 * X[:, 0] + X[:, 1]))
    model = replace(flashforest.load(model), task=flashforest.forest.Task.REGRESSION, labels=())
    forest = shrunk(model, X, curve(2 * X[:, 0] + X[:, 1]), flash=least_flash(model) + 500)
    assert forest.link is link
    assert r2_score(curve(2 * UNSEEN[:, 0] + UNSEEN[:, 1]), forest.predict(UNSEEN)) > 0.95


@pytest.mark.parametrize("seed", range(8))
def test_odd_rows_and_sizes_give_a_model_that_fits(seed):
    random = np.random.default_rng(seed)
    count, width = random.choice([10, 25, 120]), random.choice([1, 3, 140])
    rows = random.normal(size=(count, width))
    labels = np.arange(count) % random.choice([2, 3, 9])
    model = flashforest.load(forest_of(rows, labels if seed % 2 else labels * 1e6))
    odd = random.choice([np.nan, np.inf, -np.inf, 3e38, 1e-44, 0], rows.shape)
    rows = np.where(random.random(width) < 0.4, odd, rows) if seed != 5 else 0 * rows
    truth = labels * (seed % 4 < 2 or seed > 5)
    forest = shrunk(model, rows, truth, flash=least_flash(model) + random.choice([0, 30, 300]))
    assert forest.labels == model.labels
    assert np.isfinite(forest.scores(rows)).all()


def test_a_model_that_fits_is_left_as_it_is():
    model = flashforest.load(forest_of(X, ring(X)))
    assert shrink(model, X, ring(X), flash="1MiB") is model


@pytest.mark.parametrize(
    "change, message",
    [
        ({"flash": 100}, "nothing fits in 100 bytes of flash, since a single split takes"),
        ({"y": np.where(X[:, 0] > 0, "in", "Out")}, r"y\[\d+\]: 'Out' is not a label .* 'out'"),
        ({"y": ring(X)[1:]}, r"y has shape \(599,\), but X has 600 rows"),
        ({"X": X[:, 1:]}, "expected rows of 4 features"),
        ({"X": X[:3], "y": None}, "there are 3 rows to learn from"),
        ({"sample_weight": X[:, 0]}, "sample_weight must be one number for each row"),
        ({"model": IsolationForest(n_estimators=2).fit(X)}, "an anomaly detector cannot be shrunk"),
        ({"model": forest_of(X, X[:, :2] > 0)}, "a classifier with several outputs cannot be"),
    ],
)
def test_refusals(change, message):
    usual = {"model": forest_of(X, ring(X)), "X": X, "y": ring(X), "flash": 800}
    with pytest.raises(FlashforestError, match=message):
        shrink(**usual | change)
