"""Where a two-class walk may stop, as the trees left cannot cross the cut. Enter at `cutoffs`."""

from __future__ import annotations

import numpy as np

from flashforest.rewrites.regions import Region
from flashforest.rewrites.zones import Zoning

_CHECK_CYCLES = 3.0
_TEST_CYCLES, _CALL_CYCLES = 4, 7
_SPACING = 3


def cutoffs(zoning: Zoning, region: Region, shift: int) -> list[tuple[int, list[tuple[int, bool]]]]:
    """The region's entries in the order to call them, each with the checks that follow it.

    A check is a limit on the total's top digit, which is worth `2**shift`, and whether being above
    it gives the second class or being at or below it gives the first.
    """
    sums, sample, zone = zoning.sums, zoning.sample, region.zone
    weight = sample.weight[zone.rows]
    cycles = zoning.tests_left(zone)[region.calls] * _TEST_CYCLES + (zone.weight + 1) * _CALL_CYCLES
    least, most = zoning.leaf_bounds(zone)
    order = np.argsort((least - most) / cycles, kind="stable")
    least_left, most_left, cycles_left = (
        part.sum() - np.cumsum(part[order]) for part in (least, most, cycles)
    )
    reached = sample.reached[zone.rows[:, None], zone.trees[region.calls[order]]]
    totals = np.cumsum(sums.leaves[reached, 0], axis=1) + sums.start[0]
    totals += sums.leaves[region.known, 0].sum()
    # What the lower digits may hold, which a check does not look at.
    unseen = (len(order) + 2) << shift >> 1

    steps: list[tuple[int, list[tuple[int, bool]]]] = []
    running, last = np.ones(len(weight), np.bool_), {False: -_SPACING, True: -_SPACING}
    for place, entry in enumerate(zone.entries[region.calls[order]].tolist()):
        steps.append((entry, []))
        limits = {
            True: -_short(-((sums.cut - int(least_left[place]) + unseen) >> shift)),
            False: _short((sums.cut - int(most_left[place]) - unseen) >> shift),
        }
        for above, limit in limits.items():
            stopped = running & ((totals[:, place] >> shift > limit) == above)
            saved = weight[stopped].sum() * cycles_left[place] / (zone.weight + 1)
            # Against a later check, this one saves only the trees in between.
            saved *= min(1, 2 * (place - last[above]) / max(1, len(order) - 1 - place))
            worthwhile = saved > _CHECK_CYCLES * weight[running].sum()
            if worthwhile and place - last[above] >= _SPACING and abs(limit) < 2**31:
                steps[-1][1].append((limit, above))
                running, last[above] = running & ~stopped, place
    return steps


def _short(limit: int) -> int:
    """The limit rounded down to so few bits that it fits in an instruction."""
    spare = max(0, abs(limit).bit_length() - 7)
    return limit >> spare << spare
