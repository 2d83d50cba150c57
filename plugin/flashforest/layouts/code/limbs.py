"""Totals as 32-bit words to which few and short instructions add. Enter at `Limbs`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from flashforest.layouts.code.steps import Pointer, Variable
from flashforest.rewrites.fixed_point import Integers, Sums
from flashforest.rewrites.graph import Graph

# The share of the leaves that a choice of widths must hold. The others take longer instructions.
_HELD_SHARE = 0.85


class Limbs:
    """A total is the sum of its limbs, each shifted. There are several where it would overflow,
    or where each can then be added to by one instruction with one of the signed `widths`.
    """

    def __init__(
        self, graph: Graph, sums: Sums, widths: Sequence[Sequence[int]], order: Sequence[int]
    ) -> None:
        """`order` has the trees that will be walked."""
        edges, rows = graph.leaf_edges
        walked = np.isin(graph.tree[edges // 2], order)
        edges, rows = edges[walked], rows[walked]
        trees, values = graph.tree[edges // 2], sums.leaves[rows, 0]
        #: For each tree, what is left out of all its leaves, where there is one total.
        self.offsets = np.zeros(len(graph.roots), np.int64)
        if sums.count == 1:
            starts = np.flatnonzero(np.diff(trees, prepend=-1))
            for tree, own in zip(trees[starts], np.split(values, starts[1:]), strict=False):
                self.offsets[tree] = _centre(own)
        settled = sums.leaves[~graph.roots[graph.roots < 0]].sum(axis=0)
        self.start: Integers = sums.start + settled + self.offsets.sum()

        sizes = np.sort(np.abs(values - self.offsets[trees]))
        usual = int(sizes[int(len(sizes) * _HELD_SHARE)]) if len(sizes) else 0
        fitting = [each for each in widths if sums.count == 1 and usual < 2 ** (sum(each) - 1)]
        #: What each limb is worth, as a power of two, lowest first.
        self.shifts = [0]
        if fitting and len(sizes):
            # A check for an early stop sees only the top limb, so that one is filled first.
            spare = max(0, sum(fitting[0]) - 1 - int(sizes[-1]).bit_length())
            self.shifts += [shift - spare for shift in accumulate(fitting[0][:-1])]
        widest = 30 - (len(graph.roots) + 2).bit_length()
        top = sums.reach.bit_length() - 30 if sums.bits == 64 else 0
        if self.shifts[-1] < top or max(np.diff(self.shifts), default=0) > widest:
            self.shifts = [*range(0, top, widest), top]
        self.variables = [
            Variable(Pointer.FRAME, word) for word in range(sums.count * len(self.shifts))
        ]

    def split(self, amounts: list[int]) -> list[tuple[Variable, int]]:
        """The limbs to add for these amounts, other than zeros. The largest total's come last."""
        parts = []
        for _, total, rest in sorted((abs(a), total, a) for total, a in enumerate(amounts) if a):
            for limb, shift in reversed(list(enumerate(self.shifts))):
                part = (2 * rest + (1 << shift)) >> shift + 1
                rest -= part << shift
                # The difference of two leaves may not fit a word, though every total does.
                wrapped = (part + 2**31) % 2**32 - 2**31
                parts.append((self.variables[total * len(self.shifts) + limb], wrapped))
        return [part for part in parts if part[1]]


def _centre(values: Integers) -> int:
    """The commonest leaf, which will then need no instruction; or else the median."""
    [(commonest, count)] = Counter(values.tolist()).most_common(1)
    return int(commonest if 4 * count > len(values) else np.sort(values)[len(values) // 2])
