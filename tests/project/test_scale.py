"""`scale`: a count stands for the float64 `count * scale`, whichever units `data` is in."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from flashforest.boards import find_board
from flashforest.project.models import load_models

COUNTS = pd.DataFrame(np.random.default_rng(0).integers(-2000, 2000, (400, 2)), columns=["ax", "t"])
SCALES = np.array([0.001, 0.1])
STATED = ("input: int16", "scale: {t: 0.1, ax: 0.001}")
CLASSES = (np.sin(COUNTS.ax / 90) + np.cos(COUNTS.t / 70) > 0).astype(int)
MODELS = {
    "forest": RandomForestClassifier(5, random_state=0),
    "scaled": make_pipeline(StandardScaler(), RandomForestClassifier(5, random_state=0)),
    "xgboost": XGBClassifier(n_estimators=8),
    "lightgbm": LGBMClassifier(n_estimators=8, min_child_samples=3, verbose=-1),
}


def data_rows():
    return load_models("forest.yml", find_board("generic"))[0].request.rows


@pytest.mark.parametrize("kind", MODELS)
def test_every_count_gives_the_librarys_answer(project, kind):
    model = project.save(MODELS[kind].fit(COUNTS * SCALES, CLASSES))
    project.manifest(*STATED)
    project.build()
    every = np.arange(-(2**15), 2**15)
    other = np.random.default_rng(1).integers(-2000, 2000, len(every))
    rows = np.r_[np.c_[every, other], np.c_[other, every]].astype(np.int16)
    expected = model.predict(pd.DataFrame(rows * SCALES, columns=COUNTS.columns))
    assert np.array_equal(project.compiled().predict(rows), expected)
    assert '"t", in counts of 0.1' in (project.out / "door.h").read_text()


@pytest.mark.parametrize("kind", MODELS)
def test_without_it_only_a_model_of_whole_numbers_builds(project, kind):
    project.save(MODELS[kind].fit(COUNTS * SCALES, CLASSES))
    project.manifest("input: int16")
    assert "models.door.input: model.joblib was trained on fractions in ax" in project.refusal()
    assert "`scale`" in project.refusal()
    project.save(MODELS[kind].fit(COUNTS, CLASSES))
    project.build()


@pytest.mark.parametrize("saved", [COUNTS, COUNTS * SCALES, (COUNTS + 0.3) * SCALES])
def test_data_may_hold_counts_or_the_models_units(project, saved):
    project.save(MODELS["forest"].fit(COUNTS * SCALES, CLASSES))
    saved.to_csv("rows.csv", index=False)
    project.manifest(*STATED, "data: rows.csv")
    assert np.array_equal(data_rows(), COUNTS)


def test_whole_numbers_in_the_models_units_are_not_taken_for_counts(project):
    degrees = COUNTS // 100
    project.save(MODELS["forest"].fit(degrees, CLASSES))
    degrees.to_csv("rows.csv", index=False)
    project.manifest("input: int16", "scale: 0.01", "data: rows.csv")
    assert np.array_equal(data_rows(), degrees * 100)


def test_data_that_could_be_in_either_units_needs_a_key(project):
    project.save(MODELS["forest"].fit(COUNTS, CLASSES))
    COUNTS.to_csv("rows.csv", index=False)
    settings = ("input: int16", "scale: 0.5", "data: rows.csv")
    project.manifest(*settings)
    assert "add data_units: counts or data_units: model" in project.refusal()
    for units, factor in (("counts", 1), ("model", 2)):
        project.manifest(*settings, f"data_units: {units}")
        assert np.array_equal(data_rows(), COUNTS * factor)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["scale: 0.1"], "scale: this says what one count is, so it needs an input such as int16"),
        (["input: int8", "scale: 0"], "scale: found 0; expected a number above 0"),
        (["input: int8", "scale: {ax: -1}"], "scale.ax: found -1; expected a number above 0"),
        (["input: int8", "scale: {ax: 1, ay: 1}"], "scale: it lacks az; give 1 for a feature"),
        (["input: int8", "scale: {axx: 1}"], "'axx' is not a feature; did you mean ax?"),
    ],
)
def test_a_bad_scale_is_named(project, settings, message):
    project.classifier(trees=1)
    project.manifest(*settings)
    assert message in project.refusal()


def test_a_feature_finer_than_float32_is_refused_and_is_exact_as_int32(project):
    seconds = 1_700_000_000 + COUNTS.abs()
    model = project.save(MODELS["lightgbm"].fit(seconds, CLASSES))
    project.manifest()
    assert "the values of ax, t are finer than float32" in project.refusal()
    project.manifest("input: int32")
    project.build()
    rows = seconds.to_numpy(np.int32)
    assert np.array_equal(project.compiled().predict(rows), model.predict(seconds))
