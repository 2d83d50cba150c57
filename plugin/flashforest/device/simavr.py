"""Calls a function of a linked AVR image on many rows, in simavr. Enter at `call_rows`.

Code for any AVR runs on the largest chip that has its width of return address, where it takes the
same cycles. The rows lie in the flash that is left, as many at a time as will fit.
"""

from __future__ import annotations

import re
import shutil
import struct
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest.device.image import DRIVER_ROOM, Image, read_image
from flashforest.device.signature import Signature
from flashforest.device.toolchain import FIRMWARE, MissingTool, run_tool
from flashforest.errors import FlashforestError

# Where the driver finds its job and the function. The image starts above them.
_JOB, _JUMP = DRIVER_ROOM - 32, DRIVER_ROOM - 4
_JOB_FIELDS = struct.Struct("<2I6H")
_LEAST_STACK = 256
_PRINTED = re.compile(rb"([A-P]+)\.$")
_LETTERS_TO_HEX = bytes.maketrans(b"ABCDEFGHIJKLMNOP", b"0123456789abcdef")


class _Chip(NamedTuple):
    name: str
    flash: int
    ram_end: int
    return_cycles: int


_SHORT_RETURN = _Chip("atmega1284p", 0x20000, 0x4100, 4)
_LONG_RETURN = _Chip("atmega2560", 0x40000, 0x2200, 5)
_JUMP_CYCLES = 3


class Unfinished(FlashforestError):
    """The function crashed, or ran out of time."""


@dataclass(frozen=True)
class Calls:
    answers: NDArray[Any]
    #: For each row, from the function's first instruction to the end of its return.
    cycles: NDArray[np.int64]
    #: The deepest that any call wrote, with its return address.
    stack: int


def find_simavr() -> str:
    if path := shutil.which("simavr"):
        return path
    raise MissingTool("simavr was not found: install it (apt or brew has it) and put it on PATH")


def call_rows(
    image: Image, signature: Signature, rows: NDArray[Any], seconds: float, gcc: str = "avr-gcc"
) -> Calls:
    """Run for at most `seconds` in all. `gcc` compiles the driver."""
    chip = _LONG_RETURN if image.return_address_bytes == 3 else _SHORT_RETURN
    flash = _flash(image, _driver(gcc, chip.name))
    entry = image.symbol(signature.symbol).address // 2
    struct.pack_into("<2H", flash, _JUMP, 0x940C | entry >> 16, entry & 0xFFFF)

    row = image.symbol("device_bss_end").address & 0xFFFF
    out = row + rows[0].nbytes
    unused = out + signature.out_bytes
    at_a_time = min((chip.flash - len(flash)) // rows[0].nbytes, 0xFFFF)
    if at_a_time < 1 or unused + _LEAST_STACK > chip.ram_end:
        raise FlashforestError(f"the model and one row do not fit simavr's {chip.name}")
    data = next((section for section in image.sections if section.kind == "ram"), None)
    source, size, start = (data.load_address, len(data.data), data.address) if data else (0, 0, 0)
    printed_call = np.dtype(
        [("timers", "<u2", 2), ("result", "u1", 4), ("out", "u1", (signature.out_bytes,))]
    )
    deadline, parts, stack = time.monotonic() + seconds, [], 0
    for first in range(0, len(rows), at_a_time):
        some = rows[first : first + at_a_time]
        job = (source, len(flash), size, len(some), start & 0xFFFF, row, out, unused)
        _JOB_FIELDS.pack_into(flash, _JOB, *job)
        printed = _simulate(chip, bytes(flash) + some.tobytes(), deadline)
        if len(printed) != (len(some) + 1) * printed_call.itemsize + 2:
            timed_out = time.monotonic() >= deadline
            raise Unfinished("it ran out of time" if timed_out else "the firmware faulted")
        parts.append(np.frombuffer(printed[:-2], printed_call))
        stack = max(stack, int.from_bytes(printed[-2:], "little"))

    calls = np.concatenate([part[1:] for part in parts])
    overhead = _cycles(parts[0][:1]) - chip.return_cycles + _JUMP_CYCLES
    # A result ends in r25, however wide it is.
    returned = calls["result"][:, 4 - (signature.returns or signature.writes).itemsize :]
    answers = signature.answers(returned.tobytes(), calls["out"].tobytes())
    return Calls(answers, _cycles(calls) - overhead, stack)


def _cycles(calls: NDArray[Any]) -> NDArray[np.int64]:
    """The slow timer says how often the exact one wrapped."""
    exact, slow = calls["timers"].astype(np.int64).T
    cycles: NDArray[np.int64] = exact + ((1024 * slow - exact + 0x8000) & ~0xFFFF)
    return cycles


@cache
def _driver(gcc: str, chip: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="flashforest-") as folder:
        elf = Path(folder, "driver.elf")
        options = [f"-mmcu={chip}", "-Os", "-nostartfiles", f"-DJOB={_JOB}", f"-DJUMP={_JUMP}"]
        run_tool([gcc, *options, FIRMWARE / "simavr_driver.c"], elf, "compiling simavr's driver")
        return read_image(elf).sections[0].data


def _flash(image: Image, driver: bytes) -> bytearray:
    flash = bytearray(driver)
    for section in sorted(image.sections, key=lambda section: section.load_address):
        assert len(driver) <= _JOB < section.load_address
        flash += bytes(section.load_address - len(flash)) + section.data
    return flash


def _simulate(chip: _Chip, flash: bytes, deadline: float) -> bytes:
    """What the driver printed before it ended, crashed or ran out of time."""
    letters = []
    with tempfile.TemporaryDirectory(prefix="flashforest-") as folder:
        Path(folder, "flash.hex").write_text(_intel_hex(flash))
        with subprocess.Popen(
            [find_simavr(), "-v", "-m", chip.name, "-f", "16000000", "flash.hex"],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            watchdog = threading.Timer(deadline - time.monotonic(), process.kill)
            watchdog.start()
            try:
                for line in process.stdout or ():
                    if found := _PRINTED.search(line.rstrip()):
                        letters.append(found[1])
                    elif b"crash" in line or b"CORE:" in line:
                        break  # It would wait for a debugger.
            finally:
                watchdog.cancel()
                process.kill()
    return bytes.fromhex(b"".join(letters).translate(_LETTERS_TO_HEX).decode())


def _intel_hex(flash: bytes) -> str:
    def record(kind: int, address: int, data: bytes) -> str:
        body = struct.pack(">BHB", len(data), address, kind) + data
        return f":{body.hex().upper()}{-sum(body) & 0xFF:02X}\n"

    records = []
    for start in range(0, len(flash), 32):
        if start % 0x10000 == 0:
            records.append(record(4, 0, (start >> 16).to_bytes(2, "big")))
        records.append(record(0, start & 0xFFFF, flash[start : start + 32]))
    return "".join([*records, record(1, 0, b"")])
