"""One function's way: a front of answers, then the chain of trees. Enter at `Route`."""

from __future__ import annotations

import numpy as np

from flashforest.layouts.code.digits import Digits
from flashforest.layouts.code.stops import Stops, stops
from flashforest.layouts.code.threading.blocks import Block, Fork, Tally, Verdict, trace
from flashforest.layouts.code.threading.boxes import Paths
from flashforest.layouts.code.threading.chain import Chain
from flashforest.layouts.code.threading.copies import Costs
from flashforest.rewrites.fixed_point import Sums
from flashforest.rewrites.fronts.prune import Region, nan_features

_FRONT = -1


class Route:
    """`decides` is whether only the class is wanted. Only then may there be a `front`."""

    def __init__(
        self,
        paths: Paths,
        sums: Sums,
        order: list[int],
        digits: Digits,
        decides: bool,
        front: Region | None = None,
    ) -> None:
        self.paths, self.sums, self.order, self.digits = paths, sums, order, digits
        self.front = list(front or ())
        self.checks_nan = bool(front and nan_features(paths.graph, [front]))
        asked = np.ones(len(paths.sample.weight), np.bool_)
        for region in self.front:
            asked[region.zone.rows] &= region.zone.answer is None
        self.stops = Stops(asked * len(order))
        if decides:
            self.stops = stops(sums, digits, paths.sample, order, asked)
        reach = range(len(order) + 1)
        self.running = [paths.rows.where(self.stops.trees_run > done) for done in reach]
        self._offsets: list[int] = digits.offsets[order].tolist()
        self._chain = Chain(paths, sums.leaves, order, self.stops.checks, self.running)

    def amounts(self, tally: Tally) -> list[int]:
        """What a block adds to each total."""
        offset = sum(self._offsets[tally.stage : tally.done])
        rows = [self.sums.leaves[leaf].tolist() for leaf in tally.leaves]
        return [sum(column) - offset for column in zip(*rows, strict=True)]

    def blocks(self, costs: Costs, allowance: int) -> list[Block]:
        """Every block that an input may come to, parents first."""
        chain = self._chain.blocks(costs, allowance)
        distinct: dict[object, Block] = {}
        made: dict[Region, Block] = {}
        for region in reversed(self.front):
            sides = tuple(made[side] for side in region.sides)
            if region.zone.answer is not None:
                verdict = Verdict(_FRONT, (), region.zone.answer)
                made[region] = distinct.setdefault(verdict.place, verdict)
            elif not sides or sides[0] is sides[1]:
                made[region] = sides[0] if sides else chain[0]
            else:
                fork = Fork(_FRONT, sides, (*region.split, False), region.leans_right)
                made[region] = distinct.setdefault((fork.test, sides), fork)
        blocks = [*reversed(distinct.values()), *chain]
        starts = [blocks[0], chain[0]] if self.checks_nan else blocks[:1]
        return trace(blocks, starts, self.paths.rows, self.running)
