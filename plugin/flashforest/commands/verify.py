"""`flashforest verify`: run the models in Renode and compare them with the training library."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from flashforest.commands.compiler_options import add_compiler_arguments, chosen_compiler
from flashforest.commands.options import add_board_arguments, add_manifest_argument, chosen_board
from flashforest.errors import FlashforestError

if TYPE_CHECKING:
    from flashforest.verifying.run import Verification

_SHOWN_MISMATCHES = 5
_MOST_PROBES = 10_000_000
_MOST_SECONDS = 86_400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_manifest_argument(parser)
    add_board_arguments(parser)
    parser.add_argument(
        "--probes",
        type=int,
        default=20_000,
        metavar="N",
        help="about how many rows to aim at thresholds; 4 for each node cover them all "
        "(default: %(default)s)",
    )
    parser.add_argument(
        "--generated",
        type=Path,
        metavar="DIR",
        help="check this output of `build`, rather than generating afresh",
    )
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="DIR",
        help="leave each model's sources and firmware in this folder, which must be new or empty",
    )
    parser.add_argument(
        "--time-limit",
        type=float,
        default=300,
        metavar="SECONDS",
        help="for each model's run (default: %(default)s)",
    )
    add_compiler_arguments(parser)


def run(options: argparse.Namespace) -> int:
    from flashforest.boards import board_names
    from flashforest.device.trial import find_emulator
    from flashforest.project.models import load_models
    from flashforest.verifying.run import verify_models

    board = chosen_board(options)
    if board is None:
        raise FlashforestError(f"verify needs --board: one of {', '.join(board_names())}")
    if not 0 <= options.probes <= _MOST_PROBES:
        raise FlashforestError(f"--probes must be from 0 to {_MOST_PROBES:,}")
    if not 0 < options.time_limit <= _MOST_SECONDS:
        raise FlashforestError(f"--time-limit must be above 0 and at most {_MOST_SECONDS:,}")
    if options.keep and options.keep.exists() and any(options.keep.iterdir()):
        raise FlashforestError(f"{options.keep}: is not empty; name a new folder for --keep")
    models = load_models(options.manifest, board)
    compiler = chosen_compiler(options, board)
    emulator = find_emulator(board)
    with tempfile.TemporaryDirectory(prefix="flashforest-") as scratch:
        work = options.keep or Path(scratch)
        checked = verify_models(
            models, compiler, work, options.probes, options.time_limit, options.generated
        )

    place = f"in {emulator}" if emulator else "on this computer"
    for each in checked:
        model = each.model
        code = f"the code in {options.generated}" if options.generated else model.layout
        heading = f"{each.outcome} ({code}, {board.name} {place}, {compiler.description})"
        print(f"{model.request.name}: {heading}")
        for label, text in _lines(each, options.probes):
            print(f"  {label:<14}{text}")
    faults = [
        f"verification {verb} for {', '.join(names)}"
        for outcome, verb in (("FAILED", "failed"), ("INCOMPLETE", "is incomplete"))
        if (names := [each.model.request.name for each in checked if each.outcome == outcome])
    ]
    if faults:
        raise FlashforestError("; ".join(faults))
    return 0


def _lines(checked: Verification, probes: int) -> Iterator[tuple[str, str]]:
    from flashforest.exactness.probes import probed_nodes

    verdict, result, data_rows = checked.verdict, checked.result, checked.data_rows
    if verdict is None:
        yield "error", result.failure
        return
    for number, shortfall in enumerate(checked.shortfalls):
        yield "" if number else "not checked", shortfall
    yield "oracle", checked.oracle
    if refused := int(verdict.refused.sum()):
        yield "", f"it refuses {refused:,} rows; they are held to flashforest's defined behaviour"
    count = len(verdict.rows)
    forest, input_type = checked.model.request.forest, checked.model.request.input
    nodes, probed = len(forest.feature), probed_nodes(forest, input_type, probes)
    aim = f"all {nodes:,} nodes" if probed == nodes else f"{probed:,} of {nodes:,} nodes"
    made = f"{count:,}: {data_rows:,} from data and {count - data_rows:,} probes"
    if forest.window:
        yield "window", str(forest.window)
        yield "windows", f"{made}, at extremes and across thresholds"
    else:
        yield "rows", f"{made}, at {aim}"
    for label, judged in {"mismatches": verdict, **checked.other_verdicts}.items():
        yield label, f"{len(judged.mismatches):,} in {_joined(list(judged.wrong))}"
        for row in judged.mismatches[:_SHOWN_MISMATCHES]:
            kind = "window" if forest.window else "row"
            name = f"data {kind} {row + 1}" if row < data_rows else "a probe"
            yield "", f"{name}, {judged.describe(row)}"
    yield from _data_lines(checked)
    if image := checked.image:
        over = "the data rows" if data_rows else "the probes, as there is no data"
        if (instructions := result.mean_instructions) is not None:
            yield "instructions", f"{instructions:,.1f} per prediction, counted over {over}"
        else:
            yield "cycles", f"{result.mean_cycles:,.1f} per prediction, modelled over {over}"
        yield "flash", f"{image.flash:,} bytes for predict and all that it links"
        for number, section in enumerate(sorted(image.sections, key=lambda s: -len(s.data))):
            memory = "RAM, copied from flash" if section.kind == "ram" else "flash"
            where = f"{section.name} at {section.address:#010x} ({memory})"
            yield "" if number else "placement", f"{len(section.data):,} bytes in {where}"
        yield "stack", f"{result.stack:,} bytes seen, {checked.stack_bound:,} at most"


def _data_lines(checked: Verification) -> Iterator[tuple[str, str]]:
    if (differs := checked.unexpected) is not None:
        yield "expected", f"{differs.sum():,} of {len(differs):,} recorded predictions differ"
        if between := checked.data_rows - len(differs):
            yield "", f"{between:,} more lie between two counts, and checked only the reading"
    if rounded := checked.changed_by_rounding:
        yield "rounding", f"{rounded:,} data rows have more digits than float32, and that changes"
        yield "", 'their answers; train on X.astype("float32"), or pass counts with `scale`'
    if checked.grade is None:
        return
    for score in checked.grade.scores:
        for number, line in enumerate(score.lines()):
            yield "" if number else "score", line
    if (changed := checked.grade.changed_by_tolerance) is not None:
        yield "tolerance", f"it changed {changed:,} of {checked.data_rows:,} answers on the data"


def _joined(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
