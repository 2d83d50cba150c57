"""The bytes of nodes and leaves, in fields as narrow as the model allows. See docs/layouts.md."""

from __future__ import annotations

from enum import Enum

import numpy as np

from flashforest.forest.input_type import InputType
from flashforest.layouts.packed.stream import Node, Stream
from flashforest.rewrites.fixed_point import Integers, Sums
from flashforest.rewrites.graph import Graph, Test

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


class Operand(Enum):
    """What a node compares."""

    FEATURE = "feature"  # the input as it is, which takes no RAM
    RANK = "rank"  # a byte, after a search among the feature's thresholds
    KEY = "key"  # a float as an unsigned integer


class Tests:
    """The part of a node that says what to compare: a selector, and the least value that jumps.

    A node either falls through to the next record or jumps. Ranks and keys are prepared for each
    input both ascending and descending, so that either child can come next. With a feature, the
    left child comes next, and where any NaN goes left the selector's lowest bit says whether this
    test sends it there.
    """

    def __init__(self, graph: Graph, input_type: InputType, operand: Operand) -> None:
        self.graph, self.input, self.operand = graph, input_type, operand
        self.ranked, self.prepared = operand is Operand.RANK, operand is not Operand.FEATURE
        self.nan_varies = bool(graph.nan_left_features)
        #: Whether either child of a node may come next.
        self.either_way = self.prepared and not self.nan_varies
        self.ways = 2 if self.prepared or self.nan_varies else 1
        windows = [-(-len(keys) // WINDOW) for keys in graph.keys]
        if not self.ranked:
            windows = [min(1, count + (not self.prepared)) for count in windows]
        self.first: list[int] = np.cumsum([0, *windows]).tolist()
        self.selectors = self.first[-1] * self.ways
        self.selector_bytes = bytes_for((self.selectors - 1).bit_length() + 1)
        self.least_bytes = 1 if self.ranked else input_type.dtype.itemsize
        self.size = self.selector_bytes + self.least_bytes
        self.bytewise = self.size == 2 and (self.ranked or input_type is InputType.UINT8)
        self.ram_bytes: int = self.prepared * self.selectors * self.least_bytes
        #: A test that always jumps.
        self.always = bytes(self.size)
        self.lowest = -(2**31) if input_type.is_float else int(np.iinfo(input_type.dtype).min)

    def node(self, test: Test, left: int, right: int, leans_right: bool) -> Node:
        """The node with its likelier child next, as far as that can be chosen."""
        feature, rank, nan_left = test
        window, last_left = divmod(rank, WINDOW)
        if not self.ranked:
            window, last_left = 0, int(self.graph.keys[feature][rank]) - self.lowest
        selector = self.ways * (self.first[feature] + window)
        if not self.prepared:
            least = last_left + 1 + self.input.is_float * (NAN_KEYS if nan_left else -NAN_KEYS)
            return Node(self._body(selector + nan_left, least), left, right)
        upward = Node(self._body(selector, last_left + 1), left, right)
        downward = Node(
            self._body(selector + 1, 256**self.least_bytes - 1 - last_left), right, left
        )
        if not self.either_way:
            # NaN is lowest in both orders, so its side must come next. Libraries send it the
            # commoner way unless they have learnt otherwise.
            return upward if nan_left else downward
        likely, unlikely = (downward, upward) if leans_right else (upward, downward)
        return likely._replace(swapped=unlikely.test)

    def suit_thumb2(self, stream: Stream) -> bool:
        """Whether the Thumb-2 assembly can walk this stream of them."""
        short = self.selector_bytes == 1 and stream.step_bytes <= 2
        return short and (self.bytewise or self.prepared)

    def _body(self, selector: int, least: int) -> bytes:
        first = headed(selector, self.selector_bytes, leaf=False)
        return first + least.to_bytes(self.least_bytes, "little")

    @property
    def table_bytes(self) -> int:
        """What preparing needs: each feature's number, and for ranks a count and the thresholds."""
        used = len(self.graph.used_features)
        words = used + self.ranked * (used + sum(map(len, self.graph.keys)))
        return self.prepared * words * self.input.dtype.itemsize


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
        highest = int(stored.max()) if len(stored) else 0
        self.value_bits = (highest - self.lowest).bit_length()
        if self.lowest > 0 and highest.bit_length() == self.value_bits:
            self.lowest = 0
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
