"""Choosing a board, and adding one."""

import argparse
import re
from pathlib import Path

import pytest

from flashforest import boards
from flashforest.commands.options import add_board_arguments, chosen_board
from flashforest.cycles.model import TIMED_CORES
from flashforest.support.sizes import format_size
from flashforest.support.yaml_document import Document


@pytest.fixture(autouse=True)
def _model(project):
    project.classifier(trees=1)
    project.manifest()


@pytest.mark.parametrize(
    ("option", "value", "board"),
    [
        ("--platformio-mcu", "samd21g18a", "samd21"),
        ("--platformio-mcu", "SAMD51J19A", "samd51"),
        ("--platformio-mcu", "same51j19a", "samd51"),
        ("--platformio-mcu", "rp2350", "rp2350-arm"),
        ("--platformio-mcu", "rp2350-riscv", "rp2350-riscv"),
        ("--platformio-mcu", "rp2040", "generic"),
        ("--platformio-mcu", "esp32c3", "rv32imc"),
        ("--platformio-mcu", "esp32s3", "xtensa"),
        ("--platformio-mcu", "atmega2560", "atmega2560"),
        ("--platformio-mcu", "", "generic"),
        ("--zephyr-target", "samd21_xpro/samd21j18a", "samd21"),
        ("--zephyr-target", "adafruit_itsybitsy_m4_express/samd51g19a", "samd51"),
        ("--zephyr-target", "rpi_pico2/rp2350a/m33", "rp2350-arm"),
        ("--zephyr-target", "rpi_pico2/rp2350a/m33/w", "rp2350-arm"),
        ("--zephyr-target", "rpi_pico2/rp2350a/hazard3", "rp2350-riscv"),
        ("--zephyr-target", "native_sim/native/64", "generic"),
    ],
)
def test_a_build_systems_name_selects_the_profile(project, option, value, board):
    assert project.build(option, value).endswith(f" on {board}\n")


def chosen(*words):
    parser = argparse.ArgumentParser()
    add_board_arguments(parser)
    return chosen_board(parser.parse_args(words))


@pytest.mark.parametrize(
    ("mcu", "flags", "name", "has_fpu"),
    [
        ("rp2040", "-march=armv6-m -mcpu=cortex-m0plus -mthumb", "cortex-m0plus", False),
        ("", "-mcpu=cortex-m0 -I/a/b-mcpu=cortex-m4", "cortex-m0", False),
        ("", "-mcpu=cortex-m4 -mcpu=cortex-m3", "cortex-m3", False),
        ("nrf52840", "-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16", "cortex-m4", True),
        ("nrf52810", "-mcpu=cortex-m4", "cortex-m4", False),
        ("samd51j19a", "-mcpu=cortex-m4 -mabi=aapcs", "samd51", False),
        ("", "$<$<COMPILE_LANGUAGE:C>:-mcpu=cortex-m7>;-mfloat-abi=softfp", "cortex-m7", True),
        ("", "-mcpu=cortex-m33+nodsp+nofp -mfloat-abi=softfp", "cortex-m33", False),
        ("", "-march=armv8-m.base", "cortex-m23", False),
        ("", "-mcpu=cortex-m55+nomve -mfloat-abi=hard", "cortex-m55", True),
        ("rp2350", "-march=rv32ima_zicsr_zba_zca_zcb", "rv32imac", False),
        ("esp32c3", "-march=rv32imc_zicsr_zifencei", "rv32imc", False),
        ("", "-march=rv32imafc -mabi=ilp32f", "rv32imac", True),
        ("", "-march=rv32ec", "generic", False),
        ("", "-mcpu=cortex-a53", "generic", False),
        ("", "-mlongcalls", "xtensa", False),
        ("atmega32u4", "-mmcu=atmega32u4", "avr", False),
    ],
)
def test_the_projects_flags_choose_the_core_and_the_fpu(mcu, flags, name, has_fpu):
    board = chosen(f"--platformio-mcu={mcu}", f"--project-flags={flags}")
    assert (board.name, board.has_fpu) == (name, has_fpu)


def test_flags_are_read_from_a_response_file_and_reach_a_named_board():
    Path("my flags").write_text("-mcpu=cortex-m4\n-ffixed-sb -mpure-code\n")
    board = chosen("--board=samd51", '--project-flags=-Wall @"my flags"')
    assert (board.reserved_registers, board.execute_only, board.has_fpu) == (("r9",), True, False)


def test_only_a_flag_that_affects_the_code_regenerates(project):
    def record(flags):
        project.build(f"--project-flags=-mcpu=cortex-m4 {flags}")
        return (project.out / ".flashforest.json").read_text()

    assert record("-I/one") == record("-I/two") != record("-mfloat-abi=hard")


@pytest.mark.parametrize(("chip", "core"), [("samd21", "cortex-m0plus"), ("samd51", "cortex-m4")])
def test_a_chip_gets_the_same_code_as_its_core(project, chip, core):
    def sources(board):
        project.build("--board", board)
        return {path.name: path.read_text() for path in project.out.glob("*.[cS]")}

    assert sources(chip) == sources(core)


def test_board_wins_and_the_real_size_replaces_the_profiles(project):
    line = project.build("--board", "samd21", "--platformio-mcu", "rp2350", "--flash-size", "32768")
    assert line.endswith("% of 32 KiB on samd21\n")


def test_a_mistyped_board_is_an_error(project):
    assert project.refusal("--board", "samd15").endswith("did you mean samd51?")
    assert project.refusal("--board", "absent.yml").startswith("absent.yml: No such file")


def test_a_user_adds_a_board_with_a_file(project):
    Path("tiny.yml").write_text("based_on: samd21\nflash: {size: 64KiB}\nrenode_platform: t.repl\n")
    assert project.build("--board", "tiny.yml").endswith("% of 64 KiB on tiny\n")
    board = boards.find_board("tiny.yml")
    assert (board.core, board.flash_origin) == ("cortex-m0plus", 0)
    assert Path(board.renode_platform) == Path("t.repl").resolve()

    Path("tiny.yml").write_text("flash: {size: 16KiB}\n")
    assert project.build("--board", "tiny.yml").endswith("% of 16 KiB on tiny\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("based_on: sam21", "b.yml:1: based_on: 'sam21' is not a board; did you mean samd21?"),
        ("has_fpu: true\nclock: 1", "b.yml:2: clock: unknown key; did you mean clock_hz?"),
        ("flags: [-fplugin=x.so]", "b.yml:1: flags[0]: found '-fplugin=x.so'; expected a machine"),
        ("toolchain: ./here/", "b.yml:1: toolchain: found './here/'; expected the prefix of a GCC"),
    ],
)
def test_a_bad_profile_is_explained(project, text, message):
    Path("b.yml").write_text(text)
    assert project.refusal("--board", "b.yml").startswith(message)


@pytest.mark.parametrize("name", boards.board_names())
def test_the_shipped_profiles_follow_the_schema(name):
    Document(Path(boards.__file__).with_name(f"{name}.yml"), "board").check()
    platform = boards.find_board(name).renode_platform
    assert not platform or platform.startswith("platforms/") or Path(platform).is_file()


def test_the_manual_lists_every_profile_as_it_is():
    manual = (Path(__file__).parents[2] / "docs" / "boards.md").read_text(encoding="utf-8")
    for board in map(boards.find_board, boards.board_names()):
        [row] = re.findall(rf"^\| `{board.name}` \|(.*)\|$", manual, re.MULTILINE)
        cells = [cell.strip() for cell in row.split("|")]
        if board.flash_size:
            sizes = map(format_size, (board.flash_size, board.ram_size))
            names = (", ".join(f"`{n}`" for n in each) for each in (board.platformio, board.zephyr))
            assert cells == [board.core, f"{board.clock_hz // 10**6} MHz", *sizes, *names]
        else:
            assert cells[1] == (board.architecture.emulator or "the host")
            assert (cells[2] == "cycles") == (board.core in TIMED_CORES)
