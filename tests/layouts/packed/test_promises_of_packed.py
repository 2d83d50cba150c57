"""What `packed` promises of its size, its passes and its budgets."""

from dataclasses import replace

import numpy as np
import pytest

from flashforest.boards import find_board
from flashforest.errors import FlashforestError
from flashforest.layouts import generate, plan
from flashforest.layouts.contract import Request
from flashforest.layouts.packed.passes import PASSES
from flashforest.rewrites.passes import Passes
from layouts.cases import random_request, request_and_rows
from layouts.checks import EVERY_CALL, assert_estimates_hold, check_on_core, check_on_host
from layouts.forests import few_bits, margins, values

_CASE_OF_PASS = {
    "ranks": "regression, ranked",
    "ratios": "soft votes",
    "rows": "few bits, many tests",
    "keys": "hard votes by keys",
    "compact": "few bits, seven classes",
    "fronts": "regression, several fronts",
    "shared_walk": "one tree of one feature",
}


@pytest.mark.parametrize("name", [each.__name__ for each in PASSES])
def test_each_pass_changes_its_case_and_can_be_left_out(name, tmp_path):
    request, rows = request_and_rows(_CASE_OF_PASS[name], "generic", row_count=150)
    sizes = {}
    dumping = Passes(dump=lambda step, draft: sizes.update({step: draft.size}))
    whole = plan("packed", replace(request, passes=dumping))
    assert list(sizes) == [each.__name__ for each in PASSES]
    without = replace(request, passes=Passes().without(name))
    assert plan("packed", without).size != whole.size
    check_on_host(without, "packed", rows, tmp_path)


@pytest.mark.parametrize("case", ["regression, several fronts", "hard votes by keys", "soft votes"])
def test_a_budget_is_only_a_ceiling(case):
    request, _ = request_and_rows(case, "samd51")
    usual, least = (
        generate("packed", request),
        plan("packed", replace(request, flash_budget=1)).size,
    )
    for budget in (usual.size, 10 * usual.size):
        assert generate("packed", replace(request, flash_budget=budget)).files == usual.files
    for budget in range(least, usual.size, 1 + (usual.size - least) // 3):
        assert plan("packed", replace(request, flash_budget=budget)).size <= budget


@pytest.mark.parametrize(("make", "shape"), [(values, {"levels": 200}), (margins, {"classes": 7})])
def test_few_bits_take_three_bytes_a_split_and_no_library(make, shape, tmp_path):
    sized = {"count": 50, "splits": 18, "features": 10, "cut": 18}
    forest = few_bits(np.random.default_rng(0), make, **sized, **shape)
    request = Request("model", forest, find_board("samd21"))
    rows = np.random.default_rng(1).normal(0, 50, (50, 10)).astype(np.float32)
    generated, image = check_on_core(request, "packed", rows, tmp_path)
    splits = len(plan("packed", request).draft.trees.graph)
    assert image.flash_by_kind["library"] == 0
    assert image.flash_by_kind["code"] < 330
    assert image.flash - image.flash_by_kind["code"] < 3.1 * splits
    assert image.flash <= generated.size <= 1.05 * image.flash


@pytest.mark.parametrize("case", ["exponential link", "twenty decades", "boosted, five classes"])
def test_no_function_links_a_floating_point_routine(case, tmp_path):
    request, rows = request_and_rows(case, "samd21", row_count=60)
    _, image = check_on_core(replace(request, calls=EVERY_CALL), "packed", rows, tmp_path)
    assert image.flash_by_kind["library"] == 0


@pytest.mark.parametrize("case", ["hard votes", "soft votes", "boosted, five classes"])
def test_all_of_a_classifiers_functions_take_little_more_than_predict(case, tmp_path):
    request, rows = request_and_rows(case, "samd21", row_count=5)
    alone, together = (
        check_on_core(replace(request, calls=calls), "packed", rows, tmp_path / calls[-1])[1].flash
        for calls in (("predict",), EVERY_CALL)
    )
    assert alone < together <= 1.4 * alone


@pytest.mark.parametrize("seed", range(1000, 1012))
def test_estimates_hold_for_models_that_they_were_not_fitted_to(seed, tmp_path):
    board = ("cortex-m0", "cortex-m3", "cortex-m33", "rv32imac")[seed % 4]
    request = replace(random_request(seed, board), calls=EVERY_CALL[: None if seed % 3 else 1])
    rows = np.zeros((3, len(request.forest.feature_names)), request.input.dtype)
    assert_estimates_hold(request, *check_on_core(request, "packed", rows, tmp_path))


@pytest.mark.parametrize("case", ["hard votes", "soft votes", "regression by keys"])
def test_a_debug_build_for_cortex_m4_finds_registers_for_the_assembly(case, tmp_path):
    request, rows = request_and_rows(case, "cortex-m4", row_count=20)
    check_on_core(request, "packed", rows, tmp_path, level="-O0")


@pytest.mark.parametrize("layout", ["packed", "paper"])
def test_on_avr_a_table_that_is_too_large_is_refused_by_name(layout):
    forest = values(np.random.default_rng(0), count=12, splits=900, features=60, thresholds=900)
    with pytest.raises(FlashforestError, match="on AVR, one table may take 32,767 bytes"):
        plan(layout, Request("model", forest, find_board("atmega2560")))
