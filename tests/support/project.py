"""A project folder to run the command line in."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from support import cli
from support.host import HostModel


class Project:
    """The working directory, with `forest.yml` and the output folder `out`."""

    out = Path("out")
    X = pd.DataFrame(
        np.random.default_rng(0).normal(size=(300, 3)).astype(np.float32),
        columns=["ax", "ay", "az"],
    )

    def save(self, estimator, file="model.joblib"):
        joblib.dump(estimator, file)
        return estimator

    def classifier(self, labels=("idle", "wave"), X=X, trees=5, seed=0, file="model.joblib"):
        mix = np.asarray(X) @ np.linspace(1, 2, X.shape[1])
        y = np.array(labels)[mix.argsort().argsort() * len(labels) // len(mix)]
        model = RandomForestClassifier(trees, max_leaf_nodes=16, random_state=seed)
        return self.save(model.fit(X, y), file)

    def regressor(self, X=X, trees=5, leaves=16, file="model.joblib"):
        y = np.sin(np.asarray(X, float)).sum(axis=1)
        model = RandomForestRegressor(trees, max_leaf_nodes=leaves, random_state=0)
        return self.save(model.fit(X, y), file)

    def manifest(self, *settings, name="door", more="", source="model.joblib"):
        lines = "".join(f"    {line}\n" for line in settings)
        text = f"version: 1\nmodels:\n  {name}:\n    source: {source}\n{lines}{more}"
        Path("forest.yml").write_bytes(text.encode())

    def build(self, *options):
        return cli.succeed("build", "--out", self.out, *options)

    def refusal(self, *options):
        return cli.refusal("build", "--out", self.out, *options)

    def compiled(self, name="door", **options):
        return HostModel(self.out.resolve(), name, **options)

    def content(self, folder=out, hidden=True):
        files = (path for path in Path(folder).iterdir() if hidden or path.name[0] != ".")
        return {path.name: path.read_bytes() for path in files}
