"""Saves what a release wrote and answered. Run it with that release: `python make.py FOLDER`."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn import ensemble

import flashforest

MANIFEST = """\
version: 1
models:
  votes: &shared
    source: votes.forest
    layout: paper
    data: rows.csv
  counts:
    <<: *shared
    source: counts.forest
    input: int16
  pickled: {source: pickled.joblib, features: [az, ay, ax], layout: code, budget: {flash: 8KiB}}
  boosted: {source: boosted.forest, placement: {section: .models}, budget: {stack: 512}}
  outputs: {source: outputs.forest, tolerance: 1e-4}
  unusual: {source: unusual.forest, placement: ram}
  trained: {source: trained.forest}
"""

folder = Path(sys.argv[1])
X = pd.DataFrame(np.random.default_rng(0).integers(-99, 99, (60, 3)), columns=["ax", "ay", "az"])
X.to_csv(folder / "rows.csv", index=False)
y = np.array(["idle", "shake", "wave"])[np.digitize(X.ax + X.ay, [-30, 30])]
small = {"n_estimators": 3, "random_state": 0}
models = {
    "votes": ensemble.RandomForestClassifier(**small).fit(X, y),
    "counts": ensemble.RandomForestRegressor(max_depth=3, **small).fit(X, X.ax * X.az),
    "pickled": ensemble.RandomForestClassifier(max_depth=2, **small).fit(X, y),
    "boosted": ensemble.GradientBoostingClassifier(max_depth=2, **small).fit(X, y),
    "outputs": ensemble.ExtraTreesRegressor(max_depth=3, **small).fit(X, X[["ax", "ay"]] / 9),
    "unusual": ensemble.IsolationForest(max_samples=16, **small).fit(X),
    "trained": flashforest.RafioClassifier(**small).fit(X, y),
}
joblib.dump(models["pickled"], folder / "pickled.joblib", compress=9)
for name in models.keys() - {"pickled"}:
    flashforest.load(models[name]).save(folder / f"{name}.forest")
(folder / "forest.yml").write_text(MANIFEST)

command = [sys.executable, "-m", "flashforest"]
answers = {name: model.predict(X) for name, model in models.items()}
with tempfile.TemporaryDirectory() as out:
    subprocess.run([*command, "build", "--out", out], cwd=folder, check=True)
    for name in models:
        header = Path(out, f"{name}.h").read_text()
        answers[f"{name}-fingerprint"] = re.search(r"_FINGERPRINT (\w+)", header)[1]
for name in ("votes", "counts"):
    subprocess.run(
        [*command, "pack", "--model", name, "--out", f"{name}.blob"], cwd=folder, check=True
    )
np.savez_compressed(
    folder / "answers.npz", **{k: np.array(np.array(v).tolist()) for k, v in answers.items()}
)
