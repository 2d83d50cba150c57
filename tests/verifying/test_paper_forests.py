"""The paper's four forests in every layout on every board, through `verify` and `report`."""

import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest

from flashforest import layouts
from flashforest.boards import find_board
from flashforest.verifying import run as verification
from support import cli
from support.shared import PAPER_FORESTS, shared_path
from verifying.projects import (
    BOARDS,
    LAYOUTS,
    blocks,
    numbers,
    report,
    stock_link,
    tool,
    write_manifest,
)


def entry(forest):
    data = shared_path("paper-forests", f"{forest}.rows.csv")
    return {
        "source": str(data.with_name(f"{forest}.forest.csv")),
        "features": list(pd.read_csv(data, nrows=0).columns.drop("expected")),
        "data": str(data),
    }


@pytest.fixture
def verified(monkeypatch):
    """What the firmwares answered, which `verify` judges but does not print."""
    found, verify_models = {}, verification.verify_models

    def recording(*arguments):
        checked = verify_models(*arguments)
        found.update({each.model.request.name: each for each in checked})
        return checked

    monkeypatch.setattr(verification, "verify_models", recording)
    return found


def generate_each_once(monkeypatch):
    """Both commands ask for the same code, which takes a third of this test's time."""
    made, generate = {}, layouts.generate

    def remembering(layout, request):
        if (layout, request.name) not in made:
            made[layout, request.name] = generate(layout, request)
        return made[layout, request.name]

    monkeypatch.setattr(layouts, "generate", remembering)


def assert_gives_expected(checked, data):
    forest, expected = checked.model.request.forest, pd.read_csv(data).expected.to_numpy()
    answers = checked.result.answers.predict[: len(expected)]
    if forest.labels:
        assert np.array(forest.labels)[answers].tolist() == expected.tolist()
    else:
        # No leaf is negative, so the mean size of those reached is the result itself.
        assert forest.leaves.min() >= 0
        np.testing.assert_allclose(answers, expected, rtol=1e-5, atol=0)


def linkers_flash(board, folder, name):
    elf = stock_link(board, folder.glob(f"{name}-*.o"), f"{name}_predict", folder / "stock.elf")
    sizes = [line.split() for line in tool(board, "size", "-A", elf).splitlines()]
    stored = (".text", ".rodata", ".srodata", ".sdata", ".data", ".ARM.exidx")
    return sum(int(words[1]) for words in sizes if words and words[0] in stored)


@pytest.mark.parametrize("board", BOARDS)
def test_they_give_expected_in_renode_and_report_agrees(board, tmp_path, verified, monkeypatch):
    models = {
        f"{forest}_{layout}": {**entry(forest), "layout": layout}
        for forest, layout in product(PAPER_FORESTS, LAYOUTS)
    }
    generate_each_once(monkeypatch)
    manifest, kept = write_manifest(tmp_path, **models), tmp_path / "kept"
    printed = blocks(
        cli.succeed("verify", manifest, "--board", board, "--probes", 300, "--keep", kept)
    )
    reported = {}
    monkeypatch.setitem(sys.modules, "unicorn", None)  # Cycles are slow, and not compared here.
    for layout in LAYOUTS:
        monkeypatch.setattr(layouts, "LAYOUTS", (layout,))
        chosen = {name: each for name, each in models.items() if each["layout"] == layout}
        reported |= report(write_manifest(tmp_path, **chosen), "--board", board, "--check")

    for name, settings in models.items():
        layout = settings["layout"]
        assert printed[name]["heading"].startswith(f"passed ({layout}, {board} in Renode"), name
        assert_gives_expected(verified[name], settings["data"])
        cell = reported[name][board, layout]
        linked = linkers_flash(find_board(board), kept / name, name)
        assert cell["flash"] == pytest.approx(linked, rel=0.02), name
        seen, bound = numbers(printed[name]["stack"])
        assert seen <= cell["stack"] == bound, name
        estimate = layouts.generate(layout, verified[name].model.request)
        assert sum(estimate.flash.values()) >= cell["flash"], f"build underestimates {name}"
        assert estimate.stack >= cell["stack"], f"build underestimates {name}"
