"""Where a walk may stop, since the trees left cannot change the class. Enter at `stops`."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest.layouts.code.limbs import Limbs
from flashforest.layouts.code.threading.order import LEAF_COST
from flashforest.rewrites.fixed_point import Decision, Integers, Sums
from flashforest.rewrites.sample import Sample

# In tests. A join also costs the next tree what the last one's leaf knew.
_CHECK_COST = 2.0
_JOIN_SPACING = 3
# Leaves look for a majority in about this many places over all the trees.
_LOOKS = 32


class Check(NamedTuple):
    """The second class wins if the top limb is above `limit`; or the first if it is not."""

    limit: int
    above: bool


class Stops(NamedTuple):
    """Places are numbers of trees added."""

    #: How many trees each row of the sample goes through.
    trees_run: Integers
    #: Where a leaf looks whether its class has a majority.
    looks: Container[int] = ()
    checks: dict[int, list[Check]] = {}  # noqa: RUF012


def stops(
    sums: Sums, limbs: Limbs, sample: Sample, order: list[int], asked: NDArray[np.bool_]
) -> Stops:
    """For a walk that only has to give the class, and is run on the `asked` rows."""
    everything = np.where(asked, len(order), 0)
    if sums.decision is Decision.CUT:
        return _cutoffs(sums, limbs, sample, order, everything)
    if sums.decision is not Decision.MAJORITY or len(limbs.shifts) > 1 or not order:
        return Stops(everything)
    first = max(1, -(int(limbs.start.max()) // sums.unit))
    looks = range(first, len(order), max(1, len(order) // _LOOKS))
    totals, trees_run = np.tile(limbs.start, (len(asked), 1)), everything
    for done, tree in enumerate(order, 1):
        totals += sums.leaves[sample.reached[:, tree]]
        if done in looks:
            trees_run = np.where(totals.max(axis=1) >= 0, np.minimum(trees_run, done), trees_run)
    return Stops(trees_run, looks)


def _cutoffs(
    sums: Sums, limbs: Limbs, sample: Sample, order: list[int], trees_run: Integers
) -> Stops:
    shift, weight, offsets = limbs.shifts[-1], sample.weight, limbs.offsets[order]
    cost = weight @ (sample.length[:, order] + LEAF_COST) / weight.sum()
    least_left, most_left, cost_left = (
        part.sum() - np.cumsum(part)
        for part in (limbs.least[order] - offsets, limbs.most[order] - offsets, cost)
    )
    totals = np.cumsum(sums.leaves[sample.reached[:, order], 0] - offsets, axis=1) + limbs.start[0]
    # What the lower limbs may hold, which a check does not look at.
    unseen = (len(order) + 2) << shift >> 1

    checks: dict[int, list[Check]] = {}
    last = {False: -_JOIN_SPACING, True: -_JOIN_SPACING}
    for place in range(len(order) - 1):
        limits = {
            True: -_short(-((sums.cut - int(least_left[place]) + unseen) >> shift)),
            False: _short((sums.cut - int(most_left[place]) - unseen) >> shift),
        }
        for above, limit in limits.items():
            running = trees_run > place + 1
            stopped = running & ((totals[:, place] >> shift > limit) == above)
            saved = weight[stopped].sum() * cost_left[place]
            # Against a later check, this one saves only the trees in between.
            saved *= min(1, 2 * (place - last[above]) / (len(order) - 1 - place))
            worthwhile = saved > _CHECK_COST * weight[running].sum()
            if worthwhile and place - last[above] >= _JOIN_SPACING and abs(limit) < 2**31:
                checks.setdefault(place + 1, []).append(Check(limit, above))
                trees_run, last[above] = np.where(stopped, place + 1, trees_run), place
    return Stops(trees_run, checks=checks)


def _short(limit: int) -> int:
    """The limit rounded down to so few bits that it fits in an instruction."""
    spare = max(0, abs(limit).bit_length() - 7)
    return limit >> spare << spare
