"""Chooses what `code` spends its flash on. Enter at `plan`."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from flashforest.layouts.code.limbs import Limbs
from flashforest.layouts.code.operands import Operands
from flashforest.layouts.code.passes import (
    Draft,
    add_front,
    order_trees,
    ranked_features,
    stop_early,
)
from flashforest.layouts.code.targets.assembler import InstructionSet
from flashforest.layouts.code.targets.rv32 import RV32
from flashforest.layouts.code.targets.thumb1 import Thumb1
from flashforest.layouts.code.targets.thumb2 import Thumb2
from flashforest.layouts.code.threading.boxes import Paths
from flashforest.layouts.code.walk import Walk, lowered
from flashforest.layouts.contract import Placement, Plan, Request
from flashforest.layouts.job import Job
from flashforest.rewrites.sample import sample
from flashforest.support.gc_tuning import collecting_rarely

#: The first also stands for any other target, whose compiler gets the portable C.
INSTRUCTION_SETS: tuple[type[InstructionSet], ...] = (Thumb1, Thumb2, RV32)

_SAMPLE_ROWS = 3000
# The cycles that a byte is worth where flash is short.
_DEAR_BYTE_PRICE = 16.0
_LEAST_ALLOWANCE = 2560


@dataclass(frozen=True, eq=False)
class CodePlan(Plan):
    job: Job
    #: One for each public function.
    walks: tuple[Walk, ...]


@collecting_rarely()
def plan(request: Request) -> CodePlan:
    job = Job(request)
    draft, plain = _plain(request.passes.run(_first_draft(job), order_trees))
    walk = _fitted(draft, plain)
    others = [_second(draft, function, walk.size) for function in list(job.functions)[1:]]
    return CodePlan(
        walk.flash, walk.stack, walk.most_nodes_visited, job.sums.error_bound,
        job.graph.used_features, job, (walk, *others),
    )  # fmt: skip


def _first_draft(job: Job) -> Draft:
    graph, name = job.graph, job.request.board.instruction_set
    target = next((each for each in INSTRUCTION_SETS if each.name == name), INSTRUCTION_SETS[0])
    paths = Paths(graph, sample(graph, job.request.rows, _SAMPLE_ROWS))
    limbs = Limbs(graph, job.sums, target.limb_widths)
    operands = Operands(graph, job.request.input, [], target.window, len(limbs.values))
    return Draft(job, target, paths, limbs, np.flatnonzero(graph.roots >= 0).tolist(), operands)


def _predict(draft: Draft, allowance: int) -> Walk:
    run = draft.job.request.passes.run
    return lowered(run(replace(draft, allowance=allowance), add_front, stop_early), "predict")


def _fitted(draft: Draft, plain: Walk) -> Walk:
    """The fastest `predict` that fits, or else the smallest."""
    job = draft.job
    usual = max(_LEAST_ALLOWANCE, int(plain.size * draft.target.spare_share))
    # Beyond this, more code costs more in cache misses than it saves.
    spare = allowance = min(job.allowance(plain.size, usual), plain.size + usual)
    best = plain
    for _ in range(4):
        if allowance < 64:
            break
        tuned = _predict(draft, allowance)
        spent = max(1, tuned.size - plain.size)
        if job.room is None or tuned.size <= job.room:
            if best is not plain or job.request.flash_budget is None or spent > spare * 0.8:
                return tuned
            best = tuned
        allowance = min(2 * allowance, allowance * spare // spent * 15 // 16)
    return best


def _second(draft: Draft, function: str, taken: int) -> Walk:
    """The function that gives the numbers behind a class, once `predict` has `taken` bytes."""
    request = draft.job.request
    second = lowered(replace(draft, allowance=len(draft.job.graph)), function)
    # The self-test calls both, and only `predict` is checked against the board's RAM.
    if request.placement.in_ram and 2 * (taken + second.size) > (
        request.board.ram_size or math.inf
    ):
        return replace(second, request=replace(request, placement=Placement()))
    return second


def _plain(draft: Draft) -> tuple[Draft, Walk]:
    """The walk with nothing spent on speed. It settles which features are ranked."""
    job, target = draft.job, draft.target
    request, first_word = job.request, len(draft.limbs.values)
    # Without a budget, speed is given up only as the board comes near to being full.
    room = (job.room or math.inf) * (1 if request.flash_budget else 1.5)
    stack = request.stack_budget or math.inf
    tried: list[tuple[Draft, Walk]] = []
    # Ranks take a word of stack each, but a float that has none needs two for its NaN.
    for price in (target.byte_price, _DEAR_BYTE_PRICE):
        choices = [ranked_features(draft, price), list(job.graph.used_features), []]
        for ranked in choices[: None if stack < math.inf else 1]:
            operands = Operands(job.graph, request.input, ranked, target.window, first_word)
            draft = replace(draft, operands=operands)
            tried.append((draft, walk := _predict(draft, 0)))
            if walk.size <= room and walk.stack <= stack:
                return draft, walk
    return min(tried, key=lambda pair: (pair[1].stack * (pair[1].stack > stack), pair[1].size))
