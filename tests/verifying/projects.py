"""Small models, manifests that name them, and a reader for what `verify` prints."""

import json
import re
import subprocess
from functools import cache

import joblib
import numpy as np
import pandas as pd
import yaml
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from support import cli

BOARDS = ("samd21", "samd51", "rp2350-arm", "rp2350-riscv")
LAYOUTS = ("packed", "code", "paper")
ROWS = pd.DataFrame(
    np.random.default_rng(0).normal(scale=100, size=(120, 3)).round(), columns=["ax", "ay", "az"]
)
TARGET = (ROWS.ax + ROWS.ay * ROWS.az / 100).to_numpy()


@cache
def classifier(labels=("idle", "shake", "wave"), trees=5, leaves=10):
    model = RandomForestClassifier(trees, max_leaf_nodes=leaves, random_state=0)
    return model.fit(ROWS, np.array(labels)[np.digitize(TARGET, [-50, 50])])


@cache
def regressor(trees=5, leaves=10):
    return RandomForestRegressor(trees, max_leaf_nodes=leaves, random_state=0).fit(ROWS, TARGET)


def write_manifest(folder, **models):
    """Each model is its settings. A `source` that is an estimator is saved first."""
    ROWS.to_csv(folder / "rows.csv", index=False)
    for name, settings in models.items():
        if hasattr(settings["source"], "fit"):
            joblib.dump(settings["source"], folder / f"{name}.joblib")
            models[name] = {**settings, "source": f"{name}.joblib"}
    path = folder / "forest.yml"
    path.write_text(yaml.safe_dump({"version": 1, "models": models}, sort_keys=False))
    return path


def blocks(printed):
    """For each model that `verify` printed, its `heading` and the text of each label."""
    found = {}
    for block in re.split(r"\n(?=\S)", printed.rstrip()):
        heading, *entries = re.split(r"\n  (?=\S)", block)
        name, _, rest = heading.partition(": ")
        found[name] = {"heading": rest, **dict(entry.split(maxsplit=1) for entry in entries)}
    return found


def numbers(text):
    return [float(word.replace(",", "")) for word in re.findall(r"\d[\d,]*(?:\.\d+)?", text)]


def report(manifest, *options):
    """The JSON of `report`, as model name to (board, layout) to figures."""
    document = json.loads(cli.succeed("report", manifest, "--json", "--jobs", 1, *options))
    return {
        model["name"]: {(cell["board"], cell["layout"]): cell for cell in model["results"]}
        for model in document["models"]
    }


def tool(board, name, *arguments):
    """What one of the board's GNU tools prints."""
    command = [f"{board.toolchain}{name}", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def stock_link(board, inputs, entry, output, *options):
    """Link under the toolchain's own script and libraries, with nothing of flashforest's."""
    flags = board.flags
    if board.instruction_set == "rv32":
        flags = ("-march=rv32imac", "-mabi=ilp32")
    roots = ("-nostdlib", "-Wl,--gc-sections", f"-Wl,--entry={entry}")
    tool(board, "gcc", *flags, *roots, *options, *inputs, "-lgcc", "-o", output)
    return output
