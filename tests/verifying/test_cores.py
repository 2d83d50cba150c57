"""`verify` on each kind of core, and what it says when it runs less than it was asked to."""

import shutil

import pytest
from sklearn.ensemble import RandomForestClassifier

from baseline.subjects import request_for
from flashforest.boards import find_board
from flashforest.building import placement
from flashforest.building.generation import write_folder
from flashforest.device.toolchain import find_compiler
from flashforest.layouts.functions import functions_of
from support import cli
from verifying.projects import ROWS, TARGET, blocks, classifier, regressor, write_manifest

WITHOUT_C = "-march=rv32ima_zicsr_zifencei_zba_zbb_zbs_zbkb_zca_zcb_zcmp"


def verified(folder, *options, **models):
    models = models or {
        "door": {"source": classifier(), "layout": "code"},
        "bell": {"source": regressor()},
    }
    return cli.run("verify", write_manifest(folder, **models), "--probes=60", *options)


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m3", "cortex-m55"])
def test_a_bare_core_runs_in_renode(tmp_path, core):
    result = verified(tmp_path, "--board", core)
    assert result.status == 0 and result.out.count(f"{core} in Renode") == 2


def test_zca_runs_the_assembly_wherever_the_temporary_folder_is(tmp_path, monkeypatch):
    (odd := tmp_path / "a;b").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(odd))
    result = verified(tmp_path, f"--cflag={WITHOUT_C}", "--cflag=-mabi=ilp32")
    assert result.status == 0 and "passed (code, rv32imac in Renode" in result.out


def test_flags_that_leave_the_assembly_out_are_no_pass(tmp_path):
    door = {"source": classifier(), "layout": "code"}
    result = verified(
        tmp_path, "--board=rv32imc", "--cflag=-march=rv32im", "--cflag=-mabi=ilp32", door=door
    )
    assert result.status == 1 and "INCOMPLETE" in result.out and "portable C ran" in result.out


def test_the_compiler_that_is_given_is_used_or_there_is_no_pass(tmp_path):
    absent = verified(tmp_path, "--platformio-mcu=msp430", "--cc=/no/such/gcc")
    assert absent.status == 1 and "/no/such/gcc" in absent.err
    foreign = verified(tmp_path, "--platformio-mcu=esp32", "--cc", shutil.which("avr-gcc"))
    assert foreign.status == 1 and "INCOMPLETE" in foreign.out and "was not used" in foreign.out
    assert (
        "passed (code, generic on this computer, Clang"
        in verified(tmp_path, "--platformio-mcu=", "--cc=clang").out
    )


@pytest.mark.parametrize("board", ["atmega328p", "atmega2560"])
def test_every_layout_runs_in_simavr_with_labels_wider_than_int(tmp_path, board):
    wide = classifier(labels=(-5, 40_000, 70_000))
    models = {layout: {"source": wide, "layout": layout} for layout in ("packed", "code", "paper")}
    result = verified(tmp_path, "--board", board, **models, bell={"source": regressor()})
    assert result.status == 0, result
    for found in blocks(result.out).values():
        assert f"{board} in simavr" in found["heading"] and "RAM" not in found["placement"]


def test_an_avr_refuses_code_in_ram_and_tables_out_of_reach(tmp_path):
    def refusal(**models):
        manifest = write_manifest(tmp_path, **models)
        return cli.refusal("build", manifest, "--board=atmega2560", "--out", tmp_path / "out")

    door = {"source": classifier(), "layout": "code", "placement": "ram"}
    assert "an AVR cannot run code from RAM" in refusal(door=door)
    large = RandomForestClassifier(50, random_state=0).fit(ROWS, TARGET.round(-1) % 3 == 0)
    models = {name: {"source": large, "layout": "paper"} for name in "abcd"}
    assert "only the first 64 KiB" in refusal(**models)


def test_the_tables_that_an_avr_must_reach_are_all_counted(tmp_path):
    request = request_for("soft-votes", find_board("atmega2560"))
    counted = placement._table_bytes(write_folder(request, "packed", tmp_path))
    symbols = [function.symbol for function in functions_of(request)]
    image = find_compiler(request.board).build(tmp_path, symbols, tmp_path)
    linked = sum(each.size for each in image.symbols if each.section == ".progmem")
    assert 0 < linked <= counted <= 1.1 * linked
