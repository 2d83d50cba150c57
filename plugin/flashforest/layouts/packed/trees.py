"""The arrays that every function of a packed model shares. Enter at `Trees`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from flashforest.layouts.job import Job
from flashforest.layouts.packed.leaves import SparseLeaves
from flashforest.layouts.packed.nodes import NodeEncoder, NodeFormat
from flashforest.layouts.packed.stream import Stream, stream
from flashforest.rewrites.graph import Graph

RANKING_CODE_BYTES = 150


@dataclass(frozen=True, eq=False)
class Trees:
    """The choices that the passes make. The bytes follow from them, when they are first needed."""

    job: Job
    graph: Graph
    nodes: NodeFormat
    leaves: SparseLeaves
    #: Whether each node more often goes right.
    leans: NDArray[np.bool_]

    @cached_property
    def stream(self) -> Stream:
        graph, encoder = self.graph, NodeEncoder(self.graph, self.nodes)
        records = map(
            encoder.record, graph.tests, graph.left.tolist(), graph.right.tolist(),
            self.leans.tolist(),
        )  # fmt: skip
        leaf_record = self.leaves.records.__getitem__
        return stream(graph.roots.tolist(), list(records), leaf_record, self.nodes.always)

    @property
    def roots(self) -> list[int]:
        """Where each tree starts."""
        return [self.stream.place[root] for root in self.graph.roots.tolist()]

    @property
    def entry_bytes(self) -> int:
        return 2 if max(len(self.stream.data), len(self.graph.roots)) < 2**16 else 4

    def suit_thumb2(self, records: Stream) -> bool:
        """Whether the Thumb-2 assembly can walk these records."""
        short = self.nodes.selector_bytes == 1 and records.step_bytes <= 2
        return short and (self.nodes.bytewise or self.nodes.prepared)

    @property
    def adds_whole_heads(self) -> bool:
        """Whether a leaf is added just as it is stored, since `starts` allows for the excess."""
        return self.job.sums.count == 1 and not self.job.sums.unit

    @property
    def sums_in_assembly(self) -> bool:
        narrow = self.job.sums.bits <= 32 and self.leaves.head_bytes <= 4
        return self.adds_whole_heads and narrow and self.suit_thumb2(self.stream)

    @property
    def starts(self) -> list[int]:
        sums, leaves = self.job.sums, self.leaves
        excess = self.adds_whole_heads * (2 ** (8 * leaves.head_bytes - 1) - leaves.lowest)
        half = 2 ** (sums.bits - 1)
        starts = [start - excess * len(self.graph.roots) for start in sums.start.tolist()]
        return [(start + half) % (2 * half) - half for start in starts]

    @property
    def flash(self) -> dict[str, int]:
        sums, leaves = self.job.sums, self.leaves
        code = 220 + RANKING_CODE_BYTES * self.nodes.prepared + 70 * bool(leaves.count_bits)
        code += 100 * self.sums_in_assembly
        code += 14 * (self.nodes.size + self.stream.step_bytes + leaves.head_bytes)
        code += 100 * (sums.bits == 64) + 90 * self.job.request.input.is_float
        starts = sums.count * sums.bits // 8 * (len(set(sums.start.tolist())) > 1)
        return {
            "trees": len(self.stream.data) + (len(self.roots) + 2) * self.entry_bytes + starts,
            "thresholds": self.nodes.table_bytes,
            "code": code + self.job.result_flash,
        }

    @property
    def stack(self) -> int:
        sums = self.job.sums
        arrays = self.nodes.ram_bytes + sums.count * sums.bits // 8
        spills = 16 * (bool(self.leaves.count_bits) + (sums.bits == 64))
        return (arrays + 55) // 16 * 16 + spills + self.job.result_stack

    @property
    def most_nodes_visited(self) -> int:
        """The longest path through every tree, jumps included."""
        graph, jumps, heights = self.graph, self.stream.jumps, list[int]()
        for children in zip(graph.left.tolist(), graph.right.tolist(), strict=True):
            heights.append(1 + max(heights[c] + (c in jumps) if c >= 0 else 0 for c in children))
        return sum(heights[root] for root in graph.roots.tolist() if root >= 0)
