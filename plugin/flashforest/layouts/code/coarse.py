"""Adds soft votes in few bits, and leaves close rows to `packed`. Enter at `coarsen_votes`.

A vote is a small whole number of steps, and each class's share is rounded down. A leaf may also
leave out its least shares, or stand for a whole subtree. Its *doubt* bounds what any class then
gets too little. A class whose lead is more than the sum of the doubts has won.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from flashforest.layouts.code.costs import JUMP, KERNEL, RECORD_TEST, RECORD_VALUE, Cost
from flashforest.layouts.code.draft import Draft
from flashforest.layouts.code.steps import SHORT_REACH
from flashforest.layouts.code.stops import lead_gain
from flashforest.layouts.code.subtrees import Subtrees
from flashforest.rewrites.fixed_point import Decision, Floats, Integers

# Finding the bounds takes a number for each subtree and class.
_MOST_BOUNDS = 4_000_000
# The steps of a vote: as many as one short instruction can add.
_UNIT = 255
# Rows with a lead of less than this share of all the votes tell how common close rows are.
_CLOSE_SHARE = 1 / 16
# Guessed rows mix the classes, so real ones are close less often.
_GUESSED_CLOSENESS = 1 / 3


def coarsen_votes(draft: Draft) -> Draft:
    graph, sums = draft.trees.graph, draft.trees.sums
    unit = _UNIT
    if draft.job.request.board.int_bits < 32:
        # Every step that a word of 16 bits has room for is free there.
        unit = max(unit, SHORT_REACH // len(graph.roots))
    soft = sums.decision is Decision.MAJORITY and sums.unit > unit and draft.asked.any()
    # Only `predict` gains, and the exact pass takes stack and holds every tree once more.
    suits = "predict" in draft.job.request.calls and draft.hot_count is None and not draft.frugal
    if not (soft and suits and 0 < len(graph) * sums.count <= _MOST_BOUNDS):
        return draft
    subtrees, costs = Subtrees(graph, draft.edge_flow()), draft.costs
    price = draft.price - draft.surcharge
    flow, trees, nodes = subtrees.flow, len(graph.roots), len(graph)
    records = _records_cost(draft, subtrees)
    # What one step of doubt costs, by sending more rows to the exact pass.
    step_cycles = records.cycles * _close_rows_for_a_vote(draft) / unit

    shares = sums.leaves[subtrees.leaves] * unit / sums.unit
    spared = lead_gain(sums, draft.trees.paths.sample, draft.asked)
    by_lead = spared > 0
    if by_lead:
        # Only differences matter then, so the least share needs no instruction.
        shares -= shares.min(axis=1, keepdims=True)
    prices = price * np.concatenate([np.ones(nodes), subtrees.leaf_share])
    add = flow * costs.total_add(sums.count).cycles + prices * costs.total_add(sums.count).size
    least, most = np.floor(subtrees.folded(np.minimum, shares)), subtrees.folded(np.maximum, shares)
    amounts, doubts, as_leaf = _cheapest_leaves(least, most, add, flow * step_cycles)
    tests = draft.direct_test.at(flow[:nodes], price)
    ends, cost = subtrees.cheapest(tests, as_leaf + flow * JUMP.cycles + prices * JUMP.size)
    cost += draft.asked_share * trees * step_cycles + price * records.size
    # Exact votes stop only at a majority.
    cost -= spared * float(flow[:nodes].sum()) * draft.direct_test.cycles

    cycles, size = (each[subtrees.leaves] for each in draft.leaf_costs(sums.leaves))
    if cost >= tests.sum() + (flow[nodes:] * cycles + prices[nodes:] * size).sum():
        return draft
    rows, leaf_of = np.unique(np.c_[amounts[ends], doubts[ends]], axis=0, return_inverse=True)
    majority = 0 if by_lead else trees * unit // 2 + 1
    coarse = replace(
        sums,
        leaves=rows[:, :-1],
        start=np.full(sums.count, -majority, np.int64),
        reach=trees * unit,
        decision=Decision.HIGHEST if by_lead else Decision.MAJORITY,
        unit=unit,
    )
    pruned = subtrees.replaced(np.flatnonzero(ends), leaf_of.ravel())
    doubt = draft.asked_share * trees + float(flow[ends] @ doubts[ends])
    return draft.with_trees(pruned, coarse, rows[:, -1], min(records.cycles, doubt * step_cycles))


def _records_cost(draft: Draft, subtrees: Subtrees) -> Cost:
    """Of the whole model in layout `packed`, for a row that comes to it."""
    nodes, flow = len(draft.trees.graph), subtrees.flow / draft.asked_share
    values = np.count_nonzero(draft.trees.sums.leaves, axis=1)[subtrees.leaves]
    cycles = (
        flow[:nodes].sum() * RECORD_TEST.cycles
        + (flow[nodes:] * values).sum() * RECORD_VALUE.cycles
    )
    size = nodes * (RECORD_TEST.size + draft.job.request.input.dtype.itemsize / 2)
    size += (values * subtrees.leaf_share).sum() * RECORD_VALUE.size
    return Cost(
        draft.costs.record_slowness * (KERNEL.cycles + float(cycles)), KERNEL.size + float(size)
    )


def _close_rows_for_a_vote(draft: Draft) -> float:
    """The share of the rows that each further vote of doubt leaves unsettled."""
    sums, rows, asked = draft.trees.sums, draft.trees.paths.sample, draft.asked
    totals = np.sort(sum(sums.leaves[reached] for reached in rows.reached[asked].T), axis=1)
    votes, weight = rows.reached.shape[1] * _CLOSE_SHARE, rows.weight[asked]
    close = weight[totals[:, -1] - totals[:, -2] < votes * sums.unit].sum()
    if draft.job.request.rows is None:
        close *= _GUESSED_CLOSENESS
    # Even where the sample has no close row, some will come.
    return float((close / max(1, weight.sum()) + 0.02) / votes)


def _cheapest_leaves(
    least: Floats, most: Floats, add: Floats, step: Floats
) -> tuple[Integers, Integers, Floats]:
    """For each subtree as one leaf: its amounts, its doubt and their cost.

    `least` and `most` bound each class's share. `add` is the cost of adding to one total, and
    `step` that of one step of doubt.
    """
    order = np.argsort(-least, axis=1, kind="stable")
    low, high = (np.take_along_axis(bound, order, axis=1) for bound in (least, most))
    # Column k is for keeping the k largest shares.
    kept = np.pad(np.maximum.accumulate(high - low, axis=1), ((0, 0), (1, 0)))
    dropped = np.pad(np.maximum.accumulate(high[:, ::-1], axis=1)[:, ::-1], ((0, 0), (0, 1)))
    doubt = np.maximum(np.ceil(np.maximum(kept, dropped)) - 1, 0)
    cost = add[:, None] * (np.arange(doubt.shape[1]) + (doubt > 0)) + step[:, None] * doubt
    count = cost.argmin(axis=1)
    amounts = np.where(np.argsort(order, axis=1) < count[:, None], least, 0)
    chosen = np.arange(len(count)), count
    return amounts.astype(np.int64), doubt[chosen].astype(np.int64), cost[chosen]
