"""`flashforest shrink`: from a model and its rows to the most accurate `.forest` that fits."""

from __future__ import annotations

import argparse
import math
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from flashforest.errors import FlashforestError
from flashforest.scoring.held_out import add_held_out_arguments, refuse_shared_groups
from flashforest.support.files import atomic_write, refuse_to_replace
from flashforest.support.progress import progress_bar
from flashforest.support.sizes import parse_size

if TYPE_CHECKING:
    from flashforest.forest import Forest
    from flashforest.scoring.score import Score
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
    from flashforest.shrinking.files import Source
    from flashforest.shrinking.shrinker import Shrinker
    from flashforest.shrinking.sizing import MOST_FLASH, check_flash

    flash, loss = _flash_and_loss(options)
    if options.data.is_dir():
        raise FlashforestError(
            f"{options.data}: --data takes one CSV file; `flashforest features` makes one table "
            "from a folder of recordings"
        )
    source = Source(options.source, options.model, [options.data, *filter(None, [options.test])])
    _check_outputs(options, source.paths)
    model = source.forest
    check_flash(model, MOST_FLASH if flash is None else flash)
    examples = source.examples(options.data, options.target, options.group)
    tested = source.examples(options.test, options.target, options.group) if options.test else None
    if tested is not None and examples.groups is not None and tested.groups is not None:
        refuse_shared_groups(examples.groups.tolist(), tested.groups.tolist(), options.test)
    print(f"Model: {_shape(model)}\nData: {len(examples):,} rows", flush=True)
    if model.window:
        print(f"Window: {model.window}")

    with progress_bar() as progress:
        shrinker = Shrinker(model, examples, options.seed, progress)
        curve = Curve(*(shrinker.holding_out() if tested is None else (shrinker, tested)))
        flattered = bool(options.target) and tested is None and shrinker.covers_model
        if loss is not None and flattered:
            raise FlashforestError(
                f"--max-loss: the model seems to have learnt from {options.data}, so its score "
                "there is no guide; add --test with rows that it has not seen"
            )
        notes = _notes(options, shrinker, flattered)
        if options.curve:
            points = curve.climb(min(max(flash or 0, _CURVE_ENDS_AT), MOST_FLASH))
            original = None if flattered or not options.target else curve.original
            print("\n".join(chart_lines(points, original)), flush=True)
            with atomic_write(options.curve) as file:
                file.write(chart_page(options.source.name, points, original, notes).encode())
        if options.out:
            flash = flash or MOST_FLASH
            least = None if loss is None else curve.least(loss, min(flash, MOST_FLASH))
            flash = least.flash if least else flash
            forest = shrinker.within(flash)
            after = curve.at(flash).score if tested is None else tested.score(forest, model)
            if least and after.value < least.score.value:
                forest, after = least.forest, least.score
            # A manifest's keys must not be applied twice to a model that is left as it is.
            saved = source.original if forest is model and model.window is None else forest
            saved.save(options.out)
            _print_result(forest, model, curve.original if options.target else None, after)
    print(*(textwrap.fill(note, 100) for note in notes), sep="\n")
    print("Saved", " and ".join(map(str, filter(None, (options.out, options.curve)))))
    return 0


def _flash_and_loss(options: argparse.Namespace) -> tuple[int | None, float | None]:
    sized = options.flash is not None or options.max_loss is not None
    if not (options.curve or (sized and options.out)) or (options.out and not sized):
        raise FlashforestError(
            "give --out with --flash or --max-loss to make a model, or --curve to compare sizes"
        )
    try:
        flash = None if options.flash is None else parse_size(options.flash)
    except FlashforestError as error:
        raise FlashforestError(f"--flash: {error}") from None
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


def _check_outputs(options: argparse.Namespace, inputs: list[Path]) -> None:
    for output in filter(None, (options.out, options.curve)):
        refuse_to_replace(output, inputs)
        if output.exists() and not output.is_file():
            raise FlashforestError(f"{output}: this is not a plain file; give a file's name")
        output.parent.mkdir(parents=True, exist_ok=True)
    if options.out and options.curve and options.out.resolve() == options.curve.resolve():
        raise FlashforestError(f"{options.out}: --out and --curve need different files")
    if options.test and options.test.exists() and options.test.samefile(options.data):
        raise FlashforestError(f"{options.test}: --test needs other rows than those of --data")


def _shape(forest: Forest) -> str:
    trees, splits = len(forest.roots), len(forest.feature)
    return f"{trees:,} tree{'s' * (trees != 1)} with {splits:,} split{'s' * (splits != 1)}"


def _print_result(forest: Forest, model: Forest, before: Score | None, after: Score) -> None:
    from flashforest.shrinking.sizing import flash_of

    size = f"{flash_of(forest):,} bytes of flash (estimate) on any 32-bit board"
    print(
        f"Unchanged, since it fits: {size}"
        if forest is model
        else f"Shrunk: {_shape(forest)}, {size}"
    )
    if before:
        print(f"Before: {before.lines()[0]}")
    print("After:" if before else "Against the model's answers:", "\n".join(after.lines()))


def _notes(options: argparse.Namespace, shrinker: Shrinker, flattered: bool) -> list[str]:
    """What the scores are of, and how far they can be trusted."""
    if options.test:
        notes = [f"Scores are on {options.test}, which shrink did not learn from."]
        if options.target:
            notes.append("It cannot know whether the original model did.")
        if options.max_loss is not None:
            notes.append("The size was chosen on those rows, which flatters it a little.")
        return [" ".join(notes)]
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
