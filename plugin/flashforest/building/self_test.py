"""Known-answer vectors for `NAME_self_test`. Enter at `self_test_source`."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest.emit.templating import render
from flashforest.exactness.judge import predictions, probability_error, value_error
from flashforest.exactness.probes import probe_rows
from flashforest.forest import Forest, Link, Task
from flashforest.layouts.contract import Request
from flashforest.layouts.functions import class_type, functions_of
from flashforest.window.probes import probe_windows, repeated
from flashforest.window.values import as_features

_MOST_VECTORS = 48
_FEWEST_VECTORS = 4
#: For a 32-bit board, and for an 8-bit one.
_TABLE_BYTES, _SMALL_TABLE_BYTES = 4096, 1024
#: A test's window is this many samples over and over, which is a round of a tuned loop and a few.
_PERIOD = 11


class _Vector(NamedTuple):
    input: list[str]
    low: list[str]
    high: list[str]
    #: One of each for each output of a classifier.
    classes: list[int]
    near_tie: list[int]


def self_test_source(request: Request) -> str:
    """The C file. Each answer is a range that every right build falls in."""
    rows = _rows(request)
    seen = as_features(request.forest, repeated(rows, request.window)) if request.window else rows
    outputs = [_answers(each, seen, request.tolerance) for each in request.forest.output_forests()]
    low, high, classes, near_tie = (np.hstack(part) for part in zip(*outputs, strict=True))
    inputs = _bits(rows) if request.input.is_float else _literals(rows)
    answers = _bits(low), _bits(high), classes.tolist(), near_tie.astype(int).tolist()
    return render(
        "building/templates/self_test.c.j2",
        request=request,
        functions=defaultdict(lambda: None, {each.kind: each for each in functions_of(request)}),
        class_type=class_type(request),
        vectors=list(map(_Vector, inputs, *answers)),
    )


def _answers(forest: Forest, rows: NDArray[Any], tolerance: float) -> tuple[NDArray[Any], ...]:
    """The fields of `_Vector` after its input, for one output."""
    if forest.task is Task.CLASSIFICATION:
        values = forest.predict_proba(rows)
        error = np.full(values.shape, probability_error(forest, tolerance))
    else:
        answer = forest.predict if forest.task is Task.REGRESSION else forest.score_samples
        values = np.reshape(answer(rows), (len(rows), -1))
        error = value_error(forest, rows, values, tolerance)
    low, high = _bound(values, error, -1), _bound(values, error, 1)
    if not forest.labels:
        return low, high, low[:, :0], low[:, :0]
    certain = _class_is_certain(forest, low, high)
    return low, high, (predictions(forest, rows) * certain)[:, None], ~certain[:, None]


def _rows(request: Request) -> NDArray[Any]:
    """Edges of the type and of thresholds, and some typical rows, in a few kilobytes."""
    forest, window = request.forest, request.window
    period = min(_PERIOD, window.length) if window else 0
    input_bytes = 2 * period * len(window.channels) if window else 4 * len(forest.feature_names)
    vector_bytes = input_bytes + 8 * forest.score_count + 8
    room = _TABLE_BYTES if request.board.int_bits >= 32 else _SMALL_TABLE_BYTES
    count = min(max(room // vector_bytes, _FEWEST_VECTORS), _MOST_VECTORS)
    if window:
        return _spread(probe_windows(forest, count, request.rows, period), count)
    typical = [] if request.rows is None else [_spread(request.rows, count // 4)]
    probes = probe_rows(forest, request.input, count=4 * _MOST_VECTORS)
    return np.concatenate([*typical, _spread(probes, count - sum(map(len, typical)))])


def _spread(rows: NDArray[Any], most: int) -> NDArray[Any]:
    count = min(most, len(rows))
    return rows[np.arange(count) * len(rows) // max(count, 1)]


def _bound(values: NDArray[Any], error: NDArray[Any], side: int) -> NDArray[np.float32]:
    """The float32 just outside the error on one side. A value that overflows is let through."""
    outward = np.float32(side * np.inf)
    with np.errstate(over="ignore", invalid="ignore"):
        bound = np.nextafter((values + side * error).astype(np.float32), outward)
    return np.where(np.isnan(bound), outward, bound)


def _class_is_certain(forest: Forest, low: NDArray[Any], high: NDArray[Any]) -> NDArray[np.bool_]:
    """The rows whose class is the same wherever in their ranges the values fall."""
    certain: NDArray[np.bool_]
    if forest.score_count < len(forest.labels):
        boundary = forest.cutoff
        if forest.link is Link.ISOLATION:
            boundary = -np.exp(-boundary)
        elif forest.link is Link.LOGISTIC:
            boundary = 1 / (1 + np.exp(-boundary))
        certain = (low[:, -1] > boundary) | (high[:, -1] < boundary)
    else:
        weights = np.array(forest.class_weights or (1.0,))
        contenders = high * weights >= (low * weights).max(axis=1, keepdims=True)
        certain = contenders.sum(axis=1) == 1
    return certain


def _bits(values: NDArray[Any]) -> list[list[str]]:
    """C has no literal for a NaN or an infinity, so floats are written as their bits."""
    return [[f"0x{bits:08X}" for bits in row] for row in values.view(np.uint32).tolist()]


def _literals(values: NDArray[Any]) -> list[list[str]]:
    return [["INT32_MIN" if n == -(2**31) else str(n) for n in row] for row in values.tolist()]
