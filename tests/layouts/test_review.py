"""What a firmware review asks of every layout's C."""

import re
from dataclasses import replace

import pytest

from flashforest.building.generation import write_folder
from flashforest.device.toolchain import find_compiler
from flashforest.layouts import LAYOUTS
from layouts.cases import request_and_rows
from layouts.checks import check_on_core
from support.host import run, sources

_CASES = [
    *((layout, "soft votes") for layout in LAYOUTS),
    *((layout, "regression, several fronts") for layout in LAYOUTS),
    ("packed", "few bits, seven classes"),
]
_LEFTOVER = re.compile(r"(<<|>>|[-+]) 0u?\b(?![.x])|\* 1u?\b(?!\.)")


@pytest.mark.parametrize(("layout", "case"), _CASES)
def test_cppcheck_finds_nothing_and_no_operation_is_idle(layout, case, tmp_path):
    request, _ = request_and_rows(case, "samd21", row_count=1)
    request = replace(request, updatable=layout == "packed" and "few" in case)
    generated = write_folder(request, layout, tmp_path)
    run(
        *("cppcheck", "--quiet", "--error-exitcode=1", "--enable=warning,portability,performance"),
        *("--std=c99", "--platform=unix32", "-DFLASHFOREST_NO_ASSEMBLY"),
        *(tmp_path / name for name in generated.files if name.endswith(".c")),
    )
    for name, text in generated.files.items():
        assert name.endswith(".S") or not _LEFTOVER.search(text), _LEFTOVER.search(text)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("board", ["samd21", "samd51", "rp2350-riscv"])
def test_one_macro_leaves_plain_c(layout, board, tmp_path):
    request, rows = request_and_rows("soft votes", board, row_count=60)
    flags = (*request.board.flags, "-DFLASHFOREST_NO_ASSEMBLY")
    check_on_core(request, layout, rows, tmp_path, flags=flags)
    command = find_compiler(request.board, flags=flags).compile_command
    for source in sources(tmp_path / "generated"):
        text = run(*command, "-E", "-P", "-I", source.parent, source).decode()
        assert "__asm__" not in text if source.suffix == ".c" else "model_" not in text
