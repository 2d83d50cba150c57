"""How a walk sees features as 32-bit integers, and where its words lie. Enter at `operands_of`."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count

from flashforest.layouts.code.draft import Draft
from flashforest.layouts.code.searches import Search, cheapest_search
from flashforest.layouts.code.steps import NEAR_WORDS, SHORT_REACH, Branch, Pointer, Variable
from flashforest.layouts.code.threading.blocks import Block, TestBlock
from flashforest.rewrites.fixed_point import Integers
from flashforest.rewrites.fronts.prune import nan_features
from flashforest.rewrites.graph import INFINITY, Test

_MINUS_INFINITY = INFINITY - 2**31
# Fewer features do not repay saving and restoring the FPU's flags.
_LEAST_IN_PAIRS = 4


@dataclass(frozen=True)
class Ranking:
    """One feature's rank among the thresholds that the walk tests."""

    feature: int
    #: Their ranks in the model's graph.
    ranks: tuple[int, ...]
    search: Search
    #: Its first word in the frame, and what each of its words subtracts from the result.
    word: int
    offsets: range


@dataclass(frozen=True, eq=False)
class Operands:
    """A feature is ranked, so that its limits are small numbers, or else compared as it is.

    NaN ranks -1: above every rank when unsigned, below when signed. So each test's choice of
    comparison sends it its own way. A float's own bits send NaN left if its sign is set, and right
    if not. So either each test is `guarded`, or the feature is `scanned` before the walk.
    """

    keys: tuple[Integers, ...]
    is_float: bool
    rankings: Mapping[int, Ranking]
    guarded: frozenset[int]
    scanned: tuple[int, ...]
    #: Whether the FPU does the scan.
    scans_in_pairs: bool
    #: One more than the last feature that is compared as it is.
    direct_count: int
    #: If a scan finds NaN, the walk is given copies of the features. In `FEATURES` every NaN goes
    #: right. With two views, every NaN in `SECOND` goes left; else that is `NEAR_WORDS` further on.
    views: int
    has_far_features: bool
    #: Words of the frame, where needed: the sum of the doubts, and one that is nonzero to pass by
    #: the front and every early stop.
    doubt: Variable | None
    thorough: Variable | None
    word_count: int
    #: Where `int` has 16 bits, words of that width halve the cost of each addition.
    word_bits: int
    #: Whether a row with a NaN must pass by the front.
    front_needs_numbers: bool

    def branch(self, test: Test, right: bool, target: str) -> Branch:
        """Go to `target` if this test goes right, or left."""
        feature, rank, nan_left = test
        if ranking := self.rankings.get(feature):
            word, limit = divmod(bisect_left(ranking.ranks, rank), ranking.offsets.step)
            variable = Variable(Pointer.FRAME, ranking.word + word)
            return Branch(variable, limit, nan_left, right, target, test=test)
        variable, key = self._direct(test), int(self.keys[feature][rank])
        if key >= 0 or not self.is_float:
            return Branch(variable, key, True, right, target, test=test)
        # The floats at or below a negative threshold are those whose unsigned bits are not below.
        return Branch(variable, (key ^ 0x7FFFFFFF) - 1, False, not right, target, test=test)

    def guard(self, test: Test, is_nan: bool, target: str) -> Branch:
        """Go to `target` if a NaN has gone the wrong way at this test, or if none has."""
        nan_left = test[2]
        limit = INFINITY if nan_left else _MINUS_INFINITY
        return Branch(self._direct(test), limit, nan_left, is_nan, target, test=test, guards=True)

    def _direct(self, test: Test) -> Variable:
        feature, _, nan_left = test
        if self.views == 2 and nan_left and feature not in self.guarded:
            return Variable(Pointer.SECOND, feature)
        if self.has_far_features and feature >= NEAR_WORDS:
            return Variable(Pointer.SECOND, feature - NEAR_WORDS)
        return Variable(Pointer.FEATURES, feature)


def tests_by_feature(blocks: Iterable[Block]) -> dict[int, list[TestBlock]]:
    found = defaultdict(list)
    for block in blocks:
        if isinstance(block, TestBlock):
            found[block.test[0]].append(block)
    return dict(sorted(found.items()))


def operands_of(draft: Draft) -> Operands:
    trees, input_type, keys = draft.trees, draft.job.request.input, draft.job.graph.keys
    tests, free = tests_by_feature(draft.blocks), count(len(trees.limbs.variables))

    def word(needed: object) -> Variable | None:
        return Variable(Pointer.FRAME, next(free)) if needed else None

    doubt = word(trees.doubts is not None and trees.doubts.any())
    # The front's proof may rest on a feature whose tests there have all been merged away.
    numbers = set(nan_features(draft.job.graph, [draft.front]) if draft.front else ())
    guarded = draft.guarded - numbers
    # Behind coarse votes, other functions and rows with a NaN have the exact pass.
    stops = draft.front or draft.stops.looks or draft.stops.checks
    thorough = word(stops and not trees.coarse)
    rankings, first = {}, next(free)
    for feature in sorted(draft.ranked & tests.keys()):
        ranks = sorted({block.test[1] for block in tests[feature]})
        offsets = range(0, len(ranks), draft.target.rank_span)
        search = cheapest_search(keys[feature][ranks], input_type, draft.costs, draft.price)
        rankings[feature] = Ranking(feature, tuple(ranks), search, first, offsets)
        first += len(offsets)

    direct = sorted((tests.keys() | numbers) - rankings.keys())
    scanned = tuple(each for each in direct if input_type.is_float and each not in guarded)
    nan_left = any(block.test[2] for feature in scanned for block in tests.get(feature, ()))
    views = 0 if trees.coarse or not scanned else 1 + nan_left
    direct_count = max(direct, default=-1) + 1
    far = views < 2 and direct_count > NEAR_WORDS and input_type.dtype.itemsize == 4
    in_pairs = draft.target.scans_in_pairs and len(scanned) >= _LEAST_IN_PAIRS
    word_bits = draft.job.request.board.int_bits if trees.sums.reach <= SHORT_REACH else 32
    return Operands(
        keys, input_type.is_float, rankings, guarded, scanned, in_pairs, direct_count, views, far,
        doubt, thorough, first, word_bits, bool(numbers),
    )  # fmt: skip
