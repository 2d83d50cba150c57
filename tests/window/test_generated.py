"""The generated C gives the float32 of the Python side, for whole windows and for streams."""

import re
from dataclasses import replace

import numpy as np
import pytest

from flashforest.building.generation import write_folder
from flashforest.device import emulator, trial
from flashforest.device.cycle_bound import cycle_bound
from flashforest.device.notes import LISTING_FLAG
from flashforest.device.stack import stack_bound
from flashforest.device.toolchain import find_compiler
from flashforest.forest import Link, Task
from flashforest.forest.window import MAX_LENGTH, Window
from flashforest.layouts.functions import functions_of
from flashforest.layouts.window import FrontEnd
from flashforest.layouts.window.keys import Ranking
from flashforest.layouts.window.stream import stream_symbols
from flashforest.layouts.window.stream_trial import streamed
from flashforest.window import spectrum
from flashforest.window.statistics import BASIC, feature_names
from flashforest.window.values import as_features
from support.host import SANITIZERS, WARNINGS, run, sources

from .cases import CASES, RUNNING, XYZ, random_windows, request_for, ruler

STRICT = ("-std=c99", *WARNINGS)
LONGEST = {
    "longest": (Window(("x",), MAX_LENGTH, 9000), feature_names("x", RUNNING)),
    "longest-unsigned": (
        Window(tuple("wxyz"), MAX_LENGTH, MAX_LENGTH, "uint16"),
        feature_names(["x", "magnitude_w_x_y_z"], [*RUNNING, "mean_crossings"]),
    ),
    "longest-band": (
        Window(tuple("wxyz"), spectrum.MAX_LENGTH, 4000, "uint16"),
        ["magnitude_w_x_y_z_power_bins_1_2048", "x_power_bins_2048_2048"],
    ),
}


def built(case, board, folder, count=12, layout="packed"):
    """The request, its windows, the answers for them, and the layout's figures."""
    window, names = (CASES | LONGEST)[case]
    windows = random_windows(window, count)
    forest = ruler(window, names, windows)
    request = request_for(forest, board, calls=("predict", "push"))
    generated = write_folder(request, layout, folder)
    return request, windows, forest.predict(as_features(forest, windows)), generated


@pytest.mark.parametrize("case", [*CASES, *LONGEST])
def test_windows_and_streams_are_exact_and_never_overflow(case, tmp_path, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    layout = "code" if case in ("unsigned", "odd") else "packed"
    count = 5 if case in LONGEST else 12
    request, windows, wanted, _ = built(case, "generic", tmp_path / "out", count, layout)
    compiler = find_compiler(request.board, level="-O0", extra=(*WARNINGS, *SANITIZERS))
    prepared = trial.prepare(
        compiler, request, tmp_path / "out", windows, tmp_path, 0, streamed(request)
    )
    [result] = trial.execute(request.board, [prepared])
    assert result.answers, result.failure
    for got in (result.answers.predict, result.extra["streamed_predict"]):
        assert np.array_equal(np.rint(got), wanted)


@pytest.mark.parametrize(
    ("case", "board"),
    [
        *((case, board) for case in list(CASES)[:7] for board in ("samd21", "samd51")),
        ("usual", "rp2350-riscv"),
        ("kept", "rv32imc"),
        ("one-channel", "cortex-m3"),
        ("usual", "atmega2560"),
        ("kept", "atmega2560"),
    ],
)
def test_each_core_is_exact_within_its_estimates_and_bounds(case, board, tmp_path):
    request, windows, wanted, generated = built(case, board, tmp_path / "out")
    board, predict = request.board, functions_of(request)[0]
    compiler = find_compiler(board, extra=(*STRICT, LISTING_FLAG))
    objects = compiler.compile(tmp_path / "out", tmp_path)
    image = compiler.link(objects, [predict.symbol], tmp_path / "predict.elf")
    measured = emulator.measure(image.path, board, predict, windows)
    assert np.array_equal(np.rint(measured.results), wanted)
    assert image.ram == 0
    inner = compiler.link(objects, ["door_forest_predict"], tmp_path / "inner.elf")
    roots = [predict.symbol, *stream_symbols([predict])]
    streaming = compiler.link(objects, roots, tmp_path / "stream.elf")
    whole_only = FrontEnd(replace(request, calls=("predict",)), Ranking.ALL).flash
    assert image.flash - inner.flash <= sum(whole_only.values())
    assert streaming.flash - inner.flash <= generated.flash["cuts"] + generated.flash["statistics"]
    for root in roots:
        assert stack_bound(streaming, root, board.instruction_set) <= generated.stack
    assert measured.stack <= stack_bound(image, predict.symbol, board.instruction_set)
    assert measured.stack <= generated.stack
    if board.name.startswith(("samd", "rp")):
        assert measured.cycles.max() <= cycle_bound(image, predict.symbol, board)
        tested = compiler.link(objects, ["door_self_test"], tmp_path / "test.elf")
        assert emulator.results(tested.path, board, "door_self_test", windows[:1]) == [0]


def test_clipped_windows_are_exact_in_renode(tmp_path):
    """Its dual multiply-accumulate overflows where the chip's does not."""
    window = Window(("x", "y"), 28, 12)
    windows = random_windows(window, 8)
    forest = ruler(window, ["x_std", "x_min", "y_rms"], windows)
    request = request_for(forest, "samd51")
    write_folder(request, "packed", tmp_path / "out")
    compiler, extra = find_compiler(request.board), streamed(request)
    prepared = trial.prepare(compiler, request, tmp_path / "out", windows, tmp_path, 0, extra)
    [result] = trial.execute(request.board, [prepared])
    for got in (result.answers.predict, result.extra["streamed_predict"]):
        assert np.array_equal(np.rint(got), forest.predict(as_features(forest, windows)))


@pytest.mark.parametrize("board", ["samd21", "samd51"])
@pytest.mark.parametrize(
    ("program", "flag"), [("clang", "-O2"), (None, "-O0"), (None, "-DFLASHFOREST_NO_ASSEMBLY")]
)
def test_other_compilers_and_plain_c_agree(board, program, flag, tmp_path):
    request, windows, wanted, _ = built("usual", board, tmp_path / "out", count=5)
    predict = functions_of(request)[0]
    compiler = find_compiler(request.board, program, extra=(*STRICT, flag))
    image = compiler.build(tmp_path / "out", [predict.symbol], tmp_path)
    assert np.array_equal(
        np.rint(emulator.results(image.path, request.board, predict, windows)), wanted
    )
    if "NO_ASSEMBLY" in flag:
        source = run(*compiler.compile_command, "-E", "-P", tmp_path / "out" / "door-sums.c")
        assert b"__asm__" not in source


def test_a_classifier_of_the_basic_statistics_links_no_float_routine(tmp_path):
    window = Window(XYZ, 128, 64, scales=(0.001,) * 3)
    counting = ruler(window, feature_names(XYZ, BASIC), random_windows(window, 4))
    votes = np.eye(2)[np.arange(len(counting.leaves)) % 2]
    forest = replace(
        counting,
        task=Task.CLASSIFICATION,
        link=Link.IDENTITY,
        labels=(0, 1),
        leaves=votes,
        base=np.zeros(2),
        divisor=float(len(counting.roots)),
    )
    request = request_for(forest, "samd21")
    write_folder(request, "packed", tmp_path / "out")
    roots = ["door_predict", "door_push", "door_push_block", "door_stream_predict"]
    image = find_compiler(request.board).build(tmp_path / "out", roots, tmp_path)
    symbols = run("arm-none-eabi-nm", image.path).decode()
    assert "door_keys_of" in symbols
    assert not re.search(r"__aeabi_(c?[fd]|u?[il]2[fd])|sqrt|mem(cpy|set)", symbols)


def test_only_what_the_trees_read_is_kept(tmp_path):
    window = Window(XYZ, 1000, 500)
    forest = ruler(window, ["y_max"], random_windows(window, 4))
    names = ("y_max", "x_std", "z_power_bins_1_9")
    write_folder(request_for(replace(forest, feature_names=names)), "packed", tmp_path)
    header = (tmp_path / "door-stream.h").read_text()
    assert re.findall(r"^    u?int\d+_t (\w+);$", header, re.M) == ["greatest"]
    assert "    int16_t batch[96];" in header
    assert int(re.search(r"DOOR_STREAM_BYTES (\d+)", header)[1]) <= 232


MIXED_PUSHES = """
#include <stdlib.h>
#include <string.h>
#include "door.h"

enum { COUNT = 3000 };
static int16_t samples[COUNT][DOOR_NUM_CHANNELS];
static door_stream stream;

int main(void)
{
    int (*volatile not_inlined)(door_stream *, const int16_t *) = door_push;
    int done = 0, wrong = 0;
    for (int i = 0; i < COUNT * DOOR_NUM_CHANNELS; i++) {
        samples[i / DOOR_NUM_CHANNELS][i % DOOR_NUM_CHANNELS] = (int16_t)(rand() % 9000 - 4500);
    }
    while (done < COUNT - 50) {
        const int16_t *next = samples[done];
        const size_t asked = (size_t)(rand() % 50);
        size_t count = asked;
        const int as_block = done > COUNT / 3 && rand() % 20 == 0;
        const int ended = as_block ? door_push_block(&stream, &next, &count)
                          : done % 2 ? door_push(&stream, next) : not_inlined(&stream, next);
        const int taken = as_block ? (int)(asked - count) : 1;
        const int start = (done += taken) - DOOR_WINDOW_LENGTH;
        wrong |= ended != (taken && start >= 0 && start % DOOR_WINDOW_STEP == 0);
        if (ended) {
            float whole[DOOR_NUM_OUTPUTS], streamed[DOOR_NUM_OUTPUTS];
            door_predict(samples[start], whole);
            door_stream_predict(&stream, streamed);
            wrong |= memcmp(whole, streamed, sizeof whole) != 0;
        }
    }
    return wrong;
}
"""


@pytest.mark.parametrize(("length", "step"), [(200, 100), (90, 37), (40, 75), (32, 8)])
def test_single_pushes_and_blocks_mix_in_any_order(length, step, tmp_path):
    window = Window(XYZ, length, step)
    noise = np.random.default_rng(0).integers(-4500, 4500, (20, window.size), np.int16)
    forest = ruler(window, ["x_mean", "x_std", "z_mean_abs_diff", "z_min"], noise)
    write_folder(request_for(forest), "packed", tmp_path)
    assert "door_add_batch" in (tmp_path / "door-stream.h").read_text()
    (tmp_path / "main.c").write_text(MIXED_PUSHES)
    run("gcc", *STRICT, *SANITIZERS, *sources(tmp_path), "-o", tmp_path / "main")
    run(tmp_path / "main")
    run("g++", "-xc++", "-fsyntax-only", *WARNINGS, "-Wold-style-cast", tmp_path / "door.h")


@pytest.mark.parametrize("case", ["usual", "unsigned", "bytes", "kept"])
def test_cppcheck_finds_nothing(case, tmp_path):
    built(case, "samd21", tmp_path, count=3)
    own = [tmp_path / f"door-{part}.c" for part in ("sums", "window", "stream", "self-test")]
    checks = "--enable=warning,style,performance,portability"
    run(
        "cppcheck", checks, "--std=c99", "--error-exitcode=1", "-q", "-U__GNUC__", "-U__AVR__", *own
    )
