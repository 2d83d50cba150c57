"""The bytes of leaves, in fields as narrow as the model allows. Enter at `sparse_leaves`."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from flashforest.layouts.packed.stream import bytes_for, headed
from flashforest.rewrites.fixed_point import Sums
from flashforest.rewrites.graph import Graph


@dataclass(frozen=True, eq=False)
class SparseLeaves:
    """A leaf's head holds, from the top: a total's number, a count of further items, a value.

    Each further item holds a total's number and a value. Fields that never vary take no bits. A
    vote's head has no value, since it gets whatever its items leave of the unit.
    """

    implied: bool
    total_bits: int
    count_bits: int
    value_bits: int
    #: The value that is stored as 0.
    lowest: int
    records: dict[int, bytes]

    @property
    def head_value_bits(self) -> int:
        return 0 if self.implied else self.value_bits

    @property
    def head_bytes(self) -> int:
        return bytes_for(1 + self.total_bits + self.count_bits + self.head_value_bits)

    @property
    def item_bytes(self) -> int:
        return bytes_for(self.total_bits + self.value_bits)


def sparse_leaves(graph: Graph, sums: Sums) -> SparseLeaves:
    implied, used = bool(sums.unit) and sums.count > 1, graph.used_leaves
    leaves = sums.leaves[used]
    head = np.arange(len(leaves)), np.abs(leaves).argmax(axis=1)
    head_values = leaves[head]
    leaves[head] = 0
    owners, totals = np.nonzero(leaves)
    values = leaves[owners, totals]
    first_item = np.searchsorted(owners, np.arange(len(leaves) + 1))
    stored = values if implied else np.concatenate([values, head_values])
    lowest, highest = (int(stored.min()), int(stored.max())) if len(stored) else (0, 0)
    value_bits = (highest - lowest).bit_length()
    if lowest > 0 and highest.bit_length() == value_bits:
        lowest = 0
    count_bits = int(np.diff(first_item).max()).bit_length()
    form = SparseLeaves(implied, (sums.count - 1).bit_length(), count_bits, value_bits, lowest, {})

    head_bytes, item_bytes = form.head_bytes, form.item_bytes
    items = [
        (total << value_bits | value - lowest).to_bytes(item_bytes, "little")
        for total, value in zip(totals.tolist(), values.tolist(), strict=True)
    ]
    records = {}
    columns = used, head[1], head_values, first_item[:-1], first_item[1:]
    for leaf, total, value, start, end in zip(*(c.tolist() for c in columns), strict=True):
        word = total << count_bits | end - start
        word = word if implied else word << value_bits | value - lowest
        records[leaf] = headed(word, head_bytes, leaf=True) + b"".join(items[start:end])
    return replace(form, records=records)
