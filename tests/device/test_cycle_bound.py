"""The proven bound on cycles: no run exceeds it, and code that has none is refused."""

import numpy as np
import pytest

from baseline.subjects import request_for
from flashforest.boards import find_board
from flashforest.building.generation import RUNTIME, write_folder
from flashforest.device.cycle_bound import cycle_bound
from flashforest.device.emulator import measure
from flashforest.device.program import Unbounded
from flashforest.device.toolchain import find_compiler
from flashforest.exactness.probes import probe_rows
from flashforest.layouts import LAYOUTS
from flashforest.layouts.functions import functions_of
from flashforest.project.models import load_models
from integration.projects import SAMPLES

BOARDS = ("cortex-m0", "samd21", "cortex-m3", "samd51", "cortex-m7", "rp2350-arm", "rp2350-riscv")
BOARDS += ("rv32imc", "atmega328p", "atmega2560")
SOURCE = """
#include "flashforest.h"
volatile int32_t sink;
__attribute__((noinline)) void leaf(int32_t x) { if (x & 1) { sink = x; sink = x + 1; } }
void branches(const int32_t *x)
{
    if (x[0] > 2) { leaf(x[0]); sink = x[1] >> 11; } else { sink = 1; }
    if (x[1] > 5) { leaf(x[1]); leaf(x[0]); }
}
FLASHFOREST_INLINE void loops(const int32_t *x, int apart)
{
    int8_t outer = (int8_t)x[0], left = (int8_t)(x[0] * 8);
    do {
        FLASHFOREST_AT_MOST(7);
        if (apart) { sink = outer; }
        do {
            FLASHFOREST_AT_MOST(56);
            sink = left;
        } while (--left & 7);
        sink = sink + 1;
    } while (--outer);
}
void nested(const int32_t *x) { loops(x, 1); }
/* The outer note has the address of the inner loop. */
void adjacent(const int32_t *x) { loops(x, 0); }
void arithmetic(const int32_t *x)
{
    sink = (int32_t)((float)x[0] / (float)x[1] * 1e-39f * 1e30f) + INT32_MAX / x[1];
}
void unstated(const int32_t *x)
{
    FLASHFOREST_AT_MOST(1);
    do { sink = 1; } while (sink < *x);
}
void pointer(const int32_t *x) { ((void (*)(int32_t))(uintptr_t)sink)(*x); sink = 0; }
"""
ROWS = np.array([(a, b) for a in range(1, 8) for b in range(1, 8)], np.int32)


@pytest.mark.parametrize("board", [*map(find_board, BOARDS)], ids=BOARDS)
def test_the_bound_is_near_the_slowest_run_or_a_refusal(board, tmp_path):
    (tmp_path / "f.c").write_text(SOURCE)
    compiler = find_compiler(board, extra=[f"-I{RUNTIME}"]).keeping_listings()
    roots = ["branches", "nested", "adjacent", "arithmetic", "unstated", "pointer"]
    image = compiler.build(tmp_path, roots, tmp_path)
    # The rows take the longest path of the first three, but not of the library's routines.
    for function, looseness in (
        ("branches", 1.06),
        ("nested", 1.2),
        ("adjacent", 2.2),
        ("arithmetic", 60),
    ):
        slowest = measure(image.path, board, function, ROWS).cycles.max()
        assert slowest <= cycle_bound(image, function, board) <= looseness * slowest + 1, function
    for function, cause in (("unstated", "states no bound"), ("pointer", "works out")):
        with pytest.raises(Unbounded, match=cause):
            cycle_bound(image, function, board)


@pytest.mark.parametrize(
    ("subject", "board"),
    [
        ("soft-votes", "samd21"),
        ("hard-votes", "rp2350-arm"),
        ("regression", "samd51"),
        ("boosted-classes", "rp2350-riscv"),
        ("two-classes-int16", "atmega328p"),
        ("regression", "atmega2560"),
    ],
)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_run_of_a_model_exceeds_its_bound(layout, subject, board, tmp_path):
    subject = "hard-votes" if layout == "paper" and "boosted" in subject else subject
    request = request_for(subject, find_board(board))
    probes = probe_rows(request.forest, request.input, 40)
    check_bounds(request, layout, probes[:: len(probes) // 20], tmp_path)


@pytest.mark.parametrize("board", ["cortex-m0plus", "cortex-m4"])
def test_no_run_of_a_window_exceeds_its_bound(board, tmp_path):
    model = load_models(SAMPLES / "platformio" / "forest.yml", find_board(board))[0]
    check_bounds(model.request, model.layout, model.request.rows[::4], tmp_path)


def check_bounds(request, layout, rows, folder):
    board, functions = request.board, functions_of(request)
    write_folder(request, layout, folder / "source")
    compiler = find_compiler(board).keeping_listings()
    image = compiler.build(folder / "source", [each.symbol for each in functions], folder)
    for function in functions:
        slowest = measure(image.path, board, function, rows).cycles.max()
        assert slowest <= cycle_bound(image, function.symbol, board), function.kind


@pytest.mark.parametrize("board", [*map(find_board, BOARDS[-2:])], ids=BOARDS[-2:])
def test_each_case_of_an_avrs_switch_is_followed(board, tmp_path):
    cases = "".join(
        f"case {n}: __builtin_avr_delay_cycles({n % 3 + 1}); return {n * n}; " for n in range(12)
    )
    cases += "case 12: return sink + sink;"
    source = f"volatile int sink; int f(const int *x) {{ switch (*x) {{ {cases} }} return 0; }}"
    (tmp_path / "f.c").write_text(source)
    image = find_compiler(board).build(tmp_path, ["f"], tmp_path)
    assert any("tablejump" in symbol.name for symbol in image.symbols)
    slowest = measure(image.path, board, "f", np.arange(14, dtype=np.int16)[:, None]).cycles.max()
    assert slowest <= cycle_bound(image, "f", board) <= slowest + 8
