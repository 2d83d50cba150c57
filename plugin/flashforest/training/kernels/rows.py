"""Loops over a range of the rows in memory. No result depends on the order of the rows."""

from __future__ import annotations

from typing import Any

from flashforest.training.kernels.native import (
    LANES,
    as_double,
    below,
    bit_length,
    counting,
    equal,
    field_at,
    highest_of,
    kernel,
    load,
    longs_at,
    lowest_of,
    mask_bits,
    maximum,
    minimum,
    smaller,
    splat,
    sum_of,
    trailing_zeros,
    union_of,
    where,
    whole,
    words_at,
)
from flashforest.training.kernels.structs import TAG_SHIFT, WEIGHT_MASK

#: A deviation from a node's mean is counted in this many steps of the node's range.
DEVIATION_STEPS = float(1 << 26)
_FEW_CLASSES = 12


@kernel
def code_range(work: Any, feature: int, turn: int, start: int, end: int) -> tuple[int, int]:
    """A feature's lowest and highest turned code."""
    field = field_at(work.fields, feature)
    column = words_at(work.words, field.word * work.stride)
    lows, highs = splat(-1), splat(0)
    row = start
    while row < end:
        codes = (load(column, row) >> field.shift) + turn & field.mask
        inside = below(counting(row), end)
        lows = minimum(lows, where(inside, codes, -1))
        highs = maximum(highs, codes & inside)
        row += LANES
    return lowest_of(lows), highest_of(highs)


@kernel
def varying_bits(work: Any, word: int, start: int, end: int) -> int:
    column = words_at(work.words, word * work.stride)
    first, differing = column[start], splat(0)
    row = start
    while row < end:
        differing = differing | (load(column, row) ^ first) & below(counting(row), end)
        row += LANES
    return whole(union_of(differing))  # type: ignore[no-any-return]


@kernel
def tally(work: Any, node: Any, start: int, end: int) -> None:
    """Add rows to a node's weight, and to its class totals or its range of targets."""
    tags = words_at(work.words, (work.columns - 1) * work.stride)
    totals = longs_at(node.totals, 0)
    node.rows += end - start
    weight = 0
    if work.class_count == 0:
        lower = words_at(work.words, (work.columns - 3) * work.stride)
        upper = words_at(work.words, (work.columns - 2) * work.stride)
        lowest, highest = node.lowest, node.highest
        for row in range(start, end):
            target = as_double(whole(upper[row]) << 32 | whole(lower[row]))
            lowest = target if target < lowest else lowest
            highest = target if target > highest else highest
            weight += whole(tags[row]) & WEIGHT_MASK
        node.lowest, node.highest = lowest, highest
    elif work.class_count > _FEW_CLASSES:
        for row in range(start, end):
            tag = whole(tags[row])
            totals[tag >> TAG_SHIFT] += tag & WEIGHT_MASK
            weight += tag & WEIGHT_MASK
    else:
        for label in range(work.class_count):
            weights = splat(0)
            row = start
            while row < end:
                some = load(tags, row)
                chosen = equal(some >> TAG_SHIFT, label) & below(counting(row), end)
                weights = weights + (some & WEIGHT_MASK & chosen)
                row += LANES
            found = sum_of(weights)
            totals[label] += found
            weight += found
    node.weight += weight


@kernel
def sum_scale(node: Any) -> float:
    """The finest fixed point in which all of a node's targets add up within an int64."""
    return float(1 << (62 - bit_length(node.weight))) / (node.highest - node.lowest)  # type: ignore[no-any-return]


@kernel
def sum_targets(work: Any, node: Any, start: int, end: int) -> None:
    lower = words_at(work.words, (work.columns - 3) * work.stride)
    upper = words_at(work.words, (work.columns - 2) * work.stride)
    tags = words_at(work.words, (work.columns - 1) * work.stride)
    lowest, scale, total = node.lowest, sum_scale(node), 0
    for row in range(start, end):
        target = as_double(whole(upper[row]) << 32 | whole(lower[row]))
        total += whole((target - lowest) * scale) * (whole(tags[row]) & WEIGHT_MASK)
    node.total += total


@kernel
def weigh_deviations(work: Any, node: Any, start: int, end: int) -> int:
    """Give each row its distance from the mean, and label those below it 1.

    Returns their signed, weighted sum, which rounding leaves a little off zero.
    """
    lower = words_at(work.words, (work.columns - 3) * work.stride)
    upper = words_at(work.words, (work.columns - 2) * work.stride)
    tags = words_at(work.words, (work.columns - 1) * work.stride)
    amounts = words_at(work.amounts, 0)
    mean, scale, total = node.mean, DEVIATION_STEPS / (node.highest - node.lowest), 0
    for row in range(start, end):
        target = as_double(whole(upper[row]) << 32 | whole(lower[row]))
        weight = whole(tags[row]) & WEIGHT_MASK
        amount = whole((target - mean) * scale)
        sign = amount >> 63
        amounts[row] = (amount ^ sign) - sign
        tags[row] = weight | sign & 1 << TAG_SHIFT
        total += amount * weight
    return total


@kernel
def partition(work: Any, node: Any, start: int, end: int) -> int:
    """Move the rows that go left to the front, and note the codes on each side of the cut.

    Returns where the right child's rows start. Only the rows on the wrong side move.
    """
    field = field_at(work.fields, node.feature)
    stride, size = work.stride, work.stride * work.columns
    words, column = words_at(work.words, 0), words_at(work.words, field.word * stride)
    shift, mask, turn, cut = field.shift, field.mask, node.order & 1, node.cut
    lows, highs, rights = splat(0), splat(-1), splat(0)
    row = start
    while row < end:
        codes = (load(column, row) >> shift) + turn & mask
        inside = below(counting(row), end)
        right = below(cut, codes) & inside
        lows = maximum(lows, codes & (inside ^ right))
        highs = minimum(highs, where(right, codes, -1))
        rights = rights - right
        row += LANES
    node.low, node.high = highest_of(lows), lowest_of(highs)
    middle: int = end - sum_of(rights)

    front, back = start - 64, middle - 64
    front_bits = back_bits = 0
    while True:
        while front_bits == 0:
            front += 64
            if front >= middle:
                return middle
            for part in range(0, 64, LANES):
                codes = (load(column, front + part) >> shift) + turn & mask
                front_bits |= mask_bits(below(cut, codes)) << part
            front_bits &= ~(-2 << smaller(middle - front, 64) - 1)
        # The back holds as many misplaced rows as the front, so no bit beyond `end` is reached.
        while back_bits == 0:
            back += 64
            for part in range(0, 64, LANES):
                codes = (load(column, back + part) >> shift) + turn & mask
                back_bits |= mask_bits(below(cut, codes)) << part
            back_bits = ~back_bits
        one, other = front + trailing_zeros(front_bits), back + trailing_zeros(back_bits)
        front_bits &= front_bits - 1
        back_bits &= back_bits - 1
        while one < size:
            words[one], words[other] = words[other], words[one]
            one += stride
            other += stride
