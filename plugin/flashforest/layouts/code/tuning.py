"""Chooses what `code` spends its flash on. Enter at `Tuner`."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from flashforest.layouts.code.assembly import InstructionSet
from flashforest.layouts.code.digits import Digits
from flashforest.layouts.code.operands import Operands
from flashforest.layouts.code.plan import Plan
from flashforest.layouts.code.route import Route
from flashforest.layouts.code.rv32 import RV32
from flashforest.layouts.code.threading.boxes import Paths
from flashforest.layouts.code.threading.copies import Costs
from flashforest.layouts.code.threading.order import tree_order
from flashforest.layouts.code.thumb1 import Thumb1
from flashforest.layouts.code.thumb2 import Thumb2
from flashforest.layouts.code.walk import Walk
from flashforest.layouts.contract import Placement
from flashforest.layouts.job import Job
from flashforest.rewrites.fixed_point import Decision, Floats
from flashforest.rewrites.fronts.grow import Zoning
from flashforest.rewrites.fronts.prune import Prices, fronts
from flashforest.rewrites.sample import sample, walk

#: The first also stands for any other target, whose compiler gets the portable C.
INSTRUCTION_SETS: tuple[type[InstructionSet], ...] = (Thumb1, Thumb2, RV32)

_SAMPLE_ROWS = 3000
_MOST_SPLITS = 1200
# The cycles that a byte is worth where flash is short.
_DEAR_BYTE_PRICE = 16.0
_LEAST_ALLOWANCE = 2560
# The share of an allowance that a front may take before the trees get theirs.
_FRONT_SHARE = 0.75


class Tuner:
    def __init__(self, job: Job) -> None:
        self.job, graph, sums = job, job.graph, job.sums
        name = job.request.board.instruction_set
        self.kind = next((k for k in INSTRUCTION_SETS if k.name == name), INSTRUCTION_SETS[0])
        self.paths = Paths(graph, sample(graph, job.request.rows, _SAMPLE_ROWS))
        self.digits = Digits(graph, sums, self.kind.digit_widths)
        self.order = tree_order(self.paths, self._worth())
        self.operands = self._operands([])

    def fitted(self) -> Walk:
        """The fastest `predict` that fits, or else the smallest."""
        job, route = self.job, self._route(self.job.classifies)
        plain = self._plain(route)
        usual = max(_LEAST_ALLOWANCE, int(plain.size * self.kind.spare_share))
        # Beyond this, more code costs more in cache misses than it saves.
        spare = allowance = min(job.allowance(plain.size, usual), plain.size + usual)
        best = plain
        for _ in range(4):
            if allowance < 64:
                break
            tuned = self._tuned(route, allowance)
            spent = max(1, tuned.size - plain.size)
            if job.room is None or tuned.size <= job.room:
                if best is not plain or job.request.flash_budget is None or spent > spare * 0.8:
                    return tuned
                best = tuned
            allowance = min(2 * allowance, allowance * spare // spent * 15 // 16)
        return best

    def second(self, function: str, taken: int) -> Walk:
        """The function that gives the numbers behind a class, once `predict` has `taken` bytes."""
        request = self.job.request
        second = self._walk(function, self._route(decides=False), len(self.job.graph))
        # The self-test calls both, and only `predict` is checked against the board's RAM.
        if request.placement.in_ram and 2 * (taken + second.size) > (
            request.board.ram_size or math.inf
        ):
            second.request = replace(request, placement=Placement())
        return second

    def _worth(self) -> Floats | None:
        """How much each tree does to settle the class, where the walk can then stop."""
        decision = self.job.sums.decision
        if decision is Decision.CUT:
            return (self.digits.most - self.digits.least).astype(np.float64)
        return np.ones(len(self.job.graph.roots)) if decision is Decision.MAJORITY else None

    def _plain(self, route: Route) -> Walk:
        """The walk with nothing spent on speed. It settles which features are ranked."""
        request = self.job.request
        # Without a budget, speed is given up only as the board comes near to being full.
        room = (self.job.room or math.inf) * (1 if request.flash_budget else 1.5)
        stack = request.stack_budget or math.inf
        tried: list[Walk] = []
        # Ranks take a word of stack each, but a float that has none needs two for its NaN.
        for price in (self.kind.byte_price, _DEAR_BYTE_PRICE):
            choices = [self._ranked(price), list(self.job.graph.used_features), []]
            for ranked in choices[: None if stack < math.inf else 1]:
                self.operands = self._operands(ranked)
                tried.append(self._walk("predict", route, 0))
                if tried[-1].size <= room and tried[-1].stack <= stack:
                    return tried[-1]
        best = min(tried, key=lambda walk: (walk.stack * (walk.stack > stack), walk.size))
        self.operands = best.operands
        return best

    def _tuned(self, route: Route, allowance: int) -> Walk:
        job, costs = self.job, self._costs()
        zoning = Zoning(job.graph, job.sums, self.paths.sample, decides=True)
        if zoning.decides:
            prices = Prices(
                test=costs.test_cycles, call=costs.test_cycles, test_bytes=costs.test_bytes,
                call_bytes=0, region_bytes=1, answer_bytes=1, folds=True, enters=False,
            )  # fmt: skip
            share = int(allowance * _FRONT_SHARE)
            [front] = fronts(zoning, prices, share, min(_MOST_SPLITS, share // 3))
            if splits := sum(bool(region.sides) for region in front):
                route = Route(self.paths, job.sums, self.order, self.digits, True, front)
                allowance -= splits * (costs.test_bytes + 2)
        return self._walk("predict", route, allowance)

    def _route(self, decides: bool) -> Route:
        return Route(self.paths, self.job.sums, self.order, self.digits, decides)

    def _walk(self, function: str, route: Route, allowance: int) -> Walk:
        plan = Plan(route, route.blocks(self._costs(), allowance), self.operands)
        return Walk(self.job, function, plan, self.kind)

    def _operands(self, ranked: list[int]) -> Operands:
        job, first_word = self.job, len(self.digits.values)
        return Operands(job.graph, job.request.input, ranked, self.kind.window, first_word)

    def _ranked(self, byte_price: float) -> list[int]:
        """The features whose search costs less, in cycles and priced bytes, than it saves."""
        graph, rows, input_type = self.job.graph, self.paths.sample, self.job.request.input
        roots = np.tile(graph.roots, (len(rows.weight), 1))
        flow = walk(graph, rows.ranks, rows.weight, roots)[2]
        visits = np.bincount(graph.feature, flow[::2] + flow[1::2], len(graph.keys))
        # Many tests will be known, and a class is often settled early.
        visits = visits * (0.25 if self.job.classifies else 0.6) / rows.weight.sum()
        tests, element = np.bincount(graph.feature), input_type.dtype.itemsize
        cycles_saved, bytes_saved = (2, 6) if element == 4 else (1, 4)
        chosen = []
        for feature in graph.used_features:
            keys, window = graph.keys[feature], self.kind.window
            steps, words = len(keys).bit_length(), -(-len(keys) // window)
            cycles = visits[feature] * cycles_saved - self.kind.search_cycles * (steps + 2 * words)
            size = tests[feature] * bytes_saved - element * len(keys) - 10 * steps - 24
            small = not input_type.is_float and np.abs(keys).max() < window
            if cycles + byte_price * size > 0 and not small:
                chosen.append(feature)
        return chosen

    def _costs(self) -> Costs:
        graph, (rank_test, direct_test, add) = self.job.graph, self.kind.sizes
        direct = np.isin(graph.feature, self.operands.direct).sum() / max(1, len(graph))
        direct = round(4 * direct) / 4
        adds = np.count_nonzero(self.job.sums.leaves, axis=1) * len(self.digits.shifts)
        return Costs(
            test_cycles=2.5 + 3 * direct,
            test_bytes=round(rank_test + (direct_test - rank_test) * direct),
            leaf_bytes=(2 + add * adds).tolist().__getitem__,
        )
