"""The bytes of nodes and leaves, in fields as narrow as the model allows. See docs/design.md."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from flashforest.input_type import InputType
from flashforest.rewrites.fixed_point import Integers, Sums
from flashforest.rewrites.graph import Graph

#: The thresholds that one byte of rank can tell apart.
WINDOW = 255


def bytes_for(bits: int) -> int:
    return max(1, -(-bits // 8))


def headed(value: int, size: int, leaf: bool) -> bytes:
    """A record's first field: its top byte, whose high bit marks a leaf, then the rest."""
    field = value.to_bytes(size, "little")
    return bytes([field[-1] | leaf << 7]) + field[:-1]


class Tests:
    """The part of a node that says what to compare: a selector, and the least value to go right.

    Ranked, the selector picks a byte that the kernel has worked out for this input. Otherwise it
    picks the feature. Where any NaN goes left, its lowest bit says which way this test sends it.
    """

    def __init__(self, graph: Graph, input_type: InputType, ranked: bool) -> None:
        self.graph, self.input, self.ranked = graph, input_type, ranked
        self.ways = 2 if graph.nan_left_features else 1
        windows = [-(-len(keys) // WINDOW) if ranked else 1 for keys in graph.keys]
        self.first = np.cumsum([0, *windows])
        self.selectors = int(self.first[-1]) * self.ways
        self.selector_bytes = bytes_for((self.selectors - 1).bit_length() + 1)
        self.least_bytes = 1 if ranked else input_type.dtype.itemsize
        self.size = self.selector_bytes + self.least_bytes
        #: A test that always goes right, which makes a node a jump.
        self.always = bytes(self.size)
        self.lowest = -(2**31) if input_type.is_float else int(np.iinfo(input_type.dtype).min)

    def encoded(self, feature: int, rank: int, nan_left: bool) -> bytes:
        if self.ranked:
            window, last_left = divmod(rank, WINDOW)
        else:
            window, last_left = 0, int(self.graph.keys[feature][rank]) - self.lowest
        selector = (int(self.first[feature]) + window) * self.ways + nan_left
        least = (last_left + 1).to_bytes(self.least_bytes, "little")
        return headed(selector, self.selector_bytes, leaf=False) + least

    @property
    def table_bytes(self) -> int:
        """What ranking needs: every threshold, and a count and a number for each feature."""
        keys = sum(map(len, self.graph.keys))
        return self.ranked * (keys * self.input.dtype.itemsize + 4 * len(self.graph.used_features))


class Leaves:
    """A leaf's head holds, from the top: a total's number, a count of further items, a value.

    Each further item holds a total's number and a value. Fields that never vary take no bits. A
    vote's head has no value, since it gets whatever its items leave of the unit.
    """

    def __init__(self, graph: Graph, sums: Sums) -> None:
        self.implied = bool(sums.unit) and sums.count > 1
        used = np.zeros(len(sums.leaves), np.bool_)
        used[graph.leaf_edges[1]] = used[~graph.roots[graph.roots < 0]] = True
        leaves = sums.leaves * used[:, None]
        self.head_total = np.abs(leaves).argmax(axis=1)
        head = np.arange(len(leaves)), self.head_total
        self.head_value: Integers = leaves[head]
        leaves[head] = 0
        rows, self.item_total = np.nonzero(leaves)
        self.item_value = leaves[rows, self.item_total]
        self.first_item = np.searchsorted(rows, np.arange(len(leaves) + 1))
        stored = self.item_value
        if not self.implied:
            stored = np.concatenate([stored, self.head_value[used]])
        self.lowest = int(stored.min()) if len(stored) else 0
        self.value_bits = (int(stored.max()) - self.lowest).bit_length() if len(stored) else 0
        self.total_bits = (sums.count - 1).bit_length()
        self.count_bits = int(np.diff(self.first_item).max()).bit_length()
        self.head_value_bits = 0 if self.implied else self.value_bits
        self.head_bytes = bytes_for(1 + self.total_bits + self.count_bits + self.head_value_bits)
        self.item_bytes = bytes_for(self.total_bits + self.value_bits)
        self.records = {leaf: self._encoded(leaf) for leaf in np.flatnonzero(used).tolist()}

    def _encoded(self, leaf: int) -> bytes:
        items = range(self.first_item[leaf], self.first_item[leaf + 1])
        head = (int(self.head_total[leaf]) << self.count_bits | len(items)) << self.head_value_bits
        if not self.implied:
            head |= int(self.head_value[leaf]) - self.lowest
        record = headed(head, self.head_bytes, leaf=True)
        for item in items:
            value = int(self.item_value[item]) - self.lowest
            word = int(self.item_total[item]) << self.value_bits | value
            record += word.to_bytes(self.item_bytes, "little")
        return record


@dataclass(frozen=True)
class Stream:
    """Records in which a node's left child comes next, and its right child `step` units on."""

    data: bytes
    step_bytes: int
    unit: int
    #: Where each reference starts. No record starts at 0, which ends a list of them.
    place: dict[int, int]
    jumps: frozenset[int]


def stream(
    roots: Sequence[int],
    nodes: Sequence[tuple[bytes, int, int]],
    leaf_record: Callable[[int], bytes],
    always: bytes,
) -> Stream:
    """Lay out trees of `(test, left, right)` nodes with the narrowest steps that reach."""
    order = _backwards(roots, nodes, always)
    tests = [isinstance(record, tuple) for _, record in order]
    bodies = [record[0] if isinstance(record, tuple) else leaf_record(~reference)
              for reference, record in order]  # fmt: skip
    targets = np.array([r[1] if isinstance(r, tuple) else i for i, (_, r) in enumerate(order)])
    plain = np.array([len(body) for body in bodies])
    for step_bytes in (1, 2, 3, 4):
        sizes = plain + np.array(tests) * step_bytes
        # Distances from the end, since the records were listed last first.
        behind = np.cumsum(sizes)
        steps = behind - behind[targets]
        unit = 1 if steps.max() < 256**step_bytes else math.gcd(*set(sizes.tolist()))
        if steps.max() // unit < 256**step_bytes:
            break
    records = [
        body + (step // unit).to_bytes(step_bytes, "little") if test else body
        for body, test, step in zip(bodies, tests, steps.tolist(), strict=True)
    ]
    starts = (1 + behind[-1] - behind).tolist()
    place = {
        reference: start
        for (reference, record), start in zip(order, starts, strict=True)
        if not (isinstance(record, tuple) and record[0] is always)
    }
    jumps = frozenset(r for r, record in order if isinstance(record, tuple) and record[0] is always)
    return Stream(b"\0" + b"".join(reversed(records)), step_bytes, unit, place, jumps)


def _backwards(
    roots: Sequence[int], nodes: Sequence[tuple[bytes, int, int]], always: bytes
) -> list[tuple[int, tuple[bytes, int] | None]]:
    """Each record, last first: its reference and, for a node, its test and its target's place."""
    order: list[tuple[int, tuple[bytes, int] | None]] = []
    for root in reversed(roots):
        placed: dict[int, int] = {}
        # Each task is a reference, whether it must come next, and whether its children are done.
        tasks = [(root, False, False)]
        while tasks:
            reference, next_, ready = tasks.pop()
            if reference in placed and not ready:
                if not next_ or placed[reference] == len(order) - 1:
                    continue
                if reference >= 0:
                    order.append((reference, (always, placed[reference])))
                    continue
            if reference < 0:
                order.append((reference, None))
            elif ready:
                test, _, right = nodes[reference]
                order.append((reference, (test, placed[right])))
            else:
                _, left, right = nodes[reference]
                tasks += [(reference, False, True), (left, True, False), (right, False, False)]
                continue
            placed[reference] = len(order) - 1
    return order
