"""Inputs that find a wrong comparison: on and beside thresholds, and the edges of the type.

Enter at `probe_rows`. Values are handled as keys: integers in the order of the values, so that
the next value is the next key, for floats as for integers.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest
from flashforest.forest.input_type import InputType

# Zero, the least and greatest denormal, the least normal, the greatest finite value, infinity,
# and the least, the usual and the greatest NaN.
_FLOAT_EDGES = (0, 1, 0x7FFFFF, 0x800000, 0x7F7FFFFF, 0x7F800000, 0x7F800001, 0x7FC00000, 2**31 - 1)
_SIGN = 2**31
_INFINITY = 0x7F800000


def probe_rows(
    forest: Forest, input_type: InputType = InputType.FLOAT32, count: int = 6000, seed: int = 0
) -> NDArray[Any]:
    """About `count` rows of the input's dtype, or fewer where that covers every node.

    Each of a sample of nodes gets three rows that reach it: on its threshold and one step to each
    side (which a test further up may turn away). Others hold an edge of the type, at a node or
    in every feature.
    """
    random = np.random.default_rng(seed)
    edges = edge_values(input_type)
    parts = [np.repeat(edges[:, None], len(forest.feature_names), axis=1)]
    nodes = random.permutation(len(forest.feature))[: probed_nodes(forest, input_type, count)]
    if len(nodes):
        rows = rows_reaching(forest, input_type, nodes, random)
        keys = _threshold_keys(forest, input_type)[nodes]
        tested = [_values(keys + step, input_type) for step in (0, 1, -1)]
        # A small forest has room for several edges at each node.
        rounds = int(np.clip((count - len(edges)) // len(nodes) - 3, 1, len(edges)))
        first = random.integers(len(edges), size=len(nodes))
        tested += [edges[(first + turn) % len(edges)] for turn in range(rounds)]
        for values in tested:
            rows[np.arange(len(nodes)), forest.feature[nodes]] = values
            parts.append(rows.copy())
    return np.concatenate(parts)


def probed_nodes(forest: Forest, input_type: InputType, count: int) -> int:
    """How many nodes `probe_rows` aims at."""
    return min(len(forest.feature), max(1, (count - len(edge_values(input_type))) // 4))


def edge_values(input_type: InputType) -> NDArray[Any]:
    """The values of a type that comparisons most often get wrong."""
    if input_type.is_float:
        bits = [sign | edge for edge in _FLOAT_EDGES for sign in (0, _SIGN)]
        return np.array(bits, np.uint32).view(np.float32)
    least, most = _key_range(input_type)
    middle = (most + 1) // 2
    keys = np.array([least, least + 1, -1, 0, 1, middle - 1, middle, most - 1, most])
    return np.unique(_values(keys, input_type))


def rows_reaching(
    forest: Forest, input_type: InputType, nodes: NDArray[Any], random: np.random.Generator
) -> NDArray[Any]:
    """For each node, a row that reaches it, unless the path chosen to it is closed to all."""
    keys = _threshold_keys(forest, input_type)
    parent = np.full(len(keys), -1)
    for children in (forest.left, forest.right):
        above = np.flatnonzero(children >= 0)
        parent[children[above]] = above
    parent[forest.roots[forest.roots >= 0]] = -1

    shape = (len(nodes), len(forest.feature_names))
    least, most = (np.full(shape, limit) for limit in _key_range(input_type))
    row, node = np.arange(len(nodes)), np.asarray(nodes)
    while len(row := row[(below := parent[node] >= 0)]):
        child = node[below]
        node = parent[child]
        cell = row, forest.feature[node]
        went_left = forest.left[node] == child
        most[cell] = np.where(went_left, np.minimum(most[cell], keys[node]), most[cell])
        least[cell] = np.where(went_left, least[cell], np.maximum(least[cell], keys[node] + 1))

    # Free features sit beside other thresholds, so that a row probes the other trees too.
    chosen = random.integers(0, 2, shape)
    for feature in np.flatnonzero(np.bincount(forest.feature)):
        chosen[:, feature] += random.choice(keys[forest.feature == feature], len(nodes))
    rows = _values(np.clip(chosen, least, most), input_type)
    if input_type.is_float:
        rows[least > most] = np.nan  # No number takes this path, but a missing value may.
    return rows


def _threshold_keys(forest: Forest, input_type: InputType) -> NDArray[np.int64]:
    if not input_type.is_float:
        return forest.whole_threshold
    bits = forest.threshold.view(np.uint32).astype(np.int64)
    return np.where(bits >= _SIGN, _SIGN - bits, bits)


def _key_range(input_type: InputType) -> tuple[int, int]:
    if input_type.is_float:
        return -_INFINITY, _INFINITY
    limits = np.iinfo(input_type.dtype)
    return int(limits.min), int(limits.max)


def _values(keys: NDArray[Any], input_type: InputType) -> NDArray[Any]:
    keys = np.clip(keys.astype(np.int64), *_key_range(input_type))
    if not input_type.is_float:
        return keys.astype(input_type.dtype)
    return np.where(keys < 0, _SIGN - keys, keys).astype(np.uint32).view(np.float32)
