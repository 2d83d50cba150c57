"""Reads the model and the rows that the command is given. Enter at `Source`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from flashforest.boards import find_board
from flashforest.data.csv_table import Table, has_columns
from flashforest.data.numbers import is_missing
from flashforest.errors import FlashforestError
from flashforest.forest import Forest, silent_floats
from flashforest.forest.reading import ReadingError
from flashforest.project.choosing import chosen_entry
from flashforest.project.data_file import read_data
from flashforest.project.manifest import entry_from, read_manifest
from flashforest.project.models import model_of
from flashforest.project.recording import Recording
from flashforest.project.typical_rows import read_answers, read_features
from flashforest.readers import load
from flashforest.shrinking.examples import Examples
from flashforest.window.sidecar import sidecar_of, with_window
from flashforest.window.values import as_features


class Source:
    """A model file, or a manifest's model with all that the manifest states about it."""

    def __init__(self, path: Path, name: str | None, tables: Sequence[Path]) -> None:
        """A model without a window takes that of the `tables`, unless its manifest declines."""
        self.paths = [path, *tables, *map(sidecar_of, tables)]
        self._scales = None
        if path.suffix.lower() in (".yml", ".yaml"):
            self._entry = chosen_entry(read_manifest(path), name)
            model = model_of(replace(self._entry, data=None), find_board("generic"), path.parent)
            self.paths.append(model.source)
            self._original, forest = model.original, model.request.forest
            self._scales = np.array(model.request.scales) if model.request.scales else None
        elif name is not None:
            raise FlashforestError(f"--model names a model in a manifest, and {path} is none")
        else:
            self._entry = entry_from("model", {"source": str(path)})
            try:
                self._original = forest = load(path)
            except ReadingError as error:
                raise FlashforestError(f"{error}, in a manifest, and give shrink that") from None
        # A scale for each feature also says that the firmware passes features.
        if self._entry.window is not False and self._scales is None:
            forest = with_window(forest, [each for each in tables if sidecar_of(each).exists()])
        self.forest = forest

    def save(self, result: Forest, path: Path) -> None:
        """A model that is left as it is gets the manifest's keys again, so it is saved without."""
        is_as_stated = result is self.forest and not result.window
        (self._original if is_as_stated else result).save(path)

    def examples(self, path: Path, target: Sequence[str], group: str | None) -> Examples:
        """The rows of a table of features, or the windows of a recording."""
        forest, entry = self.forest, replace(self._entry, target=tuple(target), expected=())
        if self._is_recording(path):
            recording = Recording(path, entry, forest)
            table, lines, truth = recording.table, recording.lines, recording.targets
            X = as_features(forest, recording.rows)
        else:
            columns = read_features(path, forest, target)
            table, lines, X = columns.table, columns.lines, columns.values
            for name in set(map(table.column_name, target)) & set(forest.feature_names):
                raise FlashforestError(f"--target: {name!r} is one of the model's features")
            truth = read_answers(table, forest, target) if target else None
            if self._scales is not None:
                X = read_data(path, entry, forest, self._scales).rows * self._scales
        with silent_floats():
            return Examples(X.astype(np.float32), truth, None, _groups(table, group, lines))

    def _is_recording(self, path: Path) -> bool:
        window = self.forest.window
        if not window or sidecar_of(path).exists() or has_columns(path, self.forest.feature_names):
            return False
        return has_columns(path, window.channels)


def _groups(table: Table, name: str | None, lines: NDArray[np.int64]) -> NDArray[np.str_] | None:
    if name is None:
        return None
    rows = table.read(text=[name])
    groups: NDArray[np.str_] = np.array(rows.text[0])[np.searchsorted(rows.lines, lines)]
    for cell in filter(is_missing, np.unique(groups).tolist()):
        raise table.error(int(lines[(groups == cell).argmax()]), name, "the group is missing")
    return groups
