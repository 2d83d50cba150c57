"""What `build` does to the output folder, and when it does nothing."""

import errno
import itertools
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import flashforest
from flashforest.building.output_folder import update_folder
from support import cli


@pytest.fixture(autouse=True)
def _model(project):
    project.classifier()
    project.manifest()


def aged(folder):
    for path in folder.iterdir():
        os.utime(path, (1, 1))


def touched(folder):
    return {path.name for path in folder.iterdir() if path.stat().st_mtime != 1}


def fresh(project, *options):
    """What a build into an empty folder gives."""
    shutil.rmtree("fresh", ignore_errors=True)
    cli.succeed("build", "--out", "fresh", *options)
    return project.content("fresh")


def test_a_changed_model_with_the_same_size_and_time_is_rebuilt(project):
    project.build()
    before = Path("model.joblib").stat()
    library = project.classifier(labels=("wave", "idle"))
    os.utime("model.joblib", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert Path("model.joblib").stat().st_size == before.st_size
    project.build()
    got = library.classes_[project.compiled().predict(project.X)]
    assert (got == library.predict(project.X)).all()


def test_data_board_and_damage_each_regenerate(project):
    project.manifest("data: rows.csv")
    project.X.to_csv("rows.csv")
    project.build()
    for change, options in [
        (lambda: (project.X + 1).to_csv("rows.csv"), ()),
        (lambda: (project.out / "door.h").write_text(""), ()),
        (lambda: (project.out / "flashforest.h").unlink(), ()),
        (lambda: (project.out / ".flashforest.json").write_text('{"files": 3'), ()),
        (lambda: None, ("--board", "samd21")),
    ]:
        change()
        before = project.content()
        project.build(*options)
        assert before != project.content() == fresh(project, *options)


def test_an_unchanged_project_imports_nothing_heavy_until_flashforest_changes(project):
    package = shutil.copytree(Path(flashforest.__file__).parent, "flashforest")

    def build():
        command = [sys.executable, "-X", "importtime", "-m", "flashforest", "build", "--out", "out"]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        return done.stdout, {line.split("|")[-1].strip() for line in done.stderr.splitlines()}

    line, imported = build()
    assert "numpy" in imported
    assert not imported & {"sklearn", "pandas", "scipy"}
    aged(project.out)
    again, imported = build()
    assert again == line
    assert not imported & {"numpy", "yaml", "jinja2", "jsonschema"}
    assert not touched(project.out)

    with Path(package, "emit/runtime", "flashforest.h").open("a") as header:
        header.write("/* newer */\n")
    build()
    assert touched(project.out) == {"flashforest.h", ".flashforest.json"}


def test_only_the_model_that_changed_is_touched(project):
    project.regressor(file="noise.joblib")
    project.manifest(more="  noise: {source: noise.joblib}\n")
    project.build()
    aged(project.out)
    project.regressor(file="noise.joblib", trees=6)
    project.build()
    assert {name[:5] for name in touched(project.out)} == {"noise", ".flas"}


@pytest.mark.parametrize("record_lost", [False, True])
def test_our_stale_files_go_and_the_users_stay(project, record_lost):
    project.manifest("layout: paper", name="old")
    project.build()
    mine = {"main.c": b"int x;", "door-notes.c": b"int y;", "old.c": b""}
    for name, content in mine.items():
        (project.out / name).write_bytes(content)
    project.manifest("layout: paper")
    project.build()
    if record_lost:
        (project.out / ".flashforest.json").unlink()
    project.manifest()
    project.build()
    found, expected = project.content(), fresh(project) | mine
    if record_lost:  # Nothing then says whose a runtime header is, and it does no harm.
        expected |= {name: text for name, text in found.items() if name.startswith("flashforest_")}
    assert found == expected


@pytest.mark.parametrize("name", ["door.h", "flashforest.h"])
def test_a_users_file_is_never_overwritten(project, name):
    project.out.mkdir()
    (project.out / name).write_text("mine")
    assert "will not overwrite it" in project.refusal()
    assert project.content(hidden=False) == {name: b"mine"}


def test_a_mistake_or_a_full_disk_leaves_the_last_good_output(project, monkeypatch):
    project.build()
    good = project.content()
    project.manifest("budget: {flash: 10}")
    project.refusal()
    assert project.content() == good

    project.manifest("layout: paper")
    write, calls = Path.write_bytes, itertools.count()

    def fill_up(path, data):
        if next(calls) == 2:
            write(path, data[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert project.refusal().endswith("No space left on device")
    assert project.content() == good


def test_wherever_a_kill_falls_the_model_is_whole_or_has_no_header(project, monkeypatch):
    old = {name: text.decode() for name, text in fresh(project).items() if name[0] != "."}
    project.classifier(seed=1)
    project.manifest("layout: paper")
    new = {name: text.decode() for name, text in fresh(project).items() if name[0] != "."}
    update_folder(project.out, old)

    moments = []
    with monkeypatch.context() as patch:
        for step in (Path.replace, Path.unlink):

            def keep_a_copy(*arguments, step=step, **options):
                moments.append(shutil.copytree(project.out, f"moment{len(moments)}"))
                return step(*arguments, **options)

            patch.setattr(Path, step.__name__, keep_a_copy)
        update_folder(project.out, new)

    assert len(moments) > len(new)
    for folder in moments:
        left = {name: text.decode() for name, text in project.content(folder, False).items()}
        assert left in (old, new) or "door.h" not in left
        update_folder(Path(folder), new)
        assert project.content(folder) == project.content()


def test_writers_at_once_leave_one_of_their_outputs(project):
    versions = [{f"m-{n}.c": "c", "m-all.c": str(n) * 100_000, "m.h": str(n)} for n in range(4)]
    with ThreadPoolExecutor(len(versions)) as pool:
        for _ in range(15):
            list(pool.map(lambda files: update_folder(project.out, files), versions))
            left = project.content(hidden=False)
            assert {name: text.decode() for name, text in left.items()} in versions


def test_the_same_inputs_give_the_same_bytes_anywhere(project):
    project.X.to_csv("rows.csv")
    project.manifest("data: rows.csv")
    project.build("--board", "samd51")
    elsewhere = Path("another place é").absolute()
    shutil.copytree(".", elsewhere, ignore=shutil.ignore_patterns("out", elsewhere.name))
    command = ["build", elsewhere / "forest.yml", "--board", "samd51", "--out", elsewhere / "out"]
    environment = {**os.environ, "PYTHONHASHSEED": "1", "LC_ALL": "C"}
    subprocess.run([sys.executable, "-m", "flashforest", *command], env=environment, check=True)
    assert project.content(elsewhere / "out") == project.content()
    assert not any(b"\r" in text for text in project.content().values())


def test_the_inputs_are_listed_for_a_build_system(project):
    project.X.to_csv("rows.csv")
    project.manifest("data: rows.csv")
    project.build()
    project.build("--list-inputs", "deps/inputs.txt")
    listed = set(map(Path, Path("deps/inputs.txt").read_text(encoding="utf-8").splitlines()))
    expected = {Path(name).absolute() for name in ("forest.yml", "model.joblib", "rows.csv")}
    assert listed >= {*expected, Path(flashforest.__file__)}
    aged(Path("deps"))
    project.build("--list-inputs", "deps/inputs.txt")
    assert not touched(Path("deps"))


@pytest.mark.parametrize("listing", ["forest.yml", "model.joblib", "link", "out/door.h"])
def test_the_list_of_inputs_replaces_no_input(project, listing):
    project.classifier()
    project.manifest()
    project.build()
    Path("link").symlink_to("model.joblib")
    before = Path(listing).read_bytes()
    assert "left as it is" in project.refusal("--list-inputs", listing)
    assert Path(listing).read_bytes() == before
