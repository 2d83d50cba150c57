"""The Zephyr module. Building needs ZEPHYR_BASE, and that Zephyr's own `west` on PATH."""

import json
import os
import re
import shutil
import sys
from functools import partial

import pytest
import yaml

from integration.projects import (
    ROOT,
    SAMPLES,
    attempt,
    check_sample_output,
    compiled,
    copy_of_sample,
    failed,
    generated_board,
    largest_symbol,
    run,
    set_sample_models,
)

needs_zephyr = pytest.mark.skipif("ZEPHYR_BASE" not in os.environ, reason="needs ZEPHYR_BASE")


def test_both_module_files_agree_and_name_files_that_exist():
    assert (ROOT / "module.yml").read_bytes() == (ROOT / "zephyr" / "module.yml").read_bytes()
    module = yaml.safe_load((ROOT / "module.yml").read_bytes())
    requirements = module["package-managers"]["pip"]["requirement-files"]
    for name in (*module["build"].values(), *module["samples"], *requirements):
        assert (ROOT / name).exists()


def test_the_samples_manifest_registers_the_west_command(tmp_path):
    module = tmp_path / "work space" / "flashforest"
    for part in ("plugin", "zephyr_module", "samples/zephyr", "samples/models"):
        shutil.copytree(ROOT / part, module / part)
    manifest = yaml.safe_load((module / "samples/zephyr/west.yml").read_bytes())
    manifest["manifest"]["projects"] = []  # Zephyr itself is not needed for this.
    (module / "west.yml").write_text(yaml.safe_dump(manifest))

    def west(*words):
        return attempt(sys.executable, "-m", "west", *words, cwd=module.parent, ZEPHYR_BASE="")

    west("init", "-l", module)
    manifest = module / "samples/zephyr/forest.yml"
    assert (
        west("flashforest", "build", manifest, "--board", "samd21", "--out", "out").returncode == 0
    )
    assert generated_board(module.parent / "out", "exercise") == "samd21"
    assert "--html" in west("flashforest", "help", "report").stdout
    assert "run west build first" in failed(west("flashforest", "report", "-d", "out"))
    assert "missing.yml" in failed(west("flashforest", "report", "missing.yml"))


def run_in_renode(platform, uart, build):
    template = (SAMPLES / "platformio/platform-renode/builder/firmware.resc.in").read_text()
    firmware = (build / "zephyr" / "zephyr.elf").as_posix()
    script = build / "run.resc"
    script.write_text(
        template.format(platform=f"platforms/cpus/{platform}.repl", firmware=firmware, uart=uart)
    )
    return run("renode", "--disable-gui", "--console", "--plain", script)


def run_natively(build):
    return run(build / "zephyr" / "zephyr.exe", "-stop_at=1")


#: Each profile's Zephyr board, and what runs it. Renode has too little of the RP2350 for Zephyr.
BOARDS = {
    "generic": ("native_sim/native/64", run_natively),
    "samd21": ("samd21_xpro", partial(run_in_renode, "atsamd21j17d-aft", "usart2")),
    "samd51": ("adafruit_itsybitsy_m4_express", partial(run_in_renode, "atsamd51g19a", "sercom3")),
    "rp2350-arm": ("rpi_pico2/rp2350a/m33", None),
    "rp2350-riscv": ("rpi_pico2/rp2350a/hazard3", None),
}
SECTION = {"section": ".flashforest"}
#: For each model: a layout, a placement, and the output section in which it must then lie.
ROUNDS = [
    (("packed", "flash", "rodata"), ("packed", "flash", "rodata")),
    (("code", "flash", "text"), ("code", "flash", "text")),
    (("packed", "ram", "datas"), ("code", SECTION, "flashforest")),
    (("packed", SECTION, "flashforest"), ("code", "ram", ".ramfunc")),
]


@needs_zephyr
@pytest.mark.parametrize("board", BOARDS)
def test_the_sample_predicts_in_each_layout_and_placement(tmp_path, board):
    target, run_firmware = BOARDS[board]
    sample, build = copy_of_sample("zephyr", tmp_path), tmp_path / "build"
    lists = sample / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("${CMAKE_CURRENT_LIST_DIR}/../..", ROOT.as_posix()))
    toolchain = {"ZEPHYR_TOOLCHAIN_VARIANT": "host"} if board == "generic" else {}

    def west(*words):
        return run("west", *words, "-d", build, cwd=os.environ["ZEPHYR_BASE"], **toolchain)

    for first, second in ROUNDS:
        set_sample_models(sample, exercise=first[:2], rotation=second[:2])
        output = west("build", "-b", target, sample)
        print(first, second, *re.findall(r"\w+: +\d+ B", output))
        assert not re.search(r"(flashforest|ld[.\w]*:).*warning", output)
        assert generated_board(build, "exercise") == board
        if run_firmware:
            check_sample_output(run_firmware(build))
        if board != "generic":
            firmware, settings = build / "zephyr" / "zephyr.elf", build / "zephyr" / ".config"
            sections = [largest_symbol(firmware, model)[1] for model in ("exercise", "rotation")]
            has_ramfunc = "CONFIG_ARCH_HAS_RAMFUNC_SUPPORT=y" in settings.read_text()
            assert sections == [
                "datas" if name == ".ramfunc" and not has_ramfunc else name
                for name in (first[2], second[2])
            ]

    before = compiled(build)
    west("build")
    assert compiled(build) == before
    assert west("flashforest", "verify", "--probes=50").count("passed (") == 2
    report = json.loads(west("flashforest", "report", "--json", "--rows=5"))
    assert {cell["board"] for cell in report["models"][0]["results"]} == {board}
