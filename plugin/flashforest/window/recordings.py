"""From logged samples to windows of counts. Enter at `windows_in`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.data.csv_table import Table
from flashforest.data.numbers import is_missing
from flashforest.errors import FlashforestError
from flashforest.forest.window import Window
from flashforest.window.counts import as_counts

_VALUES_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class Windows:
    #: Counts, by window, sample and channel.
    samples: NDArray[Any]
    #: For each window, its cell in each column that it may not cross.
    labels: list[list[str]]
    #: For each window, its mean of each column that is averaged.
    means: NDArray[np.float64]
    #: The line of each window's last sample.
    lines: NDArray[np.int64]
    #: The rows that were passed over since the last `Windows`, for an empty cell.
    gaps: int = 0


def windows_in(
    table: Table,
    window: Window,
    holds_counts: bool,
    labels: Sequence[str] = (),
    averaged: Sequence[str] = (),
) -> Iterator[Windows]:
    """A recording's windows, some at a time, or none.

    They start afresh wherever one of `labels` changes, and after a row with a missing cell.
    """
    width, scales = len(window.channels), None if holds_counts else window.scales
    earlier = np.empty((0, width + len(averaged)))
    last_cells: list[str | None] = [None] * len(labels)
    run = 0
    for rows in table.chunks([*window.channels, *averaged], labels):
        gaps = np.isnan(rows.numbers).sum(axis=1) > 0
        changes = np.zeros(len(gaps), np.bool_)
        for last, cells in zip(last_cells, rows.text, strict=True):
            column = np.array([last, *cells], object)
            changes |= column[1:] != column[:-1]
            for cell in filter(_is_unlabelled, set(cells)):
                gaps |= column[1:] == cell
        last_cells = [cells[-1] for cells in rows.text]

        def error(row: int, channel: int, cause: str, lines: Any = rows.lines) -> FlashforestError:
            return table.error(int(lines[row]), window.channels[channel], cause)

        numbers = np.where(gaps[:, None], 0, rows.numbers)
        numbers[:, :width] = as_counts(numbers[:, :width], window.input, scales, error)
        numbers = np.concatenate([earlier, numbers])
        runs = _run_lengths(changes, gaps, run)
        ends = np.flatnonzero((runs >= window.length) & ((runs - window.length) % window.step == 0))
        count = max(1, _VALUES_AT_ONCE // window.size)
        for number, some in enumerate(np.split(ends, range(count, len(ends), count))):
            cut = numbers[some[:, None] + len(earlier) + np.arange(1 - window.length, 1)]
            yield Windows(
                cut[:, :, :width].astype(window.input),
                [[cells[end] for cells in rows.text] for end in some.tolist()],
                cut[:, :, width:].mean(axis=1),
                rows.lines[some],
                0 if number else int(gaps.sum()),
            )
        earlier, run = numbers[-window.length :], int(runs[-1])


def _is_unlabelled(cell: str) -> bool:
    """`none` and `null` are usual names for the class in which nothing happens."""
    return is_missing(cell) and cell.lower() not in ("none", "null")


def _run_lengths(
    changes: NDArray[np.bool_], gaps: NDArray[np.bool_], before: int
) -> NDArray[np.int64]:
    """For each row, how many rows in a run end with it. The run `before` may go on."""
    places = np.arange(len(gaps))
    starts = np.where(gaps, places + 1, np.where(changes, places, -before))
    return np.asarray(places + 1 - np.maximum.accumulate(starts), np.int64)
