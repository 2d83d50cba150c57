"""Sets the price of a byte, on which every choice of the passes depends. Enter at `plan`."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from flashforest.errors import FlashforestError
from flashforest.layouts import packed
from flashforest.layouts.code.costs import JUMP, Cost
from flashforest.layouts.code.draft import Draft, first_draft
from flashforest.layouts.code.passes import PASSES
from flashforest.layouts.code.targets import target_for
from flashforest.layouts.code.walk import Walk, lowered
from flashforest.layouts.contract import Plan, Request
from flashforest.layouts.job import Job
from flashforest.rewrites.byte_price import price_at, step_of
from flashforest.rewrites.fitting import largest_fitting

MOST_NODES = 1_000_000
# Thumb's branches reach 16 MiB either way.
_MOST_BYTES = 15 * 2**20
# Without a budget, speed is given up only as the board comes near to being full.
_SHARE_OF_BOARD = 0.75

# Thrift is the percentage of its cycles that a model will give up to be one percent smaller. These
# were tuned on the benchmark. A regressor never stops early, so its extra bytes do more.
_CLASSIFIER_THRIFT, _REGRESSOR_THRIFT, _BUDGET_THRIFT = 0.25, 0.11, 0.07
# The most that cache misses add to it.
_MISS_THRIFT = 0.5
# The bytes of a small model matter less, so it is priced as if it had so many more.
_CHEAP_BYTES = 2_000
# A cache whose misses cost less than this hardly changes what is worth its bytes.
_DEAR_MISS = 16
# Beyond the first, whole trees as records may save bytes more cheaply. The others end the search.
_FAIR_THRIFT, _MOST_THRIFT, _MOST_COARSE_THRIFT = 0.7, 2.4, 6.4
# Unless a front or the trees that are instructions do this share of the work, a walk saves less
# than it costs to start.
_LEAST_HOT_SHARE = 1 / 8
_TRIES, _CLOSE_ENOUGH = 6, 0.97


@dataclass(frozen=True, eq=False)
class CodePlan(Plan):
    job: Job
    #: None where there is room for nothing but records.
    walk: Walk | None
    #: The whole model as records: behind coarse votes, or in place of a walk.
    exact: packed.PackedPlan | None

    @property
    def cycles(self) -> float:
        return self.walk.cycles if self.walk else math.inf


def plan(request: Request) -> CodePlan:
    """The fastest form that fits, or else the smallest."""
    if (nodes := len(request.forest.feature)) > MOST_NODES:
        raise FlashforestError(
            f"layout code holds at most {MOST_NODES:,} nodes, not {nodes:,}; use layout packed"
        )
    planner = _Planner(Job(request))
    best = planner.fastest_fitting()
    if best and best.stack <= planner.stack:
        return best
    return best if best and best.stack < planner.only_records.stack else planner.only_records


class _Planner:
    def __init__(self, job: Job) -> None:
        request, board = job.request, job.request.board
        ram = board.ram_size if request.placement.in_ram else None
        memory = min(board.flash_size or math.inf, ram or math.inf)
        budget = memory * _SHARE_OF_BOARD if request.flash_budget is None else request.flash_budget
        self.room, self.stack = min(budget, memory, _MOST_BYTES), request.stack_budget or math.inf
        self.job, self._first = job, first_draft(job, target_for(board))
        self._plain = _plain_cost(self._first)
        extra = _MISS_THRIFT * _cache_pressure(request, self._plain.size)
        extra += self._first.target.extra_thrift * (request.flash_budget is None)
        self._surcharge = price_at(self._step(extra)) if extra else 0.0

    def fastest_fitting(self) -> CodePlan | None:
        """If the usual form is too large, the price may rise, or trees may become records."""
        if self._plain.size > self.room and self.only_records.size >= self.room:
            return None
        thrift = _CLASSIFIER_THRIFT if self.job.classifies else _REGRESSOR_THRIFT
        cheapest = self._step(thrift if self.job.request.flash_budget is None else _BUDGET_THRIFT)
        if (usual := self._planned(cheapest)).size <= self.room:
            return usual
        fair = self._planned(self._step(_FAIR_THRIFT))
        if fair.size <= self.room:
            return self._between(fair, self._step(_FAIR_THRIFT), usual, cheapest)
        found = [self._with_cold_trees(fair)]
        dearest = self._step(_MOST_COARSE_THRIFT if fair.exact else _MOST_THRIFT)
        if (least := self._planned(dearest)).size <= self.room:
            found.append(self._between(least, dearest, fair, self._step(_FAIR_THRIFT)))
        return min(filter(None, found), key=lambda made: made.cycles, default=None)

    def _between(self, fitting: CodePlan, dear: int, too_large: CodePlan, cheap: int) -> CodePlan:
        share = (self.room - fitting.size) / (too_large.size - fitting.size)
        steps = range(1, dear - cheap)
        return self._search(lambda step: self._planned(dear - step), steps, share**0.5) or fitting

    def _with_cold_trees(self, too_large: CodePlan) -> CodePlan | None:
        if self.only_records.size >= self.room:
            return None
        trees, step = len(self._first.order), self._step(_FAIR_THRIFT)
        answers = too_large.walk and too_large.walk.asked_share < 1 - _LEAST_HOT_SHARE
        counts = range(0 if answers else math.ceil(trees * _LEAST_HOT_SHARE), trees)
        share = (self.room - self.only_records.size) / (too_large.size - self.only_records.size)
        return self._search(lambda count: self._planned(step, count), counts, share)

    def _search(
        self, make: Callable[[int], CodePlan], settings: range, guess: float
    ) -> CodePlan | None:
        first, enough = int(settings.stop * guess), _CLOSE_ENOUGH * self.room
        return largest_fitting(
            make, lambda made: made.size, self.room, settings, first, enough, _TRIES
        )

    def _step(self, thrift: float) -> int:
        return step_of(thrift * self._plain.cycles / (self._plain.size + _CHEAP_BYTES))

    def _planned(self, step: int, hot_count: int | None = None) -> CodePlan:
        price = price_at(step) + self._surcharge
        draft = replace(self._first, price=price, surcharge=self._surcharge, hot_count=hot_count)
        for frugal in (False, True):
            walk = lowered(self.job.request.passes.run(replace(draft, frugal=frugal), *PASSES))
            made = combined(self.job, walk, self._behind_coarse_votes if walk.coarse else None)
            if made.stack <= self.stack:
                break
        return made

    @cached_property
    def only_records(self) -> CodePlan:
        request = replace(self.job.request, flash_budget=int(self.room))
        return combined(self.job, None, packed.plan(request))

    @cached_property
    def _behind_coarse_votes(self) -> packed.PackedPlan:
        # Only close rows come here, which no front can answer.
        passes = self.job.request.passes.without("fronts")
        return packed.plan(replace(self.job.request, flash_budget=None, passes=passes))


def _plain_cost(draft: Draft) -> Cost:
    """Of the trees as nested tests, with one addition at each leaf."""
    test, add, graph = draft.direct_test, draft.costs.add, draft.job.graph
    rows = draft.trees.paths.sample
    tests = float(rows.weight @ rows.length.sum(axis=1) / rows.weight.sum())
    return Cost(
        tests * test.cycles + len(graph.roots) * (add.cycles + JUMP.cycles),
        len(graph) * (test.size + add.size + JUMP.size),
    )


def _cache_pressure(request: Request, size: float) -> float:
    """From 0 to 1: how much each further byte of instructions adds to the waits for flash.

    Nothing is lost while all of them fit the cache. Once they are far larger, nearly every step
    misses, and the cure is to take fewer steps.
    """
    for timing in request.board.flash_timings[: not request.placement.in_ram]:
        if timing.miss_cycles >= _DEAR_MISS:
            caches = size / (timing.lines * timing.line_bytes)
            return max(0.0, min(2 * caches - 1, 1.0, (5 - caches) / 2))
    return 0.0


def combined(job: Job, walk: Walk | None, exact: packed.PackedPlan | None) -> CodePlan:
    flash: dict[str, int] = {}
    stack, nodes, bound = 0, 0, (walk or job).sums.error_bound
    if exact:
        flash["records"], stack = exact.size, exact.stack
        nodes, bound = exact.most_nodes_visited, exact.error_bound
    if walk:
        flash |= {part: size for part, size in walk.flash.items() if size}
        stack = walk.frame_stack + max(walk.call_stack, stack)
        nodes += walk.most_nodes_visited
    return CodePlan(flash, stack, nodes, bound, job.graph.used_features, job, walk, exact)
