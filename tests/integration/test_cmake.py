"""`flashforest_add_models`, in real CMake."""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from integration.projects import (
    DOOR_MAIN,
    ROOT,
    SAMPLES,
    attempt,
    compiled,
    door_manifest,
    failed,
    generated_board,
    needs,
    predicted,
    replace_with_older_door,
    run,
    save_door,
    succeeded,
    write_files,
)

pytestmark = needs("cmake", "ninja", "make", "gcc", "g++")
PATH_WITH_THIS_PYTHON = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "mon projet é"


def configure(folder, *options, language="CXX", call="MANIFEST forest.yml", library=ROOT, after=""):
    lists = f"""
        cmake_minimum_required(VERSION 3.18)
        project(door {language})
        include("{library.as_posix()}/zephyr_module/flashforest.cmake")
        add_executable(door main.{"c" if language == "C" else "cpp"})
        target_compile_options(door PRIVATE -Wall -Werror $<$<CONFIG:Release>:-O2>)
        flashforest_add_models(door {call})
        {after}
    """
    files = {"CMakeLists.txt": lists, "main.c": DOOR_MAIN, "main.cpp": DOOR_MAIN}
    write_files(folder, {**files, "forest.yml": door_manifest()})
    save_door(folder / "my door.joblib", 3)
    python = f"-DPython3_EXECUTABLE={sys.executable}"
    return attempt("cmake", "-S", folder, "-B", folder / "build", python, *options)


def build(folder):
    return run("cmake", "--build", folder / "build")


def answer(folder):
    build(folder)
    return int(run(folder / "build" / "door"))


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_change_regenerates_and_no_change_recompiles_nothing(folder, generator):
    configure(folder, "-G", generator)
    assert answer(folder) == 3
    before = compiled(folder)
    build(folder)
    assert compiled(folder) == before

    replace_with_older_door(folder / "my door.joblib", 7)
    assert answer(folder) == 7

    save_door(folder / "next.joblib", 9)
    manifest = door_manifest("layout: paper") + "  window: {source: my door.joblib}\n"
    write_files(folder, {"forest.yml": manifest.replace("my door", "next", 1)})
    assert answer(folder) == 9
    assert any(path.name.startswith("window") for path in compiled(folder))

    run("cmake", "--build", folder / "build", "--target", "clean")
    assert answer(folder) == 9


def test_a_change_to_flashforest_regenerates(folder, tmp_path):
    library = tmp_path / "the library"
    for part in ("plugin", "zephyr_module"):
        shutil.copytree(ROOT / part, library / part)
    configure(folder, "-GNinja", library=library)
    build(folder)
    with (library / "plugin/flashforest/building/templates/header.h.j2").open("a") as template:
        template.write("#ifdef __cplusplus\n#define door_predict(row) ((void)row, 11)\n#endif\n")
    assert answer(folder) == 11


def test_the_guides_example_works_word_for_word(tmp_path):
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/cmake.md").read_text(), re.DOTALL)
    first = dict(reversed(blocks))
    app = tmp_path / "app"
    names = {"CMakeLists.txt": "cmake", "forest.yml": "yaml", "main.c": "c"}
    write_files(app, {name: first[language] for name, language in names.items()})
    (app / "models").mkdir()
    model = shutil.copy(SAMPLES / "models" / "exercise.joblib", app / "models" / "gesture.joblib")
    (tmp_path / "flashforest").symlink_to(ROOT)
    for line in first["sh"].splitlines():
        run(*line.split(), cwd=app, PATH=PATH_WITH_THIS_PYTHON)
    assert run(app / "build" / "app").strip() == predicted(model, np.zeros((1, 12), np.float32))[0]


def test_a_generator_with_several_configurations_works(folder):
    succeeded(configure(folder, "-GNinja Multi-Config", language="C"))
    run("cmake", "--build", folder / "build", "--config", "Release")
    assert run(folder / "build" / "Release" / "door") == "3\n"


@needs("arm-none-eabi-gcc")
def test_assembly_builds_where_asm_is_not_enabled_and_the_pico_sdk_names_the_board(folder):
    configure(
        folder,
        "-GNinja",
        "-DCMAKE_SYSTEM_NAME=Generic",
        "-DCMAKE_C_COMPILER=arm-none-eabi-gcc",
        "-DCMAKE_C_FLAGS=-mcpu=cortex-m33 -mthumb -mfloat-abi=softfp --specs=nosys.specs",
        "-DPICO_PLATFORM=rp2350-arm-s",
        language="C",
    )
    write_files(folder, {"forest.yml": door_manifest("layout: code")})
    build(folder)
    assert generated_board(folder, "door") == "rp2350-arm"
    assert any(".S." in path.name for path in compiled(folder))


@needs("arm-none-eabi-gcc")
def test_flags_that_a_library_adds_after_the_call_choose_the_core(folder):
    after = """
        add_library(chip INTERFACE)
        target_compile_options(chip INTERFACE $<$<COMPILE_LANGUAGE:C>:-mcpu=cortex-m3> -mthumb)
        target_link_libraries(door PRIVATE chip)
    """
    cross = ("-DCMAKE_SYSTEM_NAME=Generic", "-DCMAKE_C_COMPILER=arm-none-eabi-gcc")
    flags = "-DCMAKE_C_FLAGS=--specs=nosys.specs"
    succeeded(configure(folder, "-GNinja", *cross, flags, language="C", after=after))
    assert generated_board(folder, "door") == "cortex-m3"


def test_a_header_that_hides_a_models_is_named(folder):
    write_files(folder, {"core/door.h": ""})
    after = "target_include_directories(door BEFORE PRIVATE core)"
    output = failed(configure(folder, "-GNinja", language="C", after=after))
    assert "in place of door.h; rename the model" in " ".join(output.split())


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [
        ("CONFIG_XIP=y CONFIG_FLASH_SIZE=64 CONFIG_SRAM_SIZE=32", r"64 KiB.* 32 KiB"),
        ("CONFIG_XIP=y CONFIG_FLASH_SIZE=64 CONFIG_FLASH_LOAD_SIZE=0xC000", r"48 KiB.* 16 KiB"),
        ("CONFIG_SOC_FAMILY_ESPRESSIF_ESP32=y CONFIG_FLASH_SIZE=4096", r"1 MiB.* 16 KiB"),
    ],
)
def test_zephyrs_sizes_come_from_kconfig_or_else_the_devicetree(folder, settings, sizes):
    after = """
        file(WRITE forest.yml "{version: 1, models: {a: {source: my door.joblib, placement: ram}}}")
        set(zephyr,sram 0x4000)
        set(zephyr,code-partition 0x100000)
        function(dt_chosen result _ name)
          set(${result} ${name} PARENT_SCOPE)
        endfunction()
        function(dt_reg_size result _ path)
          set(${result} ${${path}} PARENT_SCOPE)
        endfunction()
    """
    options = [f"-D{each}" for each in ("CONFIG_BOARD_TARGET=a/b", *settings.split())]
    assert re.search(
        sizes, succeeded(configure(folder, "-GNinja", *options, language="C", after=after))
    )


def test_a_broken_data_file_fails_the_build_and_mending_it_is_enough(folder):
    configure(folder, "-GNinja", language="C")
    rows = {"rows.csv": "f0,f1\n0.5,0.25\n"}
    write_files(folder, {"forest.yml": door_manifest("data: rows.csv"), **rows})
    build(folder)
    write_files(folder, {"rows.csv": "f0,f1\n0.5,open\n"})
    assert "rows.csv" in failed(attempt("cmake", "--build", folder / "build"))
    write_files(folder, rows)
    assert answer(folder) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [("forest.yml", "usage: flashforest_add_models"), ("MANIFEST forest.yml BOARD x", "'x'")],
)
def test_a_wrong_call_is_named(folder, call, message):
    assert message in failed(configure(folder, "-GNinja", language="C", call=call))
