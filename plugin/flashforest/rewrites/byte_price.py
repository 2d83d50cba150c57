"""Spends an allowance where it saves most, by putting a price in cycles on each byte."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable

#: Prices are in whole steps, with so few bits that no machine rounds their multiples differently.
STEPS_TO_DOUBLE = 64

_CHEAPEST, _DEAREST = -20 * STEPS_TO_DOUBLE, 12 * STEPS_TO_DOUBLE


def price_at(step: int) -> float:
    doublings, part = divmod(step, STEPS_TO_DOUBLE)
    return math.ldexp(1 + part / STEPS_TO_DOUBLE, doublings)


def step_of(price: float) -> int:
    """The highest step whose price is no more."""
    fraction, exponent = math.frexp(max(price, price_at(_CHEAPEST)))
    return (exponent - 2) * STEPS_TO_DOUBLE + int(2 * fraction * STEPS_TO_DOUBLE)


def lowest_price(bytes_at: Callable[[float], float], allowance: int) -> float:
    """The lowest price at which at most `allowance` more bytes are spent than at the dearest."""
    limit = allowance + bytes_at(price_at(_DEAREST))
    steps = range(_CHEAPEST + 1 if allowance > 0 else _DEAREST, _DEAREST)
    fitting = bisect_left(steps, True, key=lambda step: bytes_at(price_at(step)) <= limit)
    return price_at(steps.start + fitting)
