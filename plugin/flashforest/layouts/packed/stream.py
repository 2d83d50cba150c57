"""Puts trees' records in order, so that steps between them are short. Enter at `stream`.

A node's near child comes next, so records come in chains that each end at a leaf. A far child's
chain may come anywhere that the step reaches. Small subtrees are finished first, and a large one is
begun just before it would be out of reach. So a tree may be several times as long as a step.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, pairwise
from typing import NamedTuple

# Records that only jump cost time, so shorter steps may add one for so many nodes at most.
_NODES_PER_RELAY = 8


def bytes_for(bits: int) -> int:
    return max(1, -(-bits // 8))


def headed(value: int, size: int, leaf: bool) -> bytes:
    """A record's first field: its top byte, whose high bit marks a leaf, then the rest."""
    field = value.to_bytes(size, "little")
    return bytes([field[-1] | leaf << 7]) + field[:-1]


def head_of(field: bytes) -> int:
    """The value that `headed` was given."""
    return int.from_bytes(field[1:] + bytes([field[0] & 0x7F]), "little")


class NodeRecord(NamedTuple):
    test: bytes
    #: The child whose record comes next, and the child that the test jumps to.
    near: int
    far: int


@dataclass(frozen=True)
class Stream:
    data: bytes
    step_bytes: int
    #: The bytes in one unit of a step.
    unit: int
    #: For each tree, where each of its references starts. No record starts at 0, which ends a list
    #: and looks like a leaf.
    places: list[dict[int, int]]
    #: Where each tree starts, and where each record does.
    roots: list[int]
    starts: list[int]
    #: The longest path through every tree, with the records that only jump.
    most_nodes_visited: int

    @property
    def trees(self) -> list[bytes]:
        """The records of each tree."""
        return [self.data[start:end] for start, end in pairwise([*self.roots, len(self.data)])]


def stream(
    roots: Sequence[int],
    nodes: Sequence[NodeRecord],
    leaf_record: Callable[[int], bytes],
    always: bytes,
    step_bytes: int = 0,
) -> Stream:
    """Lay out trees whose children are numbered before their parents. `always` always jumps.

    Given `step_bytes`, steps take at least so many, and count single bytes.
    """
    children = [*roots, *(child for node in nodes for child in (node.near, node.far))]
    leaves = {child: leaf_record(~child) for child in set(children) if child < 0}
    for width in count(max(step_bytes, 1)):
        common = 1 if step_bytes else math.gcd(len(always) + width, *map(len, leaves.values()))
        for unit in sorted({1, common}):
            with suppress(_OutOfReach):
                return _Writer(nodes, leaves, always, width, unit).stream(roots)
    raise AssertionError


class _OutOfReach(Exception):
    """The steps are too short."""


class _Writer:
    def __init__(
        self,
        nodes: Sequence[NodeRecord],
        leaves: dict[int, bytes],
        always: bytes,
        step_bytes: int,
        unit: int,
    ) -> None:
        self.nodes, self.leaves, self.always = nodes, leaves, always
        self.step_bytes, self.unit = step_bytes, unit
        self.node_bytes, self.reach = len(always) + step_bytes, (256**step_bytes - 1) * unit
        #: The bytes of each reference's chain, and of all that is below it.
        self.chain = {leaf: len(record) for leaf, record in leaves.items()}
        self.size = dict(self.chain)
        for number, (_, near, far) in enumerate(nodes):
            self.chain[number] = self.node_bytes + self.chain[near]
            self.size[number] = self.node_bytes + self.size[near] + self.size[far]
        self.spare_relays = len(nodes) // _NODES_PER_RELAY
        self.data, self.starts = bytearray(b"\x80"), list[int]()
        #: For each reference that steps still wait for, where their nodes start. The first is the
        #: most urgent.
        self.waiting: dict[int, list[int]] = {}
        # These three are of the tree that is being written.
        self.places: dict[int, int] = {}
        self.unwritten_parents: Counter[int] = Counter()
        self.depths: dict[int, int] = {}

    def stream(self, roots: Sequence[int]) -> Stream:
        places, firsts, visited = [], [], 0
        for root in roots:
            self.places, self.unwritten_parents = {}, self._parents(root)
            self.depths = {root: 0}
            firsts.append(len(self.data))
            self._write_chain(root)
            while self.waiting:
                self._write_next()
            places.append(self.places)
            visited += max(self.depths.values())
        data = bytes(self.data)
        return Stream(data, self.step_bytes, self.unit, places, firsts, self.starts, visited)

    def _parents(self, root: int) -> Counter[int]:
        parents, unseen = Counter[int](), [root] * (root >= 0)
        while unseen:
            for child in self.nodes[unseen.pop()][1:]:
                if child >= 0 and child not in parents:
                    unseen.append(child)
                parents[child] += 1
        return parents

    def _write_next(self) -> None:
        # What still has parents to come is put off, so that they can share it.
        ready = [each for each in self.waiting if not self.unwritten_parents[each]]
        smallest, urgent = min(ready, key=self.size.__getitem__), next(iter(self.waiting))
        if self._leaves_time(smallest):
            self._write_chain(smallest)
        elif urgent < 0 or (urgent in ready and self._leaves_time(urgent)):
            self._write_chain(urgent)
        else:
            self.spare_relays -= 1
            if self.spare_relays < 0:
                raise _OutOfReach
            self._arrive(urgent)
            self._write_node(self.always, urgent, urgent)

    def _leaves_time(self, first: int) -> bool:
        """Whether after this chain, the others would all be within reach in their turn."""
        start = len(self.data) + self.chain[first] - self.reach
        for reference, sources in self.waiting.items():
            if reference != first:
                if start > sources[0]:
                    return False
                start += self.chain[reference]
        return True

    def _write_chain(self, reference: int) -> None:
        while True:
            self._arrive(reference)
            self.places[reference] = len(self.data)
            if reference < 0:
                self.starts.append(len(self.data))
                self.data += self.leaves[reference]
                return
            test, near, far = self.nodes[reference]
            self._write_node(test, reference, far)
            self._deepen(near, reference)
            self.unwritten_parents[near] -= 1
            self.unwritten_parents[far] -= 1
            if near >= 0 and self.unwritten_parents[near]:
                self._write_node(self.always, near, near)
                return
            reference = near

    def _write_node(self, test: bytes, parent: int, target: int) -> None:
        self.waiting.setdefault(target, []).append(len(self.data))
        self.starts.append(len(self.data))
        self.data += test + bytes(self.step_bytes)
        self._deepen(target, parent)

    def _deepen(self, child: int, parent: int) -> None:
        self.depths[child] = max(self.depths.get(child, 0), self.depths[parent] + 1)

    def _arrive(self, reference: int) -> None:
        """Point the steps that wait for a reference at the next record."""
        for source in self.waiting.pop(reference, ()):
            step, end = len(self.data) - source, source + self.node_bytes
            if step > self.reach:
                raise _OutOfReach
            field = (step // self.unit).to_bytes(self.step_bytes, "little")
            self.data[end - self.step_bytes : end] = field
