"""What a layout says of itself besides its answers: sizes, bounds and budgets."""

from dataclasses import replace

import pytest

from flashforest.layouts import generate
from layouts.cases import request_and_rows
from layouts.checks import check_on_core

both_layouts = pytest.mark.parametrize("layout", ["packed", "code"])


def size(generated):
    return sum(generated.flash.values())


def test_a_stack_budget_picks_a_form_that_fits(tmp_path):
    layout = "packed"
    request, rows = request_and_rows("hard votes by keys", "samd21")
    budget = generate(layout, request).stack - 16
    generated, _ = check_on_core(replace(request, stack_budget=budget), layout, rows, tmp_path)
    assert generated.stack <= budget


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


@both_layouts
def test_the_same_request_gives_the_same_files(layout):
    first, second = (request_and_rows("soft votes", "samd51", seed=1)[0] for _ in range(2))
    assert generate(layout, first).files == generate(layout, second).files
