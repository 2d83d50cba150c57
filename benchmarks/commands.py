"""Times flashforest's commands as users run them, each in a new process, beside emlearn's.

With no filter it rewrites the tables of docs/build-times.md. It needs Linux or macOS.
"""

from __future__ import annotations

import argparse
import json
import platform
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from tabulate import tabulate

from benchmarks.command_models import SOURCES, model_file, rows_file
from benchmarks.processes import FLASHFOREST, Run, run

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "build-times.md"
#: Trees, and leaves in each.
SIZES = {"tiny": (3, 8), "usual": (100, 50), "more-trees": (1000, 50), "more-leaves": (100, 500)}

_BOARD = ("--board", "rp2350-arm")
_BUILD = (*FLASHFOREST, "build", *_BOARD, "--out", "out")
_EMLEARN = """
import sys, emlearn, joblib
emlearn.convert(joblib.load(sys.argv[1])).save(file="model.h", name="model")
"""
_PREDICT = """
import sys, flashforest, numpy
flashforest.load(sys.argv[1]).predict(numpy.random.default_rng(0).normal(size=(10_000, 10)))
"""
_COMPILE = """
import pathlib
from flashforest.boards import find_board
from flashforest.device.toolchain import find_compiler
find_compiler(find_board("rp2350-arm")).compile(pathlib.Path("out"), pathlib.Path())
"""
#: A longer run is not repeated, unless it is the first in its row, which fills the caches.
_LONG_SECONDS = 3
_PACKAGES = ("numpy", "scikit-learn", "emlearn")


@dataclass(frozen=True)
class Case:
    """A row of a table. In `command`, MODEL and ROWS stand for the subject's files."""

    title: str
    command: Sequence[str] = _BUILD
    source: str = "classifier.joblib"
    settings: dict[str, str] = field(default_factory=dict)
    sizes: Sequence[str] = tuple(SIZES)
    #: Whether it starts from a folder that `build` has filled.
    after_build: bool = False


def _layout_cases() -> Iterator[Case]:
    for layout in ("packed", "code", "paper"):
        for task in ("classifier", "regressor"):
            yield Case(f"`{layout}`, {task}", source=f"{task}.joblib", settings={"layout": layout})
    yield Case("`packed`, classifier, with `data`", settings={"data": "ROWS"})


_ONE_LARGE = ("tiny", "usual", "more-leaves")
TABLES = {
    "build": [
        Case(
            "emlearn, classifier",
            (sys.executable, "-c", _EMLEARN, "MODEL"),
            sizes=["tiny", "usual"],
        ),
        *_layout_cases(),
        Case("nothing changed", after_build=True),
        Case("`--help`", (*FLASHFOREST, "--help"), sizes=["tiny"]),
    ],
    "readers": [Case(title, source=source) for source, (title, _) in SOURCES.items()],
    "others": [
        *(
            Case(
                f"compiling `{layout}`",
                (sys.executable, "-c", _COMPILE),
                settings={"layout": layout},
                sizes=_ONE_LARGE,
                after_build=True,
            )
            for layout in ("packed", "code", "paper")
        ),
        Case("`pack`", (*FLASHFOREST, "pack", "--out", "model.bin")),
        Case("`load` and `predict`, 10,000 rows", (sys.executable, "-c", _PREDICT, "MODEL")),
        Case("`verify`", (*FLASHFOREST, "verify", *_BOARD), sizes=_ONE_LARGE),
        Case("`report`, one board", (*FLASHFOREST, "report", *_BOARD), sizes=_ONE_LARGE),
    ],
}


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    work: Path = options.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    sizes = options.size or list(SIZES)
    headers = ["", *(f"{SIZES[size][0]:,} trees of {SIZES[size][1]}" for size in sizes)]
    tools = ", ".join(f"{package} {version(package)}" for package in _PACKAGES)
    python = f"Python {platform.python_version()}"
    parts = {"tools": f"Measured on {platform.machine()} with {python}, {tools}."}
    for name in options.table or TABLES:
        rows = []
        for case in (case for case in TABLES[name] if options.match in case.title):
            cells = [_cell(case, size, work, options.repeats, options.wall) for size in sizes]
            print(case.title, *cells, sep=" | ", file=sys.stderr)
            rows.append([case.title, *cells])
        parts[name] = tabulate(rows, headers, "pipe", disable_numparse=True)
        print(f"{parts[name]}\n", flush=True)
    if not (options.size or options.match or options.wall):
        from benchmarks.page import with_parts

        parts.pop("readers", None)  # They differ so little that the page has only a sentence.
        PAGE.write_bytes(with_parts(PAGE.read_text(encoding="utf-8"), parts).encode())


def _cell(case: Case, size: str, work: Path, repeats: int, wall: bool) -> str:
    """The least seconds and memory of several runs, since the first may have to fill a cache."""
    if size not in case.sizes:
        return ""
    model = model_file(work, case.source, *SIZES[size])
    words = {"MODEL": str(model), "ROWS": str(rows_file(work))}
    entry: dict[str, object] = {"source": words["MODEL"]}
    entry |= {key: words.get(value, value) for key, value in case.settings.items()}
    if case.source.endswith(".csv"):
        entry["features"] = [f"f{place}" for place in range(10)]
    command = [words.get(word, word) for word in case.command]
    project = work / "project"
    shutil.rmtree(project, ignore_errors=True)
    project.mkdir()
    (project / "forest.yml").write_text(json.dumps({"version": 1, "models": {"model": entry}}))
    if case.after_build:
        _timed(_BUILD, project)
    runs = [_timed(command, project)]
    while len(runs) < repeats and (size == "tiny" or runs[0].seconds < _LONG_SECONDS):
        if not case.after_build:
            shutil.rmtree(project / "out", ignore_errors=True)
        runs.append(_timed(command, project))
    seconds = min(each.elapsed if wall else each.seconds for each in runs)
    return f"{seconds:.2f} s, {min(each.peak for each in runs) / 2**20:.0f} MiB"


def _timed(command: Sequence[str], folder: Path) -> Run:
    """Python keeps bytecode, as it does after pip."""
    cache = str(folder.with_name("bytecode"))
    return run(*command, folder=folder, PYTHONPYCACHEPREFIX=cache, PYTHONDONTWRITEBYTECODE="")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.commands", description=__doc__)
    add = parser.add_argument
    add("--table", nargs="+", choices=TABLES, help="measure and rewrite only these tables")
    add("--size", nargs="+", choices=SIZES, help="print only these columns")
    add("--match", default="", metavar="TEXT", help="print only rows whose title has this text")
    add("--wall", action="store_true", help="print elapsed time, not CPU time")
    add("--repeats", type=int, metavar="N", default=2, help="default: %(default)s")
    add("--work", type=Path, default=HERE / ".cache" / "commands", help="where models are kept")
    return parser


if __name__ == "__main__":
    main()
