"""Build the firmware, put three downloads in its flash, and run it in Renode.

Usage: python run.py [BOARD]. It needs the board's GCC and Renode.
"""

import sys
import tempfile
from pathlib import Path

from flashforest.boards import find_board
from flashforest.cli import main as flashforest
from flashforest.device.renode import Run, run_firmwares, runnable_flags
from flashforest.device.toolchain import find_compiler
from flashforest.errors import FlashforestError

HERE = Path(__file__).resolve().parent
FIRMWARE_SIZE, SLOT_SIZE = 32 * 1024, 4 * 1024
ERASED = b"\xff"


def command(*words: object) -> None:
    if status := flashforest([str(word) for word in words]):
        sys.exit(status)


def downloads(blob: bytes) -> list[bytes]:
    """One that was cut off, a good one, and one with a flipped bit."""
    middle = len(blob) // 2
    return [blob[:middle], blob, blob[:middle] + bytes([blob[middle] ^ 1]) + blob[middle + 1 :]]


def run(board_name: str, work: Path) -> None:
    board = find_board(board_name)
    if board.flash_origin is None:
        raise FlashforestError(f"{board.name} has no flash address; name a board such as samd21")
    command("build", HERE / "forest.yml", "--board", board_name, "--out", work / "generated")
    firmware_manifest = "--firmware", HERE / "forest.yml"
    command("pack", HERE / "update.yml", *firmware_manifest, "--out", work / "exercise.bin")

    first_slot = board.flash_origin + FIRMWARE_SIZE
    slots = {
        first_slot + number * SLOT_SIZE: download.ljust(SLOT_SIZE, ERASED)
        for number, download in enumerate(downloads((work / "exercise.bin").read_bytes()))
    }
    macros = [
        f"-DFIRST_SLOT={first_slot}",
        f"-DSLOT_SIZE={SLOT_SIZE}",
        f"-DSLOT_COUNT={len(slots)}",
    ]
    compiler = find_compiler(
        board, flags=runnable_flags(board.flags), extra=[*macros, f"-I{HERE.parent / 'models'}"]
    )
    objects = compiler.compile(work / "generated", work, more=[HERE / "main.c"])
    firmware = compiler.link_firmware(objects, work / "firmware.elf")
    [outcome] = run_firmwares(board, [Run(firmware, loads=slots)])
    print(outcome.uart, end="")
    if outcome.ending != "done":
        raise FlashforestError(f"the firmware ended in a {outcome.ending}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        try:
            run(sys.argv[1] if len(sys.argv) > 1 else "samd21", Path(folder))
        except FlashforestError as error:
            sys.exit(str(error))
