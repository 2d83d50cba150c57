"""The `data` of a model with a window, which is a recording. Enter at `Recording`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.data.csv_table import Table
from flashforest.errors import FlashforestError
from flashforest.forest import Forest, Task
from flashforest.project.manifest import Entry
from flashforest.project.typical_rows import read_answers
from flashforest.project.units import DECISIVE, agreement, units_unclear
from flashforest.window.counts import shows_counts
from flashforest.window.recordings import Windows, windows_in
from flashforest.window.sidecar import sidecar_of
from flashforest.window.statistics import features_named
from flashforest.window.values import as_features

#: Slips that are looked for: the data would suit the model if it were so many times larger.
_SLIPS = 2.0 ** np.r_[-20:-1, 2:21]
_GOOD_AGREEMENT = 0.4
_JUDGED_WINDOWS = 2000


class Recording:
    """Its windows of counts, cut as `flashforest features` cuts them, with their targets."""

    def __init__(self, path: Path, entry: Entry, forest: Forest) -> None:
        assert forest.window
        if sidecar_of(path).exists():
            raise entry.error(
                f"{path} is a table of features; with a window, name a recording of samples", "data"
            )
        self._entry, self._forest, self._window = entry, forest, forest.window
        names = [*self._window.channels, *entry.target, *entry.expected]
        self.table = Table(path, list(dict.fromkeys(names)))
        counts = entry.data_units == "counts" if entry.data_units else self._holds_counts()
        windows = self._windows(counts)
        if not entry.data_units:
            self._check_units(windows.samples, counts)
        #: A flat window of counts in each, and the line of its last sample.
        self.rows, self.lines = windows.samples.reshape(len(windows.lines), -1), windows.lines
        self.targets: NDArray[Any] | None = None
        if windows.means.shape[1] == forest.score_count:
            self.targets = windows.means
        elif entry.target:
            self.targets = read_answers(self.table, forest, entry.target, self.lines)

    def _windows(self, counts: bool) -> Windows:
        """No window crosses a change of `target`, unless that is a number that keeps changing."""
        target = self._entry.target
        windows = self._read(counts, target, ())
        if target and self._forest.task is Task.REGRESSION:
            averaged = self._read(counts, (), target)
            if averaged and 2 * len(windows.lines if windows else ()) < len(averaged.lines):
                windows = averaged
        if windows is None:
            same = f" with the same {target[0]}" if target else ""
            raise FlashforestError(
                f"{self.table.path}: no {self._window.length:,} complete rows follow each "
                f"other{same}, so it holds no window"
            )
        return windows

    def _read(self, counts: bool, labels: Sequence[str], averaged: Sequence[str]) -> Windows | None:
        parts, values = [], 0
        for part in windows_in(self.table, self._window, counts, labels, averaged):
            parts.append((part.samples, part.means, part.lines))
            values += part.samples.size
            if values > limits.MAX_DATA_VALUES:
                raise FlashforestError(
                    f"{self.table.path}: its windows hold more than the limit of "
                    f"{limits.MAX_DATA_VALUES:,} values; a shorter recording is enough"
                )
        if not values:
            return None
        samples, means, lines = map(np.concatenate, zip(*parts, strict=True))
        return Windows(samples, [], means, lines)

    def _holds_counts(self) -> bool:
        chunks = (rows.numbers for rows in self.table.chunks(self._window.channels))
        counts = shows_counts(chunks, self._window.input, self._window.scales)
        if counts is None:
            as_counts, as_units = (
                self._agreements(self._windows(c).samples)[0] for c in (True, False)
            )
            if max(as_counts, as_units) <= DECISIVE * min(as_counts, as_units):
                raise units_unclear(self._entry, self.table.path)
            counts = as_counts > as_units
        return counts

    def _check_units(self, samples: NDArray[Any], counts: bool) -> None:
        """Stop if the recording would suit the thresholds far better in other units."""
        own, *others = self._agreements(samples, _SLIPS)
        if max(others) > max(_GOOD_AGREEMENT, DECISIVE * own):
            slip = _SLIPS[np.argmax(others)]
            change = f"{slip:,.0f} times larger" if slip > 1 else f"{1 / slip:,.0f} times smaller"
            raise self._entry.error(
                f"the model's thresholds would suit {self.table.path} if its values were about "
                f"{change}, so check `scale` and the recording's units; if both are right, add "
                f"data_units: {'counts' if counts else 'model'}",
                "data",
            )

    def _agreements(self, samples: NDArray[Any], factors: Any = ()) -> list[float]:
        """With the thresholds: of the windows as they are, and then times each factor."""
        forest = self._forest
        rows = as_features(forest, samples[:: 1 + len(samples) // _JUDGED_WINDOWS])
        features = features_named(forest.feature_names, self._window)
        powers = np.array([feature.statistic.power for feature in features])
        ends = np.array([rows.min(axis=0), rows.max(axis=0)], np.float64)
        return [agreement(forest, ends * factor**powers, powers > 0) for factor in (1.0, *factors)]
