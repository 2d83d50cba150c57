"""The passes that take a forest to basic blocks. Enter at `Draft`."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from flashforest.layouts.code.limbs import Limbs
from flashforest.layouts.code.operands import Operands
from flashforest.layouts.code.stops import Stops, stops
from flashforest.layouts.code.targets.assembler import InstructionSet
from flashforest.layouts.code.threading.blocks import Block, ReturnBlock, TestBlock, trace
from flashforest.layouts.code.threading.boxes import Paths
from flashforest.layouts.code.threading.chain import Chain
from flashforest.layouts.code.threading.duplication import Costs
from flashforest.layouts.code.threading.order import tree_order
from flashforest.layouts.job import Job
from flashforest.rewrites.fixed_point import Decision
from flashforest.rewrites.fronts.grow import Zoning
from flashforest.rewrites.fronts.prune import Prices, Region, fronts, nan_features
from flashforest.rewrites.sample import walk

_FRONT = -1
_MOST_SPLITS = 1200
# The share of an allowance that a front may take before the trees get theirs.
_FRONT_SHARE = 0.75


@dataclass(frozen=True, eq=False)
class Draft:
    job: Job
    target: type[InstructionSet]
    paths: Paths
    limbs: Limbs
    order: list[int]
    operands: Operands
    #: The bytes that may still be spent on speed.
    allowance: int = 0
    front: Region | None = None
    stops: Stops | None = None

    @property
    def checks_nan(self) -> bool:
        return bool(self.front and nan_features(self.paths.graph, [self.front]))

    @property
    def asked(self) -> np.ndarray:
        """Whether each row of the sample gets past the front."""
        asked = np.ones(len(self.paths.sample.weight), np.bool_)
        for region in self.front or ():
            asked[region.zone.rows] &= region.zone.answer is None
        return asked

    @property
    def costs(self) -> Costs:
        graph, (rank_test, direct_test, add) = self.job.graph, self.target.sizes
        direct = np.isin(graph.feature, self.operands.direct).sum() / max(1, len(graph))
        direct = round(4 * direct) / 4
        adds = np.count_nonzero(self.job.sums.leaves, axis=1) * len(self.limbs.shifts)
        return Costs(
            test_cycles=2.5 + 3 * direct,
            test_bytes=round(rank_test + (direct_test - rank_test) * direct),
            leaf_bytes=(2 + add * adds).tolist().__getitem__,
        )


def order_trees(draft: Draft) -> Draft:
    decision, worth = draft.job.sums.decision, None
    if decision is Decision.CUT:
        worth = (draft.limbs.most - draft.limbs.least).astype(np.float64)
    elif decision is Decision.MAJORITY:
        worth = np.ones(len(draft.job.graph.roots))
    return replace(draft, order=tree_order(draft.paths, worth))


def add_front(draft: Draft) -> Draft:
    job, costs = draft.job, draft.costs
    zoning = Zoning(job.graph, job.sums, draft.paths.sample, decides=True)
    if not zoning.decides or not draft.allowance:
        return draft
    prices = Prices(
        test=costs.test_cycles, call=costs.test_cycles, test_bytes=costs.test_bytes,
        call_bytes=0, region_bytes=1, answer_bytes=1, folds=True, enters=False,
    )  # fmt: skip
    share = int(draft.allowance * _FRONT_SHARE)
    [front] = fronts(zoning, prices, share, min(_MOST_SPLITS, share // 3))
    if splits := sum(bool(region.sides) for region in front):
        spent = splits * (costs.test_bytes + 2)
        return replace(draft, front=front, allowance=draft.allowance - spent)
    return draft


def stop_early(draft: Draft) -> Draft:
    found = stops(draft.job.sums, draft.limbs, draft.paths.sample, draft.order, draft.asked)
    return replace(draft, stops=found)


def basic_blocks(draft: Draft) -> list[Block]:
    """Every block that an input may come to, parents first."""
    paths, order = draft.paths, draft.order
    early = draft.stops or Stops(draft.asked * len(order))
    running = [paths.rows.where(early.trees_run > done) for done in range(len(order) + 1)]
    threaded = Chain(paths, draft.job.sums.leaves, order, early.checks, running)
    chain = threaded.blocks(draft.costs, draft.allowance)
    distinct: dict[object, Block] = {}
    made: dict[Region, Block] = {}
    for region in reversed(list(draft.front or ())):
        sides = tuple(made[side] for side in region.sides)
        if region.zone.answer is not None:
            verdict = ReturnBlock(_FRONT, (), region.zone.answer)
            made[region] = distinct.setdefault(verdict.place, verdict)
        elif not sides or sides[0] is sides[1]:
            made[region] = sides[0] if sides else chain[0]
        else:
            fork = TestBlock(_FRONT, sides, (*region.split, False), region.leans_right)
            made[region] = distinct.setdefault((fork.test, sides), fork)
    blocks = [*reversed(distinct.values()), *chain]
    starts = [blocks[0], chain[0]] if draft.checks_nan else blocks[:1]
    return trace(blocks, starts, paths.rows, running)


def ranked_features(draft: Draft, byte_price: float) -> list[int]:
    """The features whose search costs less, in cycles and priced bytes, than it saves."""
    graph, rows, input_type = draft.job.graph, draft.paths.sample, draft.job.request.input
    roots = np.tile(graph.roots, (len(rows.weight), 1))
    flow = walk(graph, rows.ranks, rows.weight, roots)[2]
    visits = np.bincount(graph.feature, flow[::2] + flow[1::2], len(graph.keys))
    # Many tests will be known, and a class is often settled early.
    visits = visits * (0.25 if draft.job.classifies else 0.6) / rows.weight.sum()
    tests, element = np.bincount(graph.feature), input_type.dtype.itemsize
    cycles_saved, bytes_saved = (2, 6) if element == 4 else (1, 4)
    chosen = []
    for feature in graph.used_features:
        keys, window = graph.keys[feature], draft.target.window
        steps, words = len(keys).bit_length(), -(-len(keys) // window)
        cycles = visits[feature] * cycles_saved - draft.target.search_cycles * (steps + 2 * words)
        size = tests[feature] * bytes_saved - element * len(keys) - 10 * steps - 24
        small = not input_type.is_float and np.abs(keys).max() < window
        if cycles + byte_price * size > 0 and not small:
            chosen.append(feature)
    return chosen
