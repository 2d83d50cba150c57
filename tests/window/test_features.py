"""`flashforest features`, and the window that it passes on."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from flashforest import FlashforestError
from flashforest.forest.window import Window
from flashforest.window.sidecar import carried_by
from support import cli

USUAL = ("--channels", "x,y", "--length", 4, "--step", 2, "--statistics", "min,max")


def log(file="a.csv", count=20, **columns):
    table = pd.DataFrame({"x": np.arange(count), "y": -np.arange(count), **columns})
    table.to_csv(file, index=False)
    return file


def features(*words):
    cli.succeed("features", *words, "--out", "table.csv")
    return pd.read_csv("table.csv", keep_default_na=False)


def test_no_window_crosses_a_file_a_label_a_group_or_a_gap(project):
    labels = ["walk"] * 7 + ["none"] * 9 + [""] * 4
    log("a.csv", label=labels, person=[1] * 12 + [2] * 8)
    log("b.csv", 11, y=[0, 0, 0, 0, 0, None, 0, 0, 0, 0, 0], label="none", person=2)
    table = features("a.csv", "b.csv", *USUAL, "--target", "label", "--group", "person")
    assert list(table) == ["x_min", "x_max", "y_min", "y_max", "label", "person"]
    assert table[["x_min", "x_max", "label", "person"]].values.tolist() == [
        [0, 3, "walk", 1],
        [2, 5, "walk", 1],
        [7, 10, "none", 1],
        [12, 15, "none", 2],
        [0, 3, "none", 2],
        [6, 9, "none", 2],
    ]
    printed = cli.succeed("features", "a.csv", "b.csv", *USUAL, "--target", "label", "--out", "t")
    assert "Left out 5 rows with an empty cell" in printed
    carried = carried_by([Path("table.csv")])
    assert (carried.window, carried.others) == (Window(("x", "y"), 4, 2), ("label", "person"))


@pytest.mark.parametrize(("length", "step"), [(100, 30), (50, 170), (9000, 4000)])
def test_a_long_recording_gives_numpys_features(project, length, step):
    x = np.random.default_rng(0).integers(-32768, 32768, 30_000)
    log(count=len(x), x=x, speed=np.arange(len(x)) / 8)
    window = ("--channels", "x", "--length", length, "--step", step)
    table = features("a.csv", *window, "--scale", 0.001, "--average", "speed")
    windows = np.lib.stride_tricks.sliding_window_view(x * 0.001, length)[::step]
    assert np.array_equal(table.x_std.astype("f4"), windows.std(axis=1).astype("f4"))
    assert np.array_equal(table.speed, (np.arange(len(table)) * step + (length - 1) / 2) / 8)


def test_memory_does_not_grow_with_the_recording(project):
    peaks = []
    for count in (30_000, 30_000, 150_000):
        log(count=count, x=np.arange(count) % 999, y=1000)
        tracemalloc.start()
        cli.succeed("features", "a.csv", "--channels", "x,y", "--length", 100, "--out", "t.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_counts_and_the_models_units_give_one_table(project):
    counts = np.arange(20) * 1500
    in_counts = features(log(x=counts, y=counts), *USUAL, "--scale", "0.001,0.5")
    in_units = features(log(x=counts * 0.001, y=counts * 0.5), *USUAL, "--scale", "0.001,0.5")
    assert in_counts.equals(in_units)
    assert in_units.x_max[0] == 4.5


def test_a_spreadsheets_file_gives_the_same_table(project):
    clean = features(log(x=np.arange(20) / 4), *USUAL, "--scale", 0.25)
    text = Path("a.csv").read_text().replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    Path("a.csv").write_bytes(f"\ufeffRun 4\r\n\r\n{text.upper()}".encode())
    assert features("a.csv", *USUAL, "--scale", 0.25).equals(clean)


@pytest.mark.parametrize(
    ("columns", "words", "message"),
    [
        ({}, ("--scale", 0.5), "add --units counts or --units model"),
        ({"x": 0.5}, (), "a.csv:2: column 'x': 0.5 does not fit input: int16"),
        ({"x": 40.5}, ("--scale", 0.001), "which is 40500 counts"),
        ({}, ("--input", "float32"), "samples of int8, uint8, int16, uint16"),
        ({}, ("--length", 20_000), "from 1 to 16,384"),
        ({}, ("--length", 21), "no 21 complete rows follow each other"),
        ({"t": np.arange(20)}, ("--target", "t"), "for a number that varies, use --average"),
        ({}, ("--target", "x"), "two parts"),
        ({}, ("--statistics", "median"), "the statistics are mean, std"),
        ({}, ("--channels", "z"), "no column is named 'z'"),
        ({}, ("--scale", "1,2,3"), "3 scales for 2 channels"),
        ({}, ("--scale", "nan"), "a scale is a number from"),
        ({}, ("--out", "a.csv"), "this is an input"),
    ],
)
def test_bad_input_gets_one_message_and_nothing_is_lost(project, columns, words, message):
    log(**columns)
    Path("table.csv").write_text("earlier")
    before = project.content(".")
    assert message in cli.refusal("features", "a.csv", "--out", "table.csv", *USUAL, *words)
    assert project.content(".") == before


def test_tables_in_different_units_do_not_mix(project):
    cli.succeed("features", log(), *USUAL, "--out", "counts.csv")
    cli.succeed("features", log(), *USUAL, "--scale", 1e-4, "--out", "scaled.csv")
    with pytest.raises(FlashforestError, match=r"scaled by 0.0001, but .* unscaled"):
        carried_by([Path("counts.csv"), Path("scaled.csv")])
    Path("counts.csv.window.json").write_text("[")
    with pytest.raises(FlashforestError, match="it is damaged"):
        carried_by([Path("counts.csv")])
