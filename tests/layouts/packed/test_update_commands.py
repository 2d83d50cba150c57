"""What `pack`, budgets and `report` say of an updatable model."""

from dataclasses import replace

import pytest

from flashforest.boards import find_board
from flashforest.building.generation import write_folder
from flashforest.device.stack import stack_bound
from flashforest.device.toolchain import find_compiler
from flashforest.layouts import plan
from flashforest.layouts.blobs import pack_blob
from flashforest.layouts.contract import BLOB
from flashforest.layouts.job import Job
from layouts.packed.firmwares import request_of, requests_for
from support.cli import refusal, succeed
from verifying.projects import report


def manifest_for(folder, name, request, **keys):
    request.forest.save(folder / f"{name}.forest")
    settings = "".join(f", {key}: {value}" for key, value in keys.items())
    (folder / f"{name}.yml").write_text(
        f"version: 1\nmodels:\n  model: {{source: {name}.forest{settings}}}\n"
    )
    return folder / f"{name}.yml"


def test_pack_says_whether_the_firmware_could_take_the_blob(tmp_path):
    first, boosted = requests_for("three classes")[0], request_of("three classes", 5, 1)
    out = tmp_path / "model.bin"
    new = manifest_for(tmp_path, "new", boosted)

    def against(request, **keys):
        return (
            "pack",
            new,
            "--out",
            out,
            "--firmware",
            manifest_for(tmp_path, "old", request, **keys),
        )

    names = ("g0", *first.forest.feature_names[1:])
    renamed = replace(first, forest=replace(first.forest, feature_names=names))
    relabelled = replace(first, forest=replace(first.forest, labels=(0, 1, 7)))
    assert "takes no blob" in refusal(*against(first))
    assert "cannot hold a boosted model" in refusal(*against(first, layout="paper"))
    assert "'f0' where the firmware has 'g0'" in refusal(*against(renamed, updatable="true"))
    assert "'2' where the firmware has '7'" in refusal(*against(relabelled, updatable="true"))
    assert "budget of 512" in refusal(*against(first, updatable="true", budget="{flash: 512}"))
    assert not out.exists()
    succeed(*against(first, updatable="true"))
    assert out.read_bytes()[28:] == pack_blob("packed", boosted, 0)[28:]


@pytest.mark.parametrize("keys", [{"updatable": "true"}, {"layout": "paper"}])
def test_pack_holds_the_budget(keys, tmp_path):
    request, out = requests_for("a value")[2], tmp_path / "model.bin"
    budget = f"{{flash: {plan('packed', request).size // 2}}}"
    manifest = manifest_for(tmp_path, "new", request, budget=budget, **keys)
    assert "more than the budget" in refusal("pack", manifest, "--out", out)
    assert not out.exists()


@pytest.mark.parametrize(
    ("firmware", "layout", "board"),
    [
        ("three classes", "packed", "rv32imc"),
        ("a value", "packed", "cortex-m0"),
        ("two classes", "paper", "cortex-m4"),
    ],
)
def test_the_estimates_can_cover_the_blob_functions(firmware, layout, board, tmp_path):
    alone = replace(request_of(firmware, 0, 1), board=find_board(board))
    job = Job(replace(alone, calls=(*Job(alone).functions, BLOB)))
    generated = write_folder(job.request, layout, tmp_path / "out")
    symbols = [each.symbol for each in job.functions.values()] + job.blob_symbols
    image = find_compiler(alone.board).build(tmp_path / "out", symbols, tmp_path)
    assert plan(layout, alone).size < 0.85 * generated.size < image.flash <= generated.size
    stacks = [stack_bound(image, symbol, alone.board.instruction_set) for symbol in symbols]
    assert max(stacks) <= generated.stack


def test_a_budget_covers_the_blob_functions_once_calls_names_them(tmp_path):
    request, out = request_of("a value", 0, 0), tmp_path / "out"
    keys = {"updatable": "true", "budget": "{flash: 4KiB}"}
    manifest = manifest_for(tmp_path, "model", request, **keys)
    assert "blob functions are not counted" in succeed("build", manifest, "--out", out)
    manifest = manifest_for(tmp_path, "model", request, **keys, calls="[predict, blob]")
    assert "more than its budget of 4,096" in refusal("build", manifest, "--out", out)
    manifest = manifest_for(tmp_path, "model", request, calls="[predict, blob]")
    assert "this model has no blob" in refusal("build", manifest, "--out", out)


def test_report_measures_the_blob_functions_within_their_estimate(tmp_path):
    keys = {"updatable": "true", "calls": "[predict, blob]"}
    manifest = manifest_for(tmp_path, "model", request_of("a value", 0, 0), **keys)
    printed = succeed("build", manifest, "--board", "samd51", "--out", tmp_path / "out")
    estimate = int(printed.split()[2].replace(",", ""))
    cell = report(manifest, "--board", "samd51", "--rows", 2)["model"]["samd51", "packed"]
    assert 0.85 * estimate < cell["flash"] <= estimate


def test_a_model_in_place_of_a_manifest_is_told_what_to_do(tmp_path):
    manifest_for(tmp_path, "model", request_of("a value", 0, 0))
    message = refusal("pack", tmp_path / "model.forest", "--out", tmp_path / "model.bin")
    assert "`flashforest init MODEL` writes the manifest" in message
