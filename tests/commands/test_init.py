"""`flashforest init`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from flashforest.project.manifest import read_manifest
from support import cli
from support.shared import shared_path


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("gesture.joblib", "gesture"),
        ("My Modèl #2 v1.0.joblib", "my_model_2_v1_0"),
        ("2024.joblib", "model_2024"),
        ("signal.joblib", "model_signal"),
        ("no.joblib", "no"),
    ],
)
def test_what_it_writes_builds(project, file, name):
    project.classifier(file=file)
    cli.succeed("init", file)
    assert project.build().startswith(f"{name}: packed, ")


def test_it_never_overwrites(project):
    project.classifier()
    Path("forest.yml").write_text("mine")
    message = cli.refusal("init", "model.joblib")
    assert message.endswith("\n  model:\n    source: model.joblib")
    assert Path("forest.yml").read_text() == "mine"


def test_it_writes_nothing_for_a_bad_model_or_name(project):
    Path("model.joblib").write_text("not a model")
    assert cli.refusal("init", "model.joblib").startswith("model.joblib: ")
    assert "not a C name" in cli.refusal("init", "model.joblib", "--name", "a-b")
    assert not Path("forest.yml").exists()


def test_the_source_is_relative_to_the_manifest(project):
    project.classifier()
    Path("app").mkdir()
    cli.succeed("init", Path("model.joblib").absolute(), "--manifest", "app/forest.yml")
    assert read_manifest("app/forest.yml").entries[0].source == Path("../model.joblib")


def test_the_r_export_gets_and_needs_features(project):
    source = shared_path("paper-forests", "iris.forest.csv")
    rows = pd.read_csv(shared_path("paper-forests", "iris.rows.csv"))
    cli.succeed("init", source)
    project.build()
    features = list(read_manifest("forest.yml").entries[0].features)
    got = project.compiled("iris").predict(rows[features])
    assert (np.unique(rows["expected"])[got] == rows["expected"]).all()

    lines = Path("forest.yml").read_text().splitlines(keepends=True)
    Path("forest.yml").write_text("".join(line for line in lines if "features:" not in line))
    assert project.refusal().endswith(f"features: [{', '.join(features)}]")
