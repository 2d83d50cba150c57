"""docs/training.md stays true."""

import re
from pathlib import Path

import flashforest
from support.cli import succeed

MANUAL = (Path(__file__).resolve().parents[2] / "docs/training.md").read_text(encoding="utf-8")


def test_the_manual_has_just_the_options_that_exist():
    def options(text):
        return set(re.findall(r"--[a-z][-a-z]+", text))

    aliases = {"--help", "--depth", "--leaves", "--sample-weight"}
    assert options(succeed("train", "--help")) - aliases == options(MANUAL)


def test_the_python_example_saves_a_forest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], {})
    assert flashforest.load("iris.forest").predict([[5.1, 3.5, 1.4, 0.2]]).tolist() == [0]
