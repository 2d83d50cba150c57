"""Compiles and links a folder for a board. Enter at `find_compiler`, then `Compiler.build`."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from flashforest.boards import Board
from flashforest.device.image import DRIVER_ROOM, Image, read_image
from flashforest.device.notes import LISTING_FLAG
from flashforest.emit.templating import render
from flashforest.errors import FlashforestError

FIRMWARE = Path(__file__).parent / "firmware"
#: What test firmware has where the profile gives no size of RAM.
TEST_RAM = 1 << 24

_SECTIONS = ("-ffunction-sections", "-fdata-sections", "-fno-lto")
# The flags that choose a library; the rest of a project's flags mean nothing to a link.
_TARGET_FLAGS = ("-m", "--specs", "-specs", "--sysroot", "--target", "-B")
_HOSTED = re.compile(r"#define (__unix__|__APPLE__|_WIN32) ")
_SHOWN_ERROR_LINES = 12


class MissingTool(FlashforestError):
    """A compiler or an emulator is not installed."""


@dataclass(frozen=True)
class Compiler:
    """The commands that build for one board."""

    board: Board
    #: Its name, version and optimisation level, for labelling figures.
    description: str
    compile_command: tuple[str, ...]
    assemble_command: tuple[str, ...]
    link_command: tuple[str, ...]
    libraries: tuple[str, ...]
    #: Sentences that say how it is not the compiler that was asked for.
    shortfalls: tuple[str, ...] = ()

    def keeping_listings(self) -> Compiler:
        """The same, but it leaves the assembly of each object beside it, for `cycle_bound`."""
        return replace(
            self,
            compile_command=(*self.compile_command, LISTING_FLAG),
            assemble_command=(*self.assemble_command, LISTING_FLAG),
        )

    def compile(
        self, folder: Path, work: Path, more: Iterable[Path] = (), prefix: str = ""
    ) -> list[Path]:
        """Compile each .c and .S of `folder` that starts with `prefix`, then `more`, in `work`."""
        work.mkdir(parents=True, exist_ok=True)
        sources = sorted(path for path in folder.glob(f"{prefix}*") if path.suffix in (".c", ".S"))
        return [self.compile_file(source, work, folder) for source in (*sources, *more)]

    def compile_file(self, source: Path, work: Path, include: Path) -> Path:
        """Compile one source into `work`, with `include` on the header path."""
        command = self.assemble_command if source.suffix == ".S" else self.compile_command
        output = (work / f"{source.name}.o").absolute()
        headers = ("-iquote", str(include.absolute()), "-iquote", str(FIRMWARE))
        run_tool([*command, *headers, "-c", source.absolute()], output, f"compiling {source.name}")
        return output

    def link(self, objects: Sequence[Path], roots: Sequence[str], output: Path) -> Image:
        """A bare image of `roots` and all that they need. It may be larger than the board."""
        script = output.with_suffix(".ld")
        script.write_text(
            render(
                "device/templates/link.ld.j2",
                board=self.board,
                roots=roots,
                test_ram=TEST_RAM,
                driver_room=DRIVER_ROOM,
            )
        )
        options = ["-nostdlib", "-T", str(script.absolute()), "-Wl,--gc-sections"]
        libraries = ["-Wl,--start-group", *self.libraries, "-Wl,--end-group"]
        run_tool([*self.link_command, *options, *objects, *libraries], output, "linking")
        return read_image(output)

    def link_firmware(self, objects: Sequence[Path], output: Path) -> Image:
        """A firmware that starts up and calls `main`, which may use `firmware/device.h`."""
        board = self.board
        source = output.parent / "flashforest-start.c"
        source.write_text(render("device/templates/start.c.j2", board=board))
        start = self.compile_file(source, output.parent, FIRMWARE)
        image = self.link([start, *objects], ["device_reset"], output)
        image.check_fits(board)
        return image

    def link_program(self, objects: Sequence[Path], output: Path) -> Path:
        """An ordinary program, for a board whose compiler is the host's."""
        run_tool([*self.link_command, *objects, *self.libraries], output, "linking")
        return output

    def build(self, folder: Path, roots: Sequence[str], work: Path) -> Image:
        """Compile `folder` and link the bare image of `roots`, in `work`."""
        return self.link(self.compile(folder, work), roots, work / "image.elf")


def find_compiler(
    board: Board,
    program: str | None = None,
    *,
    flags: Sequence[str] | None = None,
    level: str = "-Os",
    extra: Sequence[str] = (),
) -> Compiler:
    """The board's GCC, or `program`: another GCC, or a Clang, which links with the board's GCC.

    `flags` replace the board's and may override `level`; `extra` come last.
    """
    own = board.flags if flags is None else tuple(flags)
    return _compiler(board, program, (level, *own, *extra))


@cache
def _compiler(board: Board, program: str | None, flags: tuple[str, ...]) -> Compiler:
    if board.toolchain:
        _check_profile(board)
    gcc = f"{board.toolchain}gcc"
    usual = gcc if board.toolchain else next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")
    path = _executable(program or usual, board)
    macros = _ask(path, "-dM", "-E", "-xc", os.devnull)
    is_clang = "__clang__" in macros
    found = re.search(r'__VERSION__ "\D*(\d+)([.\d]*)', macros)
    if found is None:
        raise FlashforestError(f"{path} is neither GCC nor Clang")
    level = [flag for flag in flags if flag.startswith("-O")][-1]
    description = f"{'Clang' if is_clang else 'GCC'} {found[1]}{found[2]} {level}"
    if not board.toolchain:
        if program and not _HOSTED.search(macros):
            shortfall = f"nothing here runs what {Path(path).name} builds, so it was not used"
            return replace(_compiler(board, None, (level,)), shortfalls=(shortfall,))
        command = (path, *flags)
        return Compiler(board, description, command, command, command, ("-lm",))

    linker = _executable(gcc, board) if is_clang else path
    link_command, headers, libraries = _libraries(linker, flags)
    driver: tuple[str, ...] = (path,)
    if is_clang:
        driver = (path, *board.architecture.clang_flags, "-Qunused-arguments")
        headers = _clang_headers(link_command)
    flags = tuple(_accepted_extensions(driver, flag) for flag in flags)
    assemble = (*driver, *headers, *flags, *_SECTIONS)
    # GCC 12 crashes on some C with Zbs, though its assembler takes the instructions.
    crashes = not is_clang and int(found[1]) <= 12
    compile_c = tuple(
        flag.replace("_zbs", "") if crashes and flag.startswith("-march=") else flag
        for flag in assemble
    )
    return Compiler(board, description, compile_c, assemble, link_command, libraries)


def _check_profile(board: Board) -> None:
    described: dict[str, object] = {"instruction_set": board.instruction_set or None}
    if board.architecture.one_address_space:
        described |= {"flash.origin": board.flash_origin, "ram.origin": board.ram_origin}
    if missing := [key for key, value in described.items() if value is None]:
        raise FlashforestError(f"to link for {board.name}, its profile needs {', '.join(missing)}")


def _executable(name: str, board: Board) -> str:
    path = shutil.which(name)
    if path is None:
        raise MissingTool(
            f"{board.name} needs the compiler {name}, which was not found: "
            "put it on PATH, or name your project's with --cc"
        )
    return str(Path(path).absolute())


def _libraries(
    gcc: str, flags: tuple[str, ...]
) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    """The link command, the flags that find the C library's headers, and the libraries."""
    command = (gcc, *(flag for flag in flags if flag.startswith(_TARGET_FLAGS)))
    if _ask(*command, "-print-multi-directory") in (".", ""):
        # Older RISC-V GCCs match a multilib by its exact name, and else take the 64-bit one.
        command = tuple(re.sub(r"^(-march=rv32[a-y]+)_.*", r"\1", word) for word in command)

    def has(name: str) -> bool:
        return Path(_ask(*command, f"-print-file-name={name}")).is_absolute()

    with_libc = ("-lm", "-lc", "-lgcc")
    if has("libc.a") or any("picolibc.specs" in word for word in command):
        return command, (), with_libc
    if has("picolibc.specs"):
        return (*command, "--specs=picolibc.specs"), ("--specs=picolibc.specs",), with_libc
    return command, ("-ffreestanding",), ("-lgcc",)


def _clang_headers(gcc: tuple[str, ...]) -> tuple[str, ...]:
    """Clang ships no C library, so it borrows the headers of GCC's."""
    text = _ask(*gcc, "-E", "-xc", "-include", "string.h", os.devnull)
    found = re.search(r'"([^"]+)[/\\]string\.h"', text)
    return ("-isystem", found[1]) if found else ("-ffreestanding",)


def _accepted_extensions(driver: tuple[str, ...], flag: str) -> str:
    """A RISC-V -march less the extensions that this compiler has not heard of."""

    def accepts(march: str) -> bool:
        return bool(_ask(*driver, march, "-mabi=ilp32", "-dM", "-E", "-xc", os.devnull))

    if not flag.startswith("-march=rv32") or accepts(flag):
        return flag
    base, *extensions = flag.split("_")
    return "_".join([base, *(name for name in extensions if accepts(f"{base}_{name}"))])


def _ask(*command: str) -> str:
    """What the compiler prints, or nothing if it fails."""
    done = _capture(command)
    return done.stdout.strip() if done.returncode == 0 else ""


def run_tool(command: Sequence[str | Path], output: Path, doing: str) -> None:
    """Run a compiler that writes `output`. Its failure is a message that starts with `doing`."""
    done = _capture([*command, "-o", output.absolute()])
    if done.returncode != 0:
        lines = "\n".join(done.stderr.splitlines()[:_SHOWN_ERROR_LINES])
        raise FlashforestError(f"{doing} with {Path(command[0]).name} failed:\n{lines}")


def _capture(command: Sequence[str | Path]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
