"""Serves one chunk of the stored table to every node that waits for it, in any number of trees."""

from __future__ import annotations

import math
from itertools import accumulate
from typing import Any

from flashforest.training.kernels.native import (
    LANES,
    below,
    bytes_at,
    field_at,
    ints_at,
    kernel,
    larger,
    load,
    longs_at,
    need_at,
    node_at,
    route_at,
    shifted,
    smaller,
    splat,
    store,
    task_at,
    whole,
    words_at,
)
from flashforest.training.kernels.ranges import load_range
from flashforest.training.kernels.rows import (
    code_range,
    sum_targets,
    tally,
    varying_bits,
    weigh_deviations,
)
from flashforest.training.kernels.search import count_buckets, mix
from flashforest.training.kernels.structs import (
    LOAD,
    MOST_DRAWS,
    SPLIT,
    SUM,
    SURVEY,
    TAG_SHIFT,
    WEIGHT_POINT,
)

#: A row is drawn once for each of these that its hash exceeds: Poisson, with mean 1.
_POISSON = tuple(
    int(share * 2**32)
    for share in accumulate(1 / math.e / math.factorial(k) for k in range(MOST_DRAWS))
)
#: Even the heaviest rows miss this share of the bags, so that rare classes have a score out of bag.
_LEAST_LEFT_OUT = 1 / 16


@kernel
def draw(work: Any, seed: int, count: int) -> None:
    """Turn the row numbers in `work.weights` into how often a tree draws each row.

    That depends on the tree's seed and the row's number in the data alone, wherever it is stored.
    """
    weights = words_at(work.weights, 0)
    # This row is always drawn, so that no bag is empty.
    certain = work.heaviest_row if work.heaviest_row >= 0 else shifted(seed, 1) % work.row_count
    row = 0
    while row < count:
        numbers = load(weights, row)
        hashes = (numbers ^ seed) * 0x9E3779B1
        hashes = ((hashes ^ hashes >> 16) + (seed >> 32)) * 0x85EBCA6B
        hashes = (hashes ^ hashes >> 13) * 0xC2B2AE35
        hashes = hashes ^ hashes >> 16
        draws = splat(0)
        for limit in _POISSON:
            draws = draws - below(limit, hashes)
        draws = draws - below(numbers ^ certain | draws, 1)
        store(weights, row, draws if work.bootstrap else splat(1))
        row += LANES


@kernel
def draw_bag(work: Any, seed: int, chunk: int, count: int) -> int:
    """Weigh stored rows for one tree. Returns how many it keeps, with their places in `items`."""
    items, weights, width = words_at(work.items, 0), words_at(work.weights, 0), work.row_words
    numbers, own = words_at(chunk, width - 1), words_at(chunk, width - 2)
    for row in range(count):
        weights[row] = numbers[row * width]
    draw(work, seed, count)
    if work.heaviest_row >= 0:
        for row in range(count):
            number, weight = whole(numbers[row * width]), whole(own[row * width])
            weights[row] = _weighed(work, seed, number, weight, whole(weights[row]))
    drawn = 0
    for row in range(count):
        items[drawn] = row
        drawn += weights[row] > 0
    return drawn


@kernel
def _weighed(work: Any, seed: int, number: int, own: int, draws: int) -> int:
    """A row's weight in a bag, whose mean over all bags is the row's `own`.

    As if the bootstrap drew by weight, a heavy row is in most bags and a light one in few.
    """
    chance = mix(seed + number)
    if own > 1 << WEIGHT_POINT and work.bootstrap and number != work.heaviest_row:
        mean = own / (1 << WEIGHT_POINT)
        left_out = 1 / (1 + mean * (1 + mean * (0.5 + mean / 6)))  # Nearly exp(-mean).
        left_out = left_out if left_out > _LEAST_LEFT_OUT else _LEAST_LEFT_OUT
        own, draws = whole(own / (1 - left_out)), whole((chance & 0xFFFF) >= left_out * 0x10000)
    # Rounding at random keeps the mean.
    return draws * own + shifted(chance, 64 - WEIGHT_POINT) >> WEIGHT_POINT  # type: ignore[no-any-return]


@kernel
def serve(work: Any, scan: Any, chunk: int, count: int, blocks: int) -> None:
    """Send `count` stored rows, which fill the blocks listed at `blocks`, along the routes."""
    items, order, width = words_at(work.items, 0), ints_at(scan.order, 0), work.row_words
    for step in range(scan.order_count):
        route = route_at(scan.routes, order[step])
        if route.parent < 0 or order[step] == scan.root:
            start, end = 0, draw_bag(work, longs_at(scan.seeds, 0)[route.tree], chunk, count)
        else:
            parent = route_at(scan.routes, route.parent)
            start = parent.start if order[step] == parent.left else parent.middle
            end = parent.middle if order[step] == parent.left else parent.end
        route.start, route.middle, route.end = start, start, end
        if start == end:
            continue
        if route.state == SPLIT:
            field = field_at(work.fields, route.feature)
            column, middle = words_at(chunk, field.word), start
            shift, mask = whole(field.shift), whole(field.mask)
            turn, cut = whole(route.turn), whole(route.cut)
            for place in range(start, end):
                item = whole(items[place])
                items[place] = items[middle]
                items[middle] = item
                middle += (whole(column[item * width]) >> shift) + turn & mask <= cut
            route.middle = middle
        elif scan.needs:
            need = need_at(scan.needs, route.need)
            if need.kind == LOAD:
                _gather_all(work, route, chunk, 0, need.place + 4 * need.count, scan.stride)
                need.count += end - start
            else:
                _count(work, route, need, chunk)
            if need.kind == SURVEY:
                _survey(work, route, need, blocks)
                if route.parent >= 0:
                    _find_edge(work, scan, whole(order[step]), node_at(need.node, 0))


@kernel
def _gather(work: Any, route: Any, chunk: int, word: int, column: int) -> None:
    items, width = words_at(work.items, route.start), work.row_words
    source, target = words_at(chunk, word), words_at(column, 0)
    for row in range(route.end - route.start):
        target[row] = source[whole(items[row]) * width]


@kernel
def _gather_all(work: Any, route: Any, chunk: int, first: int, columns: int, stride: int) -> None:
    """Copy a route's rows into columns: their words from `first` on, and their tags."""
    for word in range(first, work.columns - 1):
        _gather(work, route, chunk, word, columns + 4 * word * stride)
    items, weights = words_at(work.items, route.start), words_at(work.weights, 0)
    label, width = field_at(work.fields, work.feature_count), work.row_words
    source, tags = words_at(chunk, label.word), words_at(columns, (work.columns - 1) * stride)
    shift, mask = label.shift, whole(label.mask)
    for row in range(route.end - route.start):
        place = whole(items[row])
        code = whole(source[place * width]) >> shift & mask
        tags[row] = code << TAG_SHIFT | whole(weights[place])


@kernel
def _count(work: Any, route: Any, need: Any, chunk: int) -> None:
    """Put the words that a need reads into the work's columns, and add the rows to its cells."""
    node, count = node_at(need.node, 0), route.end - route.start
    # A regression's target is in the last two words before the tag.
    first = 0 if need.kind == SURVEY else work.columns - 1 - 2 * (work.class_count == 0)
    _gather_all(work, route, chunk, first, work.words, work.stride)
    if need.kind == SUM:
        sum_targets(work, node, 0, count)
    elif work.class_count == 0 and need.count:
        weigh_deviations(work, node, 0, count)
    gathered = -1
    for index in range(need.count):
        task = task_at(need.place, index)
        word = whole(field_at(work.fields, task.feature).word)
        if word < first and word != gathered:
            _gather(work, route, chunk, word, work.words + 4 * word * work.stride)
            gathered = word
        count_buckets(work, task, 0, count)
        if task.room:
            load_range(work, task, count)


@kernel
def _survey(work: Any, route: Any, need: Any, blocks: int) -> None:
    """Note a node's totals, its features' ranges and its blocks."""
    node, count = node_at(need.node, 0), route.end - route.start
    tally(work, node, 0, count)

    if need.marks:
        items, marks = words_at(work.items, route.start), bytes_at(need.marks, 0)
        for row in range(count):
            number = longs_at(blocks, 0)[whole(items[row]) >> work.block_shift]
            marks[number >> 3] |= 1 << (number & 7)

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


@kernel
def _find_edge(work: Any, scan: Any, index: int, node: Any) -> None:
    route = route_at(scan.routes, index)
    parent, count = route_at(scan.routes, route.parent), route.end - route.start
    low, high = code_range(work, whole(parent.feature), whole(parent.turn), 0, count)
    node.edge = larger(node.edge, high) if index == parent.left else smaller(node.edge, low)
