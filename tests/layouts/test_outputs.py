"""Classifiers with several outputs, through every command, against scikit-learn."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from support import cli
from support.host import SANITIZERS, WARNINGS, run, sources
from verifying.projects import blocks, report

SETTINGS = ("data: rows.csv", "target: [t0, t1]", "expected: [p0, p1]")


@pytest.fixture
def saved(project):
    X = project.X
    y = np.c_[X.ax > X.ay, np.digitize(X.az, [-0.5, 0.5]) * 40_000]
    model = project.save(RandomForestClassifier(4, max_depth=3, random_state=0).fit(X, y))
    X.assign(
        **dict(zip(["t0", "t1", "p0", "p1"], [*y.T, *model.predict(X).T], strict=True))
    ).to_csv("rows.csv")
    return (model.predict(X) == y).mean(axis=0)


@pytest.mark.parametrize("layout", ["packed", "code"])
def test_each_output_is_exact_and_scored(project, saved, layout):
    project.manifest(*SETTINGS, f"layout: {layout}")
    printed = cli.succeed("verify", "--board", "generic", "--probes", 400)
    assert blocks(printed)["door"]["oracle"].startswith("scikit-learn")
    assert all(f"accuracy {accuracy:.2%}" in printed for accuracy in saved)


def test_a_wrong_class_of_the_second_output_fails_verify(project, saved):
    project.manifest(*SETTINGS)
    project.build()
    assert "DOOR_OUTPUT_1_CLASS_80000 = 80000" in (project.out / "door.h").read_text()
    source = project.out / "door-outputs.c"
    source.write_text(source.read_text().replace("out[1] = door_output1", "out[1] = door_output0"))
    result = cli.run("verify", "--board", "generic", "--generated", project.out)
    assert result.status == 1
    assert "FAILED" in result.out


def test_the_estimate_is_above_the_linked_size(project, saved):
    project.manifest()
    estimate = int(project.build("--board", "samd21").split()[2].replace(",", ""))
    linked = report("forest.yml", "--board", "samd21", "--rows", 2)["door"]["samd21", "packed"]
    assert 0.8 * estimate < linked["flash"] <= estimate


def test_a_blob_replaces_every_output(project, saved):
    project.manifest("updatable: true")
    project.build()
    X = project.X
    y = np.c_[X.ax < X.ay, np.digitize(-X.az, [-0.5, 0.5]) * 40_000]
    model = project.save(RandomForestClassifier(5, max_depth=4, random_state=1).fit(X, y))
    cli.succeed("pack", "--out", "new.bin")
    rows = ", ".join("{" + ", ".join(f"{x:.9e}f" for x in row) + "}" for row in X[:20].to_numpy())
    Path("main.c").write_text(f"""
        #include <stdio.h>
        #include "door-blob.h"
        int main(void) {{
            static const float rows[][DOOR_NUM_FEATURES] = {{{rows}}};
            static uint32_t blob[4096];
            door_blob model;
            int out[2], i;
            door_blob_use_built_in(&model);
            if (door_blob_check(&model, blob, fread(blob, 1, sizeof blob, stdin))) return 1;
            for (i = 0; i < 20; i++) {{
                door_blob_predict(&model, rows[i], out);
                printf("%d %d ", out[0], out[1]);
            }}
            return 0;
        }}
    """)
    run("gcc", *WARNINGS, *SANITIZERS, "-I", project.out, "main.c", *sources(project.out))
    printed = run("./a.out", stdin=Path("new.bin").read_bytes())
    assert list(map(int, printed.split())) == model.predict(X[:20]).ravel().tolist()


def test_layout_code_refuses_to_be_updatable(project, saved):
    project.manifest("updatable: true", "layout: code")
    assert "layout code cannot make this model updatable" in project.refusal()
