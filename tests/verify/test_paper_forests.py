"""The paper's four forests in every layout on every board, through `verify` and `report`."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from flashforest import verification
from flashforest.boards import find_board
from support import cli
from support.shared import PAPER_FORESTS, shared_path
from verify.projects import (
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
def test_they_give_expected_in_renode_and_report_agrees_with_it(board, tmp_path, verified):
    cases = {f"{f}_{layout}": (f, layout) for f, layout in product(PAPER_FORESTS, LAYOUTS)}
    models = {name: {**entry(f), "layout": layout} for name, (f, layout) in cases.items()}
    manifest, kept = write_manifest(tmp_path, **models), tmp_path / "kept"
    printed = blocks(
        cli.succeed("verify", manifest, "--board", board, "--probes", 1000, "--keep", kept)
    )
    manifest = write_manifest(tmp_path, **{forest: entry(forest) for forest in PAPER_FORESTS})
    reported = report(manifest, "--board", board, "--rows", 1, "--check")

    assert list(printed) == list(cases)
    for name, (forest, layout) in cases.items():
        assert printed[name]["heading"].startswith(f"passed ({layout}, {board} in Renode"), name
        assert_gives_expected(verified[name], models[name]["data"])
        cell = reported[forest][board, layout]
        linked = linkers_flash(find_board(board), kept / name, name)
        assert cell["flash"] == pytest.approx(linked, rel=0.02), name
        seen, bound = numbers(printed[name]["stack"])
        assert seen <= cell["stack"] == bound, name
