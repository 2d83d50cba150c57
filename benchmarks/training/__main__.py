"""Measures the trainer against its peers, and repeats the RaFIO paper's experiments.

It prints each table. Unless --data narrows them, it rewrites those in docs/training-benchmarks.md.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.cache import Cache
from benchmarks.page import with_parts
from benchmarks.training import commands, data, jobs, peers
from benchmarks.training.experiments import Experiments
from flashforest.support.files import atomic_write
from flashforest.training.kernels import load_kernels

BENCHMARKS = Path(__file__).resolve().parents[1]
PAGE = BENCHMARKS.parent / "docs" / "training-benchmarks.md"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.training", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="the tables to make, such as peers or csv")
    add("--data", nargs="+", choices=data.SETS, default=data.SETS, help="the data sets")
    add("--intelex", default=sys.executable, metavar="PYTHON", help="one that has sklearnex")
    add("--all-trees", action="store_true", help="grow every tree of the slow baselines too")
    add("--cache", type=Path, default=BENCHMARKS / ".cache", help="where results are kept")
    options = parser.parse_args(arguments)

    cache, names = Cache(options.cache), options.data
    paper_sets = [name for name in names if name in data.PAPER_SETS]
    # The system's temporary folder may be in memory, where no page can be evicted.
    options.cache.mkdir(parents=True, exist_ok=True)
    paper = Experiments(paper_sets, options.all_trees, options.cache, cache)
    makers: dict[str, Callable[[], str]] = {
        "peers": lambda: peers.comparison(names, options.intelex, cache),
        "csv": lambda: commands.from_csv(cache),
        "reads": lambda: commands.reads(cache),
        "jobs": lambda: jobs.comparison(names),
        "start": lambda: commands.start_up(cache),
        "experiment-1": paper.both_optimisations,
        "experiment-4": paper.scenarios,
        "experiment-5": paper.feature_counts,
    }
    for part in set(options.parts) - set(makers):
        parser.error(f"there is no part {part!r}; choose from {', '.join(makers)}")
    if paper_sets and not data.FOLDER.is_dir():
        parser.error(f"the paper's data sets are not in {data.FOLDER}")

    load_kernels()
    for part in options.parts or makers:
        table = makers[part]()
        print(f"{part}\n\n{table}\n", flush=True)
        page = PAGE.read_text(encoding="utf-8")
        if names == data.SETS and f"<!-- begin {part} -->" in page:
            with atomic_write(PAGE) as file:
                file.write(with_parts(page, {part: table}).encode())
    return 0


if __name__ == "__main__":
    sys.exit(main())
