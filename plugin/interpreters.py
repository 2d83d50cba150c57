"""Finds or makes a Python that has flashforest's dependencies. Enter at `find_interpreter`.

Run as a script, it prints what its own interpreter lacks. Nothing is ever installed into an
environment that this file did not make.
"""

from __future__ import annotations

import hashlib
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

PLUGIN = Path(__file__).resolve().parent
REQUIREMENTS = PLUGIN / "requirements.txt"
OLDEST_PYTHON = (3, 10)
NEWER_PYTHON = "Python {}.{} or newer".format(*OLDEST_PYTHON)
_WAIT_SECONDS = 3600


def find_interpreter(chosen: str, home: Path) -> Path:
    """`chosen`; or else this Python, one on PATH, or a private environment under `home`."""
    if chosen:
        path = shutil.which(str(Path(chosen).expanduser().absolute())) or shutil.which(chosen)
        if path is None:
            sys.exit(f"flashforest: the Python that the project names does not exist: {chosen}")
        if lacks := _lacks(Path(path)):
            hint = f'; run: "{path}" -m pip install -r "{REQUIREMENTS}"'
            sys.exit(f"flashforest: {path} lacks {lacks}{'' if lacks == NEWER_PYTHON else hint}")
        return Path(path).absolute()

    bases = []
    for python in dict.fromkeys(_candidates()):
        lacks = _lacks(python)
        if not lacks:
            return python
        if lacks != NEWER_PYTHON:
            bases.append(python)
    if not bases:
        sys.exit(f"flashforest: found no {NEWER_PYTHON}; install one and put it on PATH")
    return _private_interpreter(bases, home)


def install_extra(python: Path, extra: str) -> None:
    """Add the packages of one of flashforest's extras to a private environment."""
    folder = python.parent.parent
    with _alone_in(folder):
        print(f"flashforest: adding the extra '{extra}' to {folder}", flush=True)
        _install(python, f"{PLUGIN.parent}[{extra}]")
        (folder / f"extra-{extra}").touch()


def has_extra(python: Path, extra: str) -> bool:
    """Whether `install_extra` has added it."""
    return (python.parent.parent / f"extra-{extra}").exists()


def _candidates() -> Iterator[Path]:
    yield Path(sys.executable)
    # pipx and uv link the command into PATH from beside its environment's Python.
    command = shutil.which("flashforest")
    beside = command and shutil.which("python", path=Path(command).resolve().parent)
    for path in (beside, *map(shutil.which, ("python3", "python", "py"))):
        if path:
            yield Path(path).absolute()


def _lacks(python: Path) -> str:
    """What `python` would need to run flashforest, or nothing."""
    if python == Path(sys.executable):
        return _lacking_here()
    done = subprocess.run([python, "-E", __file__], capture_output=True, text=True)
    return done.stdout.strip() if done.returncode == 0 else NEWER_PYTHON


def _lacking_here() -> str:
    if sys.version_info < OLDEST_PYTHON:
        return NEWER_PYTHON
    from importlib import metadata

    def numbers(version: str) -> list[int]:
        return [int(part) for part in re.findall(r"\d+", version)]

    def is_met(name: str, oldest: str) -> bool:
        try:
            return numbers(metadata.version(name)) >= numbers(oldest)
        except metadata.PackageNotFoundError:
            return False

    wanted = re.findall(r"^([\w.-]+)>=([\d.]+)", REQUIREMENTS.read_text(), re.MULTILINE)
    return ", ".join(f"{name}>={oldest}" for name, oldest in wanted if not is_met(name, oldest))


def _private_interpreter(bases: list[Path], home: Path) -> Path:
    """Projects share one environment for each list of requirements."""
    folder = home / f"python-{hashlib.sha256(REQUIREMENTS.read_text().encode()).hexdigest()[:8]}"
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    complete = folder / "complete"
    with _alone_in(folder):
        if complete.exists() and python.exists() and not _lacks(python):
            return python
        print(
            f"flashforest: no Python here has the packages that it needs; "
            f"installing them, once, into a private environment in {folder}",
            flush=True,
        )
        for base in bases:
            command = [str(base), "-E", "-m", "venv", "--clear", str(folder)]
            done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            if done.returncode == 0:
                break
        else:
            sys.exit(f"flashforest: could not make {folder}:\n{_text(done.stdout)}")
        _install(python, "--requirement", str(REQUIREMENTS))
        complete.touch()
    return python


def _install(python: Path, *what: str) -> None:
    command = [str(python), "-E", "-m", "pip", "install", "--quiet", "--no-compile", *what]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode != 0:
        sys.exit(
            f"flashforest: pip could not install {what[-1]}. Build again when it can reach its "
            f"index, or name a Python that has these packages. It said:\n{_text(done.stdout)}"
        )


def _text(output: bytes) -> str:
    return "\n".join(output.decode(errors="replace").strip().splitlines()[-8:])


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """SQLite is the standard library's one portable lock that waits, and ends with its process."""
    import sqlite3

    folder.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(f"{folder}.lock", timeout=_WAIT_SECONDS)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        yield


if __name__ == "__main__":
    print(_lacking_here())
