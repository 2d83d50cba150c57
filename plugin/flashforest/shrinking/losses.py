"""What a leaf loses on its rows, and the value that loses least. Enter at `fit_leaf`.

Every loss is that of a link's own likelihood, so its slope is always the answer less the target.
numba compiles these loops on first use.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numba import njit
from numpy.typing import NDArray

from flashforest.shrinking.lanes import LANES

SQUARED, LOGISTIC, SOFTMAX, POISSON = range(4)

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
RowNumbers = NDArray[np.uint32]

#: Keeps a sum of exponentials above zero.
LEAST_SUM = 1e-37
#: So many rows stay in the nearest cache.
_ROWS_AT_ONCE = 128
_NEWTON_STEPS, _LONGEST_STEP = 8, 2.0
#: The codes that look best for a leaf of several scores are tried on its rows.
_CODES_TRIED = 3

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    made: _Function = njit(cache=True, fastmath=True, error_model="numpy")(function)
    return made


class Rows(NamedTuple):
    """Both arrays come from `lanes.padded`."""

    loss: int
    #: Each row's scores without the tree in hand. For every loss but `SQUARED` it holds their
    #: exponentials, so that trying a leaf takes a product and no `exp`.
    rest: Floats
    targets: Floats


@compiled
def as_shift(loss: int, value: Doubles) -> Floats:
    """A leaf's value in the form of `Rows.rest`, with zeros to fill the last lanes."""
    shift = np.zeros((len(value) + LANES - 1) // LANES * LANES, np.float32)
    for k in range(len(value)):
        shift[k] = value[k] if loss == SQUARED else math.exp(value[k])
    return shift


@compiled
def shift_rows(data: Rows, rows: RowNumbers, value: Doubles) -> None:
    """Add a leaf's value to the scores of `rows`."""
    shift = as_shift(data.loss, value)
    for row in rows:
        for k in range(len(value)):
            if data.loss == SQUARED:
                data.rest[row, k] += shift[k]
            else:
                data.rest[row, k] *= shift[k]


@compiled
def caution(loss: int) -> int:
    """All classes step at once, and two that rival each other would overshoot twofold."""
    return 1 + (loss == SOFTMAX)


@compiled
def _gathered(data: Rows, rows: RowNumbers) -> tuple[Floats, Doubles]:
    """`rest` with a line for each score, for vector instructions, and the sums of the targets."""
    width = data.rest.shape[1]
    block, wanted = np.empty((width, len(rows)), np.float32), np.zeros(width)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        for k in range(width):
            line, total = block[k, start:], 0.0
            for at in range(len(some)):
                line[at] = data.rest[some[at], k]
                total += data.targets[some[at], k]
            wanted[k] += total
    return block, wanted


@compiled
def _sum_of_logs(values: Floats) -> float:
    """A float64 holds the product of any eight float32s, which saves seven calls of `log`."""
    total, whole = 0.0, len(values) // 8 * 8
    for start in range(0, whole, 8):
        product = 1.0
        for at in range(8):
            product *= values[np.uint32(start + at)]
        total += math.log(product)
    for at in range(whole, len(values)):
        total += math.log(values[at])
    return total


@compiled
def _measure(loss: int, block: Floats, wanted: Doubles, value: Doubles, sums: Doubles) -> float:
    """A leaf's loss, less a constant for each row. `sums`, unless empty, gets slopes and curves."""
    shift, total, count = as_shift(loss, value), 0.0, block.shape[1]
    scale = np.full(count, LEAST_SUM, np.float32)
    if loss == SOFTMAX:
        for k in range(len(value)):
            line, factor = block[k], shift[k]
            for at in range(count):
                scale[at] += line[at] * factor
        total = _sum_of_logs(scale)
    for k in range(len(value)):
        line, factor, answers, squares, curve = block[k], shift[k], 0.0, 0.0, 0.0
        total -= wanted[k] * value[k]
        if loss == LOGISTIC:
            for at in range(count):
                scale[at] = np.float32(1) + line[at] * factor
            total += _sum_of_logs(scale)
        if loss in (SQUARED, POISSON):
            for at in range(count):
                answers += line[at]
            if loss == SQUARED:
                total += value[k] * (answers + count * value[k] / 2)
                answers, curve = answers + count * value[k], float(count)
            else:
                answers = curve = answers * math.exp(value[k])
                total += answers
        elif len(sums):
            for at in range(count):
                answer = line[at] * factor / scale[at]
                answers += answer
                squares += answer * answer
            curve = max(answers - squares, 0.0) * caution(loss)
        if len(sums):
            sums[0, k], sums[1, k] = answers - wanted[k], curve
    return total


@compiled
def misfits(loss: int, value: Doubles, curves: Doubles, codes: Doubles) -> Doubles:
    """About how much more a leaf would lose with each of `codes` than with its best `value`."""
    found = np.zeros(len(codes))
    for code in range(len(codes)):
        common, weight = 0.0, 1e-300
        if loss == SOFTMAX:  # It changes nothing to add one number to every class.
            for k in range(len(value)):
                common += curves[k] * (codes[code, k] - value[k])
                weight += curves[k]
        for k in range(len(value)):
            off = codes[code, k] - value[k] - common / weight
            lopsided = loss in (SOFTMAX, POISSON)
            found[code] += curves[k] * (math.exp(off) - 1 - off if lopsided else off * off / 2)
    return found


@compiled
def fit_leaf(
    data: Rows,
    rows: RowNumbers,
    start: Doubles,
    ridge: float,
    enough: float,
    codes: Doubles,
    held: int,
) -> Any:
    """Newton steps from `start` until one gains less than `enough`: value, loss, curves and code.

    Given any `codes`, the loss with its ridge is that of the best of them, perhaps the one `held`.
    """
    block, wanted = _gathered(data, rows)
    sums, value, step = np.empty((2, len(start))), start.copy(), np.zeros(len(start))
    least, best = 1e300, -1
    for _ in range(_NEWTON_STEPS):
        loss, gain = _measure(data.loss, block, wanted, value, sums), 0.0
        for k in range(len(value)):
            loss += ridge * value[k] ** 2 / 2
        if loss > least:
            for k in range(len(value)):
                step[k] /= 2
                value[k] -= step[k]
            continue
        least = loss
        for k in range(len(value)):
            slope, curve = sums[0, k] + ridge * value[k], sums[1, k] + ridge
            step[k] = -slope / curve
            if data.loss != SQUARED:
                step[k] = min(max(step[k], -_LONGEST_STEP), _LONGEST_STEP)
            gain -= step[k] * (slope + curve * step[k] / 2)
            value[k] += step[k]
        if gain < enough or data.loss == SQUARED:
            least -= gain
            break
    if len(codes):
        guesses, least = misfits(data.loss, value, sums[1], codes), 1e300
        for attempt in range(1 + (_CODES_TRIED if len(value) > 1 else 1)):
            code = lowest(guesses) if attempt else held
            if code >= 0 and guesses[code] < 1e300:
                guesses[code] = 1e300
                loss = _measure(data.loss, block, wanted, codes[code], sums[:0])
                for k in range(len(value)):
                    loss += ridge * codes[code, k] ** 2 / 2
                if loss < least:
                    best, least = code, loss
    return value, least, sums[1], best


@compiled
def lowest(values: Doubles) -> int:
    """`argmin`, which takes numba longer to compile."""
    best = 0
    for at in range(len(values)):
        if values[at] < values[best]:
            best = at
    return best
