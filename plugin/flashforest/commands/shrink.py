"""`flashforest shrink`: from a model and its rows to the most accurate `.forest` that fits."""

from __future__ import annotations

import argparse
import math
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from flashforest.commands.learning_options import (
    add_held_out_arguments,
    prepare_result,
    refuse_learnt_test,
    window_lines,
)
from flashforest.errors import FlashforestError
from flashforest.support.files import atomic_write
from flashforest.support.progress import progress_bar
from flashforest.support.sizes import parse_size

if TYPE_CHECKING:
    from flashforest.forest import Forest
    from flashforest.scoring.score import Score
    from flashforest.shrinking.curve import Curve
    from flashforest.shrinking.examples import Examples
    from flashforest.shrinking.files import Source
    from flashforest.shrinking.shrinker import Shrinker

_CURVE_ENDS_AT = 16 << 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="MODEL", help="a model file, or a manifest that names one")
    add("--model", metavar="NAME", help="which model, if the manifest has several")
    add(
        "--data",
        type=Path,
        required=True,
        metavar="CSV",
        help="rows to learn from; the more the better",
    )
    add(
        "--target",
        action="append",
        default=[],
        metavar="COLUMN",
        help="the true answers, once for each output; default: imitate the model",
    )
    add("--flash", metavar="SIZE", help="what the result may take, with its code, such as 4KiB")
    add(
        "--max-loss",
        metavar="LOSS",
        help="find the least flash that loses no more score than this, such as 1%% or 0.01",
    )
    add("--out", type=Path, metavar="FILE", help="the .forest file to write")
    add("--curve", type=Path, metavar="PAGE", help="draw score against flash, here and as HTML")
    add("--seed", type=int, default=0, metavar="S", help="default: %(default)s")
    add_held_out_arguments(parser)


def run(options: argparse.Namespace) -> int:
    from flashforest.shrinking.curve import Curve, chart_lines, chart_page
    from flashforest.shrinking.shrinker import Shrinker
    from flashforest.shrinking.sizing import MOST_FLASH, check_flash

    flash, loss = _flash_and_loss(options)
    source = _source(options)
    model, ceiling = source.forest, MOST_FLASH if flash is None else flash
    check_flash(model, ceiling)
    examples, tested = _examples(options, source)
    lines = f"Model: {_shape(model)}", f"Data: {len(examples):,} rows", *window_lines(model)
    print(*lines, sep="\n", flush=True)

    with progress_bar() as progress:
        shrinker = Shrinker(model, examples, options.seed, progress)
        curve = Curve(*shrinker.holding_out()) if tested is None else Curve(shrinker, tested)
        flattered = bool(options.target) and tested is None and shrinker.covers_model
        if loss is not None and flattered:
            raise FlashforestError(
                f"--max-loss: the model seems to have learnt from {options.data}, so its score "
                "there is no guide; add --test with rows that it has not seen"
            )
        if tested is None:
            notes = _trial_notes(options, flattered)
        else:
            notes = [_test_note(options, examples, tested)]
        if options.curve:
            points = curve.climb(max(flash or 0, _CURVE_ENDS_AT))
            original = None if flattered or not options.target else curve.original
            print("\n".join(chart_lines(points, original)), flush=True)
            with atomic_write(options.curve) as file:
                file.write(chart_page(options.source.name, points, original, notes).encode())
        if options.out:
            forest, after = _result(shrinker, curve, tested, ceiling, loss)
            source.save(forest, options.out)
            _print_result(forest, model, curve.original if options.target else None, after)
            if forest is model and tested is None and not options.curve:
                notes[0] = "Scores are the model's own, on some of the rows of --data."
    for note in notes:
        print(textwrap.fill(note, 100))
    print("Saved", " and ".join(map(str, filter(None, (options.out, options.curve)))))
    return 0


def _source(options: argparse.Namespace) -> Source:
    """The model, once the names of the files are known to be sound."""
    from flashforest.shrinking.files import Source

    for option, path in (("--data", options.data), ("--test", options.test)):
        if path and path.is_dir():
            raise FlashforestError(
                f"{path}: {option} takes one CSV file; `flashforest features` makes one table "
                "from a folder of recordings"
            )
    refuse_learnt_test(options.test, [options.data])
    tables = [options.data, *filter(None, [options.test])]
    source = Source(options.source, options.model, tables)
    if options.out and options.curve and options.out.resolve() == options.curve.resolve():
        raise FlashforestError(f"{options.out}: --out and --curve need different files")
    for output, suffix in ((options.out, ".forest"), (options.curve, ".html")):
        if output:
            prepare_result(output, suffix, source.paths)
    return source


def _examples(options: argparse.Namespace, source: Source) -> tuple[Examples, Examples | None]:
    """The rows of `--data` and of `--test`."""
    from flashforest.scoring.held_out import refuse_shared_groups

    examples = source.examples(options.data, options.target, options.group)
    if not options.test:
        return examples, None
    tested = source.examples(options.test, options.target, options.group)
    if examples.groups is not None and tested.groups is not None:
        refuse_shared_groups(examples.groups.tolist(), tested.groups.tolist(), options.test)
    return examples, tested


def _result(
    shrinker: Shrinker, curve: Curve, tested: Examples | None, flash: int, loss: float | None
) -> tuple[Forest, Score]:
    """The model to save, and its score, which without `tested` rows is that of a trial."""
    least = None if loss is None else curve.least(loss, flash)
    flash = least.flash if least else flash
    forest = shrinker.within(flash)
    score = curve.at(flash).score if tested is None else tested.score(forest, shrinker.model)
    if least and score.value < least.score.value:
        return least.forest, least.score
    return forest, score


def _flash_and_loss(options: argparse.Namespace) -> tuple[int | None, float | None]:
    sized = options.flash is not None or options.max_loss is not None
    if not (options.curve or options.out) or (options.out and not sized):
        raise FlashforestError(
            "give --out with --flash or --max-loss to make a model, or --curve to compare sizes"
        )
    flash = None if options.flash is None else parse_size(options.flash, "--flash")
    if options.max_loss is None:
        return flash, None
    number, percent, rest = options.max_loss.partition("%")
    try:
        loss = float(number) / (100 if percent else 1)
    except ValueError:
        loss = math.nan
    if rest or not 0 <= loss < 1:
        raise FlashforestError(
            f"--max-loss: {options.max_loss!r} is no share; write one such as 1% or 0.01"
        )
    return flash, loss


def _shape(forest: Forest) -> str:
    trees, splits = len(forest.roots), len(forest.feature)
    return f"{trees:,} tree{'s' * (trees != 1)} with {splits:,} split{'s' * (splits != 1)}"


def _print_result(forest: Forest, model: Forest, before: Score | None, after: Score) -> None:
    from flashforest.shrinking.sizing import flash_of

    size = f"{flash_of(forest):,} bytes of flash (estimate) on any 32-bit board"
    if forest is model:
        print(f"Unchanged, since it fits: {size}")
    else:
        print(f"Shrunk: {_shape(forest)}, {size}")
    if before:
        print(f"Before: {before.lines()[0]}")
    print("After:" if before else "Against the model's answers:", "\n".join(after.lines()))


def _test_note(options: argparse.Namespace, examples: Examples, tested: Examples) -> str:
    """How far the scores on `--test` can be trusted."""
    # Features with few values repeat a row by chance, so only a majority tells.
    if 2 * (learnt := tested.count_among(examples)) > len(tested):
        return (
            f"Scores are on {options.test}, but {learnt:,} of its {len(tested):,} rows are in "
            f"{options.data} too. Unless new rows repeat the old ones as often, that flatters."
        )
    note = f"Scores are on {options.test}, which shrink did not learn from."
    if options.target:
        note += " It cannot know whether the original model did."
    if options.max_loss is not None:
        note += " The size was chosen on those rows, which flatters it a little."
    return note


def _trial_notes(options: argparse.Namespace, flattered: bool) -> list[str]:
    """What the scores are of without `--test`, and how far they can be trusted."""
    held = f"whole groups of {options.group!r}" if options.group else "a random fifth of the rows"
    notes = [f"Scores are of quicker trials, on {held}, which they did not learn from."]
    if options.out:
        notes[0] += " The saved model learnt from every row, so expect a little more."
    if not options.group:
        notes.append("If rows overlap, or share a person or a machine, that flatters; use --group.")
    if flattered:
        notes.append(
            "The original model seems to have learnt from these rows, so its true score is lower "
            "and cannot be known; for a fair comparison, give --test rows that it has not seen."
        )
    elif options.target:
        notes.append(
            "shrink cannot know whether the original model learnt from these rows. If it did, the "
            "scores flatter; give --test rows that it has not seen."
        )
    return notes
