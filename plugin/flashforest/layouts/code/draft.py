"""What the passes work on. Enter at `first_draft`."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from flashforest.layouts.code.costs import JUMP, LONG_AMOUNT, Cost, Costs
from flashforest.layouts.code.limbs import Limbs
from flashforest.layouts.code.stops import Stops
from flashforest.layouts.code.targets import Target
from flashforest.layouts.code.threading.blocks import Block
from flashforest.layouts.code.threading.boxes import Paths
from flashforest.layouts.code.threading.chain import Chain
from flashforest.layouts.job import Job
from flashforest.layouts.packed.trees import Trees as Records
from flashforest.rewrites.fixed_point import Floats, Integers, Sums
from flashforest.rewrites.fronts.prune import Region
from flashforest.rewrites.graph import Graph
from flashforest.rewrites.sample import Sample, sample, walk

_SAMPLE_ROWS = 3000
# The bits of an amount that one instruction can usually add.
_ADDED_BITS = 11


@dataclass(frozen=True, eq=False)
class Trees:
    """The trees that become instructions. They keep the ranks of the model's own graph."""

    graph: Graph
    sums: Sums
    paths: Paths
    limbs: Limbs
    #: With coarse votes: how far each leaf may misstate a lead, beyond the one step that all may.
    doubts: Integers | None = None
    #: And what the rows that go on to the exact pass add to the mean.
    exact_cycles: float = 0.0

    @property
    def coarse(self) -> bool:
        return self.doubts is not None


@dataclass(frozen=True, eq=False)
class Draft:
    job: Job
    target: type[Target]
    trees: Trees
    #: The trees that have tests, in the order in which they are walked.
    order: tuple[int, ...]
    #: The cycles of a usual prediction that one byte of flash is worth.
    price: float = 0.0
    #: The part of that which is for dear cache misses or a small flash. Coarse votes ignore it,
    #: since a share that they leave out sends rows to the far slower exact pass.
    surcharge: float = 0.0
    #: How many of them may be instructions; None for all.
    hot_count: int | None = None
    #: Whether to take as little stack as can be.
    frugal: bool = False
    #: The others, which come after them as records of layout `packed`.
    cold: tuple[int, ...] = ()
    records: Records | None = None
    front: Region | None = None
    stops: Stops = field(default_factory=Stops)
    chain: Chain | None = None
    blocks: tuple[Block, ...] = ()
    #: The features that are ranked before the walk, and those whose every test looks for NaN.
    ranked: frozenset[int] = frozenset()
    guarded: frozenset[int] = frozenset()

    @property
    def costs(self) -> Costs:
        return self.target.costs

    @property
    def asked(self) -> NDArray[np.bool_]:
        """Whether each row of the sample gets past the front."""
        asked = np.ones(len(self.trees.paths.sample.weight), np.bool_)
        for region in self.front or ():
            asked[region.zone.rows] &= region.zone.answer is None
        return asked

    @property
    def asked_share(self) -> float:
        weight = self.trees.paths.sample.weight
        return float(weight[self.asked].sum() / weight.sum())

    def edge_flow(self) -> Floats:
        """The share of all predictions that takes each edge of the trees, if none stops early."""
        graph, rows, asked = self.trees.graph, self.trees.paths.sample, self.asked
        roots = np.tile(graph.roots, (int(asked.sum()), 1))
        flow = walk(graph, rows.ranks[asked], rows.weight[asked], roots)[2]
        return flow / float(rows.weight.sum())

    @property
    def direct_test(self) -> Cost:
        """A test of a feature that is not ranked."""
        tests = {1: self.costs.small_test, 2: self.costs.short_test, 4: self.costs.long_test}
        return tests[self.job.request.input.dtype.itemsize]

    def leaf_costs(self, amounts: Integers) -> tuple[Floats, Floats]:
        """The cycles and the bytes that add each row of `amounts`, and move on."""
        totals = np.count_nonzero(amounts, axis=1)
        bits = np.frexp(np.abs(amounts))[1] - np.frexp(amounts & -amounts)[1] + 1
        long, add = (bits > _ADDED_BITS).sum(axis=1), self.costs.total_add(amounts.shape[1])
        return (
            JUMP.cycles + totals * add.cycles + long * LONG_AMOUNT.cycles,
            JUMP.size + totals * add.size + long * LONG_AMOUNT.size,
        )

    def with_trees(self, graph: Graph, sums: Sums, doubts: Integers, exact_cycles: float) -> Draft:
        """The draft, with coarse trees in place of its own."""
        rows, order = self.trees.paths.sample, _tested(graph)
        roots = np.tile(graph.roots, (len(rows.weight), 1))
        rows = Sample(rows.ranks, rows.weight, *walk(graph, rows.ranks, rows.weight, roots)[:2])
        limbs = Limbs(graph, sums, self.target.limb_widths, order)
        trees = Trees(graph, sums, Paths(graph, rows), limbs, doubts, exact_cycles)
        return replace(self, trees=trees, order=order)


def first_draft(job: Job, target: type[Target]) -> Draft:
    """The model's own trees, each walked from its root."""
    graph, sums = job.graph, job.sums
    paths = Paths(graph, sample(graph, job.request.rows, _SAMPLE_ROWS))
    trees = Trees(graph, sums, paths, Limbs(graph, sums, target.limb_widths, _tested(graph)))
    return Draft(job, target, trees, _tested(graph))


def _tested(graph: Graph) -> tuple[int, ...]:
    return tuple(np.flatnonzero(graph.roots >= 0).tolist())
