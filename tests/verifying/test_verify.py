"""`flashforest verify` on models that are right, and its messages."""

import os
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import sklearn
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingClassifier, IsolationForest

import flashforest
from flashforest.device.renode import find_renode
from support import cli
from verifying.projects import (
    LAYOUTS,
    ROWS,
    TARGET,
    blocks,
    classifier,
    numbers,
    regressor,
    report,
    write_manifest,
)

PROFILES = Path(flashforest.__file__).parent / "boards"
#: Commands to Renode's monitor, to its Python and to a shell, were the name ever parsed.
HOSTILE = "é $x `quit` #'; quit; @a" + ("" if os.name == "nt" else '"\nquit')


def hostile_door():
    return {"source": classifier(('*/ "a"', "\x1b[2J\n", "é'; quit")), "data": "rows.csv"}


def files_in(*folders):
    found = (path for folder in folders for path in folder.rglob("*"))
    return {path for path in found if "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """One start of Renode for many kinds of model, on a user's board in an awkward folder."""
    root = tmp_path_factory.mktemp("user")
    folder, home, scratch = root / HOSTILE, root / "home", root / "scratch é"
    for each in (folder, home, scratch):
        each.mkdir()
    shutil.copy(PROFILES / "rp2350-riscv.repl", folder / "my chip.repl")
    profile = folder / "mine.yml"
    profile.write_text("based_on: rp2350-riscv\nrenode_platform: my chip.repl\n")
    flashforest.load(regressor()).save(folder / "own.forest")
    door = hostile_door()
    outputs = np.c_[TARGET, ROWS.az]
    write_manifest(
        folder,
        **{f"door_{layout}": {**door, "layout": layout} for layout in LAYOUTS},
        **{f"ram_{layout}": {**door, "layout": layout, "placement": "ram"} for layout in LAYOUTS},
        section={**door, "placement": {"section": ".my_section"}},
        reordered={**door, "features": ["az", "ax", "ay"], "input": "int16"},
        rough={"source": regressor(), "tolerance": 0.5},
        pose={"source": ExtraTreesRegressor(3, max_depth=3, random_state=0).fit(ROWS, outputs)},
        boosted={"source": GradientBoostingClassifier(n_estimators=4).fit(ROWS, TARGET > 0)},
        odd={"source": IsolationForest(n_estimators=4, random_state=0).fit(ROWS)},
        own={"source": "own.forest"},
    )
    before = files_in(root, PROFILES)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("HOME", str(home))
        patch.setenv("TMPDIR", str(scratch))
        patch.setattr(tempfile, "tempdir", str(scratch))
        printed = cli.succeed("verify", "--board", profile)
    return SimpleNamespace(models=blocks(printed), left=files_in(root, PROFILES) - before)


def test_every_kind_of_model_passes(run):
    assert len(run.models) == 13
    for lines in run.models.values():
        assert lines["heading"].startswith("passed (") and "mine in Renode, GCC" in lines["heading"]
    assert run.models["door_code"]["mismatches"] == "0 in predict, classify and predict_proba"
    assert run.models["pose"]["mismatches"] == "0 in predict"
    assert run.models["odd"]["mismatches"] == "0 in predict and score"


def test_it_leaves_no_file_in_the_project_the_package_or_the_home_folder(run):
    assert run.left == set()


def test_it_names_its_oracle(run):
    library = f"scikit-learn {sklearn.__version__} (RandomForestClassifier, rebuilt from"
    assert run.models["door_packed"]["oracle"].startswith(library)
    assert run.models["own"]["oracle"].startswith("flashforest's own reading of the model")


def test_it_runs_the_data_and_probes_every_node(run):
    total, data, probes, nodes = numbers(run.models["door_packed"]["rows"])
    assert nodes == sum(tree.get_n_leaves() - 1 for tree in classifier().estimators_)
    assert (total, data) == (data + probes, len(ROWS)) and probes > 4 * nodes


def test_it_shows_where_the_linker_put_the_model(run):
    for layout in LAYOUTS:
        assert "RAM" not in run.models[f"door_{layout}"]["placement"]
        assert " in .data at 0x20000000 (RAM" in run.models[f"ram_{layout}"]["placement"]
    assert " in .my_section at 0x1000" in run.models["section"]["placement"]


def test_renode_and_report_count_the_same_instructions_flash_and_stack(run, tmp_path):
    manifest = write_manifest(tmp_path, door=hostile_door())
    cells = report(manifest, "--board", "rp2350-riscv", "--rows", len(ROWS))["door"]
    for layout in LAYOUTS:
        cell, lines = cells["rp2350-riscv", layout], run.models[f"door_{layout}"]
        assert numbers(lines["instructions"]) == [cell["mean_instructions"]]
        assert numbers(lines["flash"]) == [cell["flash"]]
        seen, bound = numbers(lines["stack"])
        assert seen <= bound == cell["stack"]


def test_generic_runs_on_this_computer_without_renode(tmp_path, monkeypatch):
    monkeypatch.setenv("FLASHFOREST_RENODE", "absent")
    manifest = write_manifest(tmp_path, door={"source": classifier()})
    lines = blocks(cli.succeed("verify", manifest, "--board", "generic", "--probes", 58))["door"]
    assert lines["heading"].startswith("passed (packed, generic on this computer")
    assert lines["rows"] == "58: 0 from data and 58 probes, at 10 of 45 nodes"
    assert "stack" not in lines


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "verify needs --board: one of atmega2560, "),
        ("--board samd21 --probes -1", "--probes must be from 0 to"),
        ("--board samd21 --time-limit nan", "--time-limit must be above 0"),
        ("--board samd21 --keep .", ".: is not empty; name a new folder for --keep"),
        ("--board samd21 --cc absent-gcc", "samd21 needs the compiler absent-gcc"),
        ("--board samd21 --cflag=-fabsent", "with arm-none-eabi-gcc failed:"),
        ("--board samd21 --flash-size 300", "models.door: the firmware does not fit samd21: "),
        ("--board samd21 --generated absent", "door.h: No such file"),
        ("--board bare.yml", "its profile needs instruction_set, flash.origin, ram.origin"),
        ("--board broken.yml", "Renode did not finish on "),
    ],
)
def test_a_mistake_gets_one_message(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_manifest(tmp_path, door={"source": classifier()})
    Path("bare.yml").write_text("toolchain: arm-none-eabi-\n")
    Path("broken.yml").write_text("based_on: samd21\nrenode_platform: absent.repl\n")
    assert message in cli.refusal("verify", *options.split())


def test_without_renode_it_says_where_to_get_it(tmp_path, monkeypatch):
    manifest = write_manifest(tmp_path, door={"source": classifier()})
    compiler, renode = shutil.which("arm-none-eabi-gcc"), find_renode()
    monkeypatch.delenv("FLASHFOREST_RENODE", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    message = cli.refusal("verify", manifest, "--board", "samd21", "--cc", compiler)
    assert message.startswith("Renode was not found: install it from")
    monkeypatch.setenv("FLASHFOREST_RENODE", str(renode))
    assert find_renode() == renode
