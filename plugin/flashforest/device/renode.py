"""Runs firmwares in Renode, many to one start-up. Enter at `run_firmwares`."""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from flashforest.boards import Board
from flashforest.device.image import Image
from flashforest.device.toolchain import FIRMWARE, TEST_RAM, MissingTool
from flashforest.emit.templating import render
from flashforest.errors import FlashforestError

#: Where `Run.memory` appears. No chip has memory here, so a test's rows take none of the model's.
EXCHANGE_ADDRESS = 0x60000000
TIME_LIMIT = 300.0

_MISSING_EXTENSIONS = re.compile(r"_(zbkb|zca|zcb|zcmp)(?=_|$)")
_KNOWN_EXTENSIONS = ("zba", "zbb", "zbc", "zbs")
_LOG_NOISE = re.compile(r"^\s*$|^\s+at |^\(\S+\) |\[INFO\]|\.renode-root")
# Renode splits the name of its first folder at any semicolon, so it starts in another.
_START_DRIVER = (
    'python "from System import Environment as E; '
    "E.CurrentDirectory = E.GetEnvironmentVariable('TMP'); execfile('driver.py')\""
)
_START_UP_SECONDS = 90
_SHOWN_LOG_LINES = 12


@dataclass(frozen=True)
class Run:
    """A firmware from `Compiler.link_firmware`, which runs until `main` returns."""

    image: Image
    #: What it finds at `EXCHANGE_ADDRESS`, and may change.
    memory: bytes = b""
    #: Bytes to put at other addresses first, such as a flash partition.
    loads: Mapping[int, bytes] = field(default_factory=dict)
    #: A function to measure, which is called from one place, and last.
    traced: str | None = None
    #: How many of its calls to count the instructions of; each takes some milliseconds.
    traced_calls: int = 1


@dataclass(frozen=True)
class Outcome:
    #: "done", "fault" or "time limit".
    ending: str
    uart: str
    memory: bytes
    #: The instructions executed before each call of `device_mark`.
    marks: tuple[int, ...]
    #: Those of each of the first calls of the traced function.
    instructions: tuple[int, ...]
    #: The deepest that any call of the traced function wrote below its caller's stack.
    stack: int | None


def runnable_flags(flags: Sequence[str]) -> tuple[str, ...]:
    """Compiler flags less the RISC-V extensions that Renode 1.16 cannot execute."""

    def runnable(march: str) -> str:
        # Without a floating-point unit, Zca is all of C.
        with_c = re.sub(r"(rv32[gimafd]+)(?=b?_(.*_)?zca)", r"\1c", march)
        return _MISSING_EXTENSIONS.sub("", with_c)

    return tuple(runnable(flag) if flag.startswith("-march=") else flag for flag in flags)


def find_renode() -> Path:
    """The executable that FLASHFOREST_RENODE names, or else `renode` on PATH."""
    named = os.environ.get("FLASHFOREST_RENODE")
    path = shutil.which(named or "renode")
    if path is None:
        raise MissingTool(
            f"FLASHFOREST_RENODE names {named}, which is not an executable"
            if named
            else "Renode was not found: install it from renode.io or conda-forge (renode-cli), "
            "then put it on PATH or name its executable in FLASHFOREST_RENODE"
        )
    return Path(path).absolute()


def run_firmwares(board: Board, runs: Sequence[Run], seconds: float = TIME_LIMIT) -> list[Outcome]:
    """Run each on a new machine of the board's platform, for at most `seconds` of host time."""
    if not board.renode_platform and not board.core:
        raise FlashforestError(f"the profile of {board.name} names no core or Renode platform")
    renode = find_renode()
    with tempfile.TemporaryDirectory(prefix="flashforest-") as folder:
        work = Path(folder).absolute()
        if not board.renode_platform:
            (work / "core.repl").write_text(_bare_core(board))
            board = replace(board, renode_platform=str(work / "core.repl"))
        jobs = [_job(board, run, work, number, seconds) for number, run in enumerate(runs)]
        (work / "jobs.json").write_text(json.dumps(jobs))
        shutil.copyfile(FIRMWARE / "renode_driver.ipy", work / "driver.py")
        log = _run_renode(renode, work, _START_UP_SECONDS + seconds * len(runs))
        if not all((work / f"{number}.json").exists() for number in range(len(runs))):
            lines = [line for line in log.splitlines() if not _LOG_NOISE.search(line)]
            shown = "\n".join(lines[-_SHOWN_LOG_LINES:])
            raise FlashforestError(
                f"Renode did not finish on {Path(board.renode_platform).name}:\n{shown}"
            )
        return [_outcome(run, work, number) for number, run in enumerate(runs)]


def _bare_core(board: Board) -> str:
    """A platform with the instructions that the board's flags allow, and no others."""
    marches = [flag for flag in runnable_flags(board.flags) if flag.startswith("-march=")]
    base, *named = (marches or ["-march=rv32imac"])[-1].removeprefix("-march=").split("_")
    extensions = [base, "zicsr", "zifencei", *(name for name in named if name in _KNOWN_EXTENSIONS)]
    template = f"architectures/templates/{board.architecture.name}.repl.j2"
    return render(template, board=board, extensions=extensions)


def _job(board: Board, run: Run, work: Path, number: int, seconds: float) -> dict[str, Any]:
    image = run.image
    shutil.copyfile(image.path, work / f"{number}.elf")
    loads = []
    for address, data in {**run.loads, EXCHANGE_ADDRESS: run.memory}.items():
        if data:
            loads.append((address, f"{number}-{address:x}.bin"))
            (work / loads[-1][1]).write_bytes(data)
    architecture = board.architecture
    return {
        "platform": board.renode_platform,
        "uart": board.uart_name,
        "seconds": seconds,
        "regions": [
            (board.flash_origin, image.flash),
            (board.ram_origin, board.ram_size or TEST_RAM),
            (EXCHANGE_ADDRESS, len(run.memory)),
        ],
        "memory": EXCHANGE_ADDRESS,
        "memory_size": len(run.memory),
        "loads": loads,
        "vectors": board.flash_origin if architecture.starts_with_vectors else None,
        "done": image.symbol("device_done").address,
        "fault": image.symbol("device_fault").address,
        "mark": next((s.address for s in image.symbols if s.name == "device_mark"), None),
        "traced": image.symbol(run.traced).address if run.traced else None,
        "traced_calls": run.traced_calls,
        "stack_floor": (image.symbol("device_bss_end").address + 3) & ~3,
        "stack_register": architecture.stack_pointer,
        "link_register": architecture.link_register,
    }


def _outcome(run: Run, work: Path, number: int) -> Outcome:
    result = json.loads((work / f"{number}.json").read_text())
    return Outcome(
        ending=result["ending"],
        uart=bytes(result["uart"]).decode(errors="replace"),
        memory=(work / f"{number}.memory").read_bytes() if run.memory else b"",
        marks=tuple(result["marks"]),
        instructions=tuple(result.get("instructions", ())),
        stack=result.get("stack"),
    )


def _run_renode(renode: Path, work: Path, seconds: float) -> str:
    """Run the driver in `work`, and return what Renode printed."""
    # In a run this short, .NET's profiling and recompiling of warm code cost more than they save.
    environment = {"DOTNET_TieredPGO": "0", "DOTNET_TC_CallCountThreshold": "FFFF", **os.environ}
    # What it leaves when it is killed, and its per-user folder, go when `work` does.
    environment.update(dict.fromkeys(("TMPDIR", "TMP", "XDG_CONFIG_HOME"), str(work)))
    prefix = renode.resolve().parent.parent
    if (prefix / "libexec" / "renode-cli").is_dir():
        # conda-forge's launcher works only in an activated environment.
        environment.update(CONDA_PREFIX=str(prefix), DOTNET_ROOT=str(prefix / "lib" / "dotnet"))
    # With a configuration of its own, the user's settings and history stay out of it. The path is
    # absolute because Renode saves it while the driver is in a platform's folder.
    (work / "config").write_text("[general]\nhistory-path = history\n")
    options = ["--disable-gui", "--console", "--plain", "--config", str(work / "config")]
    with (work / "log").open("w+", errors="replace") as log:
        process = subprocess.Popen(
            [renode, *options, "-e", _START_DRIVER, "-e", "quit"],
            cwd=renode.parent,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            raise FlashforestError(f"Renode did not end within {seconds:.0f} s") from None
        finally:
            _stop(process)
        log.seek(0)
        return log.read()


def _stop(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)  # A launcher may have Renode as its child.
        process.wait()
