"""Counts with a scale are exact, and a model's thresholds show how fine its features were."""

import dataclasses

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn import ensemble
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from xgboost import XGBRegressor

from flashforest import RafioRegressor, load
from flashforest.forest.resolution import fractional_features, with_scale

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

RANDOM = np.random.default_rng(0)
SHARES = RANDOM.random((600, 2))
TARGET = np.sin(9 * SHARES).sum(axis=1)
FOREST = ensemble.RandomForestRegressor(4, random_state=0)
XGBOOST = XGBRegressor(n_estimators=8, n_jobs=1)
FLOAT64_MODELS = {
    "LightGBM": LGBMRegressor(n_estimators=8, n_jobs=1, verbose=-1),
    "histograms": ensemble.HistGradientBoostingRegressor(max_iter=6),
    "scaled forest": make_pipeline(StandardScaler(), FOREST),
    "scaled XGBoost": make_pipeline(MinMaxScaler(), XGBOOST),
}
MODELS = FLOAT64_MODELS | {
    "forest": FOREST,
    "extra trees": ensemble.ExtraTreesRegressor(4, random_state=0),
    "XGBoost": XGBOOST,
}


def saved_too(model, folder):
    forest = load(model)
    forest.save(folder / "m.forest")
    return forest, load(folder / "m.forest")


@pytest.mark.parametrize("name", MODELS)
def test_every_count_gives_what_the_library_gives_for_its_number(name, tmp_path):
    scales = np.array([0.001, 9.81 / 256])
    model = MODELS[name].fit((SHARES * 400 - 200).round() * scales, TARGET)
    counts = np.column_stack([np.arange(-300, 300), RANDOM.permutation(600) - 300])
    for forest in saved_too(model, tmp_path):
        found = with_scale(forest, scales).predict(counts)
        np.testing.assert_allclose(found, model.predict(counts * scales), atol=1e-5)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("step", "steps"), [(0.1, 4000), (0.001, 500), (1e-9, 4e9), (0.25, 40)])
def test_fractions_are_told_from_whole_numbers(name, step, steps, tmp_path):
    rows = (SHARES * [steps, 3000] - [steps / 2, 100]).round() * [step, 1]
    for forest in saved_too(MODELS[name].fit(rows, TARGET), tmp_path):
        assert fractional_features(forest) == ["f0"]


@pytest.mark.parametrize("kind", [ensemble.RandomForestRegressor, RafioRegressor])
def test_a_shallow_forest_still_shows_its_fractions_when_saved(kind, tmp_path):
    rows = np.column_stack([SHARES[:, 0] * 30, (SHARES[:, 1] * 30).round()])
    model = kind(n_estimators=3, max_depth=2, random_state=0).fit(rows, rows.sum(axis=1))
    for forest in saved_too(model, tmp_path):
        assert fractional_features(forest) == ["f0"]


def test_whole_numbers_with_gaps_and_flags_have_no_fractions():
    rows = np.where(RANDOM.random(SHARES.shape) < 0.2, np.nan, (SHARES * [1, 30]).round())
    for model in MODELS.values():
        assert fractional_features(load(model.fit(rows, TARGET + np.isnan(rows[:, 0])))) == []


@pytest.mark.parametrize("name", FLOAT64_MODELS)
@pytest.mark.parametrize(
    ("column", "is_fine"),
    [
        (lambda share: (1.7e9 + 3600 * share).round(), True),
        (lambda share: (1.7e9 + 3e7 * share).round(), True),
        (lambda share: (48.1 + 0.01 * share).round(7), True),
        (lambda share: (1013 + share).round(2), False),
        (lambda share: (1e6 + 100 * share).round(), False),
        (lambda share: 1013 + 20 * share, False),
        (lambda share: (5e7 * share**3).round(), False),
        (lambda share: (48.1 + 0.01 * share).astype(np.float32), False),
    ],
)
def test_only_a_feature_that_float32_blurs_is_fine(name, column, is_fine, tmp_path):
    rows = np.column_stack([SHARES[:, 0], column(SHARES[:, 1])])
    model = FLOAT64_MODELS[name].fit(rows, TARGET)
    for forest in saved_too(model, tmp_path):
        assert forest.fine_features == ((1,) if is_fine else ())
    if is_fine:
        np.testing.assert_allclose(forest.predict(rows), model.predict(rows), atol=1e-5)
        assert forest.with_feature_order(["f1", "f0"]).fine_features == (0,)
        for source in (model, tmp_path / "m.forest"):
            rounding, rounded = load(source, fitted_on="float32"), rows.astype(np.float32)
            assert rounding.fine_features == ()
            # Only a StandardScaler takes the key's word for the type that it works in.
            is_told = source is model and name == "scaled forest"
            expected = model.predict(rounded if is_told else rounded.astype(np.float64))
            np.testing.assert_allclose(rounding.predict(rounded), expected, atol=1e-5)


def test_equal_fractional_votes_go_to_the_first_class():
    forest = load(ensemble.RandomForestClassifier(3).fit([[0], [0]], [3, 7]))
    shares = np.array([[0.6, 0.4], [0.7, 0.3], [0.2, 0.8]])
    assert shares[:, 0].cumsum()[-1] < shares[:, 1].cumsum()[-1]
    tied = dataclasses.replace(forest, roots=~np.arange(3, dtype=np.int32), leaves=shares)
    assert tied.predict([[0]]).tolist() == [3]
