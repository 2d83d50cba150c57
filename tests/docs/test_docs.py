"""The manual's examples run as printed, and its tables agree with the code."""

import dataclasses
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, IsolationForest

import flashforest
from flashforest import limits
from flashforest.building.generation import RUNTIME
from flashforest.data import csv_table as tables
from flashforest.data import numbers as cells
from flashforest.emit.c_names import c_word
from flashforest.forest.reading import Reading
from flashforest.support.yaml_document import SCHEMAS
from support import cli
from support.host import WARNINGS

ROOT = Path(__file__).parents[2]
PAGES = ("manifest.md", "c-api.md", "boards.md", "data-files.md", "updates.md", "windows.md")


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(name):
    return re.findall(r"^```(\w+)\n(.*?)^```", page(name), re.M | re.S)


def rows(name, first_heading):
    """The cells of the table whose heading row starts with this text."""
    table = re.search(rf"^\| {first_heading} .*\n.*\n((?:\|.*\n)+)", page(name), re.M)[1]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]


def without_estimates(text):
    """The sizes of `packed` and `code` move whenever they are tuned, so they are only examples."""
    return re.sub(r"(packed|code)(, | \()[\d,]+ bytes|estimated .* more|[\d.]+% of", "", text)


def output_of(command):
    if command.startswith("flashforest "):
        result = cli.run(*command.split()[1:])
        return result.out + result.err
    command = re.sub("^cc ", f"cc -std=c99 {' '.join(WARNINGS)} ", command)
    return subprocess.check_output(command, shell=True, text=True)


@pytest.mark.parametrize("name", PAGES)
def test_each_command_prints_what_the_page_shows(project, name):
    """A block whose first line is a comment with a file's name is saved as that file."""
    shutil.copytree(ROOT / "samples" / "models", "models")
    commands = []
    for language, text in blocks(name):
        if file := re.match(r"(?:#|/\*) (\w+\.\w+)", text):
            Path(file[1]).write_text(text, encoding="utf-8")
        elif language == "console":
            commands += (steps := re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.M))
            for command, shown in steps:
                assert without_estimates(output_of(command)) == without_estimates(shown), command
    assert commands


def test_the_r_export_is_read(project):
    [export] = [text for _, text in blocks("data-files.md") if "problem_type" in text]
    Path("iris.csv").write_text(export)
    assert flashforest.load("iris.csv").predict([[2.45], [3]]).tolist() == ["setosa", "versicolor"]


READING_KEYS = {field.name for field in dataclasses.fields(Reading)}


def test_every_key_is_listed():
    manifest, board = (
        json.loads((SCHEMAS / f"{name}.schema.json").read_bytes())["properties"]
        for name in ("manifest", "board")
    )
    model = manifest["models"]["additionalProperties"]["properties"]
    for name, keys in (("manifest.md", model), ("boards.md", board)):
        listed = {row[0].strip("`"): " ".join(row) for row in rows(name, "Key")}
        stated = {key for key in READING_KEYS & keys.keys() if f"`{key}`" in page(name)}
        assert listed.keys() == keys.keys() - stated
        for key, schema in ((key, keys[key]) for key in listed):
            assert all(f"`{choice}`" in listed[key] for choice in schema.get("enum", ())), key


def test_the_limits_are_the_codes():
    stated = [int(row[1].replace(",", "")) for row in rows("manifest.md", "Input")]
    names = ("YAML_BYTES", "YAML_NESTING", "YAML_VALUES", "MODELS", "MODEL_BYTES", "DATA_VALUES")
    assert stated == [getattr(limits, f"MAX_{name}") for name in names]
    assert f"first {tables.TITLE_LINES} lines" in page("data-files.md")
    assert f"{tables.LONGEST_LINE:,} characters" in page("data-files.md")


def test_the_spellings_of_a_missing_value_are_read():
    spellings = re.findall("`(.*?)`", dict(rows("data-files.md", r"\|"))["Missing values"])
    assert spellings
    assert all(map(cells.is_missing, spellings))


def test_the_c_names_are_the_headers(project):
    X = project.X
    models = [ExtraTreesClassifier(2).fit(X, X.ax > 0), IsolationForest(n_estimators=2).fit(X)]
    models += [ExtraTreesRegressor(2).fit(X, y) for y in (X.ax, X)]
    models.append(ExtraTreesClassifier(2).fit(X, X > 0))
    declared, constants = set(), set()
    for model in models:
        project.save(model)
        project.manifest(name="NAME")
        project.build()
        header = (project.out / "NAME.h").read_text()
        declared |= set(re.findall(r"^(\w.*\));", header, re.M))
        constants |= set(re.findall(r"\bNAME_(?!OUTPUT_)(?:FEATURE_|CLASS_|[A-Z][A-Z_]*)", header))
    assert declared == {row[1].strip("`") for row in rows("c-api.md", "Model")}
    example = {f"NAME_FEATURE_{c_word('Air temp (°C)')}", "NAME_OUTPUT_", "NAME_LEVEL_"}
    assert constants == set(re.findall("NAME_[A-Z][A-Z_]*", page("c-api.md"))) - example


def test_the_blobs_codes_and_fields_are_the_runtimes():
    header = re.sub(r"/\*.*?\*/", "", (RUNTIME / "flashforest_blob.h").read_text(), flags=re.S)
    codes = re.findall(r"(\w+) = (\d)", header)
    assert [(row[0].strip("`"), row[1]) for row in rows("updates.md", "Status")] == codes
    fields = re.findall(r"(\w+)[,;]", re.search(r"{(.*?)} flashforest_blob_start", header, re.S)[1])
    listed = [(int(row[0]), row[1].strip("`")) for row in rows("blob-format.md", "Offset")]
    assert listed == [(4 * place, field) for place, field in enumerate(fields)]
