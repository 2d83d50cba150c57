"""What `flashforest train` prints."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from flashforest.boards import board_names, find_board
from flashforest.commands.learning_options import window_lines
from flashforest.forest import Forest
from flashforest.scoring.score import Score
from flashforest.support.sizes import format_size
from flashforest.support.wording import listing, printable
from flashforest.training.intake import Intake
from flashforest.training.scores import MOST_CLASSES_COMPARED
from flashforest.training.stored_forest import StoredForest

_LABELS_SHOWN = 16
#: Packing takes seconds beyond this, which is too long for one line of a summary.
_MOST_SPLITS_TO_PACK = 50_000


def data_lines(intake: Intake, holds_out_groups: bool) -> list[str]:
    model = intake.description
    rows = intake.codebook.row_count + holds_out_groups * intake.held_out_count
    lines = [f"Regression, {intake.reason}."]
    if labels := model.labels:
        # A misspelt label would be a class of its own, so the user gets to see them.
        listed = ", ".join(map(repr, labels[:_LABELS_SHOWN]))
        lines = [
            f"Classification into {len(labels):,} classes, {intake.reason}.",
            f"Classes: {listed}{', ...' * (len(labels) > _LABELS_SHOWN)}",
        ]
    lines.append(f"Data: {rows:,} rows of {len(model.feature_names):,} features")
    if levels := Counter(feature for feature, _, _ in model.categories):
        named = [f"{printable(name)} ({count} levels)" for name, count in levels.items()]
        lines.append(f"Categories: {listing(named)}")
    return [*lines, *window_lines(model)]


def score_lines(title: str, score: Score, rows: str, model: Forest) -> list[str]:
    """`rows` says which were scored. A class's recall shows what the accuracy hides."""
    details = score.lines()[1:] if len(model.labels) <= MOST_CLASSES_COMPARED else []
    return [f"{title}: {score.name} {score.text}, on {rows}", *details]


def size_line(forest: StoredForest, memory: int | None) -> str:
    """The packed size and the boards that it fits. It is a guess if `memory` is too little."""
    from flashforest.layouts.packed import rough_flash

    splits = forest.split_count
    has_memory = memory is None or (20 << 20) + 2400 * splits <= memory
    if has_memory and splits <= _MOST_SPLITS_TO_PACK:
        least = _packed_size(forest.in_memory())
        size = f"{least:,} bytes of flash (estimate)"
    else:
        least = rough_flash(splits, forest.leaf_values)
        size = f"roughly {format_size(least)} of flash"
    boards = [board for board in map(find_board, board_names()) if board.flash_size]
    fitting = [board.name for board in boards if least <= (board.flash_size or 0)]
    fits = f"fits {', '.join(fitting)}" if fitting else "fits no board"
    advice = "" if len(fitting) == len(boards) else "; --flash SIZE makes it smaller"
    return f"Packed size: {size}, which {fits}{advice}"


def _packed_size(forest: Forest) -> int:
    from flashforest.forest.input_type import InputType
    from flashforest.layouts import plan
    from flashforest.layouts.contract import Request

    request = Request("model", forest, find_board("generic"))
    if forest.window:
        request = replace(request, input=InputType(forest.window.input))
    return sum(plan("packed", request).flash.values())
