"""Compares flashforest's layouts with other converters, in modelled cycles, flash and RAM.

With no filter it measures our layouts on everything, and rewrites the data file, the page and the
chart. Peers are slow to measure, so their figures come from the data file unless they are named.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from joblib import Parallel, delayed

from benchmarks import tables
from benchmarks.cache import Cache
from benchmarks.comparison import BOARDS, Cell, compare
from benchmarks.converters import CONVERTERS
from benchmarks.generation_time import generation_times
from benchmarks.results import RESULTS, read_results, write_results
from benchmarks.subjects import PAPER_FOLDER, SUBJECTS, Group
from benchmarks.targets import judge_targets

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "benchmarks.md"


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 1 if a target is missed."""
    options = _parser().parse_args(arguments)
    subjects, boards = options.subject or list(SUBJECTS), options.board or list(BOARDS)
    whole = not (options.subject or options.board or options.converter)
    papers = [name for name in subjects if SUBJECTS[name].group is Group.PAPER]
    if papers and not PAPER_FOLDER.is_dir():
        print("Skipped the paper's forests: set PAPER_FORESTS to their folder.\n")
        subjects = [name for name in subjects if name not in papers]

    cache, kept = Cache(options.cache), read_results(options.results)
    jobs = (delayed(compare)(name, boards, options.converter, kept, cache) for name in subjects)
    cells: list[Cell] = [cell for part in Parallel(options.jobs)(jobs) for cell in part]
    timed = [name for name in ("code", "packed") if name in (options.converter or CONVERTERS)]
    times = generation_times(timed, cache) if options.generation or whole else []
    targets = judge_targets(cells, times)
    printed = tables.figure_table(cells), tables.generation_table(times)
    print(*filter(None, printed), tables.target_table(targets), sep="\n\n")

    if whole or options.save:
        from benchmarks.page import rewrite_page

        for cell in cells:
            # The figures of another model under this name no longer hold.
            before = {at: kept.pop(at) for at in list(kept) if at[:2] == (cell.subject, cell.board)}
            place = cell.subject, cell.board, cell.model
            kept[place] = before.get(place, {}) | cell.results
        write_results(options.results, kept)
        rewrite_page(options.page, [Cell(*place, got) for place, got in kept.items()], times)
        print(f"\nRewrote {options.results} and {options.page}")
    return int(not all(target.met for target in targets))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--subject", nargs="+", choices=SUBJECTS, metavar="NAME", help="of: %(choices)s")
    add("--board", nargs="+", choices=BOARDS, metavar="NAME", help="of: %(choices)s")
    add("--converter", nargs="+", choices=CONVERTERS, metavar="NAME", help="of: %(choices)s")
    add("--generation", action="store_true", help="time generation, even with a filter")
    add("--save", action="store_true", help="rewrite the data file and page, even with a filter")
    add("--results", type=Path, default=RESULTS, help="the data file")
    add("--page", type=Path, default=PAGE)
    add("--jobs", type=_positive, default=1, help="subjects measured at once")
    add("--cache", type=Path, default=HERE / ".cache", help="where slow results are kept")
    return parser


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("expected 1 or more")
    return int(text)


if __name__ == "__main__":
    sys.exit(main())
