"""Serves one chunk of the stored table to every node that waits for it, in any number of trees."""

from __future__ import annotations

import math
from itertools import accumulate
from typing import Any

from flashforest.training.kernels.native import (
    LANES,
    below,
    bytes_at,
    counting,
    field_at,
    kernel,
    larger,
    load,
    longs_at,
    node_at,
    shifted,
    smaller,
    splat,
    step_at,
    store,
    task_at,
    whole,
    words_at,
)
from flashforest.training.kernels.rows import (
    code_range,
    sum_targets,
    tally,
    varying_bits,
    weigh_deviations,
)
from flashforest.training.kernels.search import count_buckets
from flashforest.training.kernels.structs import (
    COUNT,
    LOAD,
    SUM,
    SURVEY,
    TAG_SHIFT,
    WEIGHT_MASK,
)

#: A row's bootstrap weight is the number of these that its hash exceeds: Poisson, with mean 1.
_POISSON = tuple(
    int(share * 2**32) for share in accumulate(1 / math.e / math.factorial(k) for k in range(11))
)


@kernel
def draw_bag(work: Any, seed: int, count: int) -> int:
    """Turn the row numbers in `work.items` into `place << TAG_SHIFT | weight` for the rows drawn.

    A weight depends on the tree's seed and the row's first number alone, wherever it is stored.
    """
    items = words_at(work.items, 0)
    # This row is always drawn, so that no bag is empty.
    certain = shifted(seed, 1) % work.row_count
    row = 0
    while row < count:
        numbers = load(items, row)
        hashes = (numbers ^ seed) * 0x9E3779B1
        hashes = ((hashes ^ hashes >> 16) + (seed >> 32)) * 0x85EBCA6B
        hashes = (hashes ^ hashes >> 13) * 0xC2B2AE35
        hashes = hashes ^ hashes >> 16
        weights = splat(0)
        for limit in _POISSON:
            weights = weights - below(limit, hashes)
        weights = weights - below(numbers ^ certain | weights, 1)
        store(
            items, row, counting(row) * (1 << TAG_SHIFT) | (weights if work.bootstrap else splat(1))
        )
        row += LANES
    drawn = 0
    for row in range(count):
        item = whole(items[row])
        items[drawn] = item
        drawn += item & WEIGHT_MASK > 0
    return drawn


@kernel
def serve(work: Any, steps: int, step_count: int, chunk: int, count: int, blocks: int) -> None:
    """Take `count` stored rows, which fill the blocks listed at `blocks`, through the steps."""
    items, width = words_at(work.items, 0), work.row_words
    for index in range(step_count):
        step = step_at(steps, index)
        node = node_at(step.node, 0)
        if step.parent < 0:
            numbers = words_at(chunk, width - 1)
            for row in range(count):
                items[row] = numbers[row * width]
            start, end = 0, draw_bag(work, node.seed, count)
        else:
            parent = step_at(steps, step.parent)
            start = parent.middle if step.side else parent.start
            end = parent.end if step.side else parent.middle
        step.start, step.middle, step.end = start, start, end
        if start == end:
            continue

        if step.kind == 0:
            field = field_at(work.fields, node.feature)
            column, middle = words_at(chunk, field.word), start
            shift, mask, turn, cut = field.shift, whole(field.mask), node.order & 1, whole(node.cut)
            for place in range(start, end):
                item = whole(items[place])
                items[place] = items[middle]
                items[middle] = item
                code = (whole(column[(item >> TAG_SHIFT) * width]) >> shift) + turn & mask
                middle += code <= cut
            step.middle = middle
        elif step.kind == LOAD:
            _gather(work, step, chunk, step.place + 4 * step.count, step.stride)
            step.count += end - start
        else:
            _gather(work, step, chunk, work.words, work.stride)
            if step.kind == SURVEY:
                _survey(work, steps, step, blocks)
            elif step.kind == SUM:
                sum_targets(work, node, 0, end - start)
            elif step.kind == COUNT:
                if work.class_count == 0:
                    weigh_deviations(work, node, 0, end - start)
                for task in range(step.count):
                    count_buckets(work, task_at(step.place, task), 0, end - start)


@kernel
def _gather(work: Any, step: Any, chunk: int, columns: int, stride: int) -> None:
    """Copy a step's rows into columns."""
    items, sources = words_at(work.items, step.start), longs_at(step.sources, 0)
    width, count = work.row_words, step.end - step.start
    for index in range(step.columns - 1):
        if sources[index] < 0:
            continue
        source, column = words_at(chunk, sources[index]), words_at(columns, index * stride)
        for row in range(count):
            column[row] = source[(whole(items[row]) >> TAG_SHIFT) * width]
    label = field_at(work.fields, work.feature_count)
    source, tags = words_at(chunk, label.word), words_at(columns, (step.columns - 1) * stride)
    shift, mask = label.shift, whole(label.mask)
    for row in range(count):
        item = whole(items[row])
        code = whole(source[(item >> TAG_SHIFT) * width]) >> shift & mask
        tags[row] = code << TAG_SHIFT | item & WEIGHT_MASK


@kernel
def _survey(work: Any, steps: int, step: Any, blocks: int) -> None:
    """Note a node's totals, its features' ranges, its blocks, and its edge of its parent's cut."""
    node, count = node_at(step.node, 0), step.end - step.start
    tally(work, node, 0, count)

    items, marks = words_at(work.items, step.start), bytes_at(step.place, 0)
    numbers, shift, marked = longs_at(blocks, 0), TAG_SHIFT + work.block_shift, -1
    for row in range(count):
        place = whole(items[row]) >> shift
        if place != marked:
            marked = place
            marks[numbers[place] >> 3] |= 1 << (numbers[place] & 7)

    ranges, varying = words_at(node.ranges, 0), longs_at(work.varying, 0)
    for word in range(work.columns - 1):
        varying[word] = varying_bits(work, word, 0, count)
    for feature in range(work.feature_count):
        field = field_at(work.fields, feature)
        if varying[field.word] >> field.shift & field.mask == 0:
            first = words_at(work.words, field.word * work.stride)[0]
            low = high = whole(first) >> field.shift & field.mask
        elif field.mask == 1:
            low, high = 0, 1
        else:
            low, high = code_range(work, feature, 0, 0, count)
        ranges[2 * feature] = smaller(ranges[2 * feature], low)
        ranges[2 * feature + 1] = larger(ranges[2 * feature + 1], high)

    if step.parent >= 0:
        parent = node_at(step_at(steps, step.parent).node, 0)
        low, high = code_range(work, parent.feature, parent.order & 1, 0, count)
        if step.side:
            parent.high = smaller(parent.high, low)
        elif high > parent.low:
            parent.low = high
