"""`flashforest shrink`, from files to a folder of C."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline

import flashforest
from flashforest.forest.window import Window
from flashforest.window.transformer import WindowFeatures
from support import cli

pytestmark = pytest.mark.usefixtures("hurried")

USUAL = "shrink", "model.joblib", "--data", "rows.csv", "--out", "small.forest"


def table(count, seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.uniform(-1, 1, (count, 3)).round(3), columns=["ax", "ay", "az"])
    merit = rows.ax + rows.ay**2 + random.normal(0, 0.1, count)
    rows["state"] = np.array(["idle", "walk", "run"])[np.digitize(merit, [0, 0.7])]
    rows["person"] = random.integers(0, 10, count) + 10 * seed
    return rows


@pytest.fixture
def library(project):
    rows = table(400, 0)
    rows.to_csv("rows.csv", index=False)
    table(1000, 1).to_csv("test.csv", index=False)
    return project.save(
        RandomForestClassifier(20, random_state=0).fit(rows.iloc[:, :3], rows.state)
    )


def percent(pattern, text):
    return float(re.search(rf"{pattern} ([\d.]+)%", text)[1]) / 100


def test_scores_on_a_test_file_are_those_of_both_models(project, library):
    said = cli.succeed(
        *USUAL, "--target=state", "--flash=1KiB", "--test=test.csv", "--group=person"
    )
    tested, forest = table(1000, 1), flashforest.load("small.forest")
    before, after = (
        (m.predict(tested.iloc[:, :3]) == tested.state).mean() for m in (library, forest)
    )
    assert percent("Before: accuracy", said) == pytest.approx(before)
    assert percent("After: accuracy", said) == pytest.approx(after)
    assert after > before - 0.02
    project.manifest(source="small.forest")
    project.build("--board", "samd21", "--flash-size", "1KiB")


def test_whole_groups_expose_a_score_that_flatters(project):
    """A person's rows are alike and share a label, which nothing else predicts."""
    random, person = np.random.default_rng(0), np.arange(600) // 10
    rows = pd.DataFrame(random.normal(size=(60, 3))[person] + random.normal(0, 0.01, (600, 3)))
    rows = rows.add_prefix("x").assign(state=person % 2, person=person)
    rows.to_csv("rows.csv", index=False)
    project.save(RandomForestClassifier(50, random_state=0).fit(rows.iloc[:, :3], rows.state))
    by_row = cli.succeed(*USUAL, "--target=state", "--flash=700")
    by_group = cli.succeed(*USUAL, "--target=state", "--flash=700", "--group=person")
    assert percent("After: accuracy", by_row) > 0.9 > 0.75 > percent("After: accuracy", by_group)
    assert "use --group" in " ".join(by_row.split())
    assert "seems to have learnt from these rows" in " ".join(by_group.split())


def test_the_curve_and_the_least_flash(library):
    options = "--target=state", "--test=test.csv", "--max-loss=2%", "--flash=1KiB", "--curve=c.html"
    said = cli.succeed(*USUAL, *options)
    assert percent("After: accuracy", said) >= percent("Before: accuracy", said) - 0.02
    assert flashforest.flash_size("small.forest") < 800
    for size, score in re.findall(r"^  (\d+ K?i?B|original) +([\d.]+%)  #+$", said, re.M):
        assert size in Path("c.html").read_text() and score in Path("c.html").read_text()
    assert re.search(r"^  1 KiB .*#$", said, re.M)


def test_the_command_that_a_refusal_suggests_makes_the_build_pass(project, library):
    counts = table(400, 0)
    counts[["ax", "ay", "az"]] = (counts[["ax", "ay", "az"]] * 1000).round().astype(int)
    counts.to_csv("counts.csv", index=False)
    settings = ["data: counts.csv", "target: state", "input: int16", "scale: 0.001"]
    settings += [
        "features: [az, ay, ax]",
        "calls: [predict, predict_proba]",
        "budget: {flash: 2500}",
    ]
    project.manifest(*settings)
    command = project.refusal().splitlines()[-1]
    assert "forest.yml --model door" in command
    cli.succeed(*shlex.split(command)[1:])
    tested = table(1000, 1)
    assert (flashforest.load("door-small.forest").predict(tested) == tested.state).mean() > 0.85
    project.manifest(*settings, source="door-small.forest")
    project.build()


def test_a_window_is_carried_from_a_recording_or_from_windows(project):
    random = np.random.default_rng(0)
    labels = np.arange(300) // 10 % 3
    windows = (random.normal(size=(300, 8, 2)) * 100 * 2.0 ** labels[:, None, None]).astype(
        np.int16
    )
    steps = WindowFeatures(["ax", "ay"], 8), RandomForestClassifier(50, random_state=0)
    model = project.save(make_pipeline(*steps).fit(windows, labels))
    recording = pd.DataFrame(windows.reshape(-1, 2), columns=["ax", "ay"])
    recording.assign(state=labels.repeat(8), run=np.arange(2400) // 240).to_csv(
        "rows.csv", index=False
    )
    said = cli.succeed(*USUAL, "--target=state", "--group=run", "--flash=1800")
    assert "Data: 300 rows" in said
    assert percent("After: accuracy", said) > 0.8
    forest = flashforest.shrink(model, windows, labels, flash=1800)
    assert forest.window == flashforest.load("small.forest").window == Window(("ax", "ay"), 8, 8)
    project.manifest(source="small.forest")
    project.build("--board", "samd21", "--flash-size", "1800")


def test_a_test_file_of_learnt_rows_is_not_called_unseen(library):
    table(400, 0)[:90].to_csv("part.csv", index=False)
    said = cli.succeed(*USUAL, "--target=state", "--flash=1MiB", "--test=part.csv")
    assert "90 of its 90 rows are in rows.csv too" in said


def test_an_unchanged_model_is_not_said_to_have_had_a_trial(library):
    said = cli.succeed(*USUAL, "--target=state", "--flash=1MiB")
    assert "Unchanged" in said and "trial" not in said


def test_a_tables_window_is_taken_unless_it_is_declined(project):
    table(400, 0).sort_values("state").eval("ax = ax * 1000 // 1").to_csv("log.csv", index=False)
    cli.succeed(
        "features", "log.csv", "--channels=ax", "--length=4", "--target=state", "--out=rows.csv"
    )
    rows = pd.read_csv("rows.csv")
    project.save(RandomForestClassifier(2).fit(rows.iloc[:, :-1], rows.state))
    project.manifest("window: false")

    def window(*words):
        cli.succeed(*words, "--flash=1MiB")
        return flashforest.load("small.forest").window

    assert window(*USUAL) == Window(("ax",), 4, 4)
    windowed = flashforest.load("small.forest")
    assert flashforest.shrink(windowed, rows, rows.state, flash="1MiB") is windowed
    assert window("shrink", "forest.yml", *USUAL[2:]) is None
    Path("rows.csv.window.json").unlink()
    assert "Window: none" in cli.succeed(*USUAL, "--flash=1MiB")


@pytest.mark.parametrize(
    "options, message",
    [
        ("--flash=90", "nothing fits in 90 bytes of flash"),
        ("--flash=small", "--flash: 'small' is not a size"),
        ("", "give --out with --flash or --max-loss"),
        ("--max-loss=2", "--max-loss: '2' is no share"),
        (
            "--max-loss=1% --target=state",
            "--max-loss: the model seems to have learnt from rows.csv",
        ),
        ("--flash=1K --target=stat", "rows.csv: no column is named 'stat'.*did you mean 'state'"),
        ("--flash=1K --target=ax", "--target: 'ax' is one of the model's features"),
        ("--flash=1K --target=person", r"rows.csv:2: column 'person': '\d' is not a label"),
        ("--flash=1K --group=who", "rows.csv: no column is named 'who'"),
        ("--flash=1K --group=state --test=test.csv", "test.csv: the groups idle, run, walk are"),
        ("--flash=1K --test=rows.csv", "rows.csv: this file is also among the data"),
        ("--flash=1K --test=.", ".: --test takes one CSV file"),
        ("--flash=1K --out=test.csv", "test.csv: this names data"),
        ("--curve=forest.yml --flash=1K", "forest.yml: this names a manifest"),
        ("--flash=1K --out=rows.csv", "rows.csv: this is an input"),
        ("--flash=1K --curve=small.forest", "small.forest: --out and --curve need different files"),
    ],
)
def test_a_mistake_leaves_the_earlier_output(library, options, message):
    Path("small.forest").write_text("earlier")
    assert re.match(message, cli.refusal(*USUAL, *options.split()))
    assert Path("small.forest").read_text() == "earlier"
