"""The manifest as people write it, rightly and wrongly."""

import json
import os
import random
import shutil
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml

from flashforest import FlashforestError, limits
from flashforest.boards import find_board
from flashforest.forest.input_type import InputType
from flashforest.layouts import LAYOUTS
from flashforest.project.manifest import read_manifest
from flashforest.project.models import load_models
from flashforest.support.sizes import parse_size
from flashforest.support.yaml_document import SCHEMAS
from support import cli

BAD = sorted(Path(__file__).with_name("bad_manifests").glob("*.yml"))
SCHEMA = json.loads((SCHEMAS / "manifest.schema.json").read_text())
EVERY_KEY = """\
version: 1
models:
  door:  # a comment with ünïcode
    source: model.joblib
    features: [az, ax, ay]
    input: float32
    layout: packed
    placement: {section: .my_section}
    tolerance: 0.001
    budget: {flash: 32KiB, stack: 128}
"""


def only_model():
    [model] = load_models("forest.yml", find_board("generic"))
    return model


@pytest.mark.parametrize("path", BAD, ids=lambda path: path.stem)
def test_a_bad_manifest_gets_the_message_on_its_last_line(project, path):
    project.classifier(trees=1)
    shutil.copy(path, "forest.yml")
    message = project.refusal().replace("\\", "/")
    expected = path.read_text().splitlines()[-1].removeprefix("# ").replace("\\", "/")
    # A message may end in the parser's words, which vary with its version.
    assert message.startswith(expected) if expected.endswith("YAML") else message == expected
    assert sorted(path.name for path in Path().iterdir()) == ["forest.yml", "model.joblib"]


def test_no_manifest_points_to_init(project):
    assert "flashforest init MODEL" in project.refusal()


def test_a_model_given_as_the_manifest_is_not_text(project):
    project.classifier()
    assert "not UTF-8 text" in project.refusal("model.joblib")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"#" * (limits.MAX_YAML_BYTES + 1), "larger than the limit of 1 MiB"),
        (b"- " * 500_000, "nested deeper than the limit"),
        (b"[" + b"1," * 500_000 + b"]", "more than the limit of"),
        (b"models:\n" + b"".join(b" m%d: {}\n" % n for n in range(257)), "limit of 256 models"),
    ],
    ids=["size", "nesting", "values", "models"],
)
def test_a_manifest_past_a_limit_is_refused(project, content, cause):
    Path("forest.yml").write_bytes(content)
    assert cause in project.refusal()


def test_a_model_past_the_size_limit_is_refused_unread(project):
    project.classifier()
    project.manifest()
    project.build()
    os.truncate("model.joblib", limits.MAX_MODEL_BYTES + 1)
    assert project.refusal().endswith("model.joblib is larger than the limit of 1 GiB")
    Path("model.joblib").unlink()


@pytest.mark.parametrize(
    "saved",
    [
        EVERY_KEY.encode("utf-8-sig"),
        EVERY_KEY.replace("\n", "\r\n").encode(),
        EVERY_KEY.replace("\n", "\r\n").encode("utf-16"),
        f"---\n{EVERY_KEY}...\n".encode(),
        EVERY_KEY.replace("model.joblib", ".\\model.joblib").replace("0.001", "1e-3").encode(),
        EVERY_KEY.replace("version: 1", 'version: "1"').replace("32KiB", "32 kib").encode(),
        json.dumps(yaml.safe_load(EVERY_KEY)).encode(),
    ],
    ids=["bom", "crlf", "utf-16", "markers", "spellings", "quotes", "json"],
)
def test_however_it_is_saved_the_output_is_the_same(project, saved):
    project.classifier()
    Path("forest.yml").write_bytes(EVERY_KEY.encode())
    project.build()
    Path("forest.yml").write_bytes(saved)
    cli.succeed("build", "--out", "other")
    assert project.content("other", hidden=False) == project.content(hidden=False)


def test_models_share_settings_through_anchors(project):
    project.classifier()
    Path("forest.yml").write_text(
        "version: 1\nmodels:\n  a: &common {source: model.joblib, input: int16, layout: paper}\n"
        "  b: {<<: *common, layout: packed}\n"
    )
    entry = read_manifest("forest.yml").entries[1]
    assert (entry.name, entry.input, entry.layout) == ("b", InputType.INT16, "packed")


def test_names_that_yaml_takes_for_other_things_stay_text(project):
    names = ["no", "1", "010", "1e3", "null", "1:30", "2020-01-01", "1.10"]
    project.classifier(X=np.random.default_rng(0).normal(size=(50, len(names))))
    project.manifest(f"features: [{', '.join(names)}]", name="on")
    model = only_model()
    assert (model.request.name, list(model.request.forest.feature_names)) == ("on", names)


def test_features_reorder_a_model_that_names_them(project):
    library = project.regressor()
    project.manifest("features: [az, ax, ay]")
    project.build()
    rows = project.X[["az", "ax", "ay"]].to_numpy()
    assert project.compiled().predict(rows) == pytest.approx(library.predict(project.X), abs=3e-5)
    assert (rows[:, only_model().source_order] == project.X.to_numpy()).all()


@pytest.mark.parametrize(
    ("features", "cause"),
    [("[a, b]", "lists 2 names, but model.joblib takes 3"), ("[f2, f0, f1]", "cannot reorder")],
)
def test_features_only_name_the_inputs_of_a_model_without_names(project, features, cause):
    project.classifier(X=project.X.to_numpy())
    project.manifest(f"features: {features}")
    assert cause in project.refusal()


def test_data_is_matched_by_name(project):
    project.classifier()
    project.manifest("data: rows.csv", "features: [az, ay, ax]")
    Path("rows.csv").write_bytes(b"note;AY;ax;az\r\nfirst;2,5;1;3\r\nsecond;;4;6\r\n")
    rows = only_model().request.rows
    assert rows.dtype == np.float32
    np.testing.assert_array_equal(rows, [[3, 2.5, 1], [6, np.nan, 4]])


@pytest.mark.parametrize(
    ("cell", "shown"), [("128", "128"), ("-129", "-129"), ("1.5", "1.5"), ("", "a missing value")]
)
def test_data_must_fit_an_integer_input(project, cell, shown):
    project.classifier(X=(project.X * 20).round())
    project.manifest("data: rows.csv", "input: int8")
    Path("rows.csv").write_text(f"ax,ay,az\n-128,127,0\n1,{cell},3\n")
    assert project.refusal().startswith(
        f"rows.csv:3: column 'ay': {shown} does not fit input: int8"
    )


def test_data_is_not_read_past_the_limit_on_values(project, monkeypatch):
    project.classifier()
    project.manifest("data: rows.csv")
    project.X.to_csv("rows.csv")
    monkeypatch.setattr(limits, "MAX_DATA_VALUES", 30)
    assert project.refusal() == "rows.csv: it has more than the limit of 10 rows"


def test_the_schema_serves_editors():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    jsonschema.validate(yaml.safe_load(EVERY_KEY), SCHEMA)
    keys = SCHEMA["properties"]["models"]["additionalProperties"]["properties"]
    assert keys["layout"]["enum"] == list(LAYOUTS)
    assert keys["input"]["enum"] == [kind.value for kind in InputType]


def test_a_damaged_manifest_gives_entries_or_one_message(project):
    Path("model.joblib").touch()
    chance = random.Random(0)
    pieces = [*"[]{}:,&*!|>-?'\"#%\t\n\0 ", "<<: ", "&a ", "*a", "\xff", "1e999", "\n  - "]
    outcomes = set()
    for _ in range(600):
        text = EVERY_KEY
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(pieces) + text[at + chance.choice([0, 1, 8]) :]
        Path("forest.yml").write_bytes(text.encode())
        try:
            outcomes.add(len(read_manifest("forest.yml").entries))
        except FlashforestError as error:
            assert str(error).startswith("forest.yml:"), text
            assert "\n" not in str(error), text
            outcomes.add("refused")
    assert outcomes == {1, "refused"}


@pytest.mark.parametrize(
    ("text", "size"),
    [(128, 128), ("32KiB", 32768), ("32K", 32768), ("32 kB", 32000), ("1.5MiB", 3 << 19)],
)
def test_sizes(text, size):
    assert parse_size(text) == size
