"""The form of a model whose distinct tests and leaves each get one byte. Enter at `compacted`.

Every test is made once, before the walk. A node is its test's code and one more byte: its left
child if that is a leaf, and otherwise the step to its right child.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import ClassVar, NamedTuple

import numpy as np

from flashforest.layouts.job import Job
from flashforest.layouts.packed.leaves import RowLeaves, varint
from flashforest.layouts.packed.nodes import keys_below
from flashforest.layouts.packed.stream import bytes_for
from flashforest.layouts.packed.trees import Form
from flashforest.layouts.sizes import Parts
from flashforest.rewrites.graph import Graph

CODES = 256
_NAN_LEFT = 0x80
# Shared subtrees are written out each time, which could otherwise go on for very long.
_LARGEST_TREE = 1024


class Group(NamedTuple):
    """The tests of one feature that send NaN the same way."""

    feature: int
    #: The feature, the count of tests, a shift with `_NAN_LEFT`, and the gaps between thresholds.
    data: bytes


@dataclass(frozen=True, eq=False)
class Compact(Form):
    leaves: RowLeaves
    groups: tuple[Group, ...]
    test_count: int
    feature_bytes: int
    #: Each tree's bytes, after their count.
    trees: tuple[bytes, ...]
    length_bytes: int

    kind: ClassVar[str] = "compact"

    @property
    def first_leaf(self) -> int:
        return CODES - len(self.leaves.numbers)

    @property
    def test_bytes(self) -> int:
        return sum(len(group.data) for group in self.groups)

    @property
    def further_bytes(self) -> int:
        """At least the bytes of the tests' varints beyond the first of each."""
        return self.test_bytes - self.test_count

    @property
    def tables(self) -> dict[str, int]:
        trees = sum(map(len, self.trees)) + self.length_bytes
        return {"trees": trees, "thresholds": self.test_bytes, **super().tables}

    @property
    def parts(self) -> Parts:
        return super().parts + Parts({
            "compact": 1, "compact floats": self.job.request.input.is_float,
            "compact with NaN left": bool(self.graph.nan_left_features),
            "compact long fields": self.feature_bytes + self.length_bytes - 2,
        })  # fmt: skip

    @property
    def operand_bytes(self) -> int:
        return self.test_count

    @property
    def most_nodes_visited(self) -> int:
        roots = self.graph.roots
        return int(self.graph.heights[roots[roots >= 0]].sum())


def compacted(
    job: Job,
    graph: Graph,
    leaves: RowLeaves,
    feature_bytes: int = 1,
    lengths: tuple[int, ...] = (1, 2),
) -> Compact | None:
    """None where codes or steps do not fit a byte. A tree's length takes one of `lengths`."""
    tests = sorted(set(graph.tests), key=lambda test: (test[0], test[2], test[1]))
    first_leaf = CODES - len(leaves.numbers)
    if not 0 < len(tests) <= first_leaf:
        return None
    code_of = {test: code for code, test in enumerate(tests)}
    leaf_codes = {~leaf: first_leaf + row for leaf, row in leaves.numbers.items()}
    writer = _Writer(graph, [code_of[test] for test in graph.tests], leaf_codes, first_leaf)
    if max(writer.sizes) > _LARGEST_TREE:
        return None
    feature_bytes = max(feature_bytes, bytes_for(tests[-1][0].bit_length()))
    groups = tuple(
        _group(job, graph, feature, nan_left, [rank for _, rank, _ in own], feature_bytes)
        for (feature, nan_left), own in groupby(tests, lambda test: (test[0], test[2]))
    )
    for length_bytes in lengths:
        if trees := writer.trees(length_bytes):
            return Compact(
                job, graph, leaves, groups, len(tests), feature_bytes, trees, length_bytes
            )
    return None


def _group(
    job: Job, graph: Graph, feature: int, nan_left: bool, ranks: list[int], feature_bytes: int
) -> Group:
    keys, input_type = graph.keys[feature][ranks], job.request.input
    # The least unsigned key that goes right.
    if input_type.is_float:
        leasts = keys_below(keys) + 1 + 2**31
    else:
        leasts = keys + 1 - np.iinfo(input_type.dtype).min
    any_bits = int(np.bitwise_or.reduce(leasts))
    shift = (any_bits & -any_bits).bit_length() - 1
    gaps = (varint(high - low) for low, high in pairwise([0, *(leasts >> shift).tolist()]))
    header = feature.to_bytes(feature_bytes, "little") + bytes(
        [len(ranks), shift | nan_left * _NAN_LEFT]
    )
    return Group(feature, header + b"".join(gaps))


class _Writer:
    """Writes the bytes last first, so that a right leaf can be any equal byte that lies ahead."""

    def __init__(
        self, graph: Graph, tests: list[int], leaves: dict[int, int], first_leaf: int
    ) -> None:
        self.tests, self.leaves, self.first_leaf = tests, leaves, first_leaf
        self.roots: list[int] = graph.roots.tolist()
        self.children = list(zip(graph.left.tolist(), graph.right.tolist(), strict=True))
        #: The most bytes that each node's subtree can take.
        self.sizes: list[int] = []
        for left, right in self.children:
            below = (left >= 0 and self.sizes[left]) + (self.sizes[right] if right >= 0 else 1)
            self.sizes.append(min(2 + below, 2 * _LARGEST_TREE))
        self.written = bytearray()

    def trees(self, length_bytes: int) -> tuple[bytes, ...] | None:
        self.written, trees = bytearray(length_bytes), []
        for root in reversed(self.roots):
            end = len(self.written)
            if not self._write(root) or (len(self.written) - end) >> 8 * length_bytes:
                return None
            self.written += (len(self.written) - end).to_bytes(length_bytes, "big")
            trees.append(bytes(self.written[end:][::-1]))
        return tuple(reversed(trees))

    def _write(self, reference: int) -> bool:
        """Whether every step fits."""
        written = self.written
        if reference < 0:
            written.append(self.leaves[reference])
            return True
        left, right = self.children[reference]
        shared = left >= 0 > right and self._within_reach(self.leaves[right], self.sizes[left])
        if not shared and not self._write(right):
            return False
        far = len(written) - 1
        if not self._write(left):
            return False
        if left >= 0:
            step = len(written) - 1 - (written.rfind(self.leaves[right]) if shared else far)
            if step >= self.first_leaf:
                return False
            written.append(step)
        written.append(self.tests[reference])
        return True

    def _within_reach(self, code: int, behind: int) -> bool:
        start = len(self.written) + behind - self.first_leaf
        return self.written.find(code, max(start, 0)) >= 0
