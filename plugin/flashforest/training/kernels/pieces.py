"""Turns a run of nodes into a piece of a stored tree. In Python, jobs would wait for the GIL."""

from __future__ import annotations

import math
from typing import Any

from flashforest.training.kernels.coding import key_of
from flashforest.training.kernels.native import (
    bytes_at,
    doubles_at,
    field_at,
    floats_at,
    halves_at,
    ints_at,
    kernel,
    longs_at,
    node_at,
    piece_at,
    whole,
    words_at,
)


def write_piece(address: int, nodes: int, totals: int, count: int) -> int:
    """Fill a piece's columns, in the order of `trees.COLUMNS`, and its leaves."""
    piece, splits = piece_at(address, 0), 0
    for index in range(count):
        splits += node_at(nodes, index).feature >= 0
    children, earlier = ints_at(piece.columns, 0), longs_at(piece.earlier, 0)
    classes, leaves = piece.class_count, doubles_at(piece.leaves, 0)
    piece.split_count, piece.leaf_count, piece.earlier_count = 0, 0, 0
    for index in range(count):
        node = node_at(nodes, index)
        if node.feature >= 0:
            reference = piece.first_split + piece.split_count
            _write_split(piece, node, splits)
            piece.split_count += 1
        elif node.label >= 0:
            reference = ~whole(node.label)
        else:
            reference = ~(piece.first_leaf + piece.leaf_count)
            if classes == 0:
                leaves[piece.leaf_count] = node.mean
            for label in range(classes):
                share = longs_at(totals, index * classes)[label] / node.weight
                leaves[piece.leaf_count * classes + label] = share
            piece.leaf_count += 1
        slot = node.slot - 2 * piece.first_split
        if slot >= 0:
            children[(slot & 1) * splits + (slot >> 1)] = reference
        else:
            earlier[2 * piece.earlier_count] = node.slot
            earlier[2 * piece.earlier_count + 1] = reference
            piece.earlier_count += 1
    return 0


@kernel
def _write_split(piece: Any, node: Any, splits: int) -> None:
    place, turn = piece.split_count, node.order & 1
    field = field_at(piece.fields, node.feature)
    threshold = piece.columns + 4 * (2 * splits + place)
    low = _value(piece, field, node.low - turn & field.mask, threshold)
    high = _value(piece, field, node.high - turn & field.mask, threshold)
    # As in scikit-learn: half-way between the two sides, or infinite if one is all NaN.
    middle = math.inf if high != high else -math.inf if low != low else (low + high) / 2
    rounded, bits = floats_at(threshold, 0), ints_at(threshold, 0)
    rounded[0] = middle
    if rounded[0] > middle:
        bits[0] += 1 if bits[0] < 0 else -1
    if rounded[0] == 0:
        bits[0] = 0  # Both zeros go left, and +0.0 is the greater.
    share = node.left_weight / node.weight
    floats_at(piece.columns, 3 * splits)[place] = share
    halves_at(piece.columns, 8 * splits)[place] = node.feature
    # Where the node saw no NaN, they follow the heavier child, also as in scikit-learn.
    bytes_at(piece.columns, 18 * splits)[place] = turn > 0 if node.saw_missing else share > 0.5


@kernel
def _value(piece: Any, field: Any, code: int, scratch: int) -> float:
    """What a code stands for. It overwrites the word at `scratch`."""
    if field.has_missing and code == field.mask:
        return math.nan
    key = key_of(field, piece.dictionary, code)
    words_at(scratch, 0)[0] = key ^ (1 << 31 if key >> 31 else -1)
    return floats_at(scratch, 0)[0] + 0.0  # type: ignore[no-any-return]
