"""Where a walk may stop, since the trees left cannot change the class. Enter at `stops`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest.layouts.code.threading.order import LEAF_COST
from flashforest.rewrites.fixed_point import Decision, Integers, Sums
from flashforest.rewrites.graph import Graph
from flashforest.rewrites.sample import Sample

if TYPE_CHECKING:
    from flashforest.layouts.code.draft import Draft

# In tests. A join also costs the next tree what the last one's leaf knew.
_CHECK_COST = 2.0
_CHECK_SPACING = 3
# A record takes as long as this many tests.
_RECORD_TESTS = 4
# Leaves look for a majority in about this many places over all the trees.
_LOOKS = 32
# A check of leads compares pairs of classes.
_MOST_LEAD_CLASSES = 5
# The checks cost about as much as this share of the trees.
_LEAST_LEAD_GAIN = 0.06
# A total less a limit must fit a word, even once the limit has been rounded up.
_MOST_LOWERED = 2**31 - 2**25


class Cutoff(NamedTuple):
    """The second class wins if the top limb is above `limit`; or the first if it is not."""

    limit: int
    above: bool


class Leads(NamedTuple):
    """A class wins if its top limb, less the doubt, leads each other's by more than its limit."""

    #: By the winner, likeliest first, and then by the other class.
    limits: dict[int, dict[int, int]]


Check = Cutoff | Leads


@dataclass(frozen=True, eq=False)
class Stops:
    """Places are numbers of trees added."""

    #: How many trees each row of the sample needs; None for all.
    trees_run: Integers | None = None
    #: Where a leaf looks whether its class has a majority.
    looks: range = range(0)
    checks: Mapping[int, Sequence[Check]] = field(default_factory=dict)


def stops(draft: Draft) -> Stops:
    sums, limbs = draft.trees.sums, draft.trees.limbs
    if len(draft.order) + len(draft.cold) < 2 or sums.multipliers or sums.decision is Decision.NONE:
        return Stops()
    if sums.decision is Decision.MAJORITY:
        # Totals that must never look like a majority start twice as low.
        return _majorities(draft) if len(limbs.shifts) == 1 and sums.reach < 2**30 - 1 else Stops()
    if sums.decision is Decision.CUT:
        return _checks(draft, _cutoffs(draft))
    return _checks(draft, _leads(draft)) if 1 < sums.count <= _MOST_LEAD_CLASSES else Stops()


def lead_gain(sums: Sums, sample: Sample, asked: NDArray[np.bool_]) -> float:
    """The share of the trees that leads spare beyond a majority; 0 unless it repays the checks."""
    if sums.count > _MOST_LEAD_CLASSES:
        return 0.0
    totals = np.sort(np.cumsum(sums.leaves[sample.reached[asked]], axis=1), axis=2)
    trees = totals.shape[1]
    by_lead = totals[..., -1] - totals[..., -2] > sums.unit * np.arange(trees)[::-1]
    sooner = (by_lead & (2 * totals[..., -1] <= sums.unit * trees)).sum(axis=1)
    weight = sample.weight[asked]
    gain = float(weight @ sooner / (trees * weight.sum()))
    return gain if gain > _LEAST_LEAD_GAIN else 0.0


def tree_bounds(graph: Graph, of_leaves: Integers) -> Integers:
    """For each tree that has tests, the greatest of each column over its leaves."""
    edges, leaves = graph.leaf_edges
    trees = graph.tree[edges // 2]
    starts = np.flatnonzero(np.diff(trees, prepend=-1))
    most = np.zeros((len(graph.roots), *of_leaves.shape[1:]), np.int64)
    most[trees[starts]] = np.maximum.reduceat(of_leaves[leaves], starts)
    return most


def _majorities(draft: Draft) -> Stops:
    sums, start, order = draft.trees.sums, draft.trees.limbs.start, draft.order
    reached = draft.trees.paths.sample.reached
    first = max(1, -(int(start.max()) // sums.unit))
    looks = range(first, len(order) + bool(draft.cold), max(1, len(order) // _LOOKS))
    totals, trees_run = (
        np.tile(start, (len(reached), 1)),
        np.full(len(reached), len(_all_trees(draft))),
    )
    for done, tree in enumerate(order, 1):
        totals += sums.leaves[reached[:, tree]]
        if done in looks:
            trees_run = np.where(totals.max(axis=1) >= 0, np.minimum(trees_run, done), trees_run)
    return Stops(trees_run, looks)


#: A place, a check there, its cost in tests, and the rows of the sample that it would stop.
_Candidate = tuple[int, Check, float, NDArray[np.bool_]]


def _checks(draft: Draft, candidates: Iterator[_Candidate]) -> Stops:
    """Those of the candidates that save more than they cost."""
    order, sample = _all_trees(draft), draft.trees.paths.sample
    weight = sample.weight * draft.asked
    cost = sample.weight @ (sample.length[:, order] + LEAF_COST) / sample.weight.sum()
    cost[len(draft.order) :] *= _RECORD_TESTS
    cost_left = cost.sum() - np.cumsum(cost)
    spacing = min(_CHECK_SPACING, 1 + len(order) // 24)
    trees_run = np.full(len(weight), len(order))
    checks: dict[int, list[Check]] = {}
    last: dict[object, int] = {}
    for done, check, check_cost, settled in candidates:
        kind = isinstance(check, Cutoff) and check.above
        running, gap = trees_run > done, done - last.get(kind, 1 - _CHECK_SPACING)
        stopped = running & settled
        # Against a later check, this one saves only the trees in between.
        last_chance = done == len(draft.order)
        later = cost_left[min(done + 2 * gap, len(draft.order)) - 1] * (not last_chance)
        saved = weight[stopped].sum() * (cost_left[done - 1] - later)
        pays = saved > check_cost * weight[running].sum() and (gap >= spacing or last_chance)
        if pays or done == len(order):
            checks.setdefault(done, []).append(check)
            trees_run, last[kind] = np.where(stopped, done, trees_run), done
    return Stops(trees_run, checks=checks)


def _cutoffs(draft: Draft) -> Iterator[_Candidate]:
    trees, order = draft.trees, _all_trees(draft)
    shift, offsets = trees.limbs.shifts[-1], trees.limbs.offsets[order]
    least_left, most_left = (
        _after_each(
            sign * tree_bounds(trees.graph, sign * trees.sums.leaves[:, 0])[order] - offsets
        )
        for sign in (-1, 1)
    )
    amounts = trees.sums.leaves[trees.paths.sample.reached[:, order], 0] - offsets
    totals = np.cumsum(amounts, axis=1) + trees.limbs.start[0] >> shift
    unseen = _unseen(draft)
    for place in range(min(len(draft.order), len(order) - 1)):
        limits = {
            True: _rounded_up((trees.sums.cut - int(least_left[place]) + unseen) >> shift),
            False: -_rounded_up(-((trees.sums.cut - int(most_left[place]) - unseen) >> shift)),
        }
        for above, limit in limits.items():
            if abs(limit) < 2**31:
                settled = (totals[:, place] > limit) == above
                yield place + 1, Cutoff(limit, above), _CHECK_COST, settled


def _leads(draft: Draft) -> Iterator[_Candidate]:
    trees, exact, order = (
        draft.trees,
        draft.job.sums if draft.trees.coarse else draft.trees.sums,
        _all_trees(draft),
    )
    sums, shift, sample = trees.sums, trees.limbs.shifts[-1], trees.paths.sample
    # The most that each tree can give the second class beyond the first.
    swing = tree_bounds(draft.job.graph, exact.leaves[:, None, :] - exact.leaves[:, :, None])
    left = _after_each(swing[order]) + exact.margin + 2 * _unseen(draft)
    totals = np.cumsum(sums.leaves[sample.reached[:, order]], axis=1) + trees.limbs.start >> shift
    doubt = np.zeros(totals.shape[:2], np.int64)
    if trees.doubts is not None:
        left = -(-left * sums.unit // exact.unit) + len(trees.graph.roots)
        doubt = np.cumsum(trees.doubts[sample.reached[:, order]], axis=1)
    wins = np.bincount(totals[:, -1].argmax(axis=1), sample.weight, sums.count)
    classes: list[int] = np.argsort(-wins, kind="stable").tolist()
    # The last lead of coarse votes is checked too, since it may be too small to tell.
    for place in range(min(len(draft.order), len(order) - (not trees.coarse))):
        if (sums.reach + int(np.abs(left[place]).max())) >> shift >= _MOST_LOWERED:
            continue
        limits = {
            winner: {
                other: _rounded_up(int(left[place, winner, other]) >> shift)
                for other in classes
                if other != winner
            }
            for winner in classes
        }
        here, settled = totals[:, place], np.zeros(len(totals), np.bool_)
        for winner, own in limits.items():
            rivals = here[:, list(own)] + list(own.values())
            settled |= here[:, winner] - doubt[:, place] > rivals.max(axis=1)
        yield place + 1, Leads(limits), 1 + 0.75 * sums.count, settled


def _all_trees(draft: Draft) -> list[int]:
    return [*draft.order, *draft.cold]


def _after_each(values: Integers) -> Integers:
    """The sum of the values after each one."""
    return np.asarray(values.sum(axis=0) - np.cumsum(values, axis=0))


def _unseen(draft: Draft) -> int:
    """What a total's lower limbs may hold, which a check does not look at."""
    return (len(draft.order) + 2) << draft.trees.limbs.shifts[-1] >> 1


def _rounded_up(limit: int) -> int:
    """The limit, in so few bits that it fits in an instruction."""
    spare = max(0, abs(limit).bit_length() - 7)
    return -(-limit >> spare << spare)
