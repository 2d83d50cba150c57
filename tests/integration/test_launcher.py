"""Finding and making an interpreter, with real venv and pip and a folder of tiny wheels."""

import shutil
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from integration.projects import ROOT, attempt, failed, run, succeeded, write_files

COMMAND_LINE = """
import sys
from importlib.util import find_spec
from flashforest.errors import MissingExtra, import_extra
def main(words, on_missing_extra):
    import needed
    try:
        if words == ["extra"]:
            import_extra("optional", "more", "this")
        if words == ["report"]:
            print("with cycles" if find_spec("emulator") else "without cycles")
    except MissingExtra as error:
        return on_missing_extra(error.extra)
    print("ran in", sys.prefix)
    return 0
"""
BACKEND = """
import shutil
def build_wheel(folder, *others, **named):
    shutil.copy("wheels/flashforest-1-py3-none-any.whl", folder)
    return "flashforest-1-py3-none-any.whl"
"""


def write_wheel(folder, name, metadata=""):
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
        about = f"{name}-1.dist-info"
        wheel.writestr(f"{name}.py", "")
        wheel.writestr(
            f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n{metadata}"
        )
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{about}/RECORD", "")


@pytest.fixture
def library(tmp_path):
    """The real launcher, beside a flashforest that needs only the package `needed`."""
    folder = tmp_path / "library"
    files = {
        "plugin/requirements.txt": "needed>=1\n",
        "plugin/flashforest/__init__.py": "",
        "plugin/flashforest/cli.py": COMMAND_LINE,
        "pyproject.toml": "[build-system]\nrequires=[]\nbuild-backend='own'\nbackend-path=['.']\n",
        "own.py": BACKEND,
    }
    write_files(folder, files)
    for name in ("launcher.py", "interpreters.py", "flashforest/errors.py"):
        shutil.copy(ROOT / "plugin" / name, folder / "plugin" / name)
    wheels = folder / "wheels"
    wheels.mkdir()
    write_wheel(wheels, "optional")
    write_wheel(wheels, "emulator")
    extras = "".join(
        f"Provides-Extra: {extra}\nRequires-Dist: {package}; extra=='{extra}'\n"
        for extra, package in (("more", "optional"), ("report", "emulator"))
    )
    write_wheel(wheels, "flashforest", extras)
    return folder


def launch(library, *words):
    return attempt(
        *(sys.executable, library / "plugin" / "launcher.py", f"--home={library / 'my home'}"),
        *words,
        PIP_NO_INDEX=1,
        PIP_FIND_LINKS=(library / "wheels").as_uri(),
    )


def test_one_private_environment_is_made_and_gains_extras_when_they_are_needed(library):
    assert "pip could not install" in failed(launch(library, "build"))

    write_wheel(library / "wheels", "needed")
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(lambda _: succeeded(launch(library, "build")), range(3)))
    assert all(f"ran in {library / 'my home'}" in output for output in outputs)
    assert sum("private environment" in output for output in outputs) == 1

    remember = f"--remember={library / 'build' / 'python.txt'}"
    assert "adding the extra 'more'" in succeeded(launch(library, remember, "extra"))
    assert succeeded(launch(library, remember, "extra")).startswith("ran in")
    assert "with cycles" in succeeded(launch(library, remember, "report"))
    assert succeeded(launch(library, remember, "report")).startswith("with cycles")


def test_a_named_python_is_never_installed_into(library):
    message = failed(launch(library, f"--python={sys.executable}", "build"))
    assert "lacks needed>=1" in message
    assert "-m pip install -r" in message
    assert not (library / "my home").exists()


def test_the_librarys_own_generator_runs_whatever_version_is_installed(tmp_path):
    shutil.copytree(ROOT / "plugin", tmp_path / "plugin")
    with (tmp_path / "plugin" / "flashforest" / "__init__.py").open("a") as package:
        package.write('__version__ = "99"\n')
    assert (
        run(sys.executable, tmp_path / "plugin" / "launcher.py", "--version") == "flashforest 99\n"
    )
