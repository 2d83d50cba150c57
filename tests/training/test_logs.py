"""`flashforest train` on logs as they really are: text, rare events, people and slips."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import flashforest
from flashforest.scoring.held_out import held_out_rows
from support.cli import refusal, succeed

TRAIN = "train", "--target=y", "--trees=15", "--memory=1MiB", "--out=model.forest"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def log(rows=3000, seed=0):
    """Ten people. Only a person's own rows can tell what `bias` means."""
    random = np.random.default_rng(seed)
    person = random.integers(0, 10, rows)
    frame = pd.DataFrame({"person": [f"p{seed}{number}" for number in person]})
    frame["x"] = random.normal(size=rows).round(3)
    frame["bias"] = (random.random(10)[person] + random.random(rows) / 1000).round(6)
    frame["floor"] = random.choice(["tile", "rug", "none", ""], rows)
    moves = frame.x + 2 * (frame.floor == "rug") + 2 * (person % 2) > 1.5
    return frame.assign(y=np.where(moves, "walk", "sit"))


def printed(said, title):
    return float(re.search(rf"{title} score: \S+ ([-\d.]+)", said)[1])


def test_a_column_of_text_is_a_category(tmp_path):
    frame = log().drop(columns="person")
    frame.to_csv("log.csv", index=False)
    assert "Categories: floor (3 levels)" in succeed(*TRAIN, "log.csv")
    forest, from_csv = flashforest.load("model.forest"), (tmp_path / "model.forest").read_bytes()
    assert forest.categories == (("floor", "none", 0), ("floor", "rug", 1), ("floor", "tile", 2))
    assert (forest.predict(frame) == frame.y).mean() > 0.99

    np.save("log.npy", frame.to_records(False, {"floor": "U6", "y": "U6"}))
    succeed(*TRAIN, "log.npy")
    assert (tmp_path / "model.forest").read_bytes() == from_csv
    manifest = "version: 1\nmodels: {m: {source: model.forest, data: log.csv}}\n"
    (tmp_path / "forest.yml").write_text(manifest)
    succeed("build", "--out=generated")


def test_class_weights_find_a_rare_event():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"y": (random.random(20_000) < 0.01) * 1})
    frame["x"] = (random.normal(size=20_000) + 2 * frame.y).round(3)
    frame.to_csv("log.csv", index=False)

    def recall(*options):
        said = succeed(*TRAIN, "log.csv", "--max-leaves=4", *options)
        return float(re.search(r"\n  1 +\d+ +([\d.]+)%", said)[1])

    assert recall() < 30 < recall("--class-weight=1=10") < 70 < recall("--class-weight=balanced")


def test_equal_weights_are_no_weights(tmp_path):
    log().assign(w=2.5).to_csv("log.csv", index=False)
    files = set()
    for options in (["--ignore=w"], ["--weight=w", "--class-weight=sit=3,walk=3"]):
        succeed(*TRAIN, "log.csv", *options)
        files.add((tmp_path / "model.forest").read_bytes())
    assert len(files) == 1


def test_whole_groups_are_held_out_and_score_lower(tmp_path):
    frame = log()
    frame.to_csv("log.csv", index=False)
    flattering = printed(succeed(*TRAIN, "log.csv", "--ignore=person"), "Out-of-bag")
    from_every_row = (tmp_path / "model.forest").read_bytes()
    said = succeed(*TRAIN, "log.csv", "--group=person")
    assert (tmp_path / "model.forest").read_bytes() == from_every_row

    held = held_out_rows(len(frame), list(frame.person), 0)
    frame[~held].to_csv("rest.csv", index=False)
    frame[held].to_csv("test.csv", index=False)
    tested = succeed(*TRAIN, "rest.csv", "--group=person", "--test=test.csv")
    right = flashforest.load("model.forest").predict(frame[held]) == frame.y[held]
    score = f"accuracy {right.mean():.2%}, on the {held.sum():,} rows of"
    assert f"{score} 2 of the 10 groups" in said
    assert f"{score} test.csv" in tested
    assert 100 * right.mean() < flattering - 5


def test_a_class_that_only_held_out_groups_have_counts_as_missed():
    frame = log()
    held = held_out_rows(len(frame), list(frame.person), 0)
    frame.loc[held & (frame.x < 0), "y"] = "fall"
    frame.to_csv("log.csv", index=False)
    said = succeed(*TRAIN, "log.csv", "--group=person", "--class-weight=balanced")
    assert re.search(r"\n  fall +\d+ +0.0%", said)
    assert "fall" in flashforest.load("model.forest").predict(frame)


def test_a_test_file_larger_than_the_budget_is_scored_whole():
    learnt, tested = (
        frame.assign(y=frame.x**2 + (frame.floor == "rug")).drop(columns="person")
        for frame in (log(), log(40_000, 1))
    )
    tested.loc[::7, "x"], tested.loc[::5, "floor"] = np.nan, "moss"
    learnt.to_csv("log.csv", index=False)
    tested[tested.columns[::-1]].to_csv("test.csv", index=False)
    said = succeed(*TRAIN, "log.csv", "--test=test.csv")
    expected = r2_score(tested.y, flashforest.load("model.forest").predict(tested))
    assert f"R^2 {expected:.4f}, on the 40,000 rows of test.csv" in said


def with_cell(row, column, value):
    def changed(frame):
        frame = frame.astype(object)
        frame.loc[row, column] = value
        return frame

    return changed


def with_row(at, *cells):
    def changed(frame):
        row = [
            frame[name].sum() if cell is sum else cell
            for name, cell in zip(frame, cells, strict=True)
        ]
        return pd.concat([frame[:at], pd.DataFrame([row], columns=frame.columns), frame[at:]])

    return changed


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (with_cell(900, "y", "Walk"), [], "column 'y' has both 'walk' and 'Walk'; spell them"),
        (with_cell(900, "y", "walk."), [], "has both 'walk' and 'walk.'"),
        (with_cell(900, "floor", "RUG"), [], "column 'floor' has both 'RUG' and 'rug'"),
        (with_row(0, "", "m/s", "V", "", "label"), [], ":2: column 'x': 'm/s' is not a number"),
        (with_row(1000, "", 1, 2, "", "Total"), [], ":1002: the row 'Total' sums up the others"),
        (with_row(0, "TOTAL:", 1, 2, "", "sit"), [], ":2: the row 'TOTAL:' sums up the others"),
        (with_row(1000, "all", sum, sum, "", "all"), [], ":1002: this row holds the totals"),
        (lambda frame: frame.assign(id=[f"r{row}" for row in frame.index]), [], "hardly ever"),
        (lambda frame: frame.assign(day="2024-05-01"), [], "'2024-05-01' is not a number"),
        (with_cell(slice(200), "x", "warm-up"), [], "hardly ever repeats"),
        (lambda frame: frame.assign(n=["off"] * 200 + [1, 2] * 400), [], "mostly numbers, but"),
        (with_cell(9, "person", "P00"), ["--group=person"], "spell them alike"),
        (with_cell(9, "bias", -1), ["--weight=bias"], ":11: column 'bias': -1.0 is not a weight"),
        (with_cell(slice(None), "bias", 0), ["--weight=bias"], "every row's weight is zero"),
        (with_cell(9, "person", ""), ["--group=person"], ":11: column 'person': the group is"),
        (with_cell(slice(None), "person", "a"), ["--group=person"], "none can be held out"),
        (lambda frame: frame, ["--group=y"], "only one of --target, --weight and --group"),
        (lambda frame: frame, ["--class-weight=wlak=2"], "no class 'wlak' to weigh; did you"),
        (lambda frame: frame, ["--class-weight=walk=-2"], "the class weights cannot be"),
        (lambda frame: frame, ["--class-weight=walk=a"], "'walk=a' is not LABEL=WEIGHT"),
        (lambda frame: frame, ["--class-weight=balanced", "--target=x"], "weights need classes"),
        (lambda frame: frame, ["--out=forest.yml"], "this names a manifest"),
        (lambda frame: frame, ["--test=log.csv"], "also among the data to learn from"),
        (lambda frame: frame, ["--test=test.csv", "--out=test.csv"], "this is an input"),
        (lambda frame: frame, ["--test=test.csv", "--group=person"], "also among the rows"),
        (
            with_cell(slice(None), "y", "sit"),
            ["--test=test.csv"],
            "the class 'walk' is in the file",
        ),
    ],
)
def test_a_slip_is_named_before_any_tree_is_grown(change, options, message, tmp_path, monkeypatch):
    monkeypatch.delattr("flashforest.training.trainer.Training.grow")
    log(1000).to_csv("test.csv", index=False)
    change(log(1000)).to_csv("log.csv", index=False)
    assert message in refusal(*TRAIN, "log.csv", *options)
    assert not (tmp_path / "model.forest").exists()


def test_outer_spaces_and_a_class_named_total_are_no_slips(tmp_path):
    frame = log(300).replace("sit", "total")
    frame.loc[299, "y"] = "total"
    frame.to_csv("clean.csv", index=False)
    frame.assign(y=[" " * (row % 2) + f"{y}\t" for row, y in enumerate(frame.y)]).to_csv(
        "spaced.csv", index=False
    )
    files = set()
    for name in ("clean.csv", "spaced.csv"):
        succeed(*TRAIN, name)
        files.add((tmp_path / "model.forest").read_bytes())
    assert len(files) == 1


def write_table_of_features():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"person": np.repeat(list("abcde"), 800), "y": np.repeat([0, 1] * 5, 400)})
    frame["ax"] = (random.normal(size=4000) * (100 + 300 * frame.y)).astype(int)
    frame.to_csv("samples.csv", index=False)
    window = "--channels=ax", "--length=16", "--step=8", "--target=y", "--group=person"
    succeed("features", "samples.csv", *window, "--out=table.csv")


def test_a_table_of_features_trains_as_it_is_and_carries_its_window():
    write_table_of_features()
    for options in ([], ["--group=person"]):
        assert "Window: " in succeed(*TRAIN, "table.csv*", *options)
        forest = flashforest.load("model.forest")
        assert (forest.window.length, forest.window.step, forest.categories) == (16, 8, ())
    assert "this is an input" in refusal(*TRAIN, "table.csv", "--out=table.csv.window.json")


def test_a_table_that_has_lost_its_window_gets_the_cure():
    write_table_of_features()
    shutil.copy("table.csv", "copy.csv")
    assert "copy the table's .window.json file beside it" in succeed(*TRAIN, "copy.csv")
    assert flashforest.load("model.forest").window is None
    assert "Window" not in succeed(*TRAIN, "samples.csv")


def test_features_neither_replaces_a_recording_nor_reads_one_twice():
    write_table_of_features()
    shutil.copy("samples.csv", "other.csv")
    features = "features", "--channels=ax", "--length=16"
    assert "this is a recording" in refusal(*features, "--out", "other.csv", "samples.csv")
    assert "given 2 times" in refusal(*features, "samples.csv", "s*.csv", "--out=table.csv")
