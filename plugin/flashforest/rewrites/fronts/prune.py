"""Small trees of tests in front of the forest, within a flash allowance. Enter at `fronts`.

Behind a front, each tree starts further down, or is settled, or the answer is known outright.
Every region is proved from the trees alone, so it is exact for any input; the sample only says
which regions are worth their bytes.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flashforest.rewrites.byte_price import lowest_price
from flashforest.rewrites.fixed_point import Decision, Floats, Integers
from flashforest.rewrites.fronts.grow import Zone, Zoning
from flashforest.rewrites.graph import Graph
from flashforest.rewrites.sample import walk

#: About how many trees share a front, unless it proves answers.
GROUP_SIZE = 16

_MOST_SPLITS = 1200
# About how many splits it takes to prove the answer in a zone.
_SPLITS_TO_PROVE = 2


@dataclass(frozen=True)
class Prices:
    """What a layout pays, in cycles and in bytes, and what it can do."""

    test: float
    call: float
    test_bytes: int
    call_bytes: int
    region_bytes: int
    answer_bytes: int
    #: Whether settled trees become one constant, rather than a call each.
    folds: bool
    #: Whether a region without an answer enters the trees further down, or starts afresh.
    enters: bool = True


@dataclass(frozen=True, eq=False)
class Region:
    """Split further, or give `zone.answer`, or add the `known` leaves and make `calls`."""

    zone: Zone
    #: Places in `zone.trees`.
    calls: Integers
    known: Integers
    sides: tuple[Region, ...]

    @property
    def entries(self) -> list[int]:
        entries: list[int] = self.zone.entries[self.calls].tolist()
        return entries

    @property
    def split(self) -> tuple[int, int]:
        assert self.zone.split
        return self.zone.split

    @property
    def leans_right(self) -> bool:
        return self.sides[1].zone.weight > self.sides[0].zone.weight

    def __iter__(self) -> Iterator[Region]:
        """This region and all below it, parents first."""
        regions = [self]
        for region in regions:
            regions += region.sides
        return iter(regions)


def fronts(zoning: Zoning, prices: Prices, allowance: int, splits: int) -> list[Region]:
    """The fronts to run one after another. Where answers are proved there is just one."""
    graph = zoning.graph
    trees = np.arange(len(graph.roots))
    groups = [trees] if zoning.decides else _alike(graph, GROUP_SIZE)
    roots = zoning.grown(groups, splits)
    pruners = [_Pruner(zoning, prices, root) for root in roots]
    price = lowest_price(lambda price: sum(pruner.pruned(price) for pruner in pruners), allowance)
    return [pruner.region(price) for pruner in pruners]


def front_of_answers(zoning: Zoning, prices: Prices, byte_price: float) -> Region:
    """One front for all the trees, with the splits that repay their bytes at this price."""
    weight = zoning.sample.weight
    row_cycles = 1 + prices.test * float(weight @ zoning.sample.length.sum(axis=1)) / weight.sum()
    # Even if a split proved all its rows, fewer than these could not repay it.
    least_weight = _SPLITS_TO_PROVE * byte_price * prices.test_bytes / row_cycles * weight.sum()
    least_weight += weight.max()
    [root] = zoning.grown([np.arange(len(zoning.graph.roots))], _MOST_SPLITS, least_weight)
    return _Pruner(zoning, prices, root).region(byte_price)


def edge_flow(zoning: Zoning, roots: list[Region]) -> Floats:
    """The sample's weight on each edge of the trees, once they are entered from these fronts."""
    sample = zoning.sample
    entries = np.full(sample.reached.shape, -1)
    for region in (region for root in roots for region in root):
        entries[region.zone.rows[:, None], region.zone.trees[region.calls]] = region.entries
    return walk(zoning.graph, sample.ranks, sample.weight, entries)[2]


def leans_right(graph: Graph, flow: Floats) -> NDArray[np.bool_]:
    """Whether each node more often goes right. The training rows break a tie in the sample."""
    return flow[1::2] + 1 - graph.left_share > flow[::2] + graph.left_share


def nan_features(graph: Graph, roots: list[Region]) -> list[int]:
    """Features whose NaN must bypass the fronts, since they would take it for a high number."""
    split = {region.split[0] for root in roots for region in root if region.sides}
    return sorted(split & graph.nan_left_features)


def _alike(graph: Graph, size: int) -> list[Integers]:
    """Groups of about `size` trees whose first tests are similar, so that one front serves them."""
    features, column = np.unique(graph.feature, return_inverse=True)
    # Each tree's use of each feature, at the root and then below it, counting less with depth.
    profile = np.zeros((len(graph.roots), 2 * len(features)), np.int64)
    nodes = graph.roots
    for depth, worth in enumerate((64, 27, 11, 5)):
        nodes = nodes[nodes >= 0]
        np.add.at(profile, (graph.tree[nodes], 2 * column[nodes] + (depth > 0)), worth)
        nodes = np.concatenate([graph.left[nodes], graph.right[nodes]])
    groups = [np.arange(len(graph.roots))]
    while len(groups) < round(len(graph.roots) / size):
        groups.sort(key=len)
        trees = groups.pop()
        second = _halved(profile[trees])
        groups += [trees[~second], trees[second]]
    return groups


def _halved(points: Integers) -> NDArray[np.bool_]:
    """Two clusters, by k-means in whole numbers. Neither is under a quarter of the points."""
    spread = ((points - points.sum(axis=0) // len(points)) ** 2).sum(axis=0)
    lean, places = points[:, spread.argmax()] if spread.any() else points.sum(axis=1), len(points)
    second = np.zeros(places, np.bool_)
    cut = places // 2
    for _ in range(6):
        second = np.argsort(np.argsort(lean, kind="stable")) >= cut
        first_mean, second_mean = (points[side].sum(0) // side.sum() for side in (~second, second))
        lean = ((points - first_mean) ** 2 - (points - second_mean) ** 2).sum(axis=1)
        cut = min(max(int((lean <= 0).sum()), -(-places // 4)), places * 3 // 4)
    return second


class _Pruner:
    """Chooses which splits of a grown front to keep."""

    def __init__(self, zoning: Zoning, prices: Prices, root: Zone) -> None:
        self.prices = prices
        self.zones, first_side, depths = [root], [], [0]
        for zone, depth in zip(self.zones, depths, strict=True):
            first_side.append(len(self.zones) if zone.sides else 0)
            self.zones += zone.sides
            depths += [depth + 1] * len(zone.sides)
        self.first_side = np.array(first_side)
        inner = np.flatnonzero(first_side)
        self.levels = np.split(inner, np.flatnonzero(np.diff(np.array(depths)[inner])) + 1)[::-1]
        self.keeps = np.zeros(len(self.zones), np.bool_)

        self.share = np.array([zone.weight for zone in self.zones]) / root.weight
        unproved = np.array([zone.answer is None for zone in self.zones])
        costed = self.zones if prices.enters else [root]
        cycles = np.array([self._cycles(zoning, zone) for zone in costed]) / root.weight
        # A zone is shaped round its rows, so one of them says nothing of the inputs to come.
        chance = zoning.sample.weight.max() / root.weight
        missed = np.where(unproved, self.share, np.minimum(self.share, chance))
        self.cycles = unproved * cycles if prices.enters else missed * cycles
        calls = np.array([len(self._calls(zone)) for zone in self.zones])
        region_bytes = prices.region_bytes + calls * prices.call_bytes
        self.sizes = np.where(unproved, region_bytes, prices.answer_bytes).astype(np.float64)

    def _calls(self, zone: Zone) -> Integers:
        return np.flatnonzero((zone.entries >= 0) | (not self.prices.folds))

    def _cycles(self, zoning: Zoning, zone: Zone) -> float:
        cycles = float(zoning.tests_left(zone).sum()) * self.prices.test
        cycles += zone.weight * self.prices.call * len(self._calls(zone))
        stops = zoning.decides and zoning.sums.decision is Decision.MAJORITY
        return cycles * _share_run(zoning, zone) if stops else cycles

    def pruned(self, byte_price: float) -> float:
        """Make the cheapest choices at this price, bottom up, and return the bytes they take."""
        cycles, sizes = self.cycles.copy(), self.sizes.copy()
        for inner in self.levels:
            left = self.first_side[inner]
            split_cycles = cycles[left] + cycles[left + 1] + self.share[inner] * self.prices.test
            split_size = sizes[left] + sizes[left + 1] + self.prices.test_bytes
            keeps = cycles[inner] - split_cycles > byte_price * (split_size - sizes[inner])
            self.keeps[inner] = keeps
            cycles[inner[keeps]], sizes[inner[keeps]] = split_cycles[keeps], split_size[keeps]
        return float(sizes[0])

    def region(self, byte_price: float) -> Region:
        self.pruned(byte_price)
        places = [0]
        for place in places:
            places += [self.first_side[place], self.first_side[place] + 1] * int(self.keeps[place])
        made: dict[int, Region] = {}
        for place in reversed(places):
            zone, first = self.zones[place], self.first_side[place]
            sides = (made[first], made[first + 1]) if self.keeps[place] else ()
            works = not sides and zone.answer is None
            calls = self._calls(zone)[: None if works else 0]
            known = ~zone.entries[(zone.entries < 0) & works & self.prices.folds]
            made[place] = Region(zone, calls, known, sides)
        return made[0]


def _share_run(zoning: Zoning, zone: Zone) -> float:
    """Roughly the share of a zone's calls that are made before one class has a majority."""
    sums, settled = zoning.sums, zone.entries < 0
    missing = -(sums.start + sums.leaves[~zone.entries[settled]].sum(axis=0)).max()
    share = 1.25 * missing / sums.unit / max(1, len(settled) - int(settled.sum()))
    return min(16, max(1, round(16 * float(share)))) / 16
