"""The PlatformIO hook: generates C for forest.yml and adds it to the firmware.

PlatformIO runs this for `lib_deps`, or for `extra_scripts = pre:...`, in a Python that may have
nothing but the standard library.
"""

from __future__ import annotations

import inspect
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from SCons.Script import DefaultEnvironment, Import
from SCons.Script.SConscript import global_exports

PLUGIN = Path(inspect.getfile(lambda: None)).resolve().parent  # SCons sets no __file__.
TARGETS = {
    "verify": "Run the models in Renode and compare them with the training library",
    "report": "Compare flash, stack and modelled cycles across layouts",
}
#: Flags that choose the core, the optimisation or the rules of floating point.
CODE_FLAG = re.compile(r"-[mO]|-f.*math|-ffp-")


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
        f"--flash-size={board.get('upload.maximum_size', 0)}",
        f"--ram-size={board.get('upload.maximum_ram_size', 0)}",
        *([f"--board={option('board')}"] if option("board") else []),
        *arguments,
    ]
    sys.stdout.flush()
    return subprocess.call(words, cwd=env.subst("$PROJECT_DIR"))


def code_flags(env: Any) -> list[str]:
    return list(filter(CODE_FLAG.match, map(str, env.subst_list("$CFLAGS $CCFLAGS")[0])))


def add_target(env: Any, command: str) -> None:
    def action(target: Any, source: Any, env: Any) -> int:
        compiler = env.subst("$CC").strip('"')
        return run_flashforest(
            env,
            command,
            f"--cc={env.WhereIs(compiler) or compiler}",
            *(f"--cflag={flag}" for flag in code_flags(env)),
            *env.get("PROGRAM_ARGS", []),
        )

    name = f"flashforest-{command}"
    env.AddCustomTarget(name, None, env.Action(action, None), name, TARGETS[command])


def add_include_path(env: Any, own: Any, folder: Path) -> None:
    """The project and each library build in a clone of `env`, and some are made already.

    `own` is this library's clone, which is where the ESP-IDF builder looks.
    """
    libraries = [*(env.get("__PIO_LIB_BUILDERS") or []), *env.get("EXTRA_LIB_BUILDERS", [])]
    for each in (env, own, global_exports.get("projenv", env), *(item.env for item in libraries)):
        each.AppendUnique(CPPPATH=[str(folder)])


def add_sources(env: Any, folder: Path) -> None:
    # ASFLAGS can disagree with the C flags on the core, and C's flags can -include C declarations.
    assemble = "$CC -o $TARGET -c -g ${CODE_FLAGS(__env__)} $SOURCES"
    objects = [
        env.Object(f"{source}.o", str(source), ASPPCOM=assemble, CODE_FLAGS=code_flags)
        for source in sorted(folder.iterdir())
        if source.suffix in (".c", ".S")
    ]
    env.Append(PIOBUILDFILES=objects)


def main(env: Any, own: Any) -> None:
    """Work on the global environment, whose flags SCons reads only once they are complete."""
    ignored = "flashforest" in env.GetProjectOption("lib_ignore", [])
    if "FLASHFOREST_DIR" in env or env.IsCleanTarget() or ignored:
        return
    env["FLASHFOREST_DIR"] = str(PLUGIN / "flashforest")
    if env.get("PIOMAINPROG"):
        sys.stderr.write("flashforest: in extra_scripts, put pre: before this script's path\n")
        env.Exit(1)
    folder = Path(env.subst("$BUILD_DIR")) / "flashforest"
    if run_flashforest(env, "build", f"--out={folder}") != 0:
        env.Exit(1)
    add_include_path(env, own, folder)
    add_sources(env, folder)
    for command in TARGETS:
        add_target(env, command)


Import("env")
main(DefaultEnvironment(), globals()["env"])
