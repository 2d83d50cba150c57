"""`flashforest train`, from files as people have them."""

import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import r2_score

import flashforest
from flashforest import limits
from flashforest.forest import Task
from flashforest.shrinking.examples import Examples
from flashforest.shrinking.shrinker import Shrinker
from flashforest.training import to_size
from flashforest.training.settings import Recipe, Resources
from flashforest.training.sources import Arrays, Files
from flashforest.training.trainer import Training
from support.cli import refusal, succeed
from support.training import SMALL_BUDGET, awkward_table, write_csv


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def words(*data, target="y"):
    # The small budget spares each test the packer.
    options = "--trees=3", "--memory=2MiB", "--out=model.forest", f"--target={target}"
    return "train", *options, *data


@pytest.fixture
def trained(tmp_path):
    def file_of(*arguments, **target):
        succeed(*words(*arguments, **target))
        return (tmp_path / "model.forest").read_bytes()

    return file_of


@pytest.mark.parametrize(
    ("values", "option", "labels", "said"),
    [
        (["b", "a"], [], ("a", "b"), "Classification into 2 classes, because the target is text"),
        (["none", "true"], [], ("none", "true"), "because the target is text"),
        (range(32), [], tuple(range(32)), "because the target has at most 32 whole values"),
        (["3.0", "-7"], [], (-7, 3), "whole values"),
        ([1, 2.5], [], (), "Regression, because the target has fractions"),
        (range(33), ["--task=regression"], (), "Regression, as asked"),
        (range(33), ["--task=classification"], tuple(range(33)), "33 classes, as asked"),
        (["1", "1.0", 2.5], ["--task=classification"], (1, 2.5), "2 classes"),
        ([1] * 3000 + ["x"], ["--task=classification"], ("1", "x"), "2 classes"),
    ],
)
def test_the_task_follows_the_target(values, option, labels, said, tmp_path):
    y = np.array(list(values) * 2, object)
    write_csv(tmp_path / "rows.csv", np.arange(len(y))[:, None], y)
    assert said in succeed(*words("rows.csv"), *option)
    forest = flashforest.load("model.forest")
    assert forest.labels == labels
    assert forest.task is (Task.CLASSIFICATION if labels else Task.REGRESSION)


def test_many_whole_values_need_the_task(tmp_path):
    write_csv(tmp_path / "rows.csv", np.zeros((33, 1)), np.arange(33))
    assert refusal(*words("rows.csv")) == (
        "rows.csv: column 'y' has more than 32 whole values, which could be classes or amounts; "
        "say which with --task classification or --task regression"
    )


def test_the_summary_has_every_figure(tmp_path):
    write_csv(tmp_path / "rows.csv", *awkward_table(0, 500, 3))
    said = succeed("train", "rows.csv", "--target=y", "--out=new/model.forest", "--trees=30")
    assert 50 < float(re.search(r"Out-of-bag score: accuracy ([\d.]+)%, on all rows", said)[1]) < 95
    read, written = re.search(r"Read ([\d.]+) KiB. Written ([\d.]+) KiB", said).groups()
    assert float(read) == round((tmp_path / "rows.csv").stat().st_size / 1024, 1)
    assert float(written) == round((tmp_path / "new/model.forest").stat().st_size / 1024, 1)
    assert re.search(r"Peak memory: [\d.]+ [MG]iB", said)
    assert re.search(r"Packed size: [\d,]+ bytes of flash.* fits .*rp2350-arm.*samd21", said)


def test_many_files_are_one_table(trained, tmp_path):
    X, y = awkward_table(1, 300, 0)
    expected = trained(write_csv(tmp_path / "all.csv", X, y))
    (tmp_path / "logs").mkdir()
    write_csv(tmp_path / "logs/a.csv", X[:100], y[:100])
    second = write_csv(tmp_path / "logs/b.csv", X[100:], y[100:])
    # As a European spreadsheet saves it, with the columns in another order.
    rows = [";".join(line.split(",")[::-1]) for line in second.read_text().splitlines()]
    second.write_bytes("\r\n".join(["\ufeffDay two", *rows]).replace(".", ",").encode())
    for data in (["logs"], ["logs/*.csv"], ["logs/a.csv", "logs/b.csv"]):
        assert trained(*data) == expected


def test_every_form_of_npy_gives_the_same_forest(trained, tmp_path):
    X, y = awkward_table(2, 3000, 4)
    table = np.column_stack([X, y])
    np.save("rows.npy", table)
    expected = trained("rows.npy", target=-1)
    assert flashforest.load("model.forest").feature_names == tuple(f"f{i}" for i in range(10))
    for other in (np.asfortranarray(table), table.astype(">f4")):
        np.save("rows.npy", other)
        assert trained("rows.npy", target=10) == expected

    labels = np.array(["a", "b", "c", "d"])[y]
    np.save(
        "rows.npy", np.rec.fromarrays([*X.T, labels], names=[*(f"x{i}" for i in range(10)), "y"])
    )
    assert trained("rows.npy") == trained(write_csv(tmp_path / "rows.csv", X, labels))


def test_a_column_of_text_can_be_left_out(tmp_path):
    (tmp_path / "rows.csv").write_text("time,x,y\n12:00,1,a\n12:01,2,b\n")
    assert refusal(*words("rows.csv")) == (
        "rows.csv:2: column 'time': '12:00' is not a number; "
        "mend the cell, remove a row of units, or leave the column out with --ignore"
    )
    succeed(*words("rows.csv"), "--ignore=time")
    assert flashforest.load("model.forest").feature_names == ("x",)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,oops,0", "b.csv:5002: column 'x1': 'oops' is not a number"),
        ("1e39,1,0", "b.csv:5002: column 'x0': 1e+39 is beyond the range of float32"),
        ("1,-inf,0", "b.csv:5002: column 'x1': -inf is beyond the range of float32"),
        ("1,2,", "b.csv:5002: column 'y': the target is missing"),
        ("1,2,O", "b.csv:5002: column 'y': 'O' is not a number; if it is a label, add --task"),
        ("1,2", "b.csv:5002: this row has 2 cells and the header has 3"),
    ],
)
def test_a_bad_cell_is_named_and_the_last_model_stays(row, message, trained, tmp_path):
    good = "x0,x1,y\n" + "1,2,0\n3,4,1\n" * 2500
    (tmp_path / "a.csv").write_text(good)
    (tmp_path / "b.csv").write_text(f"{good}{row}\n5,6,1\n")
    before = trained("a.csv")
    assert refusal(*words("a.csv", "b.csv")).startswith(message)
    assert (tmp_path / "model.forest").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv: there is no such file"),
        (["rows.csv", "rows.npy"], "give either CSV files or .npy files, not both"),
        (["rows.csv", "wider.csv"], "wider.csv: column 'z' is not in rows.csv"),
        (["rows.csv", "--target=yy"], "rows.csv: no column is named 'yy'"),
        (["rows.csv", "--ignore=x"], "rows.csv: it has 0 columns of features"),
        (["rows.csv", "--out=rows.csv"], "rows.csv: this is an input"),
        (["rows.csv", "--out=."], ".: this is not a plain file"),
        (["rows.csv", "--out=rows.csv/m.forest"], "rows.csv: cannot write there"),
        (["rows.csv", "--memory=much"], "--memory: 'much' is not a size"),
        (["rows.csv", "--trees=0"], "the number of trees cannot be 0"),
        (["rows.csv", "--jobs=0"], "the number of jobs cannot be 0"),
        (["rows.csv", "--max-features=2"], "the features tried at a split cannot be 2"),
        (["rows.csv", "--flash=100"], "nothing fits in 100 bytes of flash"),
        (["rows.npy"], "rows.npy: there is no column 'y'; give a number from 0 to 1"),
        (["rows.npy", "--target=1"], "rows.npy: row 1, column 1: the target is missing"),
        (["cut.npy"], "cut.npy: this is not a whole .npy of numbers"),
        (["pickled.npy"], "pickled.npy: this is not a whole .npy of numbers"),
    ],
)
def test_a_mistake_gets_one_message(arguments, message, tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\n1,a\n2,b\n")
    (tmp_path / "wider.csv").write_text("x,y,z\n1,a,3\n")
    np.save("rows.npy", [[1, 2], [3, np.nan]])
    np.save("pickled.npy", np.array([[{}, 1]]))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "rows.npy").read_bytes()[:-3])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert refusal(*words(), *arguments).startswith(message)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("change", [lambda t: t[:-1], lambda t: np.vstack([t, t]), np.negative])
def test_data_that_change_between_the_passes_are_refused(change, monkeypatch):
    table = np.arange(200_000).reshape(-1, 2) % 7
    np.save("rows.npy", table)
    read = Files.chunks

    def read_then_change(self, memory):
        yield from read(self, memory)
        np.save("rows.npy", change(table))

    monkeypatch.setattr(Files, "chunks", read_then_change)
    assert "the data changed while it was being read" in refusal(*words("rows.npy", target=1))


def test_a_forest_that_could_not_be_loaded_is_not_written(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_NODES", 300)
    write_csv(tmp_path / "rows.csv", *awkward_table(0, 400, 0))
    assert "make it smaller with --flash" in refusal(*words("rows.csv"))
    assert not (tmp_path / "model.forest").exists()


@pytest.mark.parametrize("classes", [0, 3])
def test_flash_gives_the_model_that_shrink_does(classes, tmp_path):
    X, y = awkward_table(3, 100, classes)
    write_csv(tmp_path / "rows.csv", X, y)
    write_csv(tmp_path / "test.csv", *awkward_table(3, 300, classes))
    succeed(*words("rows.csv"), "--trees=1", "--max-depth=1")
    outline = flashforest.load("model.forest")
    said = succeed(*words("rows.csv"), "--flash=1KiB", "--test=test.csv")
    ours, (X_test, y_test) = flashforest.load("model.forest"), awkward_table(3, 300, classes)
    answers = ours.predict(X_test)
    score = f"{(answers == y_test).mean():.2%}" if classes else f"{r2_score(y_test, answers):.4f}"
    assert f" {score}, on the 300 rows of test.csv" in said

    leaf = replace(outline, roots=np.array([~0]), feature=outline.feature[:0])
    examples = Examples(X, y if classes else y[:, None])
    assert np.array_equal(Shrinker(leaf, examples).within(1024).scores(X), ours.scores(X))
    (tmp_path / "forest.yml").write_text("version: 1\nmodels: {m: {source: model.forest}}\n")
    built = succeed("build", "--board=samd21", "--out=generated")
    assert int(re.search(r"([\d,]+) bytes", built)[1].replace(",", "")) <= 1024


def test_flash_samples_the_same_rows_under_any_budget_and_keeps_a_rare_class(monkeypatch):
    monkeypatch.setattr(to_size, "most_rows", lambda features: 2000)
    X = np.arange(60_000)[:, None]
    y = (X[:, 0] % 1000 == 0) * 1
    samples = []
    for memory in (None, SMALL_BUDGET):
        training = Training(Arrays(X, y, None), None, Recipe(), Resources(memory))
        samples.append(to_size.shrinker_for(training, 4096, 0, None).examples)
    assert np.array_equal(samples[0].X, samples[1].X)
    assert (samples[0].truth.sum(), samples[0].X.max() > 59_000) == (60, True)
    assert 1700 < len(samples[0]) <= 2000
    assert np.bincount(samples[0].truth, samples[0].weights) == pytest.approx([59_940, 60], rel=0.1)


def test_flash_refuses_a_small_budget_before_it_learns(monkeypatch):
    monkeypatch.delattr(Shrinker, "__init__")
    np.save("rows.npy", np.random.default_rng(0).integers(0, 20, (5000, 30)))
    assert "the least that would do" in refusal(*words("rows.npy", target=-1), "--flash=4KiB")
