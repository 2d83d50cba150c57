"""The bytes of nodes, in fields as narrow as the model allows. Enter at `node_format`."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

import numpy as np

from flashforest.forest.input_type import InputType
from flashforest.layouts.packed.stream import NodeRecord, Stream, bytes_for, headed
from flashforest.layouts.sizes import Parts
from flashforest.rewrites.fixed_point import Integers
from flashforest.rewrites.graph import Graph, Test

#: The thresholds that one byte of rank can tell apart.
RANK_SPAN = 255
#: The NaNs of one sign. Shifting every key this far wraps them round to join the others.
NAN_KEYS = 0x7FFFFF


class Operand(Enum):
    """What a node compares."""

    FEATURE = "feature"  # the input as it is, which takes no RAM
    RANK = "rank"  # a byte, after a search among the feature's thresholds
    KEY = "key"  # a float as an unsigned integer, or the upper half of that


@dataclass(frozen=True)
class NodeFormat:
    """The part of a node that says what to compare: a selector, and the least value that jumps.

    A node either falls through to the next record or jumps. Ranks and keys are prepared for each
    input both ascending and descending, so that either child can come next. With a feature, the
    left child comes next, and where any NaN goes left the selector's lowest bit says whether this
    test sends it there.
    """

    operand: Operand
    input: InputType
    nan_varies: bool
    #: Each feature's first selector, and then the number of selectors.
    first: tuple[int, ...]
    #: What preparing reads, for each feature used: its number and, for ranks, counted thresholds.
    table: tuple[int, ...]
    #: The type of its words. For floats it is int16 where every threshold's lower half is zero,
    #: and only the upper halves of keys are then compared.
    word: InputType
    #: Whether any feature has more than one span of ranks, and the steps of all the searches.
    several_spans: bool
    search_steps: int

    @property
    def ranked(self) -> bool:
        return self.operand is Operand.RANK

    @property
    def prepared(self) -> bool:
        return self.operand is not Operand.FEATURE

    @property
    def sided(self) -> bool:
        """Whether a selector's lowest bit says that its test sends NaN left."""
        return self.nan_varies and not self.prepared

    @property
    def reads_floats(self) -> bool:
        """Whether each node must turn a float into a key itself."""
        return self.input.is_float and not self.prepared

    @property
    def either_way(self) -> bool:
        """Whether either child of a node may come next."""
        return self.ranked and not self.nan_varies

    @property
    def selectors(self) -> int:
        return self.first[-1]

    @property
    def selector_bytes(self) -> int:
        return bytes_for((self.selectors - 1).bit_length() + 1)

    @property
    def least_bytes(self) -> int:
        return 1 if self.ranked else 2 if self.halved else self.input.dtype.itemsize

    @property
    def index_shift(self) -> int:
        """What turns a selector into the offset of its operand."""
        return self.least_bytes // 2

    @property
    def size(self) -> int:
        return self.selector_bytes + self.least_bytes

    @property
    def bytewise(self) -> bool:
        """Whether a test is one unsigned byte against another."""
        return self.size == 2 and (self.ranked or self.input is InputType.UINT8)

    @property
    def unrolls_on_thumb2(self) -> bool:
        """Whether a test there is short enough to repeat. Elsewhere, it must be `bytewise`."""
        return self.bytewise or self.prepared

    @property
    def ram_bytes(self) -> int:
        return self.prepared * self.selectors * self.least_bytes

    @property
    def table_bytes(self) -> int:
        return len(self.table) * self.word.dtype.itemsize

    @property
    def lowest(self) -> int:
        """The lowest key, which a node stores as 0."""
        return -(2**31) if self.input.is_float else int(np.iinfo(self.input.dtype).min)

    @property
    def always(self) -> bytes:
        """A test that always jumps."""
        return bytes(self.size)

    @property
    def c_type(self) -> str:
        """Of what a node compares."""
        return f"uint{8 * self.least_bytes}_t" if self.prepared else self.input.c_type

    @property
    def offset(self) -> int:
        """What makes a feature's key unsigned, and wraps NaN round to the top."""
        return 0 if self.prepared else -self.lowest - NAN_KEYS * self.input.is_float

    def in_assembly(self, records: Stream) -> bool:
        return self.selector_bytes == 1 and records.step_bytes <= 2

    @property
    def halved(self) -> bool:
        return self.input.is_float and self.word is InputType.INT16

    @property
    def parts(self) -> Parts:
        """The code that prepares the operands."""
        is_float, ranked = self.input.is_float, self.ranked
        return Parts({
            "keys": self.operand is Operand.KEY, "keys of halves": self.halved and not ranked,
            "ranks": ranked,
            "ranks of floats": ranked and is_float, "ranks of halves": ranked and self.halved,
            "ranks of 32 bits": ranked and self.word is InputType.INT32,
            "ranks with NaN left": ranked and self.nan_varies, "spans": self.several_spans,
        })  # fmt: skip


def node_format(graph: Graph, input_type: InputType, operand: Operand) -> NodeFormat:
    nan_varies, used, keys = bool(graph.nan_left_features), graph.used_features, graph.keys
    word, ranked = InputType.INT32 if input_type.is_float else input_type, operand is Operand.RANK
    may_halve = input_type.is_float and operand is not Operand.FEATURE and len(keys) < 2**16
    if may_halve and (keys_below(np.concatenate(keys)) & 0xFFFF == 0xFFFF).all():
        word, keys = InputType.INT16, tuple(keys_below(own) >> 16 for own in keys)
    if operand is Operand.FEATURE:
        selectors, words = [1 + nan_varies] * len(keys), []
    elif operand is Operand.KEY:
        selectors, words = [2 * bool(len(own)) for own in keys], list(used)
    else:
        selectors = [2 * -(-len(own) // RANK_SPAN) for own in keys]
        words = [each for at in used for each in (at, len(keys[at]), *keys[at].tolist())]
    table = tuple(np.array(words, np.int64).astype(word.dtype).tolist())
    first = tuple(np.cumsum([0, *selectors]).tolist())
    steps = ranked * sum(len(own).bit_length() for own in keys)
    return NodeFormat(
        operand, input_type, nan_varies, first, table, word, max(selectors) > 2, steps
    )


def keys_below(keys: Integers) -> Integers:
    """What flashforest_key_below() gives for the floats with these keys."""
    return keys - (keys >= 0)


class NodeEncoder:
    """Makes the records of a graph's tests. It keeps each test's bytes, since most recur."""

    def __init__(self, graph: Graph, nodes: NodeFormat) -> None:
        self._graph, self._nodes, self._either_way = graph, nodes, nodes.either_way
        self._known: dict[Test, tuple[bytes, bytes | None]] = {}

    def record(self, test: Test, left: int, right: int, leans_right: bool) -> NodeRecord:
        """The node with its likelier child next, as far as that can be chosen."""
        if test not in self._known:
            self._known[test] = self._encoded(*test)
        upward, downward = self._known[test]
        if downward is None:
            return NodeRecord(upward, left, right)
        if not self._either_way:
            # NaN is lowest in both orders, so its side must come next. Libraries send it the
            # commoner way unless they have learnt otherwise.
            return NodeRecord(upward, left, right) if test[2] else NodeRecord(downward, right, left)
        if leans_right:
            return NodeRecord(downward, right, left)
        return NodeRecord(upward, left, right)

    def _encoded(self, feature: int, rank: int, nan_left: bool) -> tuple[bytes, bytes | None]:
        """The test that jumps to the right child and, if there is one, that to the left."""
        nodes = self._nodes
        selector_bytes, least_bytes = nodes.selector_bytes, nodes.least_bytes

        def body(selector: int, least: int) -> bytes:
            first = headed(selector, selector_bytes, leaf=False)
            return first + least.to_bytes(least_bytes, "little")

        span, last_left = divmod(rank, RANK_SPAN)
        if not nodes.ranked:
            key = self._graph.keys[feature][rank]
            span, last_left = 0, int(keys_below(key) if nodes.halved else key) - nodes.lowest
            last_left >>= 16 * nodes.halved
        selector = nodes.first[feature] + 2 * span
        if not nodes.prepared:
            wrap = nodes.input.is_float * (NAN_KEYS if nan_left else -NAN_KEYS)
            return body(selector + nan_left, last_left + 1 + wrap), None
        return body(selector, last_left + 1), body(selector + 1, 256**least_bytes - 1 - last_left)
