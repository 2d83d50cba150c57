"""The options that `train` and `shrink` share, and their checks."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from flashforest.errors import FlashforestError
from flashforest.support.files import prepare_output

_INPUT_KINDS = {".csv": "data", ".npy": "data", ".yml": "a manifest", ".yaml": "a manifest"}


def add_learning_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `no_window`, `test` and `group`."""
    parser.add_argument(
        "--no-window",
        action="store_true",
        help="take a table from `flashforest features` as a plain one, for firmware that computes "
        "the features itself",
    )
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
