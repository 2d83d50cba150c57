"""What the manifest asks for, read back from the linked ELF."""

import re
from pathlib import Path

import pytest

from flashforest.boards import find_board
from flashforest.device.stack import stack_bound
from flashforest.device.toolchain import find_compiler
from flashforest.layouts import LAYOUTS

BOARDS = ("samd21", "samd51", "rp2350-arm", "rp2350-riscv")


def linked(project, board):
    project.build("--board", board)
    work = Path("work")
    work.mkdir(exist_ok=True)
    return find_compiler(find_board(board)).build(project.out, ["door_predict"], work)


def least_budgets(project, board, layout):
    """The flash and stack that a refusal says the model needs."""
    project.manifest(f"layout: {layout}", "budget: {flash: 1, stack: 0}")
    needs = re.findall(r"an estimated ([\d,]+) bytes", project.refusal("--board", board))
    return [int(need.replace(",", "")) for need in needs]


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize(("layout", "kind"), [("packed", "classifier"), ("code", "regressor")])
def test_the_least_budgets_that_build_hold_for_the_linked_code(project, layout, kind, board):
    getattr(project, kind)()
    flash, stack = least_budgets(project, board, layout)
    project.manifest(f"layout: {layout}", f"budget: {{flash: {flash}, stack: {stack}}}")
    image = linked(project, board)
    assert image.flash <= flash
    assert stack_bound(image, "door_predict", find_board(board).instruction_set) <= stack


@pytest.mark.parametrize("layout", LAYOUTS)
def test_placement_puts_the_model_where_it_says(project, layout):
    project.regressor(trees=10, leaves=30)
    least = 10 * 29 * 3  # No layout stores a node and a leaf in under three bytes.

    project.manifest(f"layout: {layout}")
    assert linked(project, "samd51").ram == 0

    project.manifest(f"layout: {layout}", "placement: ram")
    assert linked(project, "samd51").ram > least

    project.manifest(f"layout: {layout}", "placement: {section: .my_model}")
    sections = linked(project, "samd51").sections
    assert sum(len(each.data) for each in sections if each.name.startswith(".my_model")) > least
