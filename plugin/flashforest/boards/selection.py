"""Finds a board from what a build system knows. Enter at `select_board`, then `with_flags`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from flashforest.boards import Board, board_names, find_board

#: For each core's profile, the flags that name it or a close relative. -mcpu outranks -march.
_CORES = {
    r"-mcpu=cortex-m0(plus|\+$).*": "cortex-m0plus",
    r"-mcpu=cortex-m[01]\b.*": "cortex-m0",
    r"-mcpu=cortex-m3\b.*": "cortex-m3",
    r"-mcpu=cortex-m4\b.*": "cortex-m4",
    r"-mcpu=cortex-m7\b.*": "cortex-m7",
    r"-mcpu=cortex-m23\b.*": "cortex-m23",
    r"-mcpu=(cortex-m33|cortex-m35p|star-mc1)\b.*": "cortex-m33",
    r"-mcpu=cortex-m(52|55|85)\b.*": "cortex-m55",
    r"-march=armv6s?-m": "cortex-m0plus",
    r"-march=armv7-m": "cortex-m3",
    r"-march=armv7e-m.*": "cortex-m4",
    r"-march=armv8-m\.base": "cortex-m23",
    r"-march=armv8-m\.main.*": "cortex-m33",
    r"-march=armv8\.1-m\.main.*": "cortex-m55",
    r"-march=rv32(g|imaf?d?)(c|.*_zca).*": "rv32imac",
    r"-march=rv32imf?(c|.*_zca).*": "rv32imc",
    r"-mmcu=(at|avr).*": "avr",
    r"-mlongcalls": "xtensa",
}
_ARM_REGISTERS = {"sb": "r9", "sl": "r10", "fp": "r11", "ip": "r12"}
_PIC_BASE_FLAGS = ("-msingle-pic-base", "-frwpi")


def core_of(flags: Sequence[str]) -> str | None:
    """The name of the profile for the core that compiler flags build for, if there is one."""
    last = {flag.partition("=")[0]: flag for flag in flags}.values()
    named = (core for form, core in _CORES.items() if any(re.fullmatch(form, f) for f in last))
    return next(named, None)


def select_board(
    platformio_mcu: str = "", zephyr_target: str = "", flags: Sequence[str] = ()
) -> Board:
    """The profile of the chip if there is one, or else of its core, or else `generic`."""
    core = find_board(core_of(flags) or "generic")
    for board in map(find_board, board_names() if platformio_mcu or zephyr_target else ()):
        names = ((platformio_mcu, board.platformio), (zephyr_target, board.zephyr))
        is_named = any(fnmatchcase(name.lower(), each) for name, forms in names for each in forms)
        # One chip may have cores of two kinds, and the flags say which is meant.
        if is_named and (not core.core or core.instruction_set == board.instruction_set):
            return board if board.flash_size or not core.core else core
    return core


def with_flags(board: Board, flags: Sequence[str]) -> Board:
    """The board as a project's flags build for it."""
    if core := core_of(flags):
        own = find_board(core)
        if own.architecture.name == board.architecture.name:
            board = replace(board, flags=tuple(flag for flag in flags if flag.startswith("-m")))
            board = replace(board, has_fpu=_has_fpu(own, board.flags))
    elif board.has_fpu:
        board = replace(board, has_fpu=_has_fpu(board, (*board.flags, *flags)) or not board.flags)
    reserved = {flag.removeprefix("-ffixed-") for flag in flags if flag.startswith("-ffixed-")}
    if board.architecture.name == "arm":
        reserved = {_ARM_REGISTERS.get(name, name) for name in reserved}
        if set(flags) & set(_PIC_BASE_FLAGS):
            reserved.add(_last(flags, "-mpic-register=") or "r9")
    execute_only = "-mpure-code" in flags or "-mexecute-only" in flags
    return replace(board, reserved_registers=tuple(sorted(reserved)), execute_only=execute_only)


def _has_fpu(core: Board, flags: Sequence[str]) -> bool:
    if re.match(r"rv32(g|[ima]+f)", _last(flags, "-march=")):
        return True
    turned_off = re.search(r"\+nofp(?![.\w])|-mfpu=none", " ".join(flags))
    return core.has_fpu and not turned_off and _last(flags, "-mfloat-abi=") in ("hard", "softfp")


def _last(flags: Sequence[str], start: str) -> str:
    return next((f.removeprefix(start) for f in reversed(flags) if f.startswith(start)), "")
