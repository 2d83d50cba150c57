"""What is shipped: the wheel, and the files that repeat its metadata."""

import json
import sys
import zipfile

import pytest

import flashforest
from integration.projects import DOOR_MAIN, ROOT, attempt, needs, run, save_door, write_files
from support.host import sources

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def files_in(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in paths if "__pycache__" not in path.parts}


def test_the_wheel_holds_every_file_of_the_package(wheel):
    assert files_in(wheel / "flashforest") == files_in(ROOT / "plugin" / "flashforest")


@needs("gcc")
def test_the_main_job_runs_from_the_wheel(wheel, tmp_path):
    def python(*words):
        return run(sys.executable, *words, cwd=tmp_path, PYTHONPATH=wheel)

    assert str(wheel) in python("-c", "import flashforest; print(flashforest.__file__)")
    save_door(tmp_path / "door.joblib", 42)
    write_files(tmp_path, {"main.c": DOOR_MAIN})
    python("-m", "flashforest", "init", "door.joblib")
    python("-m", "flashforest", "build", "--board", "generic", "--out", "out")
    run("gcc", "-Iout", "main.c", *sources(tmp_path / "out"), "-o", "door", cwd=tmp_path)
    assert run(tmp_path / "door") == "42\n"


def test_requirements_txt_lists_the_packages_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "plugin" / "requirements.txt").read_text().splitlines()
    assert [line for line in lines if not line.startswith("#")] == project["dependencies"]


def test_library_json_has_the_packages_version():
    assert json.loads((ROOT / "library.json").read_bytes())["version"] == flashforest.__version__


@pytest.mark.parametrize(("reason", "status"), [("needs ZEPHYR_BASE", 0), ("needs renode", 1)])
def test_ci_allows_only_the_skips_that_need_zephyr(tmp_path, reason, status):
    write_files(tmp_path, {"test_it.py": f"import pytest\ndef test(): pytest.skip({reason!r})\n"})
    options = ("-p", "support.skips", "--forbid-skips", "--numprocesses", "1")
    done = attempt(
        sys.executable, "-m", "pytest", *options, cwd=tmp_path, PYTHONPATH=ROOT / "tests"
    )
    assert done.returncode == status, done.stdout
