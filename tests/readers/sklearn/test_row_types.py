"""A pipeline predicts as it does for rows of the type that it was fitted on."""

import joblib
import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn import preprocessing as p
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from flashforest import load
from flashforest.exactness.probes import probe_rows
from flashforest.forest.reading import KeyNeeded
from readers.common import assert_exact, library_of
from support.scikit import spelt

pytestmark = pytest.mark.filterwarnings("ignore")

_normal = np.random.default_rng(0).normal(size=(442, 3))
DATA = {
    "diabetes": load_diabetes(return_X_y=True)[0],
    "tenths": (3 * _normal + 5).round(1),
    "whole": (3 * _normal + 9).round(),
    "binary fractions": (20 * _normal).round() / 256,
    "unrounded": _normal,
}
TARGET = np.sin(_normal).sum(axis=1)
MODELS = {
    "forest": RandomForestRegressor(5, random_state=0),
    "XGBoost": XGBRegressor(n_estimators=8, n_jobs=1),
    "LightGBM": LGBMRegressor(n_estimators=8, min_child_samples=5, n_jobs=1, verbose=-1),
}


def assert_predicts_as(forest, model, rows, given):
    np.testing.assert_allclose(forest.predict(rows), model.predict(given), atol=1e-5)


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("row_type", [np.float32, np.float64])
def test_standard_scaler_shows_its_type_only_in_its_numbers(data, name, row_type):
    model = make_pipeline(p.StandardScaler(), MODELS[name])
    forest = load(model.fit(DATA[data][:221].astype(row_type), TARGET[:221]))
    rows = np.vstack([DATA[data].astype(np.float32), probe_rows(forest, count=600)])
    rows = rows[(abs(rows) < 1e30).all(axis=1)]
    assert_predicts_as(forest, model, rows, rows if row_type is np.float32 else spelt(rows))


@pytest.mark.parametrize(
    "scalers",
    [
        [p.StandardScaler()],
        [p.MinMaxScaler(clip=True)],
        [p.MaxAbsScaler()],
        [p.RobustScaler()],
        [p.RobustScaler(with_centering=False)],
        [p.StandardScaler(), p.MinMaxScaler()],
    ],
    ids=str,
)
@pytest.mark.parametrize("widened", [False, True])
def test_each_scaler_on_float32_values(scalers, widened, tmp_path):
    rows = DATA["diabetes"].astype(np.float32)
    given = rows.astype(np.float64) if widened else rows
    model = make_pipeline(*scalers, MODELS["XGBoost"]).fit(given[:221], TARGET[:221])
    joblib.dump(model, tmp_path / "m.joblib")
    forest, oracle = library_of(tmp_path / "m.joblib")
    for source in (forest, oracle):
        assert_predicts_as(source, model, rows, given)
    assert_exact(forest, oracle, rows)


@pytest.mark.parametrize("name", ["forest", "LightGBM"])
@pytest.mark.parametrize(
    "scaler", [p.StandardScaler(), p.MinMaxScaler(), p.RobustScaler()], ids=str
)
def test_widened_values_that_lie_on_no_grid(scaler, name):
    rows = DATA["diabetes"].astype(np.float32)
    given = rows.astype(np.float64)
    model = make_pipeline(scaler, MODELS[name]).fit(given[:221], TARGET[:221])
    # Nothing tells these from float32 rows, which are far more common.
    untold = name == "forest" and isinstance(scaler, p.StandardScaler)
    assert_predicts_as(load(model, fitted_on="float64" if untold else None), model, rows, given)


def test_a_reading_stays_a_decimal_where_a_scaled_threshold_falls_on_its_float32():
    rows = np.arange(-50, 151)[:, None] / 10
    model = make_pipeline(p.MinMaxScaler(), XGBRegressor(n_estimators=9, max_depth=9, n_jobs=1))
    model.fit(rows, np.random.default_rng(0).normal(size=len(rows)))
    assert_predicts_as(load(model), model, rows.astype(np.float32), rows)


@pytest.mark.parametrize("middle", [5, -5])
def test_a_float64_library_that_was_fitted_on_float32_readings(middle):
    rows = (3 * _normal + middle).round(1).astype(np.float32)
    seen = (np.round(10 * rows) % 2 == 0).all(axis=1)
    model = LGBMRegressor(n_estimators=20, min_child_samples=1, min_data_in_bin=1, verbose=-1)
    model.fit(rows[seen], TARGET[seen])
    assert_predicts_as(load(model), model, rows, rows)


def test_where_nothing_shows_the_type_it_is_asked_for_or_makes_no_difference():
    rows, asked = np.arange(400.0)[:, None], 0
    for high in range(301, 340, 2):
        model = make_pipeline(p.StandardScaler(), DecisionTreeRegressor(max_depth=1))
        model.fit(np.array([[1], [high], [355]], np.float32), [0, 1, 1])
        try:
            forest = load(model)
        except KeyNeeded as error:
            asked += error.key == "fitted_on"
            forest = load(model, fitted_on="float32")
        assert_predicts_as(forest, model, rows, rows.astype(np.float32))
        assert_predicts_as(load(model, fitted_on="float64"), model, rows, rows)
    assert asked


@pytest.mark.parametrize("version", ["1.7.2", "1.8.0"])
def test_the_version_that_saved_a_scaler_says_how_it_rounds(version, tmp_path, monkeypatch):
    rows = DATA["diabetes"].astype(np.float32)
    scaler = p.StandardScaler().fit(rows)
    mean, scale = (
        each.astype("f4" if version == "1.8.0" else "f8") for each in (scaler.mean_, scaler.scale_)
    )
    seen = ((rows - mean).astype(np.float32) / scale).astype(np.float32)
    model = MODELS["XGBoost"].fit(seen, TARGET)
    with monkeypatch.context() as patch:
        patch.setattr("sklearn.base.__version__", version)
        joblib.dump(make_pipeline(scaler, model), tmp_path / "m.joblib")
    for source in library_of(tmp_path / "m.joblib"):
        assert_predicts_as(source, model, rows, seen)
