"""Builds with the flags that the real platforms use, and writes a script that Renode can run."""

import subprocess
from pathlib import Path

from SCons.Script import AlwaysBuild, Default, DefaultEnvironment

env = DefaultEnvironment()
board = env.BoardConfig()
here = Path(env.PioPlatform().get_dir())
prefix = board.get("build.toolchain")
is_riscv = prefix.startswith("riscv")
machine = [*board.get("build.machine_flags").split(), "-Os"]
libc = "--specs=picolibc.specs" if is_riscv else "--specs=nano.specs"
memories = {
    "flash_origin": board.get("build.flash_origin"),
    "flash_size": board.get("upload.maximum_size"),
    "ram_size": board.get("upload.maximum_ram_size"),
}

env.Replace(
    AR=f"{prefix}ar",
    AS=f"{prefix}as",
    CC=f"{prefix}gcc",
    CXX=f"{prefix}g++",
    LINK=f"{prefix}gcc",
    RANLIB=f"{prefix}ranlib",
    SIZETOOL=f"{prefix}size",
    SIZEPROGREGEXP=r"^(?:\.text|\.data|\.ARM\.exidx)\s+(\d+).*",
    SIZEDATAREGEXP=r"^(?:\.data|\.bss)\s+(\d+).*",
    SIZECHECKCMD="$SIZETOOL -A -d $SOURCES",
    PROGNAME="firmware",
    PROGSUFFIX=".elf",
)
env.Append(
    ASFLAGS=board.get("build.machine_flags").split(),
    CCFLAGS=[*machine, libc, "-Wall", "-ffunction-sections", "-fdata-sections"],
    CXXFLAGS=["-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics"],
    CPPDEFINES=[board.get("build.uart")],
    LINKFLAGS=[*machine, libc, "-nostartfiles", "-Wl,--gc-sections,--no-warn-rwx-segments"],
    LIBS=["m"] if is_riscv else ["m", "c", "nosys"],
)
env.Append(LINKFLAGS=[f"-Wl,--defsym={name}={value}" for name, value in memories.items()])
env.Replace(LDSCRIPT_PATH=str(here / "start" / "link.ld"))
env.BuildSources("$BUILD_DIR/start", str(here / "start"))
firmware = env.BuildProgram()

script = Path(env.subst("$BUILD_DIR")) / "firmware.resc"
script.write_text(
    (here / "builder" / "firmware.resc.in")
    .read_text()
    .format(
        platform=Path(env.subst(board.get("upload.renode_platform"))).as_posix(),
        firmware=Path(firmware[0].abspath).as_posix(),
        uart=board.get("upload.renode_uart"),
    ),
    encoding="utf-8",
)


def run_in_renode(target, source, env):
    renode = env.WhereIs("renode")
    if not renode:
        print("Renode is not on PATH")
        return 1
    command = [renode, "--disable-gui", "--console", "--plain", "-e", f'include "{script}"']
    done = subprocess.run(command, input="", capture_output=True, text=True, timeout=300)
    lines = [line.strip() for line in (done.stdout + done.stderr).splitlines()]
    print(*filter(None, lines), sep="\n")
    return done.returncode or int("Emulation ended" not in lines)  # It exits 0 after an error.


AlwaysBuild(env.Alias("upload", firmware, env.VerboseAction(run_in_renode, "Running in Renode")))
Default(firmware)
