"""Real `pio`, in a core folder of its own that downloads nothing."""

import json
import re
import shutil
import sys

import pytest

from flashforest.device.image import is_empty
from integration.projects import (
    DOOR_MAIN,
    ROOT,
    SAMPLES,
    attempt,
    check_sample_output,
    compiled,
    copy_of_sample,
    door_manifest,
    failed,
    generated_board,
    largest_symbol,
    needs,
    replace_with_older_door,
    run,
    save_door,
    set_sample_models,
    succeeded,
    write_files,
)

SAMPLE = SAMPLES / "platformio"
LIB_DEPS = f"lib_deps = symlink://{ROOT}"
PRE_SCRIPT = f"extra_scripts = pre:{ROOT / 'plugin' / 'extra_script.py'}"
needs_renode = needs("renode", "arm-none-eabi-gcc", "riscv64-unknown-elf-gcc")


@pytest.fixture
def workspace(tmp_path):
    return tmp_path / "work space"


@pytest.fixture
def pio(tmp_path, workspace):
    core = tmp_path / "core"
    shutil.copytree(ROOT / "scripts" / "tool-scons", core / "packages" / "tool-scons")

    def call(project, *words):
        return attempt(
            *(sys.executable, "-m", "platformio", *words),
            cwd=project,
            PLATFORMIO_CORE_DIR=core,
            PLATFORMIO_WORKSPACE_DIR=workspace,
            PLATFORMIO_SETTING_ENABLE_TELEMETRY="no",
            PLATFORMIO_DISABLE_UPGRADE_CHECK="true",
        )

    return call


@pytest.fixture
def project(tmp_path):
    """Makes a project, given the lines of its environment. With no board, it runs here."""
    folder = tmp_path / "my project"

    def make(*lines):
        in_renode = any(line.startswith("board = renode") for line in lines)
        platform = SAMPLE / "platform-renode" if in_renode else "host"
        files = {
            "host/platform.json": json.dumps({"name": "host", "title": "Host", "version": "1.0.0"}),
            "host/builder/main.py": "Default(DefaultEnvironment().BuildProgram())",
            "platformio.ini": "\n".join(["[env]", f"platform = symlink://{platform}", *lines]),
            "forest.yml": door_manifest(),
            "src/main.cpp": DOOR_MAIN,
        }
        write_files(folder, files)
        save_door(folder / "my door.joblib", 3)
        return folder

    return make


def repository(tmp_path):
    """A git repository of the library as it is now."""
    folder = tmp_path / "flashforest"
    shutil.copytree(ROOT / "plugin", folder / "plugin")
    for name in ("library.json", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    author = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    for words in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Add"]):
        run("git", *words, cwd=folder)
    return folder


def check_sample_in_renode(pio, workspace, board, folder=SAMPLE):
    """Builds and runs the sample, and returns its firmware."""
    name = f"renode_{board.replace('-', '_')}"
    output = succeeded(pio(folder, "run", "-e", name, "-t", "upload"))
    assert "warning:" not in output
    assert any(check_sample_output(output))
    assert generated_board(workspace, "exercise") == board
    return workspace / "build" / name / "firmware.elf"


@needs_renode
@pytest.mark.parametrize("board", ["rp2350-arm", "rp2350-riscv"])
def test_the_sample_predicts_on_the_board_that_platformio_names(pio, workspace, board):
    check_sample_in_renode(pio, workspace, board)


@needs("arm-none-eabi-gcc", "renode")
def test_an_error_in_renode_fails_the_upload(pio, project):
    folder = project("[env:one]", "board = renode_samd21", "board_upload.renode_uart = absent")
    write_files(folder, {"src/main.cpp": "int main() {}\n"})
    assert "absent" in failed(pio(folder, "run", "-t", "upload"))


@needs_renode
@needs("renode-test")
def test_the_samples_robot_test_passes(pio, workspace, tmp_path):
    succeeded(pio(SAMPLE, "run"))
    firmware = workspace / "build" / "renode_samd21" / "firmware.elf"
    robot = SAMPLES / "ci" / "predictions.robot"
    run("renode-test", "--variable", f"ELF:{firmware}", "-r", tmp_path, robot, cwd=tmp_path)
    assert 'pass="2" fail="0"' in (tmp_path / "robot_output.xml").read_text()


@needs_renode
def test_pio_test_runs_in_renode(pio):
    output = succeeded(pio(SAMPLE, "test", "-e", "renode_samd21"))
    assert "3 test cases: 3 succeeded" in output


@needs("gcc", "g++")
@needs("git")
@pytest.mark.parametrize("hook", ["git_url", "extra_scripts"])
def test_a_change_regenerates_and_no_change_recompiles_nothing(
    pio, project, workspace, tmp_path, hook
):
    line = f"lib_deps = git+{repository(tmp_path).as_uri()}" if hook == "git_url" else PRE_SCRIPT
    folder = project(line, "[env:one]")
    program = workspace / "build" / "one" / "program"
    succeeded(pio(folder, "run"))
    assert run(program) == "3\n"
    assert generated_board(workspace, "door") == "generic"

    before = compiled(workspace)
    assert "door" in succeeded(pio(folder, "run"))
    assert compiled(workspace) == before

    replace_with_older_door(folder / "my door.joblib", 7)
    write_files(folder, {"forest.yml": door_manifest("layout: paper")})
    succeeded(pio(folder, "run"))
    assert run(program) == "7\n"


@needs("gcc", "g++")
def test_environments_keep_their_own_models_and_libraries_see_the_header(pio, project, workspace):
    folder = project(
        LIB_DEPS,
        "[env:one]",
        "[env:two]",
        PRE_SCRIPT,  # With lib_deps too, the script runs twice.
        "custom_flashforest_manifest = other/forest.yml",
        "custom_flashforest_board = other/mine.yml",
        f"custom_flashforest_python = {sys.executable}",
    )
    files = {
        "other/forest.yml": door_manifest(),
        "other/mine.yml": "based_on: generic\n",
        "lib/ask/ask.h": 'extern "C" int ask(void);\n',
        "lib/ask/ask.c": DOOR_MAIN.replace("main", "ask"),
        "src/main.cpp": '#include "ask.h"\nint main() { return ask(); }\n',
    }
    write_files(folder, files)
    save_door(folder / "other" / "my door.joblib", 5)
    succeeded(pio(folder, "run"))
    builds = workspace / "build"
    assert [run(builds / name / "program") for name in ("one", "two")] == ["3\n", "5\n"]
    assert generated_board(builds / "two", "door") == "mine"


@needs("gcc", "g++")
def test_an_environment_can_ignore_the_library(pio, project):
    folder = project(LIB_DEPS, "[env:one]", "lib_ignore = flashforest")
    write_files(folder, {"src/main.cpp": "int main() {}\n"})
    (folder / "forest.yml").unlink()
    assert "SUCCESS" in succeeded(pio(folder, "run"))


@needs("gcc", "g++")
def test_the_librarys_own_include_path_has_the_header(pio, project):
    """ESP-IDF's builder compiles the application with the include paths of its libraries."""
    folder = project(LIB_DEPS, "[env:one]", "extra_scripts = show.py")
    script = """
(library,) = DefaultEnvironment().GetLibBuilders()
print("found", library.env.FindFile("door.h", library.env["CPPPATH"]))
"""
    write_files(folder, {"show.py": script})
    assert re.search(r"found .*door\.h", succeeded(pio(folder, "run")))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([LIB_DEPS, "custom_flashforest_board = smad21"], "did you mean samd21"),
        ([LIB_DEPS, "custom_flashforest_python = no/python"], "does not exist: no/python"),
        ([PRE_SCRIPT.replace("pre:", "")], "put pre: before"),
    ],
)
def test_a_mistake_fails_the_build_with_its_message(pio, project, lines, message):
    assert message in failed(pio(project("[env:one]", *lines), "run"))


@needs("gcc", "g++")
def test_another_configuration_file_is_read_by_a_relative_path(pio, project, workspace):
    folder = project(LIB_DEPS, "[env:one]", "custom_flashforest_manifest = other/forest.yml")
    (folder / "platformio.ini").rename(folder / "other.ini")
    write_files(folder, {"other/forest.yml": door_manifest(), "platformio.ini": ""})
    save_door(folder / "other" / "my door.joblib", 5)
    succeeded(pio(folder, "run", "-c", "other.ini"))
    assert run(workspace / "build" / "one" / "program") == "5\n"


@needs("gcc", "g++")
def test_an_ide_can_open_a_project_that_has_no_manifest_yet(pio, project):
    folder = project(LIB_DEPS, "[env:one]")
    (folder / "forest.yml").unlink()
    assert "no such manifest" in failed(pio(folder, "run"))
    assert re.search(r"one.flashforest", succeeded(pio(folder, "project", "metadata")))


def test_a_frameworks_header_that_hides_a_models_is_named(pio, project):
    folder = project(LIB_DEPS, "[env:one]", "build_flags = -Icore")
    write_files(folder, {"core/door.h": ""})
    assert "would be found in place of door.h; rename the model" in failed(pio(folder, "run"))


@needs("arm-none-eabi-gcc")
def test_a_pre_script_sees_the_final_flags_and_the_applications_partition(pio, project, workspace):
    lines = ("board = renode_samd51", "board_build.mcu = nrf52840", f"{PRE_SCRIPT}, pre:table.py")
    folder = project("[env:one]", *lines, "build_flags = -DFLASHFOREST_NO_ASSEMBLY")
    files = {
        "table.py": "DefaultEnvironment().Replace(PARTITIONS_TABLE_CSV='$PROJECT_DIR/parts.csv')",
        "parts.csv": "# Name, Type\nnvs, data, nvs, , 20K\napp0, app, ota_0, 0x10000, 0x140000,\n",
        "forest.yml": door_manifest("layout: code"),
        "src/main.cpp": '#include "door.h"\nint main() { return door_self_test(); }\n',
    }
    write_files(folder, files)
    assert re.search(r"% of 1\.2\d* MiB on cortex-m4", succeeded(pio(folder, "run")))
    assert all(map(is_empty, workspace.rglob("*.S.o"))) and any(workspace.rglob("*.S.o"))


@needs_renode
def test_models_placed_in_ram_are_there_and_still_predict(pio, workspace, tmp_path):
    """One of them is assembly, which a forced include of C declarations must not reach."""
    folder = copy_of_sample("platformio", tmp_path)
    settings = folder / "platformio.ini"
    text = settings.read_text().replace("lib_deps = symlink://../..", PRE_SCRIPT)
    settings.write_text(text.replace("-I../models", "-I../models -include forced.h"))
    write_files(folder, {"forced.h": "typedef int forced;\n"})
    set_sample_models(folder, exercise=("code", "ram"), rotation=("packed", "ram"))

    firmware = check_sample_in_renode(pio, workspace, "samd51", folder)
    for model in ("exercise", "rotation"):
        assert 0x20000000 <= largest_symbol(firmware, model)[0] < 0x30000000


@needs_renode
def test_verify_and_report_use_the_projects_compiler_flags(pio, project):
    folder = project(LIB_DEPS, "[env:one]", "board = renode_samd51", "build_flags = -O1")
    output = succeeded(pio(folder, "run", "-t", "flashforest-verify", "--program-arg=--probes=50"))
    assert re.search(r"GCC [\d.]+ -O1", output)
    arguments = ("-a", "--html=my report.html", "-a", "--rows=5", "-a", "--jobs=1")
    succeeded(pio(folder, "run", "-t", "flashforest-report", *arguments))
    assert re.search(r"GCC [\d.]+ -O1", (folder / "my report.html").read_text(encoding="utf-8"))
