"""Choosing a board, and adding one."""

from pathlib import Path

import pytest

from flashforest import boards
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
