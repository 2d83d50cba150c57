"""`report --check`: the functions that are called, the bound on cycles, and the score."""

import re

import numpy as np
import pytest

from support import cli
from verifying.projects import ROWS, TARGET, classifier, report, write_manifest

QUICK = ("--jobs", 1, "--rows", 4)


@pytest.fixture(autouse=True)
def _one_layout(monkeypatch):
    monkeypatch.setattr("flashforest.layouts.LAYOUTS", ("packed",))


def measured(folder, board="samd21", **settings):
    manifest = write_manifest(folder, door={"source": classifier(), **settings})
    return report(manifest, "--board", board, *QUICK)["door"][board, "packed"]


def check(folder, board="samd21", **settings):
    manifest = write_manifest(folder, door={"source": classifier(), **settings})
    return cli.run("report", manifest, "--board", board, "--check", *QUICK)


def test_a_budget_that_only_predict_fits_needs_calls(tmp_path):
    cell = measured(tmp_path, budget={"flash": 1})
    budget = {"flash": (cell["flash"] + cell["flash_all_functions"]) // 2}
    unstated = check(tmp_path, budget=budget)
    assert unstated.status == 1 and "`calls`" in unstated.err
    assert check(tmp_path, budget=budget, calls=["predict"]).status == 0
    both = measured(tmp_path, calls=["predict", "predict_proba"], budget={"flash": cell["flash"]})
    assert both["status"] == "over budget" and both["flash"] > cell["flash"]


def test_a_budget_of_cycles_is_held_to_the_bound(tmp_path):
    bound = measured(tmp_path)["cycle_bound"]
    assert check(tmp_path, budget={"cycles": bound}).status == 0
    over = check(tmp_path, budget={"cycles": bound - 1})
    assert over.status == 1 and "1 more cycles than the budget's" in over.out


def test_a_core_with_no_timing_rules_counts_instructions_and_cannot_pass_for_cycles(tmp_path):
    cell = measured(tmp_path, "cortex-m7")
    assert cell["zero_wait"] is None and cell["cycle_bound"] is None
    assert 0 < cell["mean_instructions"] <= cell["instruction_bound"]
    result = check(tmp_path, "cortex-m7", budget={"cycles": 10**9})
    assert result.status == 1 and "no timing rules" in result.err
    assert "instructions are counted in place of cycles" in result.out


@pytest.mark.parametrize("tolerance", [0, 0.2])
def test_the_score_is_the_librarys_and_is_held_to_min_score(tmp_path, tolerance):
    truth = np.array(["idle", "shake", "wave"])[np.digitize(TARGET, [-50, 50])]
    ROWS.assign(truth=truth).to_csv(tmp_path / "held.csv", index=False)
    settings = {"data": "held.csv", "target": "truth", "tolerance": tolerance}
    cell, accuracy = measured(tmp_path, **settings), classifier().score(ROWS, truth)
    changed = cell["changed_by_tolerance"]
    assert (changed is None) == (not tolerance)
    assert cell["scores"][0]["value"] == pytest.approx(accuracy, abs=(changed or 0) / 120 + 1e-12)
    result = check(tmp_path, **settings, min_score=0.999)
    assert result.status == 1 and "below the min_score of 0.999" in result.err
    assert re.search(r"Score: accuracy [\d.]+% on 120 rows\n +true class", result.out)


def test_the_page_never_replaces_an_input(tmp_path):
    ROWS.to_csv(data := tmp_path / "rows.html", index=False)
    manifest = write_manifest(tmp_path, door={"source": classifier(), "data": "rows.html"})
    before = data.read_bytes()
    assert "this is an input" in cli.refusal("report", manifest, "--html", data)
    assert data.read_bytes() == before
