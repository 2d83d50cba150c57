"""The trees that every function of a packed model shares. Enter at `Trees`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from flashforest.layouts.job import Job
from flashforest.layouts.packed.leaves import Leaves, RowLeaves, SparseLeaves
from flashforest.layouts.packed.nodes import NodeEncoder, NodeFormat
from flashforest.layouts.packed.stream import Stream, stream
from flashforest.layouts.sizes import Parts, code_bytes
from flashforest.rewrites.fixed_point import Decision, Sums, signed_bits
from flashforest.rewrites.graph import Graph

# Above the registers that GCC -Os saves and spills on any core, and what it adds for a loop over
# items or for 64-bit totals. A frame is a multiple of 16 bytes on RISC-V.
_FRAME_STACK, _SPILL_STACK, _STACK_ALIGNMENT = 40, 16, 16


@dataclass(frozen=True, eq=False)
class Form:
    """What both forms of the trees have: leaves that add to totals."""

    job: Job
    graph: Graph
    leaves: Leaves

    #: Names the template that walks it.
    kind: ClassVar[str]

    @property
    def sums(self) -> Sums:
        return self.leaves.sums

    @property
    def excess(self) -> tuple[int, ...]:
        return self.leaves.excess

    @cached_property
    def starts(self) -> tuple[int, ...]:
        """What each total starts from. One that only pads a row of nibbles comes last."""
        half, trees = 2 ** (self.leaves.bits - 1), len(self.graph.roots)
        pairs = zip(self.sums.start.tolist(), self.excess, strict=True)
        starts = [(start - excess * trees + half) % (2 * half) - half for start, excess in pairs]
        nibbles = isinstance(self.leaves, RowLeaves) and self.leaves.value_bits == 4
        return (*starts, *starts[: nibbles * len(starts) % 2])

    @property
    def start_bytes(self) -> int:
        """The bytes of each in their table; 0 where they are all the same."""
        largest = max(max(self.starts), ~min(self.starts))
        return signed_bits(largest) // 8 if len(set(self.starts)) > 1 else 0

    @property
    def stops(self) -> bool:
        """Whether `predict` looks after each tree to see if the vote is settled."""
        return False

    @property
    def tables(self) -> dict[str, int]:
        return {"leaves": self.leaves.table_bytes, "starts": len(self.starts) * self.start_bytes}

    @property
    def parts(self) -> Parts:
        """The code from the features to the totals."""
        return self.leaves.parts + Parts({
            "several totals": len(self.starts) > 1, "table of starts": self.start_bytes > 0,
            "totals of 64 bits": self.leaves.bits == 64, "totals of 32 bits": self.sums.bits == 32,
        })  # fmt: skip

    @property
    def flash(self) -> dict[str, int]:
        tables = self.tables
        return {
            **tables,
            "code": code_bytes("packed", self.job.request.board, self.parts, sum(tables.values())),
        }

    @property
    def operand_bytes(self) -> int:
        raise NotImplementedError

    @property
    def stack(self) -> int:
        leaves = self.leaves
        frame = self.operand_bytes + len(self.starts) * leaves.bits // 8 + _FRAME_STACK
        items = isinstance(leaves, SparseLeaves) and leaves.follow_bits > 0
        spills = _SPILL_STACK * (items + (leaves.bits == 64))
        return frame + -frame % _STACK_ALIGNMENT + spills

    @property
    def most_nodes_visited(self) -> int:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Trees(Form):
    """The form that holds any model. Its bytes follow from its fields, when first needed."""

    nodes: NodeFormat
    #: Whether each node more often goes right.
    leans: NDArray[np.bool_]

    kind: ClassVar[str] = "records"

    @cached_property
    def stream(self) -> Stream:
        return self.laid_out(self.graph.roots.tolist())

    def laid_out(self, roots: list[int], step_bytes: int = 0) -> Stream:
        graph, encoder = self.graph, NodeEncoder(self.graph, self.nodes)
        records = map(
            encoder.record, graph.tests, graph.left.tolist(), graph.right.tolist(),
            self.leans.tolist(),
        )  # fmt: skip
        leaf_record = self.leaves.records.__getitem__
        return stream(roots, list(records), leaf_record, self.nodes.always, step_bytes)

    @property
    def roots(self) -> list[int]:
        """Where each tree starts."""
        return self.stream.roots

    @property
    def entry_bytes(self) -> int:
        return 2 if max(len(self.stream.data), len(self.graph.roots)) < 2**16 else 4

    @property
    def stops(self) -> bool:
        return bool(self.sums.unit) and self.sums.decision is not Decision.HIGHEST

    @property
    def _unrolled_for_thumb2(self) -> bool:
        nodes = self.nodes
        return nodes.in_assembly(self.stream) and nodes.unrolls_on_thumb2

    @property
    def sums_in_assembly(self) -> bool:
        leaves = self.leaves
        whole = isinstance(leaves, SparseLeaves) and leaves.adds_whole_heads
        narrow = leaves.bits <= 32 and leaves.head_bytes <= 4
        return whole and narrow and self._unrolled_for_thumb2

    def descent_parts(self, records: Stream) -> Parts:
        """The code of the loop down to a leaf."""
        nodes = self.nodes
        kind = "bytes" if nodes.bytewise or nodes.ranked else nodes.operand.value
        if kind == "feature":
            kind = "floats" if nodes.input.is_float else f"{8 * nodes.least_bytes} bits"
        elif kind == "key" and nodes.halved:
            kind = "halves"
        return Parts({
            f"descent by {kind}": 1, "long selector": nodes.selector_bytes > 1,
            "long step": records.step_bytes - 1 + (records.unit > 1),
            "NaN side": nodes.sided,
        })  # fmt: skip

    @property
    def parts(self) -> Parts:
        cut, records = self.sums.decision is Decision.CUT, self.stream
        unrolled = self._unrolled_for_thumb2 * (1 + self.nodes.bytewise)
        own = Parts({
            "unrolled for Thumb-2": unrolled == 1, "unrolled": unrolled > 1,
            "unrolled long step": (unrolled > 1) * (records.step_bytes - 1 + (records.unit > 1)),
            "sum in assembly": self.sums_in_assembly, "stop at a cut": self.stops and cut,
            "stop at a majority": self.stops and not cut,
        })  # fmt: skip
        return super().parts + self.nodes.parts + self.descent_parts(records) + own

    @property
    def tables(self) -> dict[str, int]:
        return {
            "trees": len(self.stream.data),
            "roots": (len(self.roots) + 2) * self.entry_bytes,
            "thresholds": self.nodes.table_bytes,
            **super().tables,
        }

    @property
    def operand_bytes(self) -> int:
        return self.nodes.ram_bytes

    @property
    def most_nodes_visited(self) -> int:
        return self.stream.most_nodes_visited

    @property
    def most_items(self) -> int:
        """In all the leaves that one walk adds."""
        leaves = self.leaves
        return len(self.roots) * leaves.most_items if isinstance(leaves, SparseLeaves) else 0

    @property
    def most_further_bytes(self) -> int:
        """In the varints of those items, beyond the first of each."""
        assert isinstance(self.leaves, SparseLeaves)
        return self.most_items * (self.leaves.long_count_bytes - 1)

    @property
    def most_unaligned(self) -> int:
        """The unaligned loads in one walk: at most one for each field of more than a byte."""
        items = self.leaves.most_items if isinstance(self.leaves, SparseLeaves) else 0
        wide = (self.nodes.least_bytes > 1) + (self.stream.step_bytes > 1)
        wide += self.nodes.selector_bytes > 2
        return wide * self.most_nodes_visited + 2 * (len(self.roots) + 1) * (1 + items)
