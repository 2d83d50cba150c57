"""The few distinct leaves that all trees share, so that a leaf takes a byte. Enter at `Format`."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from flashforest.shrinking.lesson import Lesson
from flashforest.shrinking.losses import (
    SOFTMAX,
    Doubles,
    compiled,
    fit_leaf,
    misfits,
    shift_rows,
)
from flashforest.shrinking.student import Student

_MOST_CODES, _FEWEST_CODES = 128, 3
_MOST_CLUSTERED_LEAVES, _CLUSTERING_ROUNDS, _CANDIDATES = 2000, 10, 8


@dataclass(frozen=True)
class Format:
    """How many codes there are, and the bits of each of their scores."""

    count: int
    bits: int
    size: int

    @classmethod
    def within(cls, room: float, lesson: Lesson) -> Format:
        width = lesson.targets.shape[1]
        bits = 4 if lesson.loss == SOFTMAX else 8
        each = math.ceil(width * bits / 8)
        count = min(1.25 * math.sqrt(room), 24 + 8 * width, room / 3 / each, _MOST_CODES)
        count = max(round(count), _FEWEST_CODES)
        return cls(count, bits, count * each)

    def choose_codes(self, student: Student) -> None:
        """Cluster the leaves by the loss that they would suffer, and give each node its code."""
        loss, random = student.data.loss, student.random
        leaves = [leaf for tree in student.trees for leaf in tree.leaves()]
        some = [leaves[at] for at in random.permutation(len(leaves))[:_MOST_CLUSTERED_LEAVES]]
        values = np.array([leaf.value for leaf in some])
        curves = np.array([leaf.curves for leaf in some]) + student.ridge

        codes = values[:1].copy()
        missed = _all_misfits(loss, values, curves, codes)[:, 0]
        while len(codes) < min(self.count, len(values)) and missed.max() > 0:
            chances = missed.clip(0) / missed.clip(0).sum()
            candidates = values[random.choice(len(values), _CANDIDATES, p=chances)]
            then = np.minimum(_all_misfits(loss, values, curves, candidates), missed[:, None])
            best = then.sum(axis=0).argmin()
            codes, missed = np.vstack([codes, candidates[best]]), then[:, best]
        for _ in range(_CLUSTERING_ROUNDS):
            nearest = _all_misfits(loss, values, curves, codes).argmin(axis=1)
            for code in np.unique(nearest):
                own, weights = values[nearest == code], curves[nearest == code]
                if loss == SOFTMAX:
                    own += np.average(codes[code] - own, axis=1, weights=weights)[:, None]
                codes[code] = np.average(own, axis=0, weights=weights)

        def misfit(step: float) -> float:
            rounded = self._on_grid(codes, step, loss)
            return float(_all_misfits(loss, values, curves, rounded).min(axis=1).sum())

        roomy = math.frexp(np.abs(codes).max())[1] + 1 - self.bits
        student.step = min((2.0 ** (roomy - finer) for finer in range(3)), key=misfit)
        student.codebook = self._on_grid(codes, student.step, loss)
        student.base = student.rounded(student.base)
        for tree in student.trees:
            for node in tree:
                weights = node.curves + student.ridge
                node.code = int(misfits(loss, node.value, weights, student.codebook).argmin())

    def refit_codes(self, student: Student) -> None:
        """Move each code in turn to suit the rows that reach it."""
        data, step = student.data, student.step
        shape = len(student.codebook), len(data.rest)
        hits = np.zeros(shape, np.min_scalar_type(len(student.trees)))
        for tree in student.trees:
            for leaf, rows in student.reach(tree):
                hits[leaf.code, rows] += 1
        for code, counts in zip(student.codebook, hits, strict=True):
            ends = np.cumsum(counts, dtype=np.int64)
            if not ends[-1]:
                continue
            # A row that meets the code in several trees counts, and moves, that many times over.
            visits = np.arange(0, ends[-1], 1 + ends[-1] // len(counts))
            rows = np.searchsorted(ends, visits, "right").astype(np.uint32)
            times, change = counts[rows].mean(), student.fitted(rows, np.zeros_like(code))
            nudges = (0, 0.33, -0.33) if data.loss == SOFTMAX else (0,)
            wanted = code + change / times + step * np.array(nudges)[:, None]
            moves = np.vstack([0 * code, self._on_grid(wanted, step, data.loss) - code])
            best = fit_leaf(data, rows, change, student.ridge, 1e300, moves * times, 0)[3]
            code += moves[best]
            for count in np.unique(counts[counts > 0]) if moves[best].any() else ():
                shift_rows(
                    data, np.flatnonzero(counts == count).astype(np.uint32), count * moves[best]
                )

    def _on_grid(self, codes: Doubles, step: float, loss: int) -> Doubles:
        highest = 2 ** (self.bits - 1) - 1
        steps = codes / step
        if loss == SOFTMAX:
            steps -= np.maximum(steps.max(axis=1, keepdims=True) - highest, 0)
        rounded: Doubles = np.clip(np.rint(steps), -highest - 1, highest) * step
        return rounded


@compiled
def _all_misfits(loss: int, values: Doubles, curves: Doubles, codes: Doubles) -> Doubles:
    found = np.empty((len(values), len(codes)))
    for leaf in range(len(values)):
        for code, misfit in enumerate(misfits(loss, values[leaf], curves[leaf], codes)):
            found[leaf, code] = misfit
    return found
