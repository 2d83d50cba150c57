"""Finished trees, which are never all in memory unless the caller asks for a `Forest`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest, Label, Task
from flashforest.forest.file import SMALL_FOREST_VALUES, Streamed, write_forest
from flashforest.forest.thresholds import Precision, find_cuts
from flashforest.training.encoding import Codebook
from flashforest.training.sources import Source
from flashforest.training.trees import COLUMNS, StoredTree

_TYPES: dict[str, np.dtype[Any]] = {
    **COLUMNS,
    "feature": np.dtype(np.int32),
    "roots": np.dtype(np.int32),
    "whole_threshold": np.dtype(np.int64),
    "leaves": np.dtype(np.float64),
}


def _whole_thresholds(thresholds: NDArray[np.float32]) -> NDArray[np.int64]:
    if (abs(thresholds) < 1 << 23).all():  # Here float32 holds every integer.
        return np.floor(thresholds).astype(np.int64)
    return find_cuts(0, thresholds, Precision.FLOAT32).whole_threshold


def description(source: Source, labels: tuple[Label, ...]) -> Forest:
    """A forest of no trees, which says what it takes and what it answers."""
    arrays: dict[str, Any] = {name: np.empty(0, dtype) for name, dtype in _TYPES.items()}
    arrays["leaves"] = np.empty((0, len(labels) or 1))
    return Forest(
        task=Task.CLASSIFICATION if labels else Task.REGRESSION,
        feature_names=source.feature_names,
        base=np.zeros(len(labels) or 1),
        labels=labels,
        naming=source.naming,
        categories=source.categories,
        window=source.window,
        thresholds_from_data=True,
        **arrays,
    )


@dataclass(frozen=True)
class StoredForest:
    trees: Sequence[StoredTree]
    codebook: Codebook
    description: Forest

    @property
    def split_count(self) -> int:
        return sum(tree.split_count for tree in self.trees)

    @property
    def leaf_values(self) -> int:
        """The numbers in its leaves, but for leaves of a single class."""
        return sum(tree.leaf_count for tree in self.trees) * self.codebook.score_count

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.forest` file, whole or not at all."""
        outline, streams = self._outline(), self._streams()
        if self.split_count + streams["leaves"].length * outline.score_count <= SMALL_FOREST_VALUES:
            self.in_memory().save(path)  # Its header depends on its thresholds.
        else:
            write_forest(outline, path, streams)

    def in_memory(self) -> Forest:
        outline, arrays = self._outline(), {}
        for name, stream in self._streams().items():
            shape = (stream.length, *getattr(outline, name).shape[1:])
            array, filled = np.empty(shape, _TYPES[name]), 0
            for chunk in stream.chunks:
                array[filled : filled + len(chunk)] = chunk
                filled += len(chunk)
            arrays[name] = array
        fields: dict[str, Any] = arrays
        return replace(outline, **fields)

    def _outline(self) -> Forest:
        """All but the trees."""
        return replace(self.description, divisor=float(len(self.trees)))

    def _streams(self) -> dict[str, Streamed]:
        splits = self.split_count
        leaves = self.codebook.class_count + sum(tree.leaf_count for tree in self.trees)
        roots = (tree.moved(np.array([tree.root]), *before) for tree, before in self._placed())
        whole = map(_whole_thresholds, self._column("threshold"))
        return {
            **{name: Streamed(splits, self._column(name)) for name in COLUMNS},
            "roots": Streamed(len(self.trees), roots),
            "whole_threshold": Streamed(splits, whole),
            "leaves": Streamed(leaves, self._leaves()),
        }

    def _placed(self) -> Iterator[tuple[StoredTree, tuple[int, int]]]:
        """Each tree, with the splits and leaves in front of it."""
        splits = leaves = 0
        for tree in self.trees:
            yield tree, (splits, leaves)
            splits, leaves = splits + tree.split_count, leaves + tree.leaf_count

    def _column(self, name: str) -> Iterator[NDArray[Any]]:
        for tree, before in self._placed():
            for piece in tree.pieces():
                yield piece.read(name, *before)

    def _leaves(self) -> Iterator[NDArray[Any]]:
        for label in range(self.codebook.class_count):
            yield np.eye(1, self.codebook.class_count, label)
        yield from self._column("leaves")
