"""What a layout says of itself besides its answers: sizes, bounds and budgets."""

from dataclasses import replace

import numpy as np
import pytest

from flashforest.device import emulator
from flashforest.layouts import generate
from layouts.cases import request_and_rows
from layouts.checks import check_on_core

both_layouts = pytest.mark.parametrize("layout", ["packed", "code"])


def size(generated):
    return sum(generated.flash.values())


@both_layouts
def test_a_larger_flash_budget_is_spent_on_speed(layout, tmp_path):
    request, _ = request_and_rows("regression, NaN always right", "samd51", seed=1)
    least = size(generate(layout, replace(request, flash_budget=1)))
    cycles = []
    for budget in (least, least * 3 // 2):
        folder = tmp_path / str(budget)
        budgeted = replace(request, flash_budget=budget)
        generated, image = check_on_core(budgeted, layout, request.rows, folder)
        assert image.flash <= size(generated) <= budget
        run = emulator.measure(image.path, request.board, "model_predict", request.rows, np.float32)
        cycles.append(run.cycles.mean())
    assert cycles[1] < 0.97 * cycles[0]


@pytest.mark.parametrize(
    ("layout", "case"), [("packed", "hard votes by keys"), ("code", "hard votes")]
)
def test_a_stack_budget_picks_a_form_that_fits(layout, case, tmp_path):
    request, rows = request_and_rows(case, "samd21")
    budget = generate(layout, request).stack - 16
    generated, _ = check_on_core(replace(request, stack_budget=budget), layout, rows, tmp_path)
    assert generated.stack <= budget


@pytest.mark.parametrize(("ram_size", "in_ram"), [(2**20, True), (6000, False)])
def test_predict_proba_of_code_is_left_in_flash_where_ram_is_short(ram_size, in_ram):
    request, _ = request_and_rows("in RAM", "samd21")
    files = generate(
        "code", replace(request, board=replace(request.board, ram_size=ram_size))
    ).files
    assert ".section .data" in files["model-predict-walk.S"]
    assert (".section .data" in files["model-predict_proba-walk.S"]) == in_ram


@both_layouts
def test_a_tolerance_shrinks_the_model(layout):
    request, _ = request_and_rows("regression with a tolerance", "samd51")
    loose, exact = (size(generate(layout, replace(request, tolerance=t))) for t in (0.5, 0))
    assert loose < 0.9 * exact


@both_layouts
@pytest.mark.parametrize("case", ["int8", "int16", "uint16"])
def test_a_classifier_of_integers_links_no_floating_point(layout, case, tmp_path):
    request, rows = request_and_rows(case, "samd21")
    _, image = check_on_core(request, layout, rows[:5], tmp_path)
    assert image.flash_by_kind["library"] == 0


def test_no_row_of_code_makes_more_tests_than_the_bound(tmp_path):
    request, rows = request_and_rows("regression, NaN always right", "rp2350-riscv")
    generated, image = check_on_core(request, "code", rows, tmp_path)
    walk = image.symbol("model_predict_walk")
    code = next(section for section in image.sections if section.holds(walk.address))
    made = []
    for row in rows[::40]:
        run = emulator.measure(image.path, request.board, "model_predict", row[None], np.float32)
        inside = {a: n for a, (n, _) in run.profile.items() if 0 <= a - walk.address < walk.size}
        # Every test is one full-width conditional branch.
        made.append(sum(n for a, n in inside.items() if code.data[a - code.address] & 0x7F == 0x63))
    assert generated.most_nodes_visited / 3 < max(made) <= generated.most_nodes_visited


@both_layouts
def test_the_same_request_gives_the_same_files(layout):
    first, second = (request_and_rows("soft votes", "samd51", seed=1)[0] for _ in range(2))
    assert generate(layout, first).files == generate(layout, second).files
