"""The bytes of nodes and leaves, in fields as narrow as the model allows. See docs/design.md."""

from __future__ import annotations

import numpy as np

from flashforest.input_type import InputType
from flashforest.layouts.packed.stream import Node
from flashforest.rewrites.fixed_point import Integers, Sums
from flashforest.rewrites.graph import Graph

#: The thresholds that one byte of rank can tell apart.
WINDOW = 255
#: The NaNs of one sign. Shifting every key this far wraps them round to join the others.
NAN_KEYS = 0x7FFFFF


def bytes_for(bits: int) -> int:
    return max(1, -(-bits // 8))


def headed(value: int, size: int, leaf: bool) -> bytes:
    """A record's first field: its top byte, whose high bit marks a leaf, then the rest."""
    field = value.to_bytes(size, "little")
    return bytes([field[-1] | leaf << 7]) + field[:-1]


class Tests:
    """The part of a node that says what to compare: a selector, and the least value that jumps.

    A node either falls through to the next record or jumps. Ranked, the selector picks a byte that
    the kernel has worked out for this input; each rank comes ascending and descending, so that
    either child can come next. Otherwise it picks the feature, the left child comes next, and
    where any NaN goes left the selector's lowest bit says whether this test sends it there.
    """

    def __init__(self, graph: Graph, input_type: InputType, ranked: bool) -> None:
        self.graph, self.input, self.ranked = graph, input_type, ranked
        self.nan_varies = bool(graph.nan_left_features)
        self.ways = 2 if ranked or self.nan_varies else 1
        windows = [-(-len(keys) // WINDOW) if ranked else 1 for keys in graph.keys]
        self.first: list[int] = np.cumsum([0, *windows]).tolist()
        self.selectors = self.first[-1] * self.ways
        self.selector_bytes = bytes_for((self.selectors - 1).bit_length() + 1)
        self.least_bytes = 1 if ranked else input_type.dtype.itemsize
        self.size = self.selector_bytes + self.least_bytes
        self.bytewise = self.size == 2 and (ranked or input_type is InputType.UINT8)
        #: A test that always jumps.
        self.always = bytes(self.size)
        self.lowest = -(2**31) if input_type.is_float else int(np.iinfo(input_type.dtype).min)

    def node(self, test: tuple[int, int, bool], left: int, right: int, leans_right: bool) -> Node:
        """The node with its likelier child next, as far as that can be chosen."""
        feature, rank, nan_left = test
        if not self.ranked:
            least = int(self.graph.keys[feature][rank]) - self.lowest + 1
            least += self.input.is_float * (NAN_KEYS if nan_left else -NAN_KEYS)
            return Node(self._body(feature * self.ways + nan_left, least), left, right)
        window, last_left = divmod(rank, WINDOW)
        selector = 2 * (self.first[feature] + window)
        upward = Node(self._body(selector, last_left + 1), left, right)
        downward = Node(self._body(selector + 1, WINDOW - last_left), right, left)
        if self.nan_varies:
            # NaN ranks lowest in both orders, so its side must come next. Libraries send it the
            # commoner way unless they have learnt otherwise.
            return upward if nan_left else downward
        likely, unlikely = (downward, upward) if leans_right else (upward, downward)
        return likely._replace(swapped=unlikely.test)

    def _body(self, selector: int, least: int) -> bytes:
        first = headed(selector, self.selector_bytes, leaf=False)
        return first + least.to_bytes(self.least_bytes, "little")

    @property
    def table_bytes(self) -> int:
        """What ranking needs: every threshold, and a count and a number for each feature."""
        keys = sum(map(len, self.graph.keys))
        return self.ranked * (keys + 2 * len(self.graph.used_features)) * self.input.dtype.itemsize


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
