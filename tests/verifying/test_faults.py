"""`flashforest verify` must fail on code that is wrong, however slightly."""

import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from flashforest.emit.templating import c_float
from support import cli
from verifying.projects import blocks, classifier, numbers, regressor, write_manifest


def rewrite(path, pattern, replacement):
    text = path.read_text()
    changed = re.sub(pattern, replacement, text, count=1, flags=re.DOTALL)
    assert changed != text
    path.write_text(changed)


def replace_predict(out, name, body):
    for source in out.glob(f"{name}-*"):
        source.unlink()
    (out / f"{name}-wrong.c").write_text(f"float {name}_predict(const float *x) {{ {body} }}\n")


def one_step(direction):
    def moved(match):
        return match[1] + c_float(np.nextafter(np.float32(match[2]), np.float32(direction)))

    return moved


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    out, value = folder / "out", {"source": regressor(), "data": "rows.csv"}
    manifest = write_manifest(
        folder,
        array=value,
        up={"source": classifier(), "layout": "paper"},
        down={**value, "layout": "paper"},
        traps=value,
        strays=value,
        intact=value,
    )
    cli.succeed("build", manifest, "--board", "samd21", "--out", out)

    def flip_a_bit(match):
        return f"{match[1]}{int(match[2]) ^ 0x10}"

    # The middle byte of a tree's last leaf.
    rewrite(out / "array-trees.c", r"(, )(\d+)(?=,\s+\d+,\s+/\* tree 1 )", flip_a_bit)
    threshold = r"(\{\.value = )(\S+?)f(?=\})"
    rewrite(out / "up-paper.c", threshold, one_step(np.inf))
    rewrite(out / "down-paper.c", threshold, one_step(-np.inf))
    replace_predict(out, "traps", "__builtin_trap();")
    replace_predict(out, "strays", "return ((float (*)(void))0x30000001)();")
    # As PlatformIO calls it. Renode's platform has half of this RAM.
    chip = ("--platformio-mcu", "samd21g18a", "--ram-size", "64KiB")
    compiler = ("--cc", shutil.which("arm-none-eabi-gcc"), "--cflag=-O0")
    result = cli.run("verify", manifest, *chip, *compiler, "--generated", out, "--time-limit", 60)
    return SimpleNamespace(result=result, models=blocks(result.out))


def test_it_exits_non_zero_and_names_the_models_that_failed(run):
    assert run.result.status == 1
    assert run.result.err == "flashforest: verification failed for array, up, down, traps, strays\n"


def test_intact_code_passes_with_the_projects_flags_on_a_larger_chip_than_renodes(run):
    lines = run.models["intact"]
    assert re.fullmatch(
        r"passed \(the code in .*, samd21 in Renode, GCC .* -O0\)", lines["heading"]
    )
    seen, bound = numbers(lines["stack"])
    assert 0 < seen <= bound


def test_one_flipped_bit_in_the_packed_array_fails(run):
    assert run.models["array"]["heading"].startswith("FAILED")


@pytest.mark.parametrize("name", ["up", "down"])
def test_a_threshold_that_is_one_step_out_is_shown_with_its_input(run, name):
    shown = r"(a probe|data row \d+), for \[\S+, \S+, \S+\]: predict\w* gave .+, expected "
    assert re.search(shown, run.models[name]["mismatches"])


@pytest.mark.parametrize("name", ["traps", "strays"])
def test_a_fault_is_a_failure_and_the_next_model_still_runs(run, name):
    assert run.models[name]["error"] == "the firmware faulted"


@pytest.mark.parametrize("board", ["rp2350-riscv", "generic"])
def test_code_that_never_returns_is_stopped(board, tmp_path):
    manifest, out = write_manifest(tmp_path, loops={"source": regressor()}), tmp_path / "out"
    cli.succeed("build", manifest, "--board", board, "--out", out)
    replace_predict(out, "loops", "for (;;) {}")
    result = cli.run("verify", manifest, "--board", board, "--generated", out, "--time-limit", 0.2)
    assert result.status == 1
    assert blocks(result.out)["loops"]["error"].startswith("it did not finish within 0.2 s")


def test_the_output_for_an_earlier_model_is_refused(tmp_path):
    manifest, out = write_manifest(tmp_path, door={"source": regressor()}), tmp_path / "out"
    cli.succeed("build", manifest, "--board", "generic", "--out", out)
    write_manifest(tmp_path, door={"source": regressor(trees=3)})
    message = cli.refusal("verify", manifest, "--board", "generic", "--generated", out)
    assert message.endswith("is not that of the manifest's model; run `build` again")
