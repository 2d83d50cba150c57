"""How a feature's rank is found. Enter at `cheapest_search`.

A binary search takes a step for each halving of the thresholds. An *index* spares most of them:
the input's high bits pick a bucket, and a table gives the place from which to search it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from flashforest.forest.input_type import InputType
from flashforest.layouts.code.costs import Cost, Costs
from flashforest.rewrites.fixed_point import Integers
from flashforest.rewrites.graph import INFINITY

_MOST_BUCKETS = 1024
_MOST_STEPS = 4


@dataclass(frozen=True)
class Index:
    """Buckets of `2**shift` values each, from `low` up. Two more take those below and above."""

    low: int
    shift: int
    #: Whether the values are a float's bits without the sign, and each bucket has both signs.
    by_sign: bool
    #: Where the search starts, for each bucket; with `by_sign`, positive before negative.
    starts: tuple[int, ...]

    @property
    def bucket_count(self) -> int:
        return len(self.starts) // (1 + self.by_sign) - 2

    @property
    def start_bytes(self) -> int:
        return 1 if max(self.starts) < 256 else 2


@dataclass(frozen=True)
class Search:
    keys: tuple[int, ...]
    key_bytes: int
    #: How many keys the steps choose among.
    span: int
    index: Index | None = None

    @property
    def halves(self) -> list[int]:
        """How far each step may move."""
        halves, outcomes = [], self.span + 1
        while outcomes > 1:
            halves.append(outcomes // 2)
            outcomes -= halves[-1]
        return halves

    @property
    def step_count(self) -> int:
        return self.span.bit_length()

    @property
    def table_bytes(self) -> tuple[int, int]:
        """Of the keys, which only steps need; and of the index, with the padding after it."""
        starts = len(self.index.starts) * self.index.start_bytes if self.index else 0
        return self.key_bytes * len(self.keys) * bool(self.span), starts + -starts % 4

    def cost(self, costs: Costs) -> Cost:
        parts = [costs.search_step] * self.step_count
        parts += [costs.search] * bool(self.span) + [costs.bucket] * bool(self.index)
        cycles, size = map(sum, zip(*parts, strict=True))
        return Cost(cycles, size + sum(self.table_bytes))


def cheapest_search(keys: Integers, input_type: InputType, costs: Costs, price: float) -> Search:
    plain = Search(tuple(keys.tolist()), input_type.dtype.itemsize, len(keys))
    indexed = (
        Search(plain.keys, plain.key_bytes, span, index)
        for steps in range(min(_MOST_STEPS + 1, plain.step_count - 1))
        for span, index in _smallest_index(keys, input_type.is_float, 2**steps - 1)
    )
    return min((plain, *indexed), key=lambda search: search.cost(costs).at(1.0, price))


def _smallest_index(keys: Integers, is_float: bool, most: int) -> Iterator[tuple[int, Index]]:
    """The one that leaves at most so many keys to search, if any; after how many it leaves."""
    by_sign = is_float and bool(keys[0] < 0)
    values = np.sort(np.where(keys < 0, ~keys, keys)) if by_sign else keys
    # A float's least values are far apart as bits, so a few are left to the bucket below.
    low = int(values[most // 2 * is_float]) + 1
    for shift in reversed(range(max(1, int(values[-1]) - low).bit_length())):
        count = max(0, int(values[-1]) - low >> shift) + 1
        edges = low + (np.arange(count + 1) << shift)
        if count > _MOST_BUCKETS:
            return
        # No bucket may reach NaN, which is looked for only outside them, or wrap round.
        if edges[-1] > (INFINITY if is_float else 2**31 - 1):
            continue
        least = np.append(edges[:-1], [0 if by_sign else -(2**31), edges[-1]])
        greatest = np.append(edges[1:] - 1, [low - 1, 2**31 - 1])
        if by_sign:
            least, greatest = np.c_[least, ~greatest].ravel(), np.c_[greatest, ~least].ravel()
        starts = np.searchsorted(keys, least)
        if (span := int((np.searchsorted(keys, greatest) - starts).max())) <= most:
            starts = np.minimum(starts, len(keys) - span)
            yield span, Index(low, shift, by_sign, tuple(starts.tolist()))
            return
