"""What the trainer asks of its data, and the checks that every value passes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest.data.numbers import is_missing, is_number
from flashforest.forest.window import Window

#: Bytes of memory for each value of an array in a chunk.
VALUE_COST = 32
#: In place of a feature's number, in a message about a cell.
TARGET, WEIGHT = -1, -2
#: Among numbers these are a number or a gap. Among words they are more likely a name.
_NAMES = frozenset({"true", "false", "none", "null"})


class Chunk(NamedTuple):
    #: One row for each feature.
    features: NDArray[np.float32]
    #: Floats, or text in an array of objects.
    target: NDArray[Any]
    weights: NDArray[np.float32] | None = None
    #: Which rows are only to be scored, if any are.
    held_out: NDArray[np.bool_] | None = None


class Source:
    """Rows that can be read several times, in chunks that take about `memory` bytes."""

    feature_names: tuple[str, ...]
    naming: str
    #: How a message names the target.
    target_place: str
    #: A guess, for the progress bar, and a bound.
    expected_rows: int
    most_rows: int
    #: Bytes read from files so far.
    read = 0
    has_weights = False
    #: As in `Forest`.
    window: Window | None = None
    categories: tuple[tuple[str, str, int], ...] = ()

    def list_names(self, memory: int, seed: int) -> int:
        """Before any chunk: learn the levels and the groups. Returns how many names it keeps."""
        return 0

    def chunks(self, memory: int) -> Iterator[Chunk]:
        raise NotImplementedError

    def test_chunks(self, memory: int) -> Iterator[Chunk]:
        """Further rows, which are only to be scored."""
        return iter(())


def checked(
    features: NDArray[Any],
    target: NDArray[Any],
    weights: NDArray[Any] | None,
    error: Callable[[int, int, str], Exception],
) -> Chunk:
    """`error` takes a row, a feature's number or `TARGET` or `WEIGHT`, and the cause."""
    with np.errstate(over="ignore"):
        narrowed = features.astype(np.float32, order="C")
        numbers = np.zeros(0) if target.dtype.kind == "O" else target.astype(np.float32)
        weights = None if weights is None else weights.astype(np.float32)
    if np.isinf(narrowed).any():
        row, feature = np.argwhere(np.isinf(narrowed.T))[0]
        raise error(row, feature, f"{features[feature, row]} is beyond the range of float32")
    gaps = np.isnan(numbers)
    if target.dtype.kind == "O":
        cells = set(filter(is_gap, set(target)))
        gaps = np.array([cell in cells for cell in target] if cells else [], bool)
    for row in np.flatnonzero(gaps)[:1]:
        raise error(row, TARGET, "the target is missing; give it a value or remove the row")
    for row in np.flatnonzero(np.isinf(numbers))[:1]:
        raise error(row, TARGET, f"{target[row]} is beyond the range of float32")
    if weights is not None:
        for row in np.flatnonzero(~np.isfinite(weights) | (weights < 0))[:1]:
            raise error(row, WEIGHT, f"{weights[row]} is not a weight; give a number from 0 up")
    return Chunk(narrowed, target, weights)


def is_word(cell: str) -> bool:
    return cell.lower() in _NAMES or not is_number(cell)


def is_gap(cell: str) -> bool:
    """Whether a cell of a column of text is missing."""
    return is_missing(cell) and not is_word(cell)
