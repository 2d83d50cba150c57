"""Compares flashforest's layouts with other converters, in modelled cycles, flash and RAM.

With no filter it measures everything and rewrites the tables and the chart of docs/benchmarks.md.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from joblib import Parallel, delayed

from benchmarks import tables
from benchmarks.cache import Cache
from benchmarks.comparison import BOARDS, compare
from benchmarks.converters import CONVERTERS
from benchmarks.generation_time import generation_times
from benchmarks.subjects import PAPER_FOLDER, PAPER_FORESTS, SUBJECTS
from benchmarks.targets import judge_targets

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "benchmarks.md"
ROWS = 200


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 1 if a target is missed."""
    options = _parser().parse_args(arguments)
    subjects = options.subject or list(SUBJECTS)
    converters = options.converter or list(CONVERTERS)
    filtered = options.subject or options.board or options.converter or options.rows != ROWS
    if not PAPER_FOLDER.is_dir() and set(subjects) & set(PAPER_FORESTS):
        print("Skipped the paper's forests: ../shared is absent.\n")
        subjects, filtered = [name for name in subjects if name not in PAPER_FORESTS], True

    cache, boards = Cache(options.cache), options.board or list(BOARDS)
    jobs = (delayed(compare)(name, boards, converters, options.rows, cache) for name in subjects)
    cells = [cell for part in Parallel(options.jobs)(jobs) for cell in part]
    timed = [name for name in ("code", "packed") if name in converters]
    times = generation_times(timed, cache) if options.generation or not filtered else []

    for heading, table in tables.subject_tables(cells).items():
        print(f"{heading}\n\n{table}\n")
    targets = judge_targets(cells, times)
    ending = (
        tables.generation_table(times),
        tables.case_table(targets),
        tables.target_table(targets),
    )
    print(*filter(None, ending), sep="\n\n")
    if page := options.page or (None if filtered else PAGE):
        from benchmarks.page import rewrite_page

        rewrite_page(page, cells, times)
        print(f"\nRewrote {page}")
    return int(not all(target.met for target in targets))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--subject", nargs="+", choices=SUBJECTS, metavar="NAME", help="of: %(choices)s")
    add("--board", nargs="+", choices=BOARDS, metavar="NAME", help="of: %(choices)s")
    add(
        "--converter",
        nargs="+",
        choices=CONVERTERS,
        metavar="NAME",
        help="of: %(choices)s; other peers are shown too if they are in the cache",
    )
    add("--rows", type=_positive, default=ROWS, help="rows measured (default: %(default)s)")
    add("--generation", action="store_true", help="time generation, even with a filter")
    add("--page", type=Path, help="the page to rewrite, even with a filter")
    add("--jobs", type=_positive, default=1, help="subjects measured at once")
    add("--cache", type=Path, default=HERE / ".cache", help="where slow results are kept")
    return parser


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("expected 1 or more")
    return int(text)


if __name__ == "__main__":
    sys.exit(main())
