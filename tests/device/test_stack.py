"""The stack bound that `report` and `verify` print, on code that is harder than a forest's."""

import numpy as np
import pytest

from flashforest.boards import find_board
from flashforest.device.emulator import measure
from flashforest.device.program import Unbounded
from flashforest.device.stack import stack_bound
from flashforest.device.toolchain import find_compiler
from verifying.projects import BOARDS

BOARDS = (*BOARDS, "atmega328p", "atmega2560")

SOURCE = """
#define FRAME(name, words) \\
    __attribute__((noinline)) int name(int x) \\
    { volatile int a[words]; a[0] = x; a[words - 1] = x; return a[x & 1]; }
FRAME(small, 2) FRAME(medium, 70) FRAME(large, 900) FRAME(page, 128) FRAME(pages, 256)

int cases(const int *x)
{
    switch (*x) {
    case 0: return 11;
    case 1: return small(*x) + 1;
    case 2: return medium(*x) * 3;
    case 3: return large(*x) - 7;
    case 4: return small(*x) ^ medium(*x);
    case 5: return small(4);
    default: return 0;
    }
}
int paged(const int *x) { return *x & 1 ? page(*x) + 1 : pages(*x) + 2; }
int tail(const int *x) { return *x ? medium(*x) : small(*x); }
int library(const int *x) { return (int)((double)*x / 3.1 + (float)*x * 1e-40f); }
int (*const table[])(int) = {small, large};
int pointer(const int *x) { return table[*x & 1](*x) + 1; }
int recursive(const int *x) { int y = *x - 1; return y < 0 ? 1 : recursive(&y) + recursive(&y); }
int sized(const int *x) { volatile char a[*x + 1]; a[0] = 1; return a[0]; }
"""
ROWS = np.arange(7, dtype=np.int32)[:, None]


@pytest.mark.parametrize("level", ["-O0", "-Os"])
@pytest.mark.parametrize("board", [*map(find_board, BOARDS)], ids=BOARDS)
def test_the_bound_is_the_deepest_path_or_a_refusal(board, level, tmp_path):
    (tmp_path / "hard.c").write_text(SOURCE)
    compiler = find_compiler(board, level=level)
    objects = compiler.compile(tmp_path, tmp_path)

    def linked(function):
        return compiler.link(objects, [function], tmp_path / f"{function}.elf")

    # The rows take every path of the first four, but not of the library's routines.
    for function, slack in (
        ("cases", 0),
        ("paged", 0),
        ("tail", 0),
        ("pointer", 0),
        ("library", 64),
    ):
        image = linked(function)
        seen = measure(image.path, board, function, ROWS.astype(f"int{board.int_bits}")).stack
        assert seen <= stack_bound(image, function, board.instruction_set) <= seen + slack, function
    for function, cause in (("recursive", "calls itself"), ("sized", "a size that it works out")):
        with pytest.raises(Unbounded, match=cause):
            stack_bound(linked(function), function, board.instruction_set)
