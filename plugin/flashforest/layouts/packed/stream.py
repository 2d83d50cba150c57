"""Puts trees' records in order, so that steps between them are short. Enter at `stream`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

_BYTE_STEP = 255


def bytes_for(bits: int) -> int:
    return max(1, -(-bits // 8))


def headed(value: int, size: int, leaf: bool) -> bytes:
    """A record's first field: its top byte, whose high bit marks a leaf, then the rest."""
    field = value.to_bytes(size, "little")
    return bytes([field[-1] | leaf << 7]) + field[:-1]


class NodeRecord(NamedTuple):
    test: bytes
    #: The child whose record comes next, and the child that the test jumps to.
    near: int
    far: int
    #: The test that does the same with the children the other way round, if there is one.
    swapped: bytes | None = None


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
    #: The references that some parent reaches through an extra node that always jumps.
    jumps: set[int]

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
    writer = _Writer(nodes, leaf_record, always)
    writer.short = step_bytes < 2 and all(writer.size(root) < writer.large for root in roots)
    written = [writer.write_tree(root) for root in reversed(roots)][::-1]
    targets, is_node = np.array(writer.targets), np.array(writer.targets) >= 0
    plain = np.array([len(body) for body in writer.bodies])
    in_units, shortest = not step_bytes, max(step_bytes, 1)
    for step_bytes in range(shortest, 5):
        sizes = plain + is_node * step_bytes
        behind = np.cumsum(sizes)
        steps = (behind - behind[targets]) * is_node
        too_long = steps.max() >= 256**step_bytes
        unit = math.gcd(*set(sizes.tolist())) if in_units and too_long else 1
        if steps.max() // unit < 256**step_bytes:
            break
    records = [
        body + (step // unit).to_bytes(step_bytes, "little") if step else body
        for body, step in zip(writer.bodies, steps.tolist(), strict=True)
    ]
    starts = (1 + behind[-1] - behind).tolist()
    places = [{reference: starts[number] for reference, number in own.items()} for own in written]
    firsts = [own[root] for own, root in zip(places, roots, strict=True)]
    data = b"\x80" + b"".join(reversed(records))
    return Stream(data, step_bytes, unit, places, firsts, starts, writer.jumps)


class _Writer:
    """Lists records last first, so that every jump's target is known when it is written."""

    def __init__(
        self, nodes: Sequence[NodeRecord], leaf_record: Callable[[int], bytes], always: bytes
    ) -> None:
        self.nodes, self.leaf_record, self.always = list(nodes), leaf_record, always
        self.node_bytes = len(always) + 1
        #: What a one-byte step can pass over, and the size of a tree that may need longer ones.
        self.reach = _BYTE_STEP - self.node_bytes
        self.large = 2 * self.reach
        self.short = False
        self.bodies: list[bytes] = []
        self.targets: list[int] = []
        self.ends = [0]
        self.written: dict[int, int] = {}
        self.jumps: set[int] = set()
        # Upper bounds, which allow for a jump in place of each small child and each detour.
        self.sizes: list[int] = []
        for node in nodes:
            near, far = self.size(node.near), self.size(node.far)
            detour = self.node_bytes * (near > self.reach)
            self.sizes.append(min(self.large, self.node_bytes + near + far + detour))

    def size(self, reference: int) -> int:
        return self.sizes[reference] if reference >= 0 else len(self.leaf_record(~reference))

    def write_tree(self, root: int) -> dict[int, int]:
        """The number of each reference's record. Trees share none, which keeps steps short."""
        self.written = {}
        tasks: list[tuple[Callable[[int, int], None], int, int]] = []

        def recent(reference: int, slack: int) -> bool:
            """Whether it is written in this tree, with `slack` bytes of a step's reach to spare."""
            number = self.written.get(reference, -1)
            gap = self.ends[-1] - self.ends[number + 1]
            return number >= 0 and not (self.short and gap + slack > self.reach)

        def somewhere(reference: int, slack: int) -> None:
            if not recent(reference, slack):
                anew(reference)

        def next_(reference: int, _: int) -> None:
            if not recent(reference, 0) or self.written[reference] < len(self.bodies) - 1:
                if reference >= 0 and recent(reference, 0):
                    jump(reference, 0)
                else:
                    anew(reference)

        def jump(reference: int, _: int) -> None:
            self.jumps.add(reference)
            self._append(self.always, self.written[reference])

        def node(reference: int, _: int) -> None:
            self._append(self.nodes[reference].test, self.written[self.nodes[reference].far])
            self.written[reference] = len(self.bodies) - 1

        def anew(reference: int) -> None:
            if reference < 0:
                self._append(self.leaf_record(~reference), -1)
                self.written[reference] = len(self.bodies) - 1
                return
            _, near, far, swapped = self.nodes[reference]
            tasks.append((node, reference, 0))
            if self.short and self.size(near) > self.reach:
                if not swapped:
                    # The large child goes behind the small one, and a jump leads to it.
                    tasks.extend([(jump, near, 0), (next_, far, 0), (next_, near, 0)])
                    return
                near, far = far, near
                self.nodes[reference] = NodeRecord(swapped, near, far)
            tasks.extend([(next_, near, 0), (somewhere, far, self.size(near))])

        anew(root)
        while tasks:
            task, reference, slack = tasks.pop()
            task(reference, slack)
        return self.written

    def _append(self, body: bytes, target: int) -> None:
        self.bodies.append(body)
        self.targets.append(target)
        self.ends.append(self.ends[-1] + len(body) + (target >= 0))
