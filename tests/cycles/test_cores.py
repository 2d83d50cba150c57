"""The cycle model against the RP2350 datasheet's worked examples and the cores' manuals."""

import numpy as np
import pytest

from support.assembly import run_assembly

# A wide instruction ends each Arm snippet, so that the return cannot fold into it.
ENDINGS = {
    "samd21": ("bx lr", 2),
    "samd51": ("mov.w r3, #0; bx lr", 4),
    "rp2350-arm": ("mov.w r3, #0; bx lr", 3),
    "rp2350-riscv": ("ret", 2),
}


def cycles(folder, board, lines):
    ending, its_cycles = ENDINGS[board]
    return run_assembly(folder, board, f"{lines}; {ending}").cycles[0] - its_cycles


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        # Section 3.7.4.9.7's three loops. The first is moved by a halfword, which takes a cycle.
        ("mov r1, r2; movs r2, #100; 1: subs r2, #1; bne 1b", 1 + 299),
        ("movs r2, #100; 1: subs r2, #1; bne 1b", 300),
        ("movs r2, #100; 1: subs r2, #1; mov r1, r3; bne 1b", 300),
        # Result delays, 3.7.4.9.1 to 3.7.4.9.6.
        ("ldr r1, [r0]; add r2, r1, r3", 3),
        ("ldr r1, [r0]; add r2, r0, r3", 2),
        ("ldr r1, [r0]; str r1, [sp, #-4]", 2),
        ("ldm r0, {r1, r2, r3}; adds r1, #1", 4),
        ("ldm r0, {r1, r2, r3}; adds r3, #1", 5),
        ("and r0, r1, r2, lsl #4; mov r3, r2", 2),
        ("and r0, r1, r2, lsl #4; mov r3, r0", 3),
        ("and r0, r1, r2, lsl #3; mov r3, r0", 2),
        ("ands r0, r1, r2, lsl #4; mov r3, r2", 3),
        ("cmp r0, #0x1000", 2),
        ("cmp r0, #0x00ff00ff", 1),
        ("addw r0, r0, #0x123; ubfx r1, r0, #4, #4; lsr r2, r1, #9; mov r3, r2", 4),
        ("mul r0, r1, r2; mov r3, r0", 3),
        # Branches that are not taken take 0 and 1 cycles by turns.
        ("cmp r0, r0; bne 1f; bne 1f; bne 1f; bne 1f; 1:", 3),
        ("b.w 1f; nop; 1: mov.w r1, #0", 4),
        ("adr.w r1, 1f + 1; push {r1}; pop {pc}; .balign 4; 1:", 6),
        # IT, 3.7.4.9.8 and 3.7.4.9.9.
        ("cmp.w r0, r0; it eq; moveq r1, r2", 2),
        ("cmp.w r0, r0; it eq; moveq.w r1, #0", 3),
        ("cmp.w r0, r0; it ne; ldrne r1, [r0]; adds r1, #1", 3),
        ("cmp.w r0, r0; it eq; ldreq r1, [r0]; adds r1, #1", 4),
        # Floating point, 3.7.4.9.10.
        ("vadd.f32 s0, s0, s2; vadd.f32 s0, s0, s3; vadd.f32 s0, s0, s4", 5),
        ("vadd.f32 s0, s0, s2; vadd.f32 s1, s1, s3; vadd.f32 s0, s0, s4", 3),
        ("vmov r1, s0; adds r1, #1", 3),
    ],
)
def test_cortex_m33_follows_the_datasheet(tmp_path, lines, expected):
    assert cycles(tmp_path, "rp2350-arm", lines) == expected


COPY_LOOP = "1: lbu a3, (a0); sb a3, (a1); addi a0, a0, 1; addi a1, a1, 1; bltu a1, a2, 1b"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        # Section 3.8.7.10's copy of ten bytes, after two instructions that set it up.
        (f"addi a1, sp, -16; addi a2, a1, 10; {COPY_LOOP}", 2 + 52),
        # Section 3.8.7.10.1: three cycles a turn for a loop in one word, else two.
        ("li a0, 99; 1: addi a0, a0, -1; bgez a0, 1b", 1 + 3 * 99 + 2),
        ("li a0, 99; .option norvc; 1: addi a0, a0, -1; bgez a0, 1b", 1 + 2 * 100 + 2),
        ("lw a1, (a0); add a2, a2, a1", 3),
        ("lw t1, (a0); bnez t1, 1f; 1:", 3),
        ("lw a1, (a0); mv a1, a2", 2),
        ("beq a0, a0, 1f; nop; 1:", 2),
        ("j 1f; 1: xori t0, t1, 1", 4),
        ("divu a0, a0, a0", 18),
    ],
)
def test_hazard3_follows_the_datasheet(tmp_path, lines, expected):
    assert cycles(tmp_path, "rp2350-riscv", lines) == expected


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("ldr r1, [r0]; ldr r2, [r0, #4]; ldr r3, [r0, #8]", 4),
        ("ldr r1, [r0]; ldr r2, [r0, r1]", 4),
        ("ldr.w r1, [r0]; ldr.w r2, [r0, #4]", 3),
        ("ldr r1, [r0]; ldr.w r2, [r0, #4]", 4),
        ("ldr r1, [r0], #4; ldr r2, [r0], #4", 4),
        ("adds r0, #4; ldr r1, [r0]", 4),
        ("ldr r1, [r0, #1]", 4),
        ("ldr r1, [r0, #2]", 3),
        ("ldrd r1, r2, [r0]; str r1, [sp, #-4]", 4),
        ("push {r4, r5}; pop {r4, r5}", 6),
        ("cmp r0, r0; beq 1f; nop; nop; 1:", 3),
        ("cmp r0, r0; beq 1f; nop; 1:", 4),
        ("cmp r0, r0; ite ne; ldrne r1, [r0]; moveq r1, r2", 3),
        ("mov.w r1, #0; mov.w r2, #0; tbb [pc, r1]; .byte 2, 0, 0, 0", 8),
        ("ldr.w pc, =1f + 1; .ltorg; 1:", 5),
        ("vldr s0, [r0]; vcmp.f32 s0, s1; vmrs APSR_nzcv, fpscr", 4),
        ("vmul.f32 s0, s1, s2; vadd.f32 s0, s0, s2", 3),
    ],
)
def test_cortex_m4_follows_the_manual(tmp_path, lines, expected):
    assert cycles(tmp_path, "samd51", lines) == expected


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("movs r2, #100; 1: subs r2, #1; bne 1b", 1 + 3 * 99 + 2),
        ("ldr r1, [r0]; ldrb r2, [r0]; muls r1, r2", 5),
        ("mov r3, lr; bl 1f; 1: mov lr, r3", 5),
        ("adr r1, 1f; mov pc, r1; .balign 4; 1:", 3),
        ("adr r1, 1f; adds r1, #1; push {r1}; push {r4}; pop {r4, pc}; .balign 4; 1:", 11),
    ],
)
def test_cortex_m0plus_follows_the_manual(tmp_path, lines, expected):
    assert cycles(tmp_path, "samd21", lines) == expected


def test_the_profile_and_the_memory_share_account_for_every_cycle(tmp_path):
    lines = "lw a1, (a0); 1: addi a1, a1, -1; bnez a1, 1b; ret"
    run = run_assembly(tmp_path, "rp2350-riscv", lines, np.array([[1], [5]], np.int32))
    assert run.instructions.tolist() == [4, 12]
    assert run.memory_cycles.tolist() == [2, 2]
    assert [times for times, _ in run.profile.values()] == [2, 6, 6, 2]
    assert sum(spent for _, spent in run.profile.values()) == run.cycles.sum()


def test_a_cold_cache_costs_a_miss_for_each_line_and_less_in_sequence(tmp_path):
    run = run_assembly(tmp_path, "rp2350-arm", ".rept 11; adds r0, #1; .endr; bx lr")
    assert run.cold_cycles["XIP cache"] - run.cycles == 108 + 48 + 48
    assert run.warm_cycles["XIP cache"] == run.cycles


@pytest.mark.parametrize(("lines_read", "misses"), [(4, 0), (5, 5)])
def test_a_set_holds_as_many_lines_as_it_has_ways(tmp_path, lines_read, misses):
    lines = (
        f"adr.w r1, 1f; .rept {lines_read}; ldr r2, [r1]; add r1, #1024; .endr; bx lr;"
        ".balign 256; 1: .space 8192"
    )
    run = run_assembly(tmp_path, "samd51", lines, np.zeros((20, 1), np.int32))
    assert set(run.warm_cycles["CMCC on"] - run.cycles) == {5 * misses}
    code_lines = (4 + 6 * lines_read + 2 + 15) // 16
    assert set(run.warm_cycles["CMCC off"] - run.cycles) == {5 * (code_lines + lines_read)}


def test_a_program_that_fits_the_cache_never_misses_when_warm(tmp_path):
    lines = "ldr r1, [r0]; adr r2, 1f; ldr r0, [r2, r1]; bx lr; .balign 4; 1: .space 2048"
    run = run_assembly(tmp_path, "samd51", lines, np.arange(0, 2048, 64, np.int32)[:, None])
    assert np.array_equal(run.warm_cycles["CMCC on"], run.cycles)


def test_data_in_ram_never_waits(tmp_path):
    lines = "ldr r1, =1f; ldr r0, [r1]; bx lr; .ltorg; .data; 1: .word 7"
    run = run_assembly(tmp_path, "samd51", lines)
    assert run.results == 7
    assert run.cold_cycles["CMCC on"] - run.cycles == 5


@pytest.mark.parametrize(
    ("board", "lines", "expected"),
    [
        ("cortex-m0", "ldr r1, [r0]; b 1f; nop; 1: bx lr", 2 + 3 + 3),
        ("cortex-m0", "push {lr}; cmp r0, r0; bne 1f; 1: pop {pc}", 2 + 1 + 1 + 5),
        (
            "cortex-m3",
            "mul r0, r1, r2; mla r0, r1, r2, r3; umull r0, r1, r2, r3; bx lr",
            1 + 2 + 5 + 3,
        ),
        ("cortex-m7", "ldr r1, [r0]; b 1f; nop; 1: bx lr", 3),  # Counted, for want of rules.
    ],
)
def test_the_other_cores_differ_from_their_kin_as_their_manuals_say(
    tmp_path, board, lines, expected
):
    assert run_assembly(tmp_path, board, lines).cycles[0] == expected
