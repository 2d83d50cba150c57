"""Random forests, on and beside their thresholds and with NaN, through real compilers.

The reference here is `Forest`, which the readers' tests hold to each training library.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from flashforest.layouts import LAYOUTS, plan
from layouts.cases import CASES, number_of, request_and_rows
from layouts.checks import (
    BOARDS,
    EVERY_CALL,
    assert_estimates_hold,
    assert_exact,
    check_on_core,
    check_on_host,
)
from support.host import build_on_host

_TARGETS = (*BOARDS, "generic")
_ON_EVERY_CORE = ("hard votes, ranked", "soft votes", "regression by keys", "int16, ranked")


@pytest.mark.parametrize("layout", ["packed", "code"])
@pytest.mark.parametrize("case", CASES)
def test_every_kind_of_forest_is_exact_within_its_estimates(case, layout, tmp_path):
    number = number_of(case)
    board = _TARGETS[(number + 2 * (layout == "code")) % len(_TARGETS)]
    request, rows = request_and_rows(case, board, seed=number % 2)
    if layout == "packed":
        request = replace(request, calls=EVERY_CALL[: None if number % 3 else 1])
        assert CASES[case].path <= set(+plan(layout, request).draft.parts(numbers=True))
    if board == "generic":
        compiler = ("gcc", "clang")[number // 2 % 2]
        check_on_host(request, layout, rows, tmp_path, compiler=compiler, sanitize=True)
    else:
        assert_estimates_hold(request, *check_on_core(request, layout, rows, tmp_path))


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("case", _ON_EVERY_CORE)
def test_every_layout_is_exact_on_every_core(case, layout, board, tmp_path):
    request, rows = request_and_rows(case, board, seed=100 + BOARDS.index(board))
    assert_estimates_hold(request, *check_on_core(request, layout, rows, tmp_path))


_ON_AVR = ("soft votes", "large labels", "regression, several fronts", "in RAM", "int16")
_PACKED_ON_AVR = (
    "few bits, seven classes", "few bits of int16", "boosted, large scores of three classes",
    "twenty decades", "exponential link", "hard votes behind a front", "short thresholds",
    "weighted votes", "anomalies",
)  # fmt: skip


@pytest.mark.parametrize(
    ("layout", "case"),
    [*product(["packed", "paper"], _ON_AVR), *product(["packed"], _PACKED_ON_AVR)],
)
def test_on_avr_tables_stay_in_program_memory(layout, case, tmp_path):
    request, rows = request_and_rows(case, "avr", row_count=40)
    request = replace(request, calls=EVERY_CALL)
    generated, image = check_on_core(request, layout, rows, tmp_path)
    assert_estimates_hold(request, generated, image)
    assert bool(image.ram) == request.placement.in_ram


_M4 = ("-mcpu=cortex-m4", "-mthumb")
_BUILDS = {
    "softfp": ("samd51", {"flags": (*_M4, "-mfloat-abi=softfp", "-mfpu=fpv4-sp-d16")}),
    "soft float": ("samd51", {"flags": (*_M4, "-mfloat-abi=soft")}),
    "aligned only": ("samd51", {"flags": (*_M4, "-mfloat-abi=soft", "-mno-unaligned-access")}),
    "plain rv32imac": ("rp2350-riscv", {"flags": ("-march=rv32imac", "-mabi=ilp32")}),
    "rv32im, so portable C": ("rp2350-riscv", {"flags": ("-march=rv32im", "-mabi=ilp32")}),
    "-O0 on Thumb-1": ("samd21", {"level": "-O0"}),
    "-O0 on Thumb-2": ("rp2350-arm", {"level": "-O0"}),
    "-O3": ("samd51", {"level": "-O3"}),
    **{f"Clang for {board}": (board, {"program": "clang"}) for board in BOARDS},
}


@pytest.mark.parametrize(
    ("build", "layout", "case"),
    [
        *product(_BUILDS, ["packed", "code"], ["regression, ranked"]),
        *product(
            ["-O0 on Thumb-1", "Clang for samd21", "Clang for samd51", "plain rv32imac"],
            ["packed"],
            ["soft votes", "regression", "few bits of int16"],
        ),
    ],
)
def test_other_compilers_and_flags_give_the_same_answers(build, layout, case, tmp_path):
    board, options = _BUILDS[build]
    request, rows = request_and_rows(case, board, row_count=150)
    check_on_core(request, layout, rows, tmp_path, **options)


def test_a_threshold_moved_by_one_step_is_noticed(tmp_path):
    request, rows = request_and_rows("regression", "generic")
    moved = np.nextafter(request.forest.threshold, np.float32(0))
    wrong = replace(request, forest=replace(request.forest, threshold=moved))
    model = build_on_host(wrong, "packed", tmp_path / "generated")
    with pytest.raises(AssertionError, match="mismatches"):
        assert_exact(request, rows, {"predict": model.predict(rows)})
