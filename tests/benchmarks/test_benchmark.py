"""The benchmark's one command, on a small forest, and its verdicts on figures made up here."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from benchmarks.__main__ import PAGE, main
from benchmarks.comparison import Cell
from benchmarks.converters import CONVERTERS, Converter, Port
from benchmarks.estimators import as_estimator
from benchmarks.generation_time import GenerationTime
from benchmarks.results import RESULTS, Result, read_results
from benchmarks.subjects import SUBJECTS, Group, Recipe, clusters, fitted
from benchmarks.targets import judge_targets
from sklearn.ensemble import RandomForestClassifier

from benchmarks import tables

PEERS = ["paper-loop", "standard-rf", "emlearn-float", "emlearn-int16", "emlearn-loadable"]


def small_subject():
    X, y = clusters(80, 6, 3)
    return fitted(RandomForestClassifier(5), (np.round(X * 100), y))


@pytest.fixture
def benchmark(tmp_path, monkeypatch):
    """Runs the command on a data file and a page of its own; gives its status and the results."""
    monkeypatch.setitem(SUBJECTS, "small", Recipe(Group.VARIED, "5 trees", small_subject))
    data = tmp_path / RESULTS.name
    data.write_text("")
    shutil.copy(PAGE, tmp_path)

    def run(*options):
        place = ["--subject", "small", "--board", "samd51", "--cache", str(tmp_path / "cache")]
        files = ["--results", str(data), "--page", str(tmp_path / PAGE.name)]
        status = main([*place, *files, *options])
        return status, next(iter(read_results(data).values()), {})

    return run


def test_peers_are_right_and_are_kept_for_a_later_run_that_rewrites_the_page(
    benchmark, tmp_path, capsys
):
    _, peers = benchmark("--converter", *PEERS, "--save")
    assert sorted(peers) == sorted(PEERS)
    # emlearn tests `<` where the model tests `<=`, and whole inputs can lie on a threshold.
    exact = [got for name, got in peers.items() if name != "emlearn-float"]
    assert {(got.differing, got.judged) for got in exact} == {(0, 20)}

    capsys.readouterr()
    _, later = benchmark("--converter", "code", "--save")
    assert capsys.readouterr().err == "measuring code on small, samd51\n"
    code = later.pop("code")
    assert later == peers
    assert (code.differing, code.level) == (0, "-Os")
    assert code.flash < code.all_flash
    text = (tmp_path / PAGE.name).read_text(encoding="utf-8")
    gain = re.search(r"\| small: 5 trees +\| +([\d.]+) \|", text)[1]
    assert float(gain) == pytest.approx(peers["emlearn-int16"].mean / code.mean, abs=0.05)
    assert "| skydive" not in text
    assert "## Which layout" in text
    assert "small" in (tmp_path / "benchmarks.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("body", ["return 0;", "does not compile"])
def test_a_layout_of_ours_that_is_wrong_or_broken_fails_the_run(benchmark, monkeypatch, body):
    def convert(subject, *_):
        return Port({"model.c": f"int model_predict(const float *x) {{ {body} }}"}, subject.rows)

    monkeypatch.setitem(CONVERTERS, "packed", Converter("`packed`", convert, ours=True))
    assert benchmark("--converter", "paper")[0] == 0
    assert benchmark("--converter", "paper", "packed")[0] == 1


def test_peers_are_shown_the_same_trees_as_a_forest_has():
    subject = small_subject()
    shown = as_estimator(subject.forest).predict_proba(subject.rows)
    assert np.array_equal(shown, subject.estimator.predict_proba(subject.rows))


def result(mean, flash, waits=0, **changes):
    warm = mean + waits
    plain = Result("-Os", mean, mean, 0, warm, warm, warm, warm, flash, 8, 1, 1, 0, flash)
    return replace(plain, **changes)


MEETS_ALL = {
    "code": result(100, 700),
    "code-no-data": result(500, 700),
    "packed": result(1000, 400),
    "paper-loop": result(1500, 800, waits=90),
    "emlearn-float": result(500, 1000),
    "emlearn-int16": result(400, 900, waits=50, differing=3),
}


@pytest.mark.parametrize(
    ("changes", "missed"),
    [
        ({}, []),
        ({"code": result(101, 700)}, ["geometric mean"]),
        ({"code": result(201, 700)}, ["speed over the fastest peer", "geometric mean"]),
        ({"code-no-data": result(500, 701)}, ["flash over emlearn"]),
        ({"code-no-data": result(500, 700, worst=501)}, ["worst row"]),
        ({"code": result(100, 700, waits=51)}, ["waits for flash over the fastest"]),
        ({"code": result(100, 700, cold=151)}, ["waits for flash over the fastest"]),
        ({"code": result(100, 700, all_flash=981)}, ["all functions"]),
        ({"packed": result(1000, 401)}, ["flash over the paper's loop"]),
        ({"packed": result(1001, 400)}, ["with an FPU"]),
        ({"packed": result(1000, 400, ram=49)}, ["RAM for regression"]),
        ({"packed": result(1000, 400, differing=1)}, ["answers that differ"]),
    ],
)
def test_each_target_is_met_on_its_bound_and_missed_beyond_it(changes, missed):
    targets = judge_targets([Cell("airfoil", "samd51", "", MEETS_ALL | changes)], [])
    titles = [target.title for target in targets if not target.met]
    assert all(words in title for words, title in zip(missed, titles, strict=True))
    assert tables.target_table(targets).count("**missed**") == len(missed)


@pytest.mark.parametrize(
    ("code", "missed"),
    [
        (result(200, 1125), []),
        (result(201, 1126), [2, 1.25]),
        (result(334, 2251), [1.2, 2, 2.5, 1.25]),
        (result(200, 1125, waits=251), [1]),
    ],
)
@pytest.mark.parametrize("subject", ["letters", "gestures"])
def test_ordinary_forests_are_judged_against_the_fastest_peer(subject, code, missed):
    targets = judge_targets([Cell(subject, "samd51", "", MEETS_ALL | {"code": code})], [])
    assert [target.bound for target in targets if not target.met] == missed


def test_only_a_correct_peer_counts_for_integer_inputs():
    targets = judge_targets([Cell("integers", "samd21", "", MEETS_ALL)], [])
    assert [target.reached for target in targets if "correct peer" in target.title] == [5]


def test_generation_is_judged_on_its_time_and_its_growth():
    times = [GenerationTime("code", "a", (1, 13), 2), GenerationTime("code", "b", (6, 7), 8)]
    misses = [target.misses for target in judge_targets([], times)]
    assert misses == [{"code, b": 0.75}, {"code, a": 13}]
