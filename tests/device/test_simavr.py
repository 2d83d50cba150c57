"""Calls in simavr: answers of each shape, cycles as the instruction set manual gives them."""

import numpy as np
import pytest

from flashforest.boards import find_board
from flashforest.device import emulator, simavr
from flashforest.device.signature import Signature
from flashforest.device.toolchain import find_compiler
from flashforest.layouts.functions import Function

SOURCE = """
#include <stdint.h>
float scale = 3;
int m_predict(const float *x) { return x[0] < x[1] ? -300 : 7; }
int32_t m_classify(const float *x, float *confidence) { *confidence = scale * x[2]; return 70000; }
void slow(void) { __builtin_avr_delay_cycles(1000000); }
void endless(void) { for (;;) {} }
void pushes(void) { __asm__("push r1\\n push r1\\n pop r0\\n pop r0"); }
"""
ROOTS = ["m_predict", "m_classify", "slow", "endless", "pushes"]


@pytest.fixture(scope="module", params=["atmega328p", "atmega2560"])
def linked(request, tmp_path_factory):
    folder, board = tmp_path_factory.mktemp("avr"), find_board(request.param)
    (folder / "f.c").write_text(SOURCE)
    return find_compiler(board).build(folder, ROOTS, folder), board


def test_more_rows_than_flash_holds_give_each_shape_of_answer(linked):
    image, board = linked
    rows = np.random.default_rng(0).normal(size=(300, 250)).astype(np.float32)
    predict = Function("predict", "m", "", "int")
    classify = Function("classify", "m", "", "int32_t", 1)
    classes = emulator.results(image.path, board, predict, rows)
    assert np.array_equal(classes, np.where(rows[:, 0] < rows[:, 1], -300, 7))
    both = emulator.results(image.path, board, classify, rows)
    assert np.array_equal(both, np.column_stack([np.full(300, 70000), np.float32(3) * rows[:, 2]]))


def test_cycles_and_stack_are_the_manuals(linked):
    image, board = linked
    rows, address_bytes = np.zeros((2, 1), np.int16), 3 if board.name == "atmega2560" else 2
    run = emulator.measure(image.path, board, "pushes", rows)
    assert (run.cycles.tolist(), run.stack) == ([10 + address_bytes] * 2, 2 + address_bytes)
    run = emulator.measure(image.path, board, "slow", rows)
    assert run.cycles.tolist() == [1_000_002 + address_bytes] * 2


def test_a_runaway_is_stopped(linked):
    image, board = linked
    with pytest.raises(simavr.Unfinished, match="ran out of time"):
        simavr.call_rows(image, Signature.of("endless", board), np.zeros((1, 1), np.int16), 0.2)


def test_a_switch_just_above_128_kib_reaches_its_cases(tmp_path):
    cases = "".join(f"case {n}: return sink + {n * n}; " for n in range(12))
    (tmp_path / "f.c").write_text(
        'void filler(void) { __asm__(".space 0x1FC00"); } volatile int sink;'
        f"int f(const int *x) {{ switch (*x) {{ {cases} }} return 0; }}"
    )
    board = find_board("atmega2560")
    image = find_compiler(board).build(tmp_path, ["f", "filler"], tmp_path)
    assert image.symbol("f").address > 0x20000
    rows = np.arange(12, dtype=np.int16)[:, None]
    assert np.array_equal(emulator.results(image.path, board, "f", rows, np.int16), rows[:, 0] ** 2)
