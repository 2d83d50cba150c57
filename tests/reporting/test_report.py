"""`flashforest report`: its table, its JSON and its messages."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from sklearn.tree import DecisionTreeClassifier

from flashforest.boards import find_board
from flashforest.cli import main
from flashforest.reporting import figures
from support import cli
from verifying.projects import (
    BOARDS,
    LAYOUTS,
    ROWS,
    classifier,
    numbers,
    regressor,
    report,
    write_manifest,
)

QUICK = ("--jobs", 1, "--rows", 4)


def test_it_compares_every_layout_on_every_board_in_several_processes(tmp_path):
    manifest = write_manifest(tmp_path, door={"source": classifier(), "data": "rows.csv"})
    command = [sys.executable, "-m", "flashforest", "report", "--json", "--rows=4", "--jobs=2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True, timeout=300)
    [model] = json.loads(done.stdout)["models"]
    assert (model["trees"], model["nodes"], model["data_rows"]) == (5, 45, 4)
    cells = {(cell["board"], cell["layout"]): cell for cell in model["results"]}
    assert list(cells) == [(board, layout) for board in BOARDS for layout in LAYOUTS]
    for (name, _), cell in cells.items():
        board, latency = find_board(name), cell["zero_wait"]
        assert (cell["status"], cell["notes"], cell["ram"]) == ("ok", [], 0)
        assert sum(cell["flash_by_kind"].values()) == cell["flash"] < cell["flash_all_functions"]
        assert sum(cell["flash_by_symbol"].values()) == cell["flash"]
        assert cell["flash_share"] == cell["flash"] / board.flash_size
        assert 0 < latency["mean_cycles"] <= latency["worst_cycles"]
        assert latency["worst_us"] == round(1e6 * latency["worst_cycles"] / board.clock_hz, 3)
        assert len(cell["with_flash"]) == len(board.flash_timings)
        for timing in cell["with_flash"]:
            assert timing["cold"]["mean_cycles"] > latency["mean_cycles"]
    assert cells["samd21", "paper"]["flash_by_kind"]["library"] > 0, "soft float is counted"
    assert report(manifest, "--board", "samd51", "--rows", 4)["door"].items() <= cells.items()


def test_the_table_holds_the_figures_of_the_json_and_the_unused_features(tmp_path):
    stump = DecisionTreeClassifier(max_depth=1).fit(ROWS, ROWS.ay > 0)
    manifest = write_manifest(tmp_path, door={"source": stump, "layout": "code"})
    text = cli.succeed("report", manifest, "--board", "samd21", *QUICK)
    for (_, layout), cell in report(manifest, "--board", "samd21", *QUICK)["door"].items():
        mark = r"\*" if layout == "code" else ""
        row = re.search(rf"^samd21 +{layout}{mark} (.*)", text, re.MULTILINE)[1]
        flash, _, stack, _, worst, *_ = numbers(row)
        assert (flash, stack) == (cell["flash"], cell["stack"])
        assert worst == cell["zero_wait"]["worst_cycles"]
        assert cell["unused_features"] == ["ax", "az"]
    assert "\nUnused features: ax, az\n" in text and "\nError bound" in text
    assert "modelled, not measured on a board" in " ".join(text.split())


@pytest.mark.parametrize("layout", ["packed", "code"])
@pytest.mark.parametrize("board", BOARDS)
def test_budgets_that_build_accepts_hold_for_the_linked_result(
    board, layout, tmp_path, monkeypatch
):
    """The layout gets the least budgets that it estimates, and then room to spend on speed."""
    monkeypatch.setattr("flashforest.layouts.LAYOUTS", (layout,))
    model = classifier(trees=12, leaves=20) if board in BOARDS[::2] else regressor(12, 20)
    door = {"source": model, "data": "rows.csv", "layout": layout, "calls": ["predict"]}
    manifest = write_manifest(tmp_path, door={**door, "budget": {"flash": 1}})
    uncompiled = tmp_path / f"{board}.yml"
    uncompiled.write_text(f"based_on: {board}\ntoolchain: absent-\n")
    least = report(manifest, "--board", uncompiled)["door"][board, layout]
    budgets = {
        "tight": {"flash": least["flash"], "stack": least["stack"]},
        "roomy": {"flash": 2 * least["flash"]},
    }
    write_manifest(tmp_path, **{name: {**door, "budget": each} for name, each in budgets.items()})
    cli.succeed("build", manifest, "--board", board, "--out", tmp_path / "out")
    linked = report(manifest, "--board", board, "--rows", 1, "--check")
    for name, budget in budgets.items():
        cell = linked[name][board, layout]
        assert cell["compiler"] and all(cell[key] <= size for key, size in budget.items())


def test_check_fails_on_a_broken_budget_or_too_small_a_board(tmp_path):
    manifest = write_manifest(
        tmp_path,
        door={"source": classifier(), "layout": "paper", "budget": {"stack": 4}},
        bell={"source": classifier(), "layout": "paper", "placement": "ram"},
    )
    options = ("report", manifest, "--board", "samd21", "--ram-size", 400, *QUICK)
    result = cli.run(*options, "--check")
    assert result.status == 1
    assert result.err == "flashforest: door on samd21: over budget; bell on samd21: does not fit\n"
    assert re.search(r"\d+ bytes more stack than the budget's 4\n", result.out)
    assert re.search(r"\d+ bytes more RAM than the board's 400\n", result.out)
    assert cli.succeed(*options) == result.out


def test_a_forest_far_too_large_is_sized_from_a_sample(tmp_path, monkeypatch):
    monkeypatch.setattr("flashforest.layouts.LAYOUTS", ("paper",))
    monkeypatch.setattr("flashforest.building.remedies._SAMPLE_NODES", 100)
    forest = regressor(trees=40, leaves=50)
    manifest = write_manifest(tmp_path, door={"source": forest, "layout": "paper"})
    options = ("--board", "samd21", "--flash-size", "4KiB", "--html", tmp_path / "page.html")
    cell = report(manifest, *options)["door"]["samd21", "paper"]
    assert cell["status"] == "does not fit" and "extrapolated" in cell["notes"][0]
    nodes = sum(tree.get_n_leaves() - 1 for tree in forest.estimators_)
    assert cell["flash"] == pytest.approx(16 * nodes, rel=0.1)


def test_without_a_compiler_it_gives_estimates_and_says_so(tmp_path):
    manifest = write_manifest(tmp_path, door={"source": regressor()})
    (tmp_path / "mine.yml").write_text("based_on: samd21\ntoolchain: absent-\n")
    text = cli.succeed("report", manifest, "--board", tmp_path / "mine.yml", *QUICK)
    assert re.search(r"^mine +packed\* +~[\d,]+ .* ~\d+ +- ", text, re.MULTILINE)
    assert "estimates only: mine needs the compiler absent-gcc" in text


def test_without_the_emulator_it_still_measures_flash_and_stack(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "unicorn", None)
    manifest = write_manifest(tmp_path, door={"source": regressor()})
    cell = report(manifest, "--board", "samd21")["door"]["samd21", "packed"]
    assert cell["compiler"] and cell["flash"] and cell["zero_wait"] is None
    assert "[report]" in cell["notes"][0]


@pytest.mark.parametrize("program", ["arm-none-eabi-gcc", "clang"])
def test_it_measures_with_the_projects_own_compiler(program, tmp_path):
    manifest = write_manifest(tmp_path, door={"source": classifier()})
    options = ("--board", "samd51", "--cc", shutil.which(program), "--cflag=-O2", *QUICK)
    for cell in report(manifest, *options)["door"].values():
        assert re.fullmatch(
            rf"{'Clang' if program == 'clang' else 'GCC'} \S+ -O2", cell["compiler"]
        )
        assert cell["zero_wait"] and not cell["notes"]


def test_names_cannot_drive_a_terminal_or_break_its_encoding(tmp_path, monkeypatch):
    rows = ROWS.rename(columns={"ax": "\x1b[2J", "az": "加速"})
    stump = DecisionTreeClassifier(max_depth=1).fit(rows, ROWS.ay > 0)
    manifest = write_manifest(tmp_path, door={"source": stump})
    terminal = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    assert main(["report", os.fspath(manifest), "--board", "generic", "--jobs", "1"]) == 0
    assert rb"Unused features: \x1b[2J, \u52a0\u901f" in terminal.buffer.getvalue()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--rows 0", "--rows must be from 1 to"),
        ("--jobs 0", "--jobs must be from 1 to"),
        ("--cflag=-O2", "--cc and --cflag describe one board's compiler, so give --board"),
        ("--board samd21 --cc absent-gcc", "samd21 needs the compiler absent-gcc"),
        ("--html forest.yml", "forest.yml: exists and is not an .html file"),
        ("--html absent/page.html", "there is no folder absent"),
    ],
)
def test_a_mistake_gets_one_message_and_costs_no_file(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manifest = write_manifest(tmp_path, door={"source": classifier()})
    before = manifest.read_bytes()
    assert message in cli.refusal("report", *options.split())
    assert manifest.read_bytes() == before


def test_the_manual_names_every_field_of_the_json():
    manual = (Path(__file__).parents[2] / "docs" / "report.md").read_text(encoding="utf-8")
    kinds = (
        figures.Report,
        figures.ModelReport,
        figures.Cell,
        figures.FlashLatency,
        figures.Latency,
    )
    assert [f.name for kind in kinds for f in fields(kind) if f"`{f.name}`" not in manual] == []
