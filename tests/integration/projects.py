"""What the tests of the build systems share: running tools, and small users' projects."""

import csv
import os
import re
import shutil
import subprocess
from pathlib import Path

import joblib
import numpy as np
import pytest
import yaml
from elftools.elf.elffile import ELFFile
from sklearn.ensemble import RandomForestClassifier

import flashforest
from flashforest.verifying.oracles import open_oracle

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT / "samples"
#: These runs of Renode are too short for .NET's second compilation to pay.
QUICK_RENODE = {"DOTNET_TC_CallCounting": "0", "DOTNET_TieredPGO": "0"}
DOOR_MAIN = """
#include <stdio.h>
#include "door.h"
int main(void)
{
    const float features[] = {0.9f, 0.9f};
    printf("%d\\n", door_predict(features));
    return 0;
}
"""


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {' and '.join(missing)} on PATH")


def attempt(*command, cwd=None, **variables):
    """A finished command, with both its streams in `stdout`."""
    return subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env={
            **os.environ,
            **QUICK_RENODE,
            **{name: str(value) for name, value in variables.items()},
        },
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )


def succeeded(done):
    assert done.returncode == 0, done.stdout[-6000:]
    return done.stdout


def failed(done):
    assert done.returncode != 0, done.stdout[-6000:]
    assert "Traceback" not in done.stdout
    return done.stdout


def run(*command, **options):
    return succeeded(attempt(*command, **options))


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def save_door(path, answer):
    """A forest that gives `answer` for the row in DOOR_MAIN."""
    rows = np.random.default_rng(0).random((80, 2))
    labels = np.where(rows.sum(axis=1) > 1, answer, 0)
    forest = RandomForestClassifier(5, max_depth=3, random_state=0).fit(rows, labels)
    assert forest.predict([[0.9, 0.9]]) == answer
    joblib.dump(forest, path)


def replace_with_older_door(path, answer):
    """As unzip and `cp -p` do, which a comparison of dates does not notice."""
    save_door(path, answer)
    os.utime(path, (1e9, 1e9))


def door_manifest(more=""):
    return f"version: 1\nmodels:\n  door: {{source: my door.joblib, {more}}}\n"


def compiled(folder):
    """Each object file's time of writing."""
    return {
        path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.suffix in (".o", ".obj")
    }


def generated_board(build, model):
    (header,) = build.rglob(f"{model}.h")
    return re.search(r"board ([\w-]+)", header.read_text())[1]


def largest_symbol(elf, model):
    """The address and the section of what holds most of a model, its self-test aside."""
    with elf.open("rb") as file:
        image = ELFFile(file)
        symbols = image.get_section_by_name(".symtab").iter_symbols()
        own = (symbol for symbol in symbols if re.match(f"{model}_(?!test_)", symbol.name))
        largest = max(own, key=lambda symbol: symbol["st_size"])
        return largest["st_value"], image.get_section(largest["st_shndx"]).name


def copy_of_sample(name, folder):
    shutil.copytree(SAMPLES, folder / "samples", ignore=shutil.ignore_patterns(".pio", "build"))
    return folder / "samples" / name


def set_sample_models(folder, **models):
    """Gives each of a sample's models a layout and a placement."""
    manifest = yaml.safe_load((folder / "forest.yml").read_bytes())
    for name, (layout, placement) in models.items():
        manifest["models"][name].update(layout=layout, placement=placement)
    write_files(folder, {"forest.yml": yaml.safe_dump(manifest)})


def predicted(model, rows):
    """The training library's answers."""
    return open_oracle(model, flashforest.load(model)).predict(rows)


def check_sample_output(output):
    """The samples' firmware must print what scikit-learn predicts. Returns its timings."""
    with (SAMPLES / "models" / "recording.csv").open(newline="") as file:
        recording = list(csv.reader(file))[1:]
    samples = np.array([row[:3] for row in recording], int) / 4096
    starts = [clip + step for clip in range(0, len(samples), 300) for step in (0, 100)]
    windows = np.array([samples[start : start + 200] for start in starts])
    statistics = [of(windows, axis=1) for of in (np.mean, np.std, np.min, np.max)]
    rows = np.stack(statistics, axis=2).reshape(len(windows), -1).astype(np.float32)
    truths = [recording[start][-1] for start in starts]
    exercises, rotations = (
        predicted(SAMPLES / "models" / f"{name}.joblib", rows) for name in ("exercise", "rotation")
    )
    lines = re.findall(r"([a-z ]+): predicted ([a-z ]+) at (\d+) mrad/s \((\d+) and (\d+)", output)
    assert "self-test passed" in output
    assert [line[:2] for line in lines] == list(zip(truths, exercises, strict=True))
    # The firmware cuts off the fraction.
    assert [int(line[2]) + 0.5 for line in lines] == pytest.approx(rotations * 1000, abs=0.55)
    return [int(figure) for line in lines for figure in line[3:]]
