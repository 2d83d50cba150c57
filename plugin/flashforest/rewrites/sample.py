"""Weighted rows that stand for the inputs to come. They guide tuning only. Enter at `sample`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.rewrites.fixed_point import Floats, Integers
from flashforest.rewrites.graph import Graph

_TREES_PER_GUESS = 12
_MOST_WALKS = 400_000


@dataclass(frozen=True, eq=False)
class Sample:
    ranks: Integers
    #: Whole numbers, so that sums, and with them the output, are the same on every machine.
    weight: Floats
    #: For each row and tree, the leaf reached and the tests on the way.
    reached: Integers
    length: Floats


def sample(graph: Graph, rows: NDArray[Any] | None, most: int) -> Sample:
    """At most `most` of the user's rows, padded with guesses that cover what they leave out."""
    most = max(32, min(most, _MOST_WALKS // len(graph.roots)))
    if rows is None or not len(rows):
        ranks, weight = _guesses(graph, most), np.ones(most)
    else:
        chosen = np.argsort(_noise(len(rows), 0), kind="stable")[:most]
        known = graph.ranks_of(rows[chosen])
        guesses = _guesses(graph, max(most // 4, most - len(known)))
        ranks = np.concatenate([known, guesses])
        # The fewer the user's rows, the likelier an input unlike them all.
        guessed_share = 0.03 + 8 / (16 + len(known))
        each = max(1, round(len(guesses) / len(known) / guessed_share))
        weight = np.concatenate([np.full(len(known), float(each)), np.ones(len(guesses))])
    reached, length, _ = walk(graph, ranks, weight, np.tile(graph.roots, (len(ranks), 1)))
    return Sample(ranks, weight, reached, length)


def walk(
    graph: Graph, ranks: Integers, weight: Floats, entries: Integers
) -> tuple[Integers, Floats, Floats]:
    """From each row's entries: the leaves reached, the tests made, and the weight on each edge."""
    at, length = entries.flatten(), np.zeros(entries.size)
    flow = np.zeros(2 * len(graph))
    walks = np.flatnonzero(at >= 0)
    row, node = walks // max(1, entries.shape[1]), at[walks]
    while len(walks):
        value = ranks.ravel()[row * ranks.shape[1] + graph.feature[node]]
        edge = 2 * node + (value > graph.rank[node])
        flow += np.bincount(edge, weight[row], len(flow))
        node = at[walks] = graph.children[edge]
        length[walks] += 1
        going = np.flatnonzero(node >= 0)
        walks, row, node = walks[going], row[going], node[going]
    return ~at.reshape(entries.shape), length.reshape(entries.shape), flow


def _noise(count: int, seed: int) -> Floats:
    """Numbers in [0, 1) from a hash, which unlike numpy's generators never changes."""
    mixed = np.arange(count, dtype=np.uint64) + np.uint64(seed << 32)
    for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed *= np.uint64(multiplier)
        mixed ^= mixed >> np.uint64(29)
    return (mixed >> np.uint64(11)) * 2.0**-53


def _guesses(graph: Graph, count: int) -> Integers:
    """Rows made by falling through a few trees, as the training rows did, narrowing as they go."""
    low = np.zeros((count, len(graph.keys)), np.int64)
    high = low + [len(keys) for keys in graph.keys]
    draw = 1
    for _ in range(min(_TREES_PER_GUESS, len(graph.roots))):
        row = np.arange(count)
        node = graph.roots[(_noise(count, draw := draw + 1) * len(graph.roots)).astype(np.int64)]
        while len(going := np.flatnonzero(node >= 0)):
            row, node = row[going], node[going]
            cell, rank = (row, graph.feature[node]), graph.rank[node]
            by_chance = _noise(len(row), draw := draw + 1) >= graph.left_share[node]
            right = (low[cell] > rank) | (by_chance & (high[cell] > rank))
            low[cell] = np.where(right, np.maximum(low[cell], rank + 1), low[cell])
            high[cell] = np.where(right, high[cell], np.minimum(high[cell], rank))
            node = graph.children[2 * node + right]
    return low + (_noise(low.size, 1).reshape(low.shape) * (high - low + 1)).astype(np.int64)
