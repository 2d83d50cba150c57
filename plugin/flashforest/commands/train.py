"""`flashforest train`: from CSV or .npy files to a `.forest` file, within a memory budget."""

from __future__ import annotations

import argparse
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from flashforest.errors import FlashforestError
from flashforest.support.progress import progress_bar
from flashforest.support.sizes import format_size, parse_size
from flashforest.training.monitor import Monitor

if TYPE_CHECKING:
    from flashforest.training.encoding import Codebook
    from flashforest.training.out_of_bag import Score
    from flashforest.training.settings import Recipe, Resources

_LABELS_SHOWN = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", metavar="DATA", help="CSV or .npy files, folders of them, or patterns")
    add("--target", required=True, metavar="COLUMN", help="what to predict; -1 is a .npy's last")
    add("--out", type=Path, required=True, metavar="FILE", help="the .forest file to write")
    add(
        "--ignore",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a column that is no feature, such as a time stamp; may be repeated",
    )
    add("--task", choices=("classification", "regression"), help="default: by the target's values")

    add = parser.add_argument_group("what decides the forest").add_argument
    add("--trees", type=int, default=100, metavar="N", help="default: %(default)s")
    add("--max-depth", "--depth", type=int, metavar="N", help="default: no limit")
    add("--max-leaves", "--leaves", type=int, metavar="N", help="in each tree; default: no limit")
    add("--flash", metavar="SIZE", help="limit the leaves so that the packed forest fits in SIZE")
    add(
        "--max-features",
        type=_number_or_word,
        metavar="N",
        help="tried at each split: a count, a fraction, sqrt, log2 or all; "
        "default: sqrt to classify, all to regress",
    )
    add(
        "--skip-constant-features",
        action="store_true",
        help="do not count a feature as tried where it is constant; often more accurate",
    )
    add("--seed", type=int, default=0, metavar="S", help="default: %(default)s")

    add = parser.add_argument_group("what leaves the file byte for byte the same").add_argument
    add(
        "--memory",
        metavar="SIZE",
        help="above a floor of about 100 MiB; default: half of what is free",
    )
    add("--jobs", type=int, default=-1, metavar="N", help="default: -1, one for each core")
    add("--scratch", type=Path, metavar="DIR", help="for temporary files; default: beside --out")
    add("--no-reorder", action="store_true", help="leave the rows on disk in their first order")
    add("--no-on-demand", action="store_true", help="read through a cache of blocks, as in paging")


def run(options: argparse.Namespace) -> int:
    from flashforest.commands.train_size import FlashLimit, size_line
    from flashforest.forest import Task
    from flashforest.training.budget import peak_memory
    from flashforest.training.sources import open_files
    from flashforest.training.trainer import Training, check_fits_a_file

    recipe, resources = _settings(options)
    task = Task(options.task) if options.task else None
    source = open_files(options.data, options.target, options.ignore, task)
    _check_destinations(options.out, options.scratch, source.paths)
    limit = None
    if options.flash is not None:
        limit = FlashLimit(_size("--flash", options.flash), recipe, resources, source)
        recipe, resources = limit.recipe, limit.resources

    with _stopping_cleanly(), progress_bar() as listener:
        monitor = Monitor(listener)
        training = Training(source, task, recipe, resources, monitor)
        codebook = training.codebook
        monitor.begin("", 0)
        print(_data_lines(codebook, training.reason), flush=True)
        training.grow(for_a_file=True)
        leaves, packed = limit.most_leaves(training, monitor) if limit else (None, None)
        forest = training.forest(leaves)
        check_fits_a_file(forest.trees)
        score = training.out_of_bag(forest)
        training.release_table()
        monitor.begin("Writing", 0)
        forest.save(options.out)

    trees = len(forest.trees)
    cap = f"; --flash allows {leaves:,}" if leaves else ""
    read, written = training.scratch.read, training.scratch.written
    model_bytes = options.out.stat().st_size
    print(
        f"Forest: {trees:,} trees of {forest.split_count / trees + 1:,.0f} leaves on average{cap}"
    )
    print(_score_line(score, bool(codebook.labels), codebook.row_count))
    print(
        f"Read {format_size(read)}. Written {format_size(written + model_bytes)}, of which "
        f"{format_size(model_bytes)} is the model. The encoded data take "
        f"{format_size(codebook.table_bytes)}."
    )
    size = size_line(forest, packed, training.spare_memory)
    budget = "" if resources.memory is None else f" and a budget of {format_size(resources.memory)}"
    print(f"Peak memory: {format_size(peak_memory())}, with the interpreter's floor{budget}")
    print(size)
    print(f"Saved {options.out}")
    return 0


def _number_or_word(text: str) -> int | float | str:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text.lower()


def _size(option: str, text: str) -> int:
    try:
        return parse_size(text)
    except FlashforestError as error:
        raise FlashforestError(f"{option}: {error}") from None


def _settings(options: argparse.Namespace) -> tuple[Recipe, Resources]:
    from flashforest.training.settings import Recipe, Resources

    recipe = Recipe(
        trees=options.trees,
        max_depth=options.max_depth,
        max_leaves=options.max_leaves,
        max_features=options.max_features,
        skip_constant_features=options.skip_constant_features,
        seed=options.seed,
    )
    resources = Resources(
        jobs=options.jobs,
        reorder=not options.no_reorder,
        on_demand=not options.no_on_demand,
        # The system's temporary folder is often in memory.
        scratch=options.scratch or options.out.parent,
    )
    if options.memory is not None:
        resources = replace(resources, memory=_size("--memory", options.memory))
    return recipe, resources


def _check_destinations(out: Path, scratch: Path | None, inputs: Sequence[Path]) -> None:
    """Find out now, and not after hours of training, if the model cannot be written."""
    if out.exists() and not out.is_file():
        raise FlashforestError(f"{out}: this is not a plain file; give --out a file's name")
    if out.suffix.lower() in (".csv", ".npy") or (out.exists() and any(map(out.samefile, inputs))):
        raise FlashforestError(f"{out}: this names an input; give --out a name ending in .forest")
    for folder in filter(None, (out.parent, scratch)):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise FlashforestError(f"{folder}: cannot write there: {error.strerror}") from None


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Make a plain `kill` unwind as Ctrl-C does, which removes a half-written model."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)


def _data_lines(codebook: Codebook, reason: str) -> str:
    data, labels = (
        f"Data: {codebook.row_count:,} rows of {codebook.feature_count:,} features",
        codebook.labels,
    )
    if not labels:
        return f"Regression, {reason}.\n{data}"
    # A misspelt label would be a class of its own, so the user gets to see them.
    listed = ", ".join(map(repr, labels[:_LABELS_SHOWN])) + ", ..." * (len(labels) > _LABELS_SHOWN)
    return f"Classification into {len(labels):,} classes, {reason}.\nClasses: {listed}\n{data}"


def _score_line(score: Score, classifies: bool, row_count: int) -> str:
    if not score.rows:
        return "Out-of-bag score: none, because every tree saw every row"
    rows = "all" if score.rows == row_count else f"{score.rows:,} of the"
    value = f"accuracy {score.value:.2%}" if classifies else f"R^2 {score.value:.4f}"
    return f"Out-of-bag score: {value}, on {rows} rows"
