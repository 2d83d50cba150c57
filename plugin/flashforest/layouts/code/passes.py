"""The passes that take a forest to basic blocks. Enter at `PASSES`.

Each spends flash where the cycles that it saves are worth more than `Draft.price`. Any of them can
be left out, and no answer changes.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from flashforest.layouts import packed
from flashforest.layouts.code.coarse import coarsen_votes
from flashforest.layouts.code.costs import VIEWS, Cost
from flashforest.layouts.code.draft import Draft
from flashforest.layouts.code.limbs import Limbs
from flashforest.layouts.code.operands import tests_by_feature
from flashforest.layouts.code.searches import cheapest_search
from flashforest.layouts.code.stops import stops, tree_bounds
from flashforest.layouts.code.subtrees import copied, without_spare_keys
from flashforest.layouts.code.threading.blocks import FRONT, Block, ReturnBlock, TestBlock, trace
from flashforest.layouts.code.threading.chain import Chain, Duplication
from flashforest.layouts.code.threading.order import tree_order
from flashforest.rewrites.fixed_point import Decision
from flashforest.rewrites.fronts.grow import Zoning
from flashforest.rewrites.fronts.prune import Prices, Region, front_of_answers

# A front that answers most rows makes each cycle that is left a larger share of the whole.
_FRONT_DISCOUNT = 1 / 2
# The share of the tests that are still made once tails have been duplicated.
_STILL_TESTED = 0.85
# About so many ranks get a register.
_HELD_RANKS = 10
# A few short keys often fit an instruction or share a register, so a rank gains less.
_FEW_KEYS, _SHORT_KEY_ZEROS, _SHORT_KEY_GAIN = 32, 0xFFFF, 1 / 3


def add_front(draft: Draft) -> Draft:
    """Puts a small tree first, which proves the class of many rows outright."""
    job, test = draft.job, _usual_test(draft, 0.5)
    zoning = Zoning(job.graph, job.sums, draft.trees.paths.sample, decides=True)
    if not zoning.decides or draft.frugal:
        return draft
    prices = Prices(
        test=test.cycles, call=test.cycles, test_bytes=round(test.size), call_bytes=0,
        region_bytes=1, answer_bytes=1, folds=True, enters=False,
    )  # fmt: skip
    front = front_of_answers(zoning, prices, draft.price * _FRONT_DISCOUNT)
    return replace(draft, front=front) if front.sides else draft


def order_trees(draft: Draft) -> Draft:
    """Puts each tree after one that settles its first tests, and the most decisive trees first."""
    graph, sums, worth = draft.job.graph, draft.job.sums, None
    if sums.decision is Decision.MAJORITY:
        worth = np.ones(len(graph.roots))
    elif sums.decision is not Decision.NONE and len(graph):
        most, least = (tree_bounds(graph, sign * sums.leaves) for sign in (1, -1))
        worth = (most + least).max(axis=1).astype(np.float64)
    return replace(draft, order=tuple(tree_order(draft.trees.paths, worth)))


def pack_cold_trees(draft: Draft) -> Draft:
    """Leaves the last trees as records. They are smaller, and an early stop often spares them."""
    if draft.hot_count is None or draft.hot_count >= len(draft.order):
        return draft
    graph, hot, cold = (
        draft.trees.graph,
        draft.order[: draft.hot_count],
        draft.order[draft.hot_count :],
    )
    records = packed.plan_trees(
        draft.job, without_spare_keys(copied(graph, graph.roots[list(cold)].tolist()))
    )
    limbs = Limbs(graph, records.sums, draft.target.limb_widths, hot)
    trees = replace(draft.trees, sums=records.sums, limbs=limbs)
    return replace(draft, trees=trees, order=hot, cold=cold, records=records)


def stop_early(draft: Draft) -> Draft:
    """Ends the walk once the trees that are left cannot change the class."""
    return replace(draft, stops=stops(draft))


def thread_jumps(draft: Draft) -> Draft:
    """Leads each leaf past the tests of the next tree that it has already decided."""
    return _connected(replace(draft, chain=_chain(draft, set(draft.stops.checks))))


def rank_features(draft: Draft) -> Draft:
    """Replaces a feature by its rank among the thresholds, where that repays a search."""
    draft, ranked = connected(draft), set()
    costs, price, input_type = draft.costs, draft.price, draft.job.request.input
    tests = tests_by_feature(draft.blocks)
    visits = {feature: sum(sum(block.flow) for block in own) for feature, own in tests.items()}
    direct, small = draft.direct_test, costs.small_test
    for place, feature in enumerate(sorted(tests, key=lambda feature: -visits[feature])):
        blocks = tests[feature]
        keys = draft.job.graph.keys[feature][sorted({block.test[1] for block in blocks})]
        if draft.frugal or (not input_type.is_float and abs(keys).max() < draft.target.rank_span):
            continue
        # A rank gains half as much if it is loaded at each test.
        share = _STILL_TESTED / (1 + (place >= _HELD_RANKS))
        saved = share * visits[feature] * (direct.cycles - small.cycles)
        saved += price * len(blocks) * (direct.size - small.size)
        if input_type.is_float and len(keys) <= _FEW_KEYS and not (keys & _SHORT_KEY_ZEROS).any():
            saved *= _SHORT_KEY_GAIN
        if input_type.is_float:
            saved += min(costs.scan.at(1.0, price), _guards_cost(draft, blocks))
        saved -= 2 * (len(keys) // draft.target.rank_span) * costs.search_step.at(1.0, price)
        if saved < min(costs.search, costs.bucket).cycles:
            continue
        if saved > cheapest_search(keys, input_type, costs, price).cost(costs).at(1.0, price):
            ranked.add(feature)
    return replace(draft, ranked=frozenset(ranked))


def guard_tests(draft: Draft) -> Draft:
    """Looks for NaN at a feature's tests, where that costs less than a look before every walk."""
    if not draft.job.request.input.is_float:
        return draft
    draft = connected(draft)
    scan, in_front = draft.costs.scan.at(1.0, draft.price), False
    extra = {}
    for feature, blocks in tests_by_feature(draft.blocks).items():
        if feature not in draft.ranked:
            # A front holds only for numbers, so a NaN must be found before it.
            if blocks[0].stage == FRONT:
                in_front = True
            else:
                extra[feature] = _guards_cost(draft, blocks) - scan
    views = 0 if in_front or draft.trees.coarse else VIEWS.at(1.0, draft.price)
    every = draft.frugal or sum(max(0, cost) for cost in extra.values()) < views
    return replace(draft, guarded=frozenset(f for f, cost in extra.items() if every or cost < 0))


def duplicate_tails(draft: Draft) -> Draft:
    """Gives a busy leaf its own copy of the next few tests, without the known ones between."""
    if not draft.chain:
        return draft
    features = draft.trees.graph.feature
    ranked, guarded = (
        np.isin(features, list(chosen)).sum() / max(1, len(features))
        for chosen in (draft.ranked, draft.guarded)
    )
    test = _usual_test(draft, ranked)
    test = test._replace(size=test.size + guarded * draft.costs.guard.size)
    leaf_bytes = draft.leaf_costs(draft.trees.sums.leaves)[1] * len(draft.trees.limbs.shifts) ** 0.5
    return _connected(draft, draft.chain.duplication(test, leaf_bytes, draft.price))


PASSES = (
    add_front,
    coarsen_votes,
    order_trees,
    pack_cold_trees,
    stop_early,
    thread_jumps,
    rank_features,
    guard_tests,
    duplicate_tails,
)


def connected(draft: Draft) -> Draft:
    """The draft with its blocks. If no pass has threaded them, each tree starts at its root."""
    if draft.blocks:
        return draft
    return _connected(replace(draft, chain=_chain(draft, set(range(len(draft.order))))))


def _chain(draft: Draft, joins: set[int]) -> Chain:
    trees, count = draft.trees, len(draft.order)
    trees_run = draft.asked * (count if draft.stops.trees_run is None else draft.stops.trees_run)
    running = [trees.paths.rows.where(trees_run > done) for done in range(count + 1)]
    return Chain(trees.paths, trees.sums.leaves, draft.order, joins, running)


def _connected(draft: Draft, duplication: Duplication | None = None) -> Draft:
    """The draft with every block that an input may come to, parents first."""
    assert draft.chain
    chain = draft.chain.blocks(duplication)
    distinct: dict[object, Block] = {}
    made: dict[Region, Block] = {}
    for region in reversed(list(draft.front or ())):
        sides = tuple(made[side] for side in region.sides)
        if (answer := region.zone.answer) is not None:
            made[region] = distinct.setdefault(answer, ReturnBlock(FRONT, (), answer))
        elif not sides or sides[0] is sides[1]:
            made[region] = sides[0] if sides else chain[0]
        else:
            block = TestBlock(FRONT, sides, (*region.split, False), region.leans_right)
            made[region] = distinct.setdefault((block.test, sides), block)
    blocks = [*reversed(distinct.values()), *chain]
    rows = draft.trees.paths.rows
    return replace(draft, blocks=trace(blocks, [blocks[0], chain[0]], rows, draft.chain.running))


def _usual_test(draft: Draft, ranked_share: float) -> Cost:
    # In quarters, so that every machine rounds alike.
    share = round(4 * ranked_share) / 4
    pairs = zip(draft.costs.small_test, draft.direct_test, strict=True)
    return Cost(*(small * share + direct * (1 - share) for small, direct in pairs))


def _guards_cost(draft: Draft, blocks: list[TestBlock]) -> float:
    """A guard stands on the side that NaN must not take. Libraries make that the rarer one."""
    return sum(draft.costs.guard.at(block.flow[block.test[2]], draft.price) for block in blocks)
