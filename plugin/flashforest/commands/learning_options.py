"""What `train` and `shrink` share: some options, their checks, and a line of the summary."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from flashforest.errors import FlashforestError
from flashforest.support.files import prepare_output

if TYPE_CHECKING:
    from flashforest.forest import Forest

_INPUT_KINDS = {".csv": "data", ".npy": "data", ".yml": "a manifest", ".yaml": "a manifest"}


def add_held_out_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `test` and `group`."""
    add = parser.add_argument_group("an honest score").add_argument
    add("--test", type=Path, metavar="FILE", help="rows to score on, which nothing learns from")
    add(
        "--group",
        metavar="COLUMN",
        help="the person or machine of each row; without --test, the score is on whole groups "
        "that are held out, about a fifth of the rows",
    )


def refuse_learnt_test(test: Path | None, data: Sequence[Path]) -> None:
    """Stop if the file of `--test` is one of those to learn from."""
    if test and any(map(test.samefile, data)):
        raise FlashforestError(
            f"{test}: this file is also among the data to learn from, so its score would "
            "flatter; give --test other rows, or leave the file out of the data"
        )


def prepare_result(path: Path, suffix: str, inputs: Sequence[Path]) -> None:
    """`prepare_output`, which also keeps a mistyped name from replacing data or a manifest."""
    prepare_output(path, inputs)
    if kind := _INPUT_KINDS.get(path.suffix.lower()):
        raise FlashforestError(f"{path}: this names {kind}; give a name ending in {suffix}")


def window_lines(model: Forest) -> list[str]:
    """Its window; or, if its features look as if they had lost one, how to get that back."""
    from flashforest.window.statistics import BAND, STATISTICS

    if model.window:
        return [f"Window: {model.window}"]
    # The first is enough: without its window file, a table's groups become further features.
    if re.fullmatch(rf".+_({'|'.join(STATISTICS)}|{BAND.pattern})", model.feature_names[0]):
        return [
            "Window: none, so the firmware must compute these features. For it to pass samples, "
            "copy the table's .window.json file beside it, or add `window` to the manifest."
        ]
    return []
