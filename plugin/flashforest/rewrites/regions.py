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

from flashforest.rewrites.fixed_point import Decision, Floats, Integers
from flashforest.rewrites.graph import Graph
from flashforest.rewrites.sample import walk
from flashforest.rewrites.zones import Zone, Zoning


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
    #: Whether a tree may be called part of the way down a front, once for all regions below.
    hoists: bool


@dataclass(frozen=True, eq=False)
class Region:
    """Make `calls`, then split further, or give `zone.answer`, or add the `known` leaves."""

    zone: Zone
    #: Places in `zone.trees`.
    calls: Integers
    known: Integers
    sides: tuple[Region, ...]
    #: The most tests from here to the end of the front.
    depth: int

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


def fronts(
    zoning: Zoning, prices: Prices, allowance: int, splits: int, group_size: int
) -> list[Region]:
    """The fronts to run one after another. Where answers are proved there is just one."""
    graph = zoning.graph
    trees = np.arange(len(graph.roots))
    groups = [trees] if zoning.decides else _alike(graph, group_size)
    roots = zoning.grown(groups, splits if allowance > 0 else 0)
    pruners = [_Pruner(zoning, prices, root) for root in roots]
    # Find the price of a byte, in weighted cycles, at which the allowance is just spent.
    cheap, dear = -12.0, 40.0
    limit = allowance + sum(pruner.pruned(2.0**dear) for pruner in pruners)
    for _ in range(11):
        middle = (cheap + dear) / 2
        fits = sum(pruner.pruned(_power(middle)) for pruner in pruners) <= limit
        cheap, dear = (cheap, middle) if fits else (middle, dear)
    return [pruner.region(_power(dear)) for pruner in pruners]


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


def _power(exponent: float) -> float:
    """About `2**exponent`, with so few bits that no machine rounds its multiples differently."""
    whole, part = divmod(exponent, 1)
    return float(2.0**whole * (1 + round(part * 64) / 64))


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
    """Chooses which splits of a grown front to keep, and where on the way to call each tree."""

    def __init__(self, zoning: Zoning, prices: Prices, root: Zone) -> None:
        self.prices = prices
        self.hoists = prices.hoists and not zoning.decides
        self.zones, self.first_side = [root], []
        for zone in self.zones:
            self.first_side.append(len(self.zones) if zone.sides else 0)
            self.zones += zone.sides
        weight = np.array([zone.weight for zone in self.zones])
        self.called = np.array([self._called(zone) for zone in self.zones])
        self.cycles = np.array([zoning.tests_left(zone) for zone in self.zones]) * prices.test
        self.cycles = (self.cycles + weight[:, None] * prices.call) * self.called
        if zoning.decides and zoning.sums.decision is Decision.MAJORITY:
            self.cycles *= np.array([_share_run(zoning, zone) for zone in self.zones])[:, None]
        self.sizes = self.called * float(prices.call_bytes)
        if not self.hoists:
            self.cycles, self.sizes = self.cycles.sum(1)[:, None], self.sizes.sum(1)[:, None]
        self.split_cycles = weight * prices.test
        ends = [
            prices.region_bytes if z.answer is None else prices.answer_bytes for z in self.zones
        ]
        self.end_bytes = np.array(ends, np.float64)
        depths = np.zeros(len(self.zones), np.int64)
        for place, first in enumerate(self.first_side):
            if first:
                depths[first : first + 2] = depths[place] + 1
        inner = np.flatnonzero(self.first_side)
        self.levels = np.split(inner, np.flatnonzero(np.diff(depths[inner])) + 1)[::-1]
        self.keeps = np.zeros(len(self.zones), np.bool_)
        self.defers = np.zeros(self.cycles.shape, np.bool_)

    def _called(self, zone: Zone) -> NDArray[np.bool_]:
        return ((zone.entries >= 0) | (not self.prices.folds)) & (zone.answer is None)

    def pruned(self, byte_price: float) -> float:
        """Make the cheapest choices at this price, bottom up, and return the bytes they take."""
        cost: Floats = self.cycles + byte_price * self.sizes
        sizes, frame_bytes = self.sizes.copy(), self.end_bytes.copy()
        frame = byte_price * frame_bytes
        first_side = np.array(self.first_side)
        for inner in self.levels:
            left = first_side[inner]
            below = cost[left] + cost[left + 1]
            defers = (below <= cost[inner]) | (not self.hoists)
            best = np.where(defers, below, cost[inner])
            split_frame = frame[left] + frame[left + 1] + self.split_cycles[inner]
            split_frame += byte_price * self.prices.test_bytes
            keeps = best.sum(1) + split_frame < cost[inner].sum(1) + frame[inner]
            self.keeps[inner], self.defers[inner] = keeps, defers & keeps[:, None]
            inner, left = inner[keeps], left[keeps]
            cost[inner], frame[inner] = best[keeps], split_frame[keeps]
            sizes[inner] = np.where(defers[keeps], sizes[left] + sizes[left + 1], sizes[inner])
            frame_bytes[inner] = frame_bytes[left] + frame_bytes[left + 1] + self.prices.test_bytes
        return float(sizes[0].sum() + frame_bytes[0])

    def region(self, byte_price: float) -> Region:
        self.pruned(byte_price)
        owed = {0: np.ones(len(self.zones[0].trees), np.bool_)}
        for place, first in enumerate(self.first_side):
            if place in owed and self.keeps[place]:
                owed[first] = owed[first + 1] = owed[place] & self.defers[place]
        made: dict[int, Region] = {}
        for place in reversed(owed):
            zone, first = self.zones[place], self.first_side[place]
            here = owed[place] & ~self.defers[place]
            settled = here & (zone.entries < 0) & ~self.called[place]
            sides = (made[first], made[first + 1]) if self.keeps[place] else ()
            calls = np.flatnonzero(here & self.called[place])
            depth = max((side.depth + 1 for side in sides), default=0)
            made[place] = Region(zone, calls, ~zone.entries[settled], sides, depth)
        return made[0]


def _share_run(zoning: Zoning, zone: Zone) -> float:
    """Roughly the share of a zone's calls that are made before one class has a majority."""
    sums, settled = zoning.sums, zone.entries < 0
    missing = -(sums.start + sums.leaves[~zone.entries[settled]].sum(axis=0)).max()
    share = 1.25 * missing / sums.unit / max(1, len(settled) - int(settled.sum()))
    return min(16, max(1, round(16 * float(share)))) / 16
