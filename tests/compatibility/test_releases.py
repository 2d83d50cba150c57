"""What users stored with a release opens, whole, and gives the same answers. See make.py."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import flashforest
from support import cli

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/forest.yml"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def answers(request, project):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)
    return np.load("answers.npz")


def test_the_manifest_builds_models_with_the_same_answers_and_fingerprints(project, answers):
    project.build()
    rows = pd.read_csv("rows.csv")
    for name, settings in yaml.safe_load(Path("forest.yml").read_text())["models"].items():
        assert str(answers[f"{name}-fingerprint"]) in (project.out / f"{name}.h").read_text()
        got = project.compiled(name).predict(rows[settings.get("features", list(rows))].to_numpy())
        forest = flashforest.load(settings["source"])
        if forest.labels:
            assert [forest.labels[forest.class_values.index(n)] for n in got] == list(answers[name])
        else:
            assert got == pytest.approx(answers[name], rel=1e-5, abs=1e-4)


def test_a_forest_file_is_saved_again_byte_for_byte(answers):
    for path in sorted(Path().glob("*.forest")):
        flashforest.load(path).save("again")
        assert Path("again").read_bytes() == path.read_bytes(), path


@pytest.mark.parametrize("name", ["votes", "counts"])
def test_pack_writes_the_blob_that_deployed_firmware_takes(answers, name):
    cli.succeed("pack", "--model", name, "--out", "again.blob")
    assert Path("again.blob").read_bytes() == Path(f"{name}.blob").read_bytes()
