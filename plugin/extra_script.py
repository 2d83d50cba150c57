"""The PlatformIO hook: generates C for forest.yml and adds it to the firmware.

PlatformIO runs this for `lib_deps`, or for `extra_scripts = pre:...`, in a Python that may have
nothing but the standard library.
"""

from __future__ import annotations

import csv
import inspect
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from SCons.Script import DefaultEnvironment, Import
from SCons.Script.SConscript import global_exports

PLUGIN = Path(inspect.getfile(lambda: None)).resolve().parent  # SCons sets no __file__.
TARGETS = {
    "verify": "Run the models in Renode and compare them with the training library",
    "report": "Compare flash, stack and modelled cycles across layouts",
}


@contextmanager
def in_project_folder(env: Any) -> Iterator[None]:
    """`pio -c` may name its file from there, and a library's script starts somewhere else."""
    before = Path.cwd()
    os.chdir(env.subst("$PROJECT_DIR"))
    try:
        yield
    finally:
        os.chdir(before)


def run_flashforest(env: Any, command: str, *arguments: str) -> int:
    """Run a command on this environment's manifest and board, and return its status."""

    def option(name: str, default: str = "") -> str:
        return str(env.GetProjectOption(f"custom_flashforest_{name}", "") or default)

    board = env.BoardConfig() if "BOARD" in env else {}
    words = [
        sys.executable,
        str(PLUGIN / "launcher.py"),
        f"--python={option('python')}",
        f"--home={env.subst('$PROJECT_CORE_DIR')}/flashforest",
        f"--remember={env.subst('$BUILD_DIR')}/flashforest-python.txt",
        command,
        option("manifest", "forest.yml"),
        f"--platformio-mcu={board.get('build.mcu', '')}",
        f"--project-flags={env.subst('$CFLAGS $CCFLAGS $_CPPDEFFLAGS')}",
        f"--flash-size={partition_size(env) or board.get('upload.maximum_size', 0)}",
        f"--ram-size={board.get('upload.maximum_ram_size', 0)}",
        *(["--mpu-padding"] if has_mpu_padding(env) else []),
        *([f"--board={option('board')}"] if option("board") else []),
        *arguments,
    ]
    sys.stdout.flush()
    return subprocess.call(words, cwd=env.subst("$PROJECT_DIR"))


def partition_size(env: Any) -> int:
    """An ESP32's application partition, by the rule that its platform applies after linking."""
    table = Path(env.subst("$PARTITIONS_TABLE_CSV"))
    if not table.is_file():
        return 0
    lines = table.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    rows = [[cell.strip() for cell in row] for row in csv.reader(lines)]
    apps = [row for row in rows if len(row) > 4 and row[1] in ("app", "0") and "#" not in row[0]]
    named = [row for row in apps if row[0] == env.BoardConfig().get("build.app_partition_name", "")]
    for row in named or [row for row in apps if row[2] in ("factory", "ota_0")]:
        if size := re.fullmatch(r"(0X[\dA-F]+|[1-9]\d*)([KM]?)", row[4].upper()):
            return int(size[1], 0) * {"": 1, "K": 1 << 10, "M": 1 << 20}[size[2]]
    return 0


def has_mpu_padding(env: Any) -> bool:
    zephyr = Path(env.subst("$BUILD_DIR"), "zephyr", ".config")
    return (
        zephyr.is_file()
        and b"\nCONFIG_MPU_REQUIRES_POWER_OF_TWO_ALIGNMENT=y" in zephyr.read_bytes()
    )


def add_target(env: Any, command: str) -> None:
    def action(target: Any, source: Any, env: Any) -> int:
        compiler = env.subst("$CC").strip('"')
        cc = f"--cc={env.WhereIs(compiler) or compiler}"
        return run_flashforest(env, command, cc, *env.get("PROGRAM_ARGS", []))

    name = f"flashforest-{command}"
    env.AddCustomTarget(name, None, env.Action(action, None), name, TARGETS[command])


def assembler_flags(env: Any) -> list[str]:
    """C's flags, since ASFLAGS can disagree on the core; but a forced include would be C."""
    words = [str(word) for word in env.subst_list("$CFLAGS $CCFLAGS")[0]]
    return [
        word
        for before, word in zip(["", *words], words)
        if before != "-include" and not word.startswith(("-include", "-flto"))
    ]


def hidden_header(env: Any, folder: Path) -> str:
    """A message, if another header would be found in place of a model's."""
    others = [env.subst(str(path)) for path in env.Flatten(env.get("CPPPATH", []))]
    for header in sorted(folder.glob("*.h")):
        for other in (Path(path, header.name) for path in others):
            if other.is_file() and not other.samefile(header):
                return f"{other} would be found in place of {header.name}; rename the model"
    return ""


def add_models(env: Any, folder: Path) -> None:
    """Call it once the framework has set the compiler's flags."""
    status = run_flashforest(env, "build", f"--out={folder}")
    if hidden := hidden_header(env, folder):
        sys.stderr.write(f"flashforest: {hidden}\n")
    if status or hidden:
        if not env.IsIntegrationDump():  # An IDE must open the project, so that it can be mended.
            env.Exit(1)
        return
    assemble = "$CC -o $TARGET -c -g ${ASSEMBLER_FLAGS(__env__)} $_CCCOMCOM $SOURCES"
    objects = [
        env.Object(f"{source}.o", str(source), ASPPCOM=assemble, ASSEMBLER_FLAGS=assembler_flags)
        for source in sorted(folder.iterdir())
        if source.suffix in (".c", ".S")
    ]
    env.Append(PIOBUILDFILES=objects)


def main(env: Any, own: Any) -> None:
    """`env` is the global environment. As a library, this script is given a clone of it."""
    ignored = "flashforest" in env.GetProjectOption("lib_ignore", [])
    if "FLASHFOREST_DIR" in env or env.IsCleanTarget() or ignored:
        return
    env["FLASHFOREST_DIR"] = str(PLUGIN / "flashforest")
    if env.get("PIOMAINPROG"):
        sys.stderr.write("flashforest: in extra_scripts, put pre: before this script's path\n")
        env.Exit(1)
    for command in TARGETS:
        add_target(env, command)
    folder = Path(env.subst("$BUILD_DIR")) / "flashforest"
    env.AppendUnique(CPPPATH=[str(folder)])
    if own is env:
        process_project = env.ProcessProjectDeps

        def process_with_models(_: Any) -> None:
            add_models(env, folder)
            process_project()

        env.AddMethod(process_with_models, "ProcessProjectDeps")
        return
    # The project and some libraries have their clones already. ESP-IDF's builder looks in ours.
    libraries = [*env.GetLibBuilders(), *env.get("EXTRA_LIB_BUILDERS", [])]
    for each in (own, global_exports.get("projenv", env), *(item.env for item in libraries)):
        each.AppendUnique(CPPPATH=[str(folder)])
    add_models(env, folder)


Import("env")
with in_project_folder(DefaultEnvironment()):
    main(DefaultEnvironment(), globals()["env"])
