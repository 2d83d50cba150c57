"""Spends an allowance where it saves most, by putting a price in cycles on each byte."""

from __future__ import annotations

from collections.abc import Callable

_CHEAPEST, _DEAREST = -20.0, 12.0


def lowest_price(bytes_at: Callable[[float], float], allowance: int) -> float:
    """The lowest price at which at most `allowance` more bytes are spent than at the dearest."""
    cheap, dear = _CHEAPEST, _DEAREST
    limit = allowance + bytes_at(_power(dear))
    for _ in range(11 if allowance > 0 else 0):
        middle = (cheap + dear) / 2
        cheap, dear = (cheap, middle) if bytes_at(_power(middle)) <= limit else (middle, dear)
    return _power(dear)


def _power(exponent: float) -> float:
    """About `2**exponent`, with so few bits that no machine rounds its multiples differently."""
    whole, part = divmod(exponent, 1)
    return float(2.0**whole * (1 + round(part * 64) / 64))
