"""`window` in a manifest, from a model trained on numpy's features to `verify`."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import flashforest
from flashforest.boards import find_board
from flashforest.forest.window import Window
from flashforest.project.models import load_models
from support import cli
from support.host import run, sources

LENGTH = 24
WINDOW = f"window: {{channels: [x, y], length: {LENGTH}, step: 12}}"
USUAL = (WINDOW, "input: int16", "scale: 0.001")
STATISTICS = {"mean": np.mean, "std": np.std, "min": np.min, "max": np.max}


def recording(seed=0, gain=1):
    """Counts, in runs of three kinds of shaking."""
    random = np.random.default_rng(seed)
    kind = np.repeat(np.arange(30) % 3, 3 * LENGTH)
    level = np.repeat(random.normal(0, 400, (30, 2)), 3 * LENGTH, axis=0)
    counts = np.rint(gain * (level + random.normal(0, 150, level.shape) * (2 + kind[:, None])))
    labels = np.array(["calm", "busy", "wild"])[kind]
    return pd.DataFrame(counts.astype(int), columns=["x", "y"]).assign(label=labels, size=kind)


def numpy_features(table, scale=0.001):
    windows = table[["x", "y"]].to_numpy().reshape(-1, LENGTH, 2) * scale
    return pd.DataFrame(
        {
            f"{channel}_{name}": of(windows[:, :, place], axis=1)
            for place, channel in enumerate("xy")
            for name, of in STATISTICS.items()
        }
    )


def train(project, scale=0.001, kind=RandomForestClassifier, target="label"):
    table = recording()
    model = kind(6, random_state=0).fit(numpy_features(table, scale), table[target][::LENGTH])
    return project.save(model)


def model():
    return load_models("forest.yml", find_board("generic"))[0]


def test_c_gives_scikit_learns_answers_for_numpys_features(project):
    estimator, table = train(project), recording(1)
    predicted = estimator.predict(numpy_features(table))
    table["predicted"] = ""
    table.loc[LENGTH - 1 :: LENGTH, "predicted"] = predicted
    table.to_csv("log.csv", index=False)
    whole = WINDOW.replace("12", str(LENGTH))
    project.manifest(whole, *USUAL[1:], "data: log.csv", "target: label", "expected: predicted")
    printed = cli.succeed("verify", "--board", "generic", "--probes", 400)
    accuracy = np.mean(predicted == table.label[::LENGTH])
    assert "0 of 90 recorded predictions differ" in printed
    assert f"accuracy {accuracy:.2%} on 90" in printed
    assert re.search(r"as a stream +0 in predict", printed)


@pytest.mark.parametrize(
    ("file", "right", "wrong", "label"),
    [
        ("door-window.c", "24 * sums->signal0.squares", "25 * sums->signal0.squares", "mismatches"),
        ("door-window.c", ") < key", ") <= key", "mismatches"),
        ("door-stream.c", "a->sum + b->sum", "b->sum + b->sum", "as a stream"),
        ("door-stream.c", "stream->steps == 1u", "stream->steps <= 1u", "as a stream"),
    ],
)
def test_verify_and_the_self_test_see_the_whole_path(project, file, right, wrong, label):
    train(project)
    project.manifest(*USUAL)
    project.build()
    text = (project.out / file).read_text()
    assert right in text
    (project.out / file).write_text(text.replace(right, wrong))
    result = cli.run("verify", "--board", "generic", "--generated", "out", "--probes", 400)
    assert re.search(rf"{label} +[1-9]", result.out)
    Path("main.c").write_text(
        '#include <stdio.h>\n#include "door.h"\nint main(void) { printf("%d", door_self_test()); }'
    )
    run("gcc", "-Iout", "main.c", *sources("out"), "-o", "main")
    assert int(run("./main")) > 0


def test_a_recording_may_hold_counts_or_the_models_units(project):
    train(project)
    rows = []
    for factor in (1, 0.001):
        (recording(1)[["x", "y"]] * factor).to_csv("log.csv", index=False)
        project.manifest(*USUAL, "data: log.csv")
        rows.append(model().request.rows)
    assert np.array_equal(*rows)


def test_the_thresholds_tell_whole_units_from_counts(project):
    train(project, scale=0.5)
    project.manifest(WINDOW, "input: int16", "scale: 0.1", "data: log.csv")
    counts = recording(1)[["x", "y"]] // 2 * 10
    for table in (counts, counts // 10):
        table.to_csv("log.csv", index=False)
        assert np.array_equal(model().request.rows[0], counts[:LENGTH].to_numpy().ravel())


@pytest.mark.parametrize(("target", "windows"), [("size", 150), ("drift", 179)])
def test_a_number_to_predict_parts_windows_unless_it_keeps_changing(project, target, windows):
    train(project, kind=RandomForestRegressor, target="size")
    recording(1).assign(drift=lambda table: table.index).to_csv("log.csv", index=False)
    project.manifest(*USUAL, "data: log.csv", f"target: {target}")
    targets = model().data.targets
    assert len(targets) == windows
    assert targets[1] == [12 + 11.5 if target == "drift" else 0]


@pytest.mark.parametrize(
    ("trained_in", "settings", "message"),
    [
        (0.001, USUAL[:2], "do not look like int16 counts"),
        (1, USUAL, "`scale` must be one count in the units of training"),
        (0.001, (*USUAL[:2], "scale: 0.01", "data: log.csv"), "times smaller, so check `scale`"),
        (0.001, (WINDOW,), "samples of int8, uint8, int16, uint16, whose sums are exact"),
        (0.001, (WINDOW, "input: int32"), "and not 'int32'"),
        (0.001, (*USUAL, "layout: paper"), "layout paper takes no window"),
        (0.001, (*USUAL[:2], "scale: {x: 0.001}"), "scale: it lacks y"),
        (0.001, (*USUAL[:2], "scale: {x: 1, y: 1, z: 1}"), "'z' is not a channel"),
        (0.001, ("window: {step: 3}", *USUAL[1:]), "needs channels and length"),
        (0.001, ("window: true", *USUAL[1:]), "such as {channels"),
        (0.001, ("window: {channels: [x], length: 9}", *USUAL[1:]), "'y_mean' is of 'y'"),
        (0.001, ("window: {channels: [x, y, x], length: 9}", *USUAL[1:]), "listed twice"),
        (0.001, ("window: {channels: [x, y], length: 16385}", *USUAL[1:]), "from 1 to 16,384"),
        (0.001, (*USUAL, "budget: {flash: 400}"), "400"),
    ],
)
def test_a_slip_gets_one_message(project, trained_in, settings, message):
    train(project, trained_in)
    recording(1).to_csv("log.csv", index=False)
    project.manifest(*settings)
    assert message in project.refusal()


def test_a_model_without_names_gets_them_from_features(project):
    table = recording()
    features = numpy_features(table)
    project.save(RandomForestClassifier(2).fit(features.to_numpy(), table.label[::LENGTH]))
    project.manifest(*USUAL)
    assert "features: [x_mean, x_std, ...]" in project.refusal()
    project.manifest(*USUAL, f"features: [{', '.join(features)}]")
    assert model().request.forest.feature_names == tuple(features)


def test_a_forest_file_carries_its_window_and_units(project):
    window = Window(("x", "y"), LENGTH, 6, "int16", (0.001, 0.001))
    replace(flashforest.load(train(project)), window=window).save("model.forest")

    def settled(*settings):
        project.manifest(*settings, source="model.forest")
        return model().request.window

    assert settled() == window
    assert settled("window: {step: 5, channels: [y, x]}") == replace(
        window, channels=("y", "x"), step=5
    )
    assert settled("window: false") is None
    for slip in ("scale: 0.002", "window: {length: 25}"):
        project.manifest(slip, source="model.forest")
        assert "Their lengths and scales must be the same" in project.refusal()


def test_a_window_on_the_midpoint_of_two_float32_features_goes_lightgbms_way(project):
    """In counts of 1/4096, a least sample is often one, and its short decimal is not."""
    scale = 1 / 4096
    features = numpy_features(recording(), scale).astype("f4")
    estimator = LGBMRegressor(n_estimators=30, min_child_samples=2, min_data_in_bin=1, verbose=-1)
    project.save(estimator.fit(features, np.sin(features.to_numpy() * 90).sum(axis=1)))
    table = pd.concat([recording(seed) for seed in range(1, 5)], ignore_index=True)
    said = estimator.predict(numpy_features(table, scale).astype("f4"))
    table.assign(said=np.repeat(said, LENGTH)).to_csv("log.csv")
    whole = WINDOW.replace("12", "24")
    project.manifest(whole, "input: int16", f"scale: {scale}", "data: log.csv", "expected: said")
    printed = cli.succeed("verify", "--board", "generic", "--probes", 400)
    assert "0 of 360 recorded predictions differ" in printed


def test_a_budget_covers_the_stream_when_it_is_called(project, monkeypatch):
    monkeypatch.setattr("flashforest.layouts.LAYOUTS", ("packed",))
    train(project, kind=RandomForestRegressor, target="size")
    check = ("report", "--board", "samd21", "--jobs", 1, "--rows", 2, "--json", "--check")

    def measured(*settings):
        project.manifest(*USUAL, *settings)
        return json.loads(cli.succeed(*check))["models"][0]["results"][0]

    whole, streamed = measured(), measured("calls: [push]")
    assert whole["flash"] < streamed["flash"] == whole["flash_all_functions"]
    project.manifest(*USUAL, f"budget: {{flash: {whole['flash'] + 200}}}")
    assert "calls: [predict, push]" in cli.run(*check).err
    project.manifest(*USUAL, "calls: [push]", f"budget: {{flash: {whole['flash'] + 400}}}")
    assert "does not fit" in project.refusal()


def test_the_fingerprint_follows_the_window(project):
    train(project)
    found = set()
    for changed in (USUAL, (WINDOW.replace("24", "25"), *USUAL[1:]), (*USUAL[:2], "scale: 0.002")):
        project.manifest(*changed)
        project.build()
        found.add(re.search("FINGERPRINT (.*)", (project.out / "door.h").read_text())[1])
    assert len(found) == 3


@pytest.mark.parametrize("scalers", [(), (StandardScaler(),)])
def test_a_pipeline_that_starts_with_the_transformer_needs_no_keys(project, scalers):
    def windows(table):
        return table[["x", "y"]].to_numpy().reshape(-1, LENGTH, 2) * 0.001

    first = flashforest.WindowFeatures(
        ["x", "y"], LENGTH, scale=0.001, statistics=["std"], features=["magnitude_x_y_max"]
    )
    pipeline = clone(make_pipeline(first, *scalers, RandomForestClassifier(6, random_state=0)))
    project.save(pipeline.fit(windows(recording()), recording().label[::LENGTH]))
    assert list(pipeline[0].get_feature_names_out()) == ["x_std", "y_std", "magnitude_x_y_max"]
    table = recording(1)
    table.assign(said=np.repeat(pipeline.predict(windows(table)), LENGTH)).to_csv("log.csv")
    project.manifest("data: log.csv", "expected: said")
    printed = cli.succeed("verify", "--board", "generic", "--probes", 400)
    assert "0 of 90 recorded predictions differ" in printed
    assert "scaled by 0.001" in printed


def test_the_transformer_keeps_the_units_that_it_was_fitted_on():
    counts = np.arange(24).reshape(2, 4, 3) * 1000
    fitted = flashforest.WindowFeatures(["x", "y", "z"], 4, scale=0.001).fit(counts)
    assert fitted.transform(counts // 1000)[1, 0] == np.float32(0.0165)
    with pytest.raises(flashforest.FlashforestError, match=r"X\[0, 0, 0\]: 0.5 does not fit"):
        fitted.transform(counts + 0.5)
    with pytest.raises(flashforest.FlashforestError, match=r"expected \(windows, 4, 3\)"):
        fitted.transform(counts.transpose(0, 2, 1))
    with pytest.raises(flashforest.FlashforestError, match="units='counts' or units='model'"):
        fitted.fit(counts // 1000)


@pytest.mark.parametrize("spelt", ["float64", "float32", "decimal"])
def test_a_window_that_lies_on_a_float64_threshold_goes_the_librarys_way(project, spelt):
    """With more values than bins, this library's thresholds are training values."""
    table = pd.concat([recording(seed) for seed in range(4)], ignore_index=True)
    features = numpy_features(table)
    if spelt != "float64":
        features = features.astype("f4")
    if spelt == "decimal":
        features = features.astype(str).astype("f8")
    estimator = HistGradientBoostingRegressor(max_iter=10, min_samples_leaf=2)
    project.save(estimator.fit(features, np.sin(features.to_numpy() * 9).sum(axis=1)))
    table.assign(said=np.repeat(estimator.predict(features), LENGTH)).to_csv("log.csv")
    project.manifest(WINDOW.replace("12", "24"), *USUAL[1:], "data: log.csv", "expected: said")
    printed = cli.succeed("verify", "--board", "generic", "--probes", 400)
    assert "0 of 360 recorded predictions differ" in printed
