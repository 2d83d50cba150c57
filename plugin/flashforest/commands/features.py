"""`flashforest features`: from logged recordings to a table to train on, in bounded memory."""

from __future__ import annotations

import argparse
import csv
import io
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flashforest.errors import FlashforestError
from flashforest.support.files import atomic_write, prepare_output
from flashforest.support.wording import listing

if TYPE_CHECKING:
    from flashforest.data.csv_table import Table
    from flashforest.forest.window import Window


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names: dict[str, Any] = {"type": _names, "action": "extend", "metavar": "A,B"}
    add = parser.add_argument
    add(
        "recordings", nargs="+", metavar="RECORDINGS", help="CSV files, folders of them or patterns"
    )
    add("--out", type=Path, required=True, metavar="CSV", help="the table to write")

    add = parser.add_argument_group("the window, as on the device").add_argument
    add("--channels", required=True, help="columns, in their order within a sample", **names)
    add("--length", type=int, required=True, metavar="N", help="samples in a window")
    add("--step", type=int, metavar="N", help="from one window to the next; default: the length")
    add("--input", default="int16", metavar="TYPE", help="of the samples; default: %(default)s")
    add(
        "--scale",
        type=_numbers,
        default=1.0,
        metavar="X",
        help="multiplies the sensor's counts into the model's units; one number, or one for each "
        "channel; default: 1",
    )
    add(
        "--units",
        choices=("counts", "model"),
        help="what the recordings hold; needed only where their numbers could be either",
    )

    add = parser.add_argument_group("the table's columns").add_argument
    add("--statistics", help="for each channel; default: mean,std,var,min,max,range,rms", **names)
    add("--features", help="named in full, such as magnitude_ax_ay_az_std; no default", **names)
    add("--target", default=[], help="a column of labels, which no window crosses", **names)
    add("--group", default=[], help="the person or machine, which no window crosses", **names)
    add("--average", default=[], help="a number to predict: its mean over each window", **names)


def run(options: argparse.Namespace) -> int:
    from flashforest.data.csv_table import Table
    from flashforest.data.paths import expanded
    from flashforest.window.recordings import windows_in
    from flashforest.window.settings import SETTINGS, window_and_features
    from flashforest.window.sidecar import Carried, sidecar_of, write_sidecar
    from flashforest.window.values import feature_rows

    window, features = window_and_features(*(getattr(options, key) for key in SETTINGS))
    labels = [*options.target, *options.group]
    others = [*options.average, *labels]
    header = [*(feature.name for feature in features), *others]
    for name in others:
        if header.count(name) > 1 or (name in labels and name in window.channels):
            raise FlashforestError(f"the column {name!r} is given two parts to play; give it one")
    paths = [path for pattern in options.recordings for path in expanded(pattern)]
    for output in (options.out, sidecar_of(options.out)):
        prepare_output(output, paths)
    _refuse_slips(paths, options.out, window)
    tables = [Table(path, list(dict.fromkeys([*window.channels, *others]))) for path in paths]
    holds_counts = options.units == "counts" if options.units else _hold_counts(tables, window)

    counts, gaps = [0] * len(tables), 0
    with atomic_write(options.out) as file:
        file.write(_lines([header]))
        for place, table in enumerate(tables):
            for some in windows_in(table, window, holds_counts, labels, options.average):
                numbers = feature_rows(some.samples, features, window).astype(str).tolist()
                rows = zip(numbers, some.means.tolist(), some.labels, strict=True)
                file.write(_lines([*values, *means, *cells] for values, means, cells in rows))
                counts[place] += len(numbers)
                gaps += some.gaps
        if not any(counts):
            raise FlashforestError(_why_empty(paths, window, labels))
        write_sidecar(options.out, Carried(window, tuple(others)))

    print(f"Window: {window}")
    if set(window.scales) != {1}:
        held = "counts" if holds_counts else "values, rounded here to counts"
        print(f"The recordings hold {held}.")
    if gaps:
        print(f"Left out {gaps:,} row{'s' * (gaps > 1)} with an empty cell")
    if empty := [str(path) for path, count in zip(paths, counts, strict=True) if not count]:
        print(f"No whole window in {listing(empty)}")
    print(f"Saved {sum(counts):,} windows of {len(features):,} features in {options.out}")
    print(f"Keep {sidecar_of(options.out).name} beside it, for `train` and `shrink`.")
    return 0


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _numbers(text: str) -> list[float]:
    try:
        return [float(number) for number in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, such as 0.001") from None


def _refuse_slips(recordings: Sequence[Path], out: Path, window: Window) -> None:
    """Patterns make both easy: they overlap, and `--out logs/*.csv` takes the first recording."""
    from flashforest.data.csv_table import has_columns

    for path, count in Counter(path.resolve() for path in recordings).items():
        if count > 1:
            raise FlashforestError(f"{path}: this recording is given {count} times; give it once")
    if out.exists() and has_columns(out, window.channels):
        raise FlashforestError(
            f"{out}: this is a recording, so it is left as it is; give the output another name"
        )


def _hold_counts(tables: Sequence[Table], window: Window) -> bool:
    from flashforest.window.counts import shows_counts

    chunks = (rows.numbers for table in tables for rows in table.chunks(window.channels))
    counts = shows_counts(chunks, window.input, window.scales)
    if counts is None:
        raise FlashforestError(
            f"{tables[0].path}: its whole numbers could be counts or values in the model's units; "
            "add --units counts or --units model"
        )
    return counts


def _why_empty(paths: Sequence[Path], window: Window, labels: Sequence[str]) -> str:
    cause = (
        f"{listing(list(map(str, paths)))}: no {window.length:,} complete rows follow each other"
    )
    if not labels:
        return f"{cause}; give a smaller --length"
    return f"{cause} with the same {listing(list(labels))}; for a number that varies, use --average"


def _lines(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
