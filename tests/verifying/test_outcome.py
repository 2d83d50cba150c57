"""What `verify` says of recorded predictions, of the score, and of what it could not check."""

import re

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

from flashforest.verifying import oracles
from support import cli
from verifying.projects import blocks, numbers


def verify(*options):
    result = cli.run("verify", "--board", "generic", "--probes", 200, *options)
    return result, blocks(result.out)["door"]


def test_the_score_is_the_librarys_and_recorded_predictions_are_counted(project):
    model = project.classifier(("idle", "shake", "wave"))
    truth = np.where(project.X.ax > 0, "wave", "idle")
    project.X.assign(truth=truth, own=model.predict(project.X)).to_csv("rows.csv", index=False)
    project.manifest("data: rows.csv", "target: truth", "expected: own")
    result, lines = verify()
    assert result.status == 0
    assert lines["expected"] == "0 of 300 recorded predictions differ"
    assert f"accuracy {accuracy_score(truth, model.predict(project.X)):.2%}" in lines["score"]
    recall = (model.predict(project.X)[truth == "wave"] == "wave").mean()
    assert re.search(rf"wave +{(truth == 'wave').sum()} +{recall:.1%}", lines["score"])


def test_it_counts_the_answers_that_a_tolerance_changes(project):
    model = project.regressor()
    project.X.assign(truth=project.X.ax).to_csv("rows.csv", index=False)
    project.manifest("data: rows.csv", "target: truth", "tolerance: 0.2")
    project.build()
    got = project.compiled().predict(project.X.to_numpy())
    _, lines = verify()
    assert f"R^2 {r2_score(project.X.ax, got):.4f}" in lines["score"]
    changed = (np.abs(got - model.predict(project.X)) > 3e-5).sum()
    assert numbers(lines["tolerance"]) == [pytest.approx(changed, abs=1), 300]


@pytest.mark.parametrize("digits", [4, 15])
def test_it_counts_the_answers_that_rounding_to_float32_changes(project, digits):
    X = project.X.astype(float).div(3).round(digits)
    model = make_pipeline(StandardScaler(), XGBRegressor(n_estimators=5, n_jobs=1))
    project.save(model.fit(X, X.sum(axis=1)))
    X.to_csv("rows.csv", index=False)
    project.manifest("data: rows.csv")
    project.build()
    got = project.compiled().predict(X.to_numpy("float32"))
    changed = (np.abs(got - model.predict(X)) > 1e-5).sum()
    result, lines = verify()
    assert (result.status, changed > 0) == (0, digits > 7)
    assert numbers(lines.get("rounding", "0"))[0] == changed


def test_scaled_counts_are_put_to_the_library_in_its_own_units_and_order(project):
    project.regressor()
    scales = "scale: {ax: 0.001, ay: 0.0003, az: 0.01}"
    project.manifest("input: int16", scales, "features: [az, ax, ay]")
    result, lines = verify()
    assert result.status == 0
    assert lines["oracle"].startswith("scikit-learn")


def test_a_library_that_cannot_load_the_file_is_no_pass(project, monkeypatch):
    def fail(*_):
        raise oracles.OracleUnavailable("it is from a newer version")

    monkeypatch.setattr("flashforest.verifying.oracles.pickled.open_library", fail)
    project.classifier()
    project.manifest()
    result, lines = verify()
    assert result.status == 1
    assert lines["heading"].startswith("INCOMPLETE")
    assert "passed" not in result.out
    assert result.err == "flashforest: verification is incomplete for door\n"


@pytest.mark.parametrize("kind", ["classifier", "regressor"])
def test_an_updatable_model_is_also_run_from_its_blob(project, kind):
    getattr(project, kind)()
    project.manifest("updatable: true")
    project.build()
    result, _ = verify("--generated", project.out)
    assert result.status == 0
    assert re.search(r"from a blob +0 in predict", result.out)
    source = project.out / "door-blob.c"
    source.write_text(re.sub(r"(\.features_id = )\w+", r"\g<1>1u", source.read_text()))
    result, lines = verify("--generated", project.out)
    assert result.status == 1
    assert lines["mismatches"].startswith("0 in")
