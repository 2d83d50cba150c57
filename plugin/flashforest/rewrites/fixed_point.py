"""Leaves as integers, as coarse as the error bound allows. Enter at `fixed_point`.

Integer sums are exact in any order, so the only error is each leaf's rounding. The bound is proved
by adding up the worst leaf of every tree.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest.errors import FlashforestError
from flashforest.forest import Forest, Link, Task

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# Half of the 1e-6 that may part the best class from the one chosen, as both are rounded.
_CLASS_ERROR = 5e-7
# Votes get half of that, since the first class also wins within twice their error of a tie.
_VOTE_ERROR = 2.45e-7
# Shares of the 1e-5 promised. The rest is for the conversion to float32 and, in a boosted model,
# for the library's own float32 sum.
_MEAN_ERROR, _SUM_ERROR = 8e-6, 4e-6
_FLOAT_ERROR = 3e-7
_FINEST, _COARSEST = -200, 130
_BAND_BITS = 8


class Decision(Enum):
    """How the totals give a class."""

    NONE = "none"
    CUT = "cut"  # the second class when the one total is above `cut`
    MAJORITY = "majority"  # the first highest; a total that reaches 0 has won already
    HIGHEST = "highest"  # the first highest, after `multipliers`


@dataclass(frozen=True, eq=False)
class Sums:
    """Each total is `start` plus a column of the `leaves` reached, in steps of `2**exponent`."""

    leaves: Integers
    #: The row of `leaves` for each row of `Forest.leaves`.
    leaf_of: Integers
    start: Integers
    #: The score that each total feeds. Several share one where a target spans many magnitudes.
    score: tuple[int, ...]
    exponent: tuple[int, ...]
    #: The largest magnitude that a total, or any part of it, can reach.
    reach: int
    decision: Decision
    error_bound: str
    cut: int = 0
    multipliers: tuple[int, ...] = ()
    #: What one tree's vote adds up to; 0 where the trees do not vote.
    unit: int = 0
    #: What all the trees' votes add up to.
    mass: int = 0
    #: A later class must lead by more than this, or it may only have tied. `cut` allows for it.
    margin: int = 0

    @property
    def count(self) -> int:
        return len(self.start)

    @property
    def bits(self) -> int:
        """The width of the narrowest signed integer that holds every total."""
        return signed_bits(self.reach)

    @property
    def gap_bits(self) -> int:
        """The same for the difference of two totals, but at least 32."""
        return max(32, signed_bits(2 * self.reach))

    @property
    def totals_of_scores(self) -> list[list[int]]:
        return [[t for t in range(self.count) if self.score[t] == s] for s in sorted({*self.score})]

    @property
    def vote_scale(self) -> VoteScale:
        shift = 32 - self.mass.bit_length()
        return VoteScale(shift, -(-(2**62) // math.floor(self.mass * Fraction(2) ** shift)))


class VoteScale(NamedTuple):
    """Votes, shifted up this far and times `reciprocal`, are a probability times 2**62."""

    shift: int
    reciprocal: int


def signed_bits(size: int) -> int:
    """The width of the narrowest C integer that holds a size with either sign."""
    return next(bits for bits in (8, 16, 32, 64) if size < 2 ** (bits - 1))


class TreeLeaves:
    """Which rows of `Forest.leaves` each tree holds."""

    def __init__(self, forest: Forest) -> None:
        trees, at = np.arange(len(forest.roots)), forest.roots.astype(np.int64)
        found = []
        while len(at):
            found.append(trees[at < 0] << 32 | ~at[at < 0])
            trees, at = trees[at >= 0], at[at >= 0]
            pairs = np.concatenate([trees << 32 | forest.left[at].view(np.uint32),
                                    trees << 32 | forest.right[at].view(np.uint32)])  # fmt: skip
            pairs = distinct(pairs)
            trees, at = pairs >> 32, pairs.astype(np.int32).astype(np.int64)
        pairs = distinct(np.concatenate(found))
        self.rows = pairs & 0xFFFFFFFF
        self.starts = np.searchsorted(pairs >> 32, np.arange(len(forest.roots)))

    def worst(self, per_leaf: Floats) -> float:
        """The most that one leaf from each tree can add up to, in any column."""
        columns = per_leaf.reshape(len(per_leaf), -1).T
        return max(float(np.maximum.reduceat(c[self.rows], self.starts).sum()) for c in columns)


def distinct(values: Integers) -> Integers:
    """The sorted distinct values. Unlike `np.unique`, it does not import `numpy.ma`."""
    ordered = np.sort(values)
    return ordered[np.flatnonzero(np.diff(ordered, prepend=ordered[:1] - 1))]


def fixed_point(forest: Forest, tolerance: float = 0.0) -> Sums:
    """The forest's leaves and combining rule in integers."""
    trees = TreeLeaves(forest)
    if forest.votes:
        return _votes(forest, trees, tolerance)
    if forest.task is Task.REGRESSION:
        return _values(forest, trees, tolerance)
    return _weighted(forest, _margins(forest, trees, tolerance))


def _weighted(forest: Forest, sums: Sums) -> Sums:
    if not forest.class_weights or sums.decision is Decision.CUT:
        return sums
    scale = 2 ** (62 - sums.reach.bit_length()) / max(forest.class_weights)
    return replace(sums, multipliers=tuple(round(each * scale) for each in forest.class_weights))


def _coarsest(holds: Callable[[int], bool], finest: int, coarsest: int) -> int:
    """A high exponent for which `holds`, or else `finest`."""
    while finest < coarsest:
        middle = (finest + coarsest + 1) // 2
        finest, coarsest = (middle, coarsest) if holds(middle) else (finest, middle - 1)
    return finest


def _rounded(values: Floats, exponent: int | Integers) -> Floats:
    return np.rint(values * 2.0**-exponent)


def _error(values: Floats, exponent: int) -> Floats:
    return np.abs(_rounded(values, exponent) * 2.0**exponent - values)


def _merged(leaves: Floats) -> tuple[Integers, Integers]:
    """The distinct rows, and which of them each row became."""
    whole = np.ascontiguousarray(leaves, np.int64)
    places: dict[bytes, int] = {}
    leaf_of = np.array([places.setdefault(row.tobytes(), len(places)) for row in whole], np.int64)
    merged = np.zeros((len(places), whole.shape[1]), np.int64)
    merged[leaf_of] = whole
    return merged, leaf_of


def shared_out(shares: Floats, exponent: int) -> Floats:
    """Each row as whole steps that add up to exactly one vote, by largest remainder."""
    scaled = shares * 2.0**-exponent
    whole: Floats = np.floor(scaled)
    spare = 2.0**-exponent - whole.sum(axis=1)
    split = np.flatnonzero(spare)
    places = np.argsort(np.argsort((whole - scaled)[split], axis=1, kind="stable"), axis=1)
    whole[split] += places < spare[split, None]
    return whole


def _votes(forest: Forest, trees: TreeLeaves, tolerance: float) -> Sums:
    def holds(exponent: int) -> bool:
        leaves = shared_out(forest.leaves, exponent)
        return vote_error(forest, trees, leaves * 2.0**exponent) <= allowed

    allowed = allowed_vote_error(tolerance)
    # No leaf is a whole step off, so the search can start from a step of `allowed`.
    exponent = 0 if holds(0) else _coarsest(holds, min(0, math.floor(math.log2(allowed))), 0)
    leaves = shared_out(forest.leaves, exponent)
    error = vote_error(forest, trees, leaves * 2.0**exponent)
    return vote_sums(forest, *_merged(leaves), 2**-exponent, error)


def allowed_vote_error(tolerance: float) -> float:
    return max(_VOTE_ERROR, tolerance - _FLOAT_ERROR)


def vote_error(forest: Forest, trees: TreeLeaves, shares: Floats) -> float:
    """The most that a probability can be off, with these shares in place of the leaves."""
    return trees.worst(np.abs(shares - forest.leaves).max(axis=1)) / len(forest.roots)


def vote_sums(forest: Forest, leaves: Integers, leaf_of: Integers, unit: int, error: float) -> Sums:
    """The totals of a forest whose leaves each share out `unit`."""
    classes, mass = forest.score_count, len(forest.roots) * unit
    margin = 0 if forest.class_weights else _margin(error, mass)
    half, bound = (mass + margin) // 2, _probability_bound(error)
    if classes == 2 and unit > 1 and not forest.class_weights:
        return Sums(
            leaves[:, 1:], leaf_of, np.zeros(1, np.int64), (0,), (0,), mass, Decision.CUT, bound,
            half, unit=unit, mass=mass,
        )  # fmt: skip
    majority = 0 if forest.class_weights else half + 1
    sums = Sums(
        leaves, leaf_of, np.full(classes, -majority, np.int64), tuple(range(classes)),
        (0,) * classes, majority or mass, Decision.MAJORITY if majority else Decision.HIGHEST,
        bound, unit=unit, mass=mass, margin=margin,
    )  # fmt: skip
    return _weighted(forest, sums)


def _margin(error: float, steps: int) -> int:
    """How many steps can part two totals that are truly equal; none under a tolerance."""
    return math.floor(2 * error * steps + 1e-6) if error <= _VOTE_ERROR else 0


def _probability_bound(error: float, what: str = "Probabilities") -> str:
    return f"{what} are within {rounded_up(error + _FLOAT_ERROR)} of the model's."


def rounded_up(bound: float) -> str:
    """An error bound in two digits."""
    step = 10.0 ** (math.floor(math.log10(bound)) - 1)
    return f"{math.ceil(bound / step - 1e-9) * step:.2g}"


def _margins(forest: Forest, trees: TreeLeaves, tolerance: float) -> Sums:
    """A boosted classifier or an anomaly detector, whose scores share one step."""
    values, single = forest.leaves / forest.divisor, len(forest.labels) > forest.score_count
    # How far a probability, or the anomaly score, can move for each unit of error in the scores.
    slope = {Link.LOGISTIC: 0.25, Link.SOFTMAX: 0.5}.get(forest.link, 1.0)

    # Trees whose votes differ in weight can tie too.
    shares = forest.link is Link.IDENTITY

    def error(exponent: int) -> float:
        return trees.worst(_error(values, exponent)) + float(_error(forest.base, exponent).max())

    allowed = max(_VOTE_ERROR if shares else _CLASS_ERROR / 2, tolerance - 2 * _FLOAT_ERROR) / slope
    exponent = _coarsest(lambda e: error(e) <= allowed, -60, 0)
    leaves, start = _rounded(values, exponent), _rounded(forest.base, exponent)
    cutoff = Fraction(forest.cutoff)
    if forest.task is Task.ANOMALY:
        # The cutoff is often some training rows' very score, which rounding must not move across.
        cutoff -= Fraction(error(exponent))
    cut = math.floor(cutoff * 2**-exponent) if single else 0
    reach = trees.worst(np.abs(leaves)) + np.abs(start).max() + abs(cut)
    if reach >= 2**53:
        raise FlashforestError(
            f"scores can reach {reach * 2.0**exponent:.3g}, too large to give probabilities "
            "within 1e-5; set a tolerance, or train with regularisation"
        )
    what = "Scores" if forest.task is Task.ANOMALY else "Probabilities"
    return Sums(
        *_merged(leaves), start.astype(np.int64), tuple(range(len(start))),
        (exponent,) * len(start), int(reach), Decision.CUT if single else Decision.HIGHEST,
        _probability_bound(error(exponent) * slope + _FLOAT_ERROR, what), cut,
        margin=_margin(error(exponent), 2**-exponent) if shares else 0,
    )  # fmt: skip


def _values(forest: Forest, trees: TreeLeaves, tolerance: float) -> Sums:
    """A regressor. Each output has its own step, or several where one would be too fine."""
    relative = _MEAN_ERROR if forest.divisor == len(forest.roots) else _SUM_ERROR
    totals: list[tuple[int, int, Floats]] = []
    for score in range(forest.score_count):
        # The base is a last row, rounded like a leaf that is always reached.
        values = np.append(forest.leaves[:, score] / forest.divisor, forest.base[score])
        steps = _output_totals(values, trees, relative, tolerance, forest.link)
        totals += [(score, exponent, column) for exponent, column in steps]
    scores, exponents, columns = zip(*totals, strict=True)
    table = np.stack(columns, axis=1)
    reach = trees.worst(np.abs(table[:-1])) + np.abs(table[-1]).max()
    size = "mean size of the leaves reached"
    if forest.divisor != len(forest.roots) or forest.base.any():
        size = "total size of the base and the leaves reached"
    if forest.link is not Link.IDENTITY:
        size += f", before the {forest.link.value} link"
    rounding = _FLOAT_ERROR + 2.0**-24 * max(scores.count(score) - 1 for score in scores)
    bound = f"{rounded_up(relative + rounding)} of the {size}"
    if tolerance:
        bound = f"{tolerance:g}, or {bound}, whichever is larger"
    return Sums(
        *_merged(table[:-1]), table[-1].astype(np.int64), scores, exponents, int(reach),
        Decision.NONE, f"Results are within {bound}.",
    )  # fmt: skip


def _output_totals(
    values: Floats, trees: TreeLeaves, relative: float, tolerance: float, link: Link
) -> list[tuple[int, Floats]]:
    def worst(per_leaf: Floats) -> float:
        return trees.worst(per_leaf[:-1]) + float(per_leaf[-1])

    size = worst(np.abs(values))
    if size > float(np.finfo(np.float32).max):
        raise FlashforestError(f"results can reach {size:.3g}, beyond float32; scale the target")
    values = np.where(np.abs(values) < 2.0 ** (_FINEST + 20), 0.0, values)
    absolute = tolerance * (4 if link is Link.LOGISTIC else 1)
    if link is Link.EXP:
        absolute = math.log1p(tolerance * math.exp(-min(700, max(-700, worst(values)))))
    absolute -= _FLOAT_ERROR * (size + (link is not Link.IDENTITY))

    def holds(exponent: int) -> bool:
        error = _error(values, exponent)
        excess = error - relative * np.abs(values)
        # A large base excuses only its own rounding, not that of the leaves.
        excess[-1] = max(excess[-1], 0)
        return worst(excess) <= 0 or worst(error) <= absolute

    exponent = _coarsest(holds, _FINEST, _COARSEST)
    whole = _rounded(values, exponent)
    if np.abs(whole[:-1]).max() < 2**30 and abs(whole[-1]) < 2**52:
        return [(exponent, whole)]
    # Each value goes to the total whose step is fine enough for it, and no finer than need be.
    needed = np.frexp(np.abs(values) * relative)[1].astype(np.int64)
    coarsest = int(needed[values != 0].max())
    bands = coarsest + (needed - coarsest) // _BAND_BITS * _BAND_BITS
    return [
        (band, np.where(bands == band, _rounded(values, band), 0.0))
        for band in distinct(bands[values != 0]).tolist()
    ]
