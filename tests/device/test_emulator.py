"""The emulator: right answers under each calling convention, and an error for each fault."""

import numpy as np
import pytest

from flashforest.boards import find_board
from flashforest.device import emulator
from flashforest.device.machine import EmulationError
from flashforest.errors import FlashforestError
from support.assembly import BOARDS, ONE_ROW, assemble, build, run_assembly

ROWS = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)
FLOAT_ABIS = [(board, "") for board in BOARDS] + [
    (board, abi) for board in BOARDS[1:3] for abi in ("hard", "softfp", "soft")
]


@pytest.mark.parametrize(("board", "abi"), FLOAT_ABIS)
def test_a_float_is_returned_under_every_convention(tmp_path, board, abi):
    source = "float scale = 3; float f(const float *x) { return scale * (x[0] < x[1] ? x[2] : 1); }"
    elf = build(tmp_path, board, "f.c", source, abi)
    call = (elf, find_board(board), "f", ROWS, np.float32)
    expected = np.float32(3) * np.where(ROWS[:, 0] < ROWS[:, 1], ROWS[:, 2], np.float32(1))
    assert np.array_equal(emulator.results(*call), expected)
    assert np.array_equal(emulator.measure(*call).results, expected)


@pytest.mark.parametrize("board", BOARDS)
def test_outputs_are_read_and_may_not_be_overrun(tmp_path, board):
    source = "void f(const short *x, int *out) { out[0] = x[0] + x[2]; out[1] = -x[1]; }"
    call = (build(tmp_path, board, "f.c", source), find_board(board), "f")
    rows = np.array([[1, 2, 3], [-7, 8, 9]], np.int16)
    assert emulator.results(*call, rows, outputs=2).tolist() == [[4, -2], [2, -8]]
    with pytest.raises(EmulationError, match="row 1: Invalid memory write"):
        emulator.results(*call, rows, outputs=1)
    with pytest.raises(EmulationError, match="row 1: Invalid memory read"):
        emulator.results(*call, rows[:, :2], outputs=2)


@pytest.mark.parametrize(
    ("board", "lines", "stack"),
    [
        ("samd21", "push {r4, lr}; sub sp, #24; bl 1f; add sp, #24; pop {r4, pc}; 1: bx lr", 32),
        ("samd51", "sub sp, #16; str r0, [sp, #12]; add sp, #16; bx lr", 16),
        ("rp2350-riscv", "addi sp, sp, -48; sw a0, 44(sp); addi sp, sp, 48; ret", 48),
    ],
)
def test_stack_that_is_reserved_counts_though_it_is_not_written(tmp_path, board, lines, stack):
    assert run_assembly(tmp_path, board, lines).stack == stack


@pytest.mark.parametrize("function", [emulator.results, emulator.measure])
@pytest.mark.parametrize(
    ("board", "lines", "cause"),
    [
        ("samd21", "1: b 1b", "does not return"),
        ("rp2350-riscv", "1: j 1b", "does not return"),
        ("samd21", "movs r4, #0; bx lr", "does not preserve r4"),
        ("samd51", "vmov s17, r0; bx lr", "does not preserve s17"),
        ("samd51", "push {r0}; bx lr", "does not preserve sp"),
        ("rp2350-riscv", "li s11, 0; ret", "does not preserve s11"),
        ("samd51", "str r0, [r0]; bx lr", "write-protected"),
        ("samd51", "adr r1, f; str r0, [r1]; bx lr", "write-protected"),
        ("samd21", ".inst.w 0xfbb0f0f0; bx lr", "Invalid instruction"),  # UDIV
        ("rp2350-riscv", "ebreak; ret", "trap|Invalid instruction"),
    ],
)
def test_a_fault_is_an_error(tmp_path, function, board, lines, cause):
    elf = assemble(tmp_path, board, lines)
    with pytest.raises(EmulationError, match=cause):
        function(elf, find_board(board), "f", ONE_ROW, limit=10_000)


@pytest.mark.parametrize(
    ("board", "lines"),
    [
        ("samd21", "adds r0, #2; ldr r0, [r0]; bx lr"),
        ("samd51", "adds r0, #2; ldr r1, [r0]; ldrd r0, r1, [r0]; bx lr"),
        ("rp2350-arm", "adds r0, #2; vldr s0, [r0]; bx lr"),
        ("rp2350-riscv", "lhu a0, 1(a0); ret"),
    ],
)
def test_an_unaligned_access_is_an_error_where_the_core_traps(tmp_path, board, lines):
    with pytest.raises(EmulationError, match=r"unaligned|exception"):
        run_assembly(tmp_path, board, lines)


@pytest.mark.parametrize("board", BOARDS[1:3])
def test_an_access_in_an_it_block_leaves_later_instructions_unconditional(tmp_path, board):
    lines = "cmp r0, r0; ite eq; ldreq r0, [r0]; movne r0, r1; b 1f; 1: .rept 4; adds r0, #1; .endr"
    assert run_assembly(tmp_path, board, f"{lines}; bx lr").results == 4


def test_bit_manipulation_agrees_with_the_base_instructions(tmp_path):
    twins = {
        "sh1add %0, %1, %2": "2 * a + b",
        "sh2add %0, %1, %2": "4 * a + b",
        "sh3add %0, %1, %2": "8 * a + b",
        "andn %0, %1, %2": "a & ~b",
        "orn %0, %1, %2": "a | ~b",
        "xnor %0, %1, %2": "~(a ^ b)",
        "min %0, %1, %2": "(int)a < (int)b ? a : b",
        "max %0, %1, %2": "(int)a > (int)b ? a : b",
        "minu %0, %1, %2": "a < b ? a : b",
        "maxu %0, %1, %2": "a > b ? a : b",
        "rol %0, %1, %2": "a << b % 32 | a >> -b % 32",
        "rori %0, %1, 7": "a >> 7 | a << 25",
        "bext %0, %1, %2": "a >> b % 32 & 1",
        "bseti %0, %1, 31": "a | 1u << 31",
        "bclr %0, %1, %2": "a & ~(1u << b % 32)",
        "binvi %0, %1, 3": "a ^ 8",
        "clz %0, %1": "a ? __builtin_clz(a) : 32",
        "ctz %0, %1": "a ? __builtin_ctz(a) : 32",
        "cpop %0, %1": "__builtin_popcount(a)",
        "sext.b %0, %1": "(signed char)a",
        "sext.h %0, %1": "(short)a",
        "zext.h %0, %1": "a & 0xffff",
        "rev8 %0, %1": "__builtin_bswap32(a)",
        "packh %0, %1, %2": "a & 255 | (b & 255) << 8",
    }
    body = "".join(
        f'__asm__("{line}" : "=r"(r) : "r"(a), "r"(b)); *out++ = r; *out++ = {twin};'
        for line, twin in twins.items()
    )
    source = (
        '__asm__(".option arch, +zba, +zbb, +zbs, +zbkb");'
        f"void f(const unsigned *x, unsigned *out) {{ unsigned a = x[0], b = x[1], r; {body} }}"
    )
    rows = np.random.default_rng(0).integers(0, 2**32, (20, 2), np.uint32)
    rows[0] = 0
    elf = build(tmp_path, "rp2350-riscv", "f.c", source)
    run = emulator.measure(elf, find_board("rp2350-riscv"), "f", rows, np.uint32, 2 * len(twins))
    assert np.array_equal(run.results[:, ::2], run.results[:, 1::2])


def test_a_board_with_no_known_core_is_refused(tmp_path):
    with pytest.raises(FlashforestError, match="board generic: cannot emulate"):
        emulator.results(tmp_path / "f.elf", find_board("generic"), "f", ONE_ROW)
