"""Runs a flashforest command for a build system, from any Python 3.8 or newer.

The package beside this file is what runs, so the generator is always the library's own version.
An interpreter has to supply only the packages in requirements.txt; see interpreters.py.

    launcher.py [--python=PATH] [--home=DIR] [--remember=FILE] COMMAND [ARGUMENT...]
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path

LAUNCHER = Path(__file__).resolve()
#: The status with which an interpreter says that a package has gone from it.
LOST_PACKAGE = 97
#: The status with which a private environment says that it has gained an extra, and must run again.
GAINED_EXTRA = 98


def main(words: list[str]) -> int:
    options = {}
    while words and words[0].startswith(("--python=", "--home=", "--remember=")):
        name, _, value = words.pop(0).partition("=")
        options[name] = value
    if words[:1] == ["--here"]:
        return _run_here(words[1:])
    if words[:1] == ["--private"]:
        return _run_here(words[1:], _gain_extra)

    chosen = options.get("--python", "")
    home = Path(options.get("--home") or _default_home()).absolute()
    # Looking for an interpreter takes longer than a whole unchanged build, so the choice is kept.
    memory = Path(options["--remember"]) if "--remember" in options else None
    conditions = f"{chosen}\n{home}\n{LAUNCHER.with_name('requirements.txt').read_text()}\n"
    if memory and memory.exists():
        then, _, python = os.fsdecode(memory.read_bytes()).rpartition("\n")
        if then == conditions and Path(python).is_file():
            status = _run_with(Path(python), home, words)
            if status != LOST_PACKAGE:
                return status

    from interpreters import find_interpreter

    found = find_interpreter(chosen, home)
    if memory:
        memory.parent.mkdir(parents=True, exist_ok=True)
        memory.write_bytes(os.fsencode(f"{conditions}\n{found}"))
    return _run_with(found, home, words)


def _default_home() -> str | Path:
    cache = os.environ.get("LOCALAPPDATA") or os.environ.get("XDG_CACHE_HOME")
    return Path(cache or Path.home() / ".cache") / "flashforest"


def _run_here(words: list[str], on_missing_extra: Callable[[str], int] | None = None) -> int:
    sys.path.insert(0, str(LAUNCHER.parent))
    from flashforest.cli import main as run_command

    try:
        return run_command(words, on_missing_extra)
    except ModuleNotFoundError as error:
        print(f"flashforest: {sys.executable} has no package {error.name}", file=sys.stderr)
        return LOST_PACKAGE


def _run_with(python: Path, home: Path, words: list[str]) -> int:
    is_private = home in python.parents
    if python == Path(sys.executable) and not is_private:
        return _run_here(words)

    import subprocess

    # -E keeps the build system's PYTHONPATH, meant for its own Python, out of this one.
    command = [str(python), "-E", "-X", "utf8", str(LAUNCHER)]
    if not is_private:
        return subprocess.call([*command, "--here", *words])

    from interpreters import has_extra, install_extra

    if words[:1] == ["report"] and not has_extra(python, "report"):
        install_extra(python, "report")  # Without it, report would only leave out the cycles.
    while (status := subprocess.call([*command, "--private", *words])) == GAINED_EXTRA:
        pass
    return status


def _gain_extra(extra: str) -> int:
    from interpreters import has_extra, install_extra

    python = Path(sys.executable)
    if has_extra(python, extra):
        sys.exit(
            f"flashforest: the extra '{extra}' does not work in {sys.prefix}; delete that folder"
        )
    install_extra(python, extra)
    return GAINED_EXTRA


if __name__ == "__main__":
    sys.path.insert(0, str(LAUNCHER.parent))
    try:
        sys.exit(main(sys.argv[1:]))
    except OSError as failure:
        sys.exit(f"flashforest: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
