"""`flashforest train`: from CSV or .npy files to a `.forest` file, within a memory budget."""

from __future__ import annotations

import argparse
import errno
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from flashforest.commands.learning_options import (
    add_held_out_arguments,
    prepare_result,
    refuse_learnt_test,
)
from flashforest.errors import FlashforestError
from flashforest.support.files import prepare_folder
from flashforest.support.progress import Listener, progress_bar
from flashforest.support.sizes import parse_size

if TYPE_CHECKING:
    from flashforest.forest import Task
    from flashforest.training.settings import Recipe, Resources
    from flashforest.training.sources import Files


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
    add_held_out_arguments(parser)

    add = parser.add_argument_group("what decides the forest").add_argument
    add("--trees", type=int, default=100, metavar="N", help="default: %(default)s")
    add("--max-depth", "--depth", type=int, metavar="N", help="default: no limit")
    add("--max-leaves", "--leaves", type=int, metavar="N", help="in each tree; default: no limit")
    add("--flash", metavar="SIZE", help="make the most accurate model that fits, as `shrink` does")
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
    add(
        "--class-weight",
        action="append",
        metavar="WEIGHTS",
        help="balanced, which makes all classes weigh the same, or LABEL=WEIGHT; may be repeated",
    )
    add("--weight", "--sample-weight", metavar="COLUMN", help="how much each row counts")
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
    try:
        with _stopping_cleanly(), progress_bar() as listener:
            lines = _train(options, listener)
    except (MemoryError, OSError, RuntimeError) as error:
        is_refused = getattr(error, "errno", 0) == errno.ENOMEM or "new thread" in str(error)
        if isinstance(error, MemoryError) or is_refused:
            raise FlashforestError(
                "the system has too little memory; give a smaller --memory, or --jobs 1"
            ) from None
        raise
    print(*lines, f"Saved {options.out}", sep="\n")
    return 0


def _train(options: argparse.Namespace, listener: Listener) -> list[str]:
    """Write the model, and return the summary."""
    from flashforest.commands.train_run import Run
    from flashforest.forest import Task

    recipe, resources = _settings(options)
    task = Task(options.task) if options.task else None
    flash = None if options.flash is None else parse_size(options.flash, "--flash")
    run = Run(_source(options, task), task, recipe, resources, listener)
    return run.grow(options.out) if flash is None else run.fit(flash, options.out)


def _source(options: argparse.Namespace, task: Task | None) -> Files:
    from flashforest.data.paths import expanded
    from flashforest.training.sources import Files, Roles
    from flashforest.training.stored_forest import description
    from flashforest.window.sidecar import carried_by, sidecar_of, with_window

    paths = [path for pattern in options.data for path in expanded(pattern, (".csv", ".npy"))]
    # A pattern such as logs/* also matches what `flashforest features` leaves beside a table.
    sidecars = set(map(sidecar_of, paths))
    paths = [path for path in paths if path not in sidecars]
    tables = [*paths, *filter(None, [options.test])]
    refuse_learnt_test(options.test, paths)
    carried = carried_by(tables)
    others = carried.others if carried else ()
    roles = Roles(options.target, options.weight, options.group, options.ignore, others)
    source = Files(paths, roles, task, options.test)
    source.window = with_window(description(source, ()), tables).window
    prepare_result(options.out, ".forest", [*tables, *map(sidecar_of, tables)])
    if options.scratch:
        prepare_folder(options.scratch)
    return source


def _class_weights(words: Sequence[str] | None) -> dict[str, float] | str | None:
    if words is None or (len(words) == 1 and "=" not in words[0]):
        return words[0].lower() if words else None
    weights = {}
    for word in words:
        for pair in word.split(",") if word.count("=") > 1 else [word]:
            label, _, weight = pair.rpartition("=")
            try:
                weights[label.strip()] = float(weight)
            except ValueError:
                raise FlashforestError(
                    f"--class-weight: {pair!r} is not LABEL=WEIGHT, such as fall=20"
                ) from None
    return weights


def _number_or_word(text: str) -> int | float | str:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text.lower()


def _settings(options: argparse.Namespace) -> tuple[Recipe, Resources]:
    from flashforest.training.settings import Recipe, Resources

    recipe = Recipe(
        trees=options.trees,
        max_depth=options.max_depth,
        max_leaves=options.max_leaves,
        max_features=options.max_features,
        skip_constant_features=options.skip_constant_features,
        seed=options.seed,
        class_weights=_class_weights(options.class_weight),
    )
    resources = Resources(
        memory=None if options.memory is None else parse_size(options.memory, "--memory"),
        jobs=options.jobs,
        reorder=not options.no_reorder,
        on_demand=not options.no_on_demand,
        # The system's temporary folder is often in memory.
        scratch=options.scratch or options.out.parent,
    )
    return recipe, resources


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
