"""`NAME_self_test` passes on a right build, fails on a wrong one, and is free when not called."""

import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
)

from flashforest.boards import find_board
from flashforest.device.toolchain import find_compiler
from flashforest.layouts import LAYOUTS

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 4)) * 40
NOISE = RANDOM.integers(0, 3, 200)
SUBJECTS = {
    "whole votes that tie": (RandomForestClassifier(4), NOISE),
    "soft votes": (RandomForestClassifier(6, max_depth=2), NOISE),
    "one class": (RandomForestClassifier(2), NOISE * 0),
    "binary boosting": (GradientBoostingClassifier(n_estimators=5), NOISE > 0),
    "softmax": (GradientBoostingClassifier(n_estimators=3), NOISE),
    "tiny values": (RandomForestRegressor(5, max_depth=4), X[:, 0] * 1e-8),
    "two outputs": (RandomForestRegressor(5, max_depth=4), X[:, :2] * [1e6, 1]),
    "log link": (HistGradientBoostingRegressor(loss="poisson", max_iter=5), NOISE),
    "anomalies": (IsolationForest(n_estimators=5), None),
}


@pytest.mark.parametrize("subject", SUBJECTS)
@pytest.mark.parametrize(
    "settings", [(), ("input: int32", "scale: 0.01", "tolerance: 0.05")], ids=str
)
def test_it_passes_on_a_right_build(project, subject, settings):
    estimator, y = SUBJECTS[subject]
    project.save(estimator.set_params(random_state=0).fit(X, y))
    project.manifest(*settings)
    project.build()
    assert project.compiled(flags=["-O0"]).self_test() == 0


@pytest.mark.parametrize("layout", LAYOUTS)
def test_it_passes_in_every_layout_with_typical_rows(project, layout):
    project.classifier()
    project.X.to_csv("rows.csv")
    project.manifest(f"layout: {layout}", "data: rows.csv")
    project.build()
    assert project.compiled(compiler="clang").self_test() == 0


@pytest.mark.parametrize("kind", ["classifier", "regressor"])
def test_it_fails_on_a_corrupted_table(project, kind):
    getattr(project, kind)()
    project.manifest("layout: paper")
    project.build()
    path = project.out / "door-paper.c"
    # Exchange the two children of the first node, which is a root.
    text, count = re.subn(
        r"\{(\{[^{}]+\}|\d+), (\{[^{}]+\}|\d+), ", r"{\2, \1, ", path.read_text(), count=1
    )
    assert count == 1
    path.write_text(text)
    assert project.compiled().self_test() > 0


def test_it_fails_when_a_threshold_is_one_step_low(project):
    project.regressor(trees=1, leaves=2)
    project.manifest("layout: paper")
    project.build()
    path = project.out / "door-paper.c"
    threshold = re.findall(r"\.value = (\S+?)f\}", path.read_text())[-1]
    lower = np.nextafter(np.float32(threshold), np.float32(-np.inf))
    path.write_text(path.read_text().replace(threshold, f"{lower:.9e}"))
    assert project.compiled().self_test() > 0


def test_it_costs_nothing_when_it_is_not_called(project):
    project.classifier()
    project.manifest()
    project.build("--board", "samd21")
    compiler = find_compiler(find_board("samd21"))
    with_it = compiler.build(project.out.resolve(), ["door_predict"], Path("with").resolve())
    (project.out / "door-self-test.c").unlink()
    (project.out / "door-classes.c").unlink()
    without = compiler.build(project.out.resolve(), ["door_predict"], Path("without").resolve())
    assert with_it.flash == without.flash > 0
