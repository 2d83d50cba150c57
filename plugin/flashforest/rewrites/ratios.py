"""Soft votes as the small whole numbers that they came from. Enter at `as_ratios`.

A leaf's shares are usually counts of training rows over their sum. The device multiplies each count
by the sum's reciprocal, and the class with the largest share gets what is left of the vote.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from flashforest.forest import Forest
from flashforest.rewrites.fixed_point import (
    Floats,
    Integers,
    Sums,
    TreeLeaves,
    allowed_vote_error,
    shared_out,
    vote_error,
    vote_sums,
)

#: It leaves a total room for 127 trees.
USUAL_SHIFT = 8
_MOST_ROWS = 2**14
# The rounding of a share that was saved as a float32, and what a reciprocal's may add to that.
_SHARE_ERROR, _LEAF_ERROR = 6e-8, 1.5e-7
# Any other leaf is counted in steps of this power of two.
_FINE_EXPONENT = -23


@dataclass(frozen=True, eq=False)
class Ratios:
    #: Its leaves are just what the device adds.
    sums: Sums
    #: Each leaf's class with the largest share, and the counts of the others.
    largest: Integers
    counts: Integers
    #: 2**32 over the sum of each leaf's counts.
    reciprocals: Integers
    #: A count times its reciprocal is shifted down this far.
    shift: int


def as_ratios(forest: Forest, sums: Sums, tolerance: float) -> Ratios | None:
    """The same leaves as `sums` has, unless 32-bit totals are too coarse for so many trees."""
    shares = np.zeros(sums.leaves.shape)
    shares[sums.leaf_of] = forest.leaves
    rows, largest = np.arange(len(shares)), shares.argmax(axis=1)
    wholes = np.lcm.reduce(_denominators(shares), axis=1).clip(2, _MOST_ROWS)
    counts = np.rint(shares * wholes[:, None])
    counts[rows, largest] = 0
    off = counts * np.rint(2.0**32 / wholes)[:, None] / 2.0**32 - shares
    off[rows, largest] = 0
    other = np.abs(off).sum(axis=1) > _LEAF_ERROR
    counts[other], wholes[other] = shared_out(shares[other], _FINE_EXPONENT), 2**-_FINE_EXPONENT
    counts[rows, largest] = 0
    reciprocals = np.rint(2.0**32 / wholes).astype(np.int64)

    shift = max(USUAL_SHIFT, len(forest.roots).bit_length() + 1)
    leaves = _parts(counts.astype(np.int64) * reciprocals[:, None], shift)
    unit = 2 ** (32 - shift)
    leaves[rows, largest] = unit - leaves.sum(axis=1)
    error = vote_error(forest, TreeLeaves(forest), leaves[sums.leaf_of] / unit)
    if error > allowed_vote_error(tolerance):
        return None
    exact = vote_sums(forest, leaves, sums.leaf_of, unit, error)
    return Ratios(exact, largest, counts.astype(np.int64), reciprocals, shift)


def _parts(products: Integers, shift: int) -> Integers:
    """What each class gets. The running sum is what is shifted, so roundings do not add up.

    The classes ascend, except that the lowest comes last, as in a leaf's record.
    """
    rows, first = np.arange(len(products)), (products != 0).argmax(axis=1)
    running = np.cumsum(products, axis=1) - products[rows, first][:, None] * (products != 0)
    running[rows, first] = products.sum(axis=1)
    parts: Integers = ((running >> shift) - (running - products >> shift)) * (products != 0)
    return parts


def _denominators(shares: Floats) -> Integers:
    """The least denominator that explains each share, by its continued fraction."""
    found = np.ones(shares.size, np.int64)
    at = np.flatnonzero(shares)
    share = rest = shares.ravel()[at]
    earlier, later = np.ones(len(at)), np.zeros(len(at))
    while len(at):
        whole = np.floor(rest + 1e-9)
        earlier, later = later, np.minimum(whole * later + earlier, _MOST_ROWS)
        found[at] = later
        missed = np.abs(np.rint(share * later) / later - share) > _SHARE_ERROR * share
        going = missed & (later < _MOST_ROWS) & (rest > whole)
        at, share, earlier, later = at[going], share[going], earlier[going], later[going]
        rest = 1 / (rest - whole)[going].clip(1e-12)
    return found.reshape(shares.shape)
