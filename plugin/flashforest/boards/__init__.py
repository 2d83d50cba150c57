"""Board profiles: the data files in this folder, or a user's own. Enter at `find_board`."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from flashforest.architectures import ARCHITECTURES, Architecture
from flashforest.errors import FlashforestError
from flashforest.support.wording import suggestion
from flashforest.support.yaml_document import Document

_PROFILES = Path(__file__).parent


@dataclass(frozen=True)
class FlashTiming:
    """One way that the cache in front of flash may be set up. Costs are cycles beyond a hit."""

    name: str
    line_bytes: int
    lines: int
    ways: int
    miss_cycles: int
    #: For a miss on the line after the last one missed.
    next_line_cycles: int
    #: Whether code and data each have such a cache.
    split: bool = False


@dataclass(frozen=True)
class Board:
    name: str
    #: Such as cortex-m4; empty where unknown.
    core: str = ""
    #: One of `ARCHITECTURES`.
    instruction_set: str = ""
    has_fpu: bool = False
    #: The width of C's `int`.
    int_bits: int = 32
    #: Those that the project's flags keep from all code, such as r9.
    reserved_registers: tuple[str, ...] = ()
    #: Whether the project's flags forbid loads from code.
    execute_only: bool = False
    #: Whether an MPU rounds the code in RAM up to a power of two.
    pads_ram_code: bool = False
    #: The prefix of its GCC, such as arm-none-eabi-; empty for the host's compiler.
    toolchain: str = ""
    flags: tuple[str, ...] = ()
    clock_hz: int | None = None
    flash_origin: int | None = None
    flash_size: int | None = None
    ram_origin: int | None = None
    ram_size: int | None = None
    #: The first is the usual one.
    flash_timings: tuple[FlashTiming, ...] = ()
    #: The absolute path of a .repl file, or `platforms/...` for one bundled with Renode.
    #: Without one, Renode runs the bare core.
    renode_platform: str = ""
    uart_name: str = ""
    #: sercom or pl011.
    uart_kind: str = ""
    uart_address: int | None = None
    #: Patterns for PlatformIO's `build.mcu` and for Zephyr's board target.
    platformio: tuple[str, ...] = ()
    zephyr: tuple[str, ...] = ()

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[self.instruction_set]


def board_names() -> list[str]:
    """The names of the shipped profiles."""
    return sorted(path.stem for path in _PROFILES.glob("*.yml"))


def find_board(name_or_path: str | os.PathLike[str]) -> Board:
    """A shipped profile by its name, or a user's by its path."""
    text = os.fspath(name_or_path)
    if text in board_names():
        return _shipped(text)
    path = Path(text)
    if path.is_file() or path.suffix in (".yml", ".yaml"):
        return _read_profile(path, shipped=False)
    raise FlashforestError(
        f"{text!r} is neither a board nor a profile file; {suggestion(text, board_names())}"
    )


@cache
def _shipped(name: str) -> Board:
    return _read_profile(_PROFILES / f"{name}.yml", shipped=True)


def _read_profile(path: Path, shipped: bool) -> Board:
    document = Document(path, "board")
    if not shipped:
        document.check()
    values = dict(document.values)
    board = Board(path.stem)
    if (base := values.pop("based_on", None)) is not None:
        if base not in board_names():
            hint = suggestion(base, board_names())
            raise document.error(("based_on",), f"{base!r} is not a board; {hint}")
        board = replace(find_board(base), name=path.stem, platformio=(), zephyr=())

    fields: dict[str, Any] = {}
    for key, value in values.items():
        if key in ("flash", "ram"):
            if "size" in value:
                fields[f"{key}_size"] = document.size(key, "size")
            if "origin" in value:
                fields[f"{key}_origin"] = value["origin"]
        elif key == "flash_timings":
            for index, timing in enumerate(value):
                if timing["lines"] % timing["ways"]:
                    raise document.error((key, index, "lines"), "must be a multiple of ways")
            fields[key] = tuple(
                FlashTiming(**{"next_line_cycles": timing["miss_cycles"], **timing})
                for timing in value
            )
        elif key == "renode_platform":
            bundled = value.startswith("@")
            fields[key] = value[1:] if bundled else str((path.parent / value).resolve())
        elif key == "uart":
            fields.update({f"uart_{part}": setting for part, setting in value.items()})
        else:
            fields[key] = tuple(value) if isinstance(value, list) else value
    return replace(board, **fields)
