"""Layout `code` under budgets, compiler flags and small processors."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from flashforest.device import emulator
from flashforest.errors import FlashforestError
from flashforest.exactness.probes import probe_rows
from flashforest.layouts import generate, plan
from flashforest.layouts.code.planning import MOST_NODES
from flashforest.layouts.functions import functions_of
from layouts.cases import random_request, request_and_rows
from layouts.checks import assert_estimates_hold, check_on_core
from layouts.code.forms import FORMS, request_for, trained

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("model", ["pure", "boosted", "regression"])
def test_any_budget_from_the_size_of_packed_is_met_and_more_is_faster(model, tmp_path):
    cycles = []
    for share in (0, 0.5, 0.75, 1):
        request = request_for(model, "samd51", share)
        generated, image = check_on_core(request, "code", request.rows[:9], tmp_path / str(share))
        assert image.flash <= generated.size <= request.flash_budget
        run = emulator.measure(image.path, request.board, functions_of(request)[0], request.rows)
        cycles.append(run.cycles.mean())
    assert all(larger < smaller for smaller, larger in pairwise(cycles))


@pytest.mark.parametrize(
    ("seed", "board", "share", "what"),
    [
        (1009, "cortex-m23", 0.45, "a front with no tests left still needs numbers"),
        (1034, "cortex-m23", 0.6, "records store each total with its own excess"),
        (1049, "cortex-m23", 0.45, "so do those of several outputs"),
    ],
)
def test_odd_forests_with_cold_trees_are_exact(seed, board, share, what, tmp_path):
    request = random_request(seed, board)
    least, usual = (plan(layout, request).size for layout in ("packed", "code"))
    request = replace(request, flash_budget=int(least + share * (usual - least)))
    walk = plan("code", request).walk
    assert (
        walk.operands.front_needs_numbers if "front" in what else len(set(walk.records.excess)) > 1
    )
    rows = probe_rows(request.forest, request.input, 200, seed)
    assert_estimates_hold(request, *check_on_core(request, "code", rows, tmp_path))


def test_a_budget_covers_all_that_the_firmware_calls(tmp_path):
    request = request_for("boosted classes", "samd21", 1)
    request = replace(request, calls=("predict", "classify", "predict_proba"))
    generated, image = check_on_core(request, "code", request.rows, tmp_path)
    assert_estimates_hold(request, generated, image)
    assert plan("code", request).walk
    assert generated.size <= request.flash_budget


@pytest.mark.parametrize("model", ["pure", "many classes", "boosted"])
def test_the_functions_share_the_trees(model):
    request = request_for(model, "samd21")
    every = replace(request, calls=("predict", "classify", "predict_proba"))
    assert plan("code", every).size < 1.4 * plan("code", request).size


def test_a_stack_budget_takes_guards_in_place_of_copies(tmp_path):
    request = request_for("pure", "samd21")
    request = replace(request, stack_budget=plan("code", request).stack - 64)
    generated, image = check_on_core(request, "code", trained("pure")[2], tmp_path)
    assert_estimates_hold(request, generated, image)
    assert generated.stack <= request.stack_budget
    assert plan("code", request).walk.operands.guarded


def test_dear_misses_make_the_code_smaller_unless_it_runs_from_ram():
    request = request_and_rows("regression, several fronts", "rp2350-arm")[0]
    in_ram = replace(request, placement=replace(request.placement, in_ram=True))
    assert plan("code", request).size < 0.97 * plan("code", in_ram).size


def test_no_row_makes_more_tests_than_the_bound(tmp_path):
    request, rows = request_for("regression", "rp2350-riscv"), trained("regression")[2]
    generated, image = check_on_core(request, "code", rows[:1], tmp_path)
    walk = image.symbol("model_code_walk")
    code = next(section for section in image.sections if section.holds(walk.address))
    made = []
    for row in rows[::40]:
        run = emulator.measure(image.path, request.board, functions_of(request)[0], row[None])
        inside = {a: n for a, (n, _) in run.profile.items() if 0 <= a - walk.address < walk.size}
        # Every test is one full-width conditional branch.
        made.append(sum(n for a, n in inside.items() if code.data[a - code.address] & 0x7F == 0x63))
    assert generated.most_nodes_visited / 3 < max(made) <= generated.most_nodes_visited


def with_flags(request, *flags, **facts):
    board = replace(request.board, flags=(*request.board.flags, *flags), **facts)
    return replace(request, board=board)


def assembly_of(request):
    return generate("code", request).files.get("model-walk.S", "")


@pytest.mark.parametrize("board", ["samd21", "samd51"])
def test_a_reserved_register_is_left_alone(board, tmp_path):
    request = request_for("regression", board)
    assert re.search(r"\br9\b", assembly_of(request))
    request = with_flags(request, "-ffixed-r9", reserved_registers=("r9",))
    assert re.search(r"\br10\b", assembly_of(request))
    assert not re.search(r"\br9\b", assembly_of(request))
    check_on_core(request, "code", trained("regression")[2], tmp_path)


@pytest.mark.parametrize(("board", "has_assembly"), [("cortex-m23", False), ("samd51", True)])
def test_pure_code_loads_nothing_from_its_instructions(board, has_assembly, tmp_path):
    request = request_for("regression", board)
    assert ".word" in assembly_of(request)
    request = with_flags(request, "-mpure-code", execute_only=True)
    assert bool(assembly_of(request)) == has_assembly
    assert ".word" not in assembly_of(request)
    rows = trained("regression")[2]
    assert_estimates_hold(request, *check_on_core(request, "code", rows, tmp_path))


@pytest.mark.parametrize("form", ["front", "guards", "doubts", "ranks", "cold values"])
def test_avr_is_exact_with_nothing_in_ram(form, tmp_path):
    model, _, under_budget = FORMS[form]
    request = request_for(model, "atmega2560", 0.5 if under_budget else None)
    generated, image = check_on_core(request, "code", trained(model)[2][::6], tmp_path)
    assert_estimates_hold(request, generated, image)
    assert image.ram == 0


def test_too_many_nodes_are_refused_before_any_is_looked_at():
    request = request_for("pure", "generic")
    forest = replace(request.forest, feature=np.zeros(MOST_NODES + 1, np.int32))
    with pytest.raises(FlashforestError, match="at most 1,000,000 nodes, not 1,000,001"):
        plan("code", replace(request, forest=forest))
