"""The exact split search, for nodes in memory and on disk alike.

A feature's codes are counted in buckets. `sweep` tries each boundary, bounds the gain inside each
bucket, and leaves a task for any range that could still win. Counts are whole numbers, a gain
depends on them alone, and ties have a fixed order, so the choice of buckets never shows.

With E the left child's totals times the node's weight, less the node's totals times the left
weight, the gain is |E|^2 / (left weight * right weight): the fall in Gini impurity or in variance,
up to a factor that is fixed for the node.
"""

from __future__ import annotations

import math
from typing import Any

from flashforest.training.kernels.native import (
    LANES,
    below,
    bit_length,
    counting,
    doubles_at,
    field_at,
    ints_at,
    kernel,
    larger,
    load,
    longs_at,
    minimum,
    shifted,
    smaller,
    splat,
    square_root,
    store,
    task_at,
    where,
    whole,
    words_at,
)
from flashforest.training.kernels.rows import (
    DEVIATION_STEPS,
    code_range,
    sum_scale,
    varying_bits,
)
from flashforest.training.kernels.structs import (
    BATCH_ROWS,
    FEWEST_BUCKETS,
    MARGIN,
    SPANS,
    TAG_SHIFT,
    WEIGHT_MASK,
)

#: A regression's weight cells count rows too, above the weight.
_ONE_ROW = 1 << 32
_COPIES = 4


@kernel
def mix(number: int) -> int:
    """One step of SplitMix64."""
    number += -0x61C8864680B583EB
    number = (number ^ shifted(number, 30)) * -0x40A7B892E31B1A47
    number = (number ^ shifted(number, 27)) * -0x6B2FB644ECCEEE15
    return number ^ shifted(number, 31)  # type: ignore[no-any-return]


@kernel
def list_classes(work: Any, node: Any) -> None:
    """List the classes in a node. A regression has two: above the mean and below it."""
    present, totals = longs_at(work.present, 0), longs_at(node.totals, 0)
    present[0], present[1] = 0, 1
    found = 0 if work.class_count else 2
    for label in range(work.class_count):
        present[found] = label
        found += totals[label] > 0
    work.present_count = found


@kernel
def begin_search(work: Any, node: Any, depth: int, start: int, end: int) -> None:
    """Settle a tallied node's value, and list a task for each feature that it tries, if any."""
    node.feature, node.label, node.gain, work.task_count = -1, -1, -1.0, 0
    list_classes(work, node)
    if work.present_count == 1:
        node.label = longs_at(work.present, 0)[0]
        return
    if work.class_count == 0:
        node.mean = node.lowest
        if node.highest == node.lowest:
            return
        node.mean += node.total / node.weight / sum_scale(node)
    if depth >= work.max_depth:
        return
    node.left_seed, node.right_seed = mix(node.seed - 1), mix(node.seed - 2)

    deck, draws = ints_at(work.deck, 0), ints_at(work.draws, 0)
    varying, ranges = longs_at(work.varying, 0), words_at(node.ranges, 0)
    for word in range(work.columns):
        varying[word] = -1
    drawn = useful = tasks = 0
    while drawn < work.feature_count:
        if useful >= work.tried or (useful > 0 and drawn >= work.tried and not work.skip_constants):
            break
        pick = drawn + (shifted(mix(node.seed + drawn), 32) * (work.feature_count - drawn) >> 32)
        feature = deck[pick]
        deck[pick], draws[drawn] = deck[drawn], pick
        drawn += 1
        field = field_at(work.fields, feature)
        if node.ranges:
            low, high = whole(ranges[2 * feature]), whole(ranges[2 * feature + 1])
        elif field.mask > 1:
            low, high = code_range(work, whole(feature), 0, start, end)
        else:
            if varying[field.word] < 0:
                varying[field.word] = varying_bits(work, whole(field.word), start, end)
            low, high = 0, varying[field.word] >> field.shift & field.mask
        if low == high:
            continue
        useful += 1
        saw_missing = field.has_missing & (high == field.mask)
        for turn in range(1 + saw_missing):
            task = task_at(work.tasks, tasks)
            task.feature, task.order, task.saw_missing = feature, 2 * drawn + turn, saw_missing
            task.low, task.high = (0 if turn else low), high
            task.weight, task.bound = node.weight, math.inf
            tasks += 1
    work.task_count = tasks
    for draw in range(drawn):
        deck[draws[draw]] = draws[draw]


@kernel
def copy_range(source: Any, target: Any) -> None:
    target.feature, target.order, target.weight = source.feature, source.order, source.weight
    target.low, target.high, target.saw_missing = source.low, source.high, source.saw_missing
    target.bound = source.bound


@kernel
def choose_buckets(node: Any, task: Any, most: int, wanted: int) -> None:
    """Cut a task's range into about `wanted` buckets, with at most `most` cells for each class."""
    span = task.high - task.low
    wanted = larger(smaller(wanted, most - 2), FEWEST_BUCKETS)
    shift = larger(bit_length(span) - bit_length(wanted), 0)
    task.shift = shift + (span >> shift >= wanted)
    task.buckets = (span >> task.shift) + 3
    # Additions to one cell wait for each other, so crowded buckets are counted in several copies.
    crowded = node.rows >= 16 * task.buckets or (task.weight < node.weight and node.rows >= 256)
    task.copies = _COPIES if crowded and _COPIES * task.buckets <= smaller(most, 600) else 1
    task.pitch = task.copies * task.buckets


@kernel
def add_rows(work: Any, task: Any, start: int, count: int) -> None:
    """Add rows to the cells that `work.places` names."""
    cells, places = longs_at(task.cells, 0), words_at(work.places, 0)
    tags = words_at(work.words, (work.columns - 1) * work.stride + start)
    if work.class_count:
        for row in range(count):
            cells[places[row]] += whole(tags[row]) & WEIGHT_MASK
    else:
        amounts, weights = words_at(work.amounts, start), longs_at(task.cells, 2 * task.pitch)
        for row in range(count):
            place, weight = places[row], whole(tags[row]) & WEIGHT_MASK
            cells[place] += whole(amounts[row]) * weight
            weights[place] += weight | _ONE_ROW


@kernel
def count_buckets(work: Any, task: Any, start: int, end: int) -> None:
    field = field_at(work.fields, task.feature)
    column = words_at(work.words, field.word * work.stride)
    tags = words_at(work.words, (work.columns - 1) * work.stride)
    places = words_at(work.places, 0)
    shift, mask, turn = field.shift, field.mask, task.order & 1
    low, step, beyond, pitch = task.low, task.shift, task.buckets - 2, task.pitch
    copy = (counting(0) & task.copies - 1) * task.buckets
    while start < end:
        count = smaller(end - start, BATCH_ROWS)
        row = 0
        while row < count:
            codes = (load(column, start + row) >> shift) + turn & mask
            bucket = where(below(codes, low), 0, minimum(codes - low >> step, beyond) + 1)
            store(places, row, (load(tags, start + row) >> TAG_SHIFT) * pitch + bucket + copy)
            row += LANES
        add_rows(work, task, start, count)
        start += count


@kernel
def count_ranks(work: Any, task: Any, start: int, end: int) -> None:
    """Give each code of a small node its own bucket: the number of rows with a lower one."""
    field = field_at(work.fields, task.feature)
    column = words_at(work.words, field.word * work.stride + start)
    tags = words_at(work.words, (work.columns - 1) * work.stride + start)
    codes, places = words_at(work.codes, 0), words_at(work.places, 0)
    count = end - start
    row = 0
    while row < count:
        store(codes, row, (load(column, row) >> field.shift) + (task.order & 1) & field.mask)
        row += LANES
    row = 0
    while row < count:
        some, ranks = load(codes, row), splat(0)
        for other in range(count):
            ranks = ranks - below(codes[other], some)
        store(places, row, (load(tags, row) >> TAG_SHIFT) * task.pitch + ranks)
        row += LANES
    add_rows(work, task, start, count)


@kernel
def sweep(work: Any, node: Any, task: Any) -> int:
    """Try the boundary after each counted bucket. Returns the one that beats the best, or -1."""
    pitch, buckets, class_count = task.pitch, task.buckets, work.present_count
    cells, present = longs_at(task.cells, 0), longs_at(work.present, 0)
    sizes, squares = doubles_at(work.sizes, 0), doubles_at(work.squares, 0)
    totals, running = longs_at(node.totals, 0), longs_at(work.running, 0)
    if task.copies > 1:
        for index in range(class_count if work.class_count else 4):
            part = longs_at(task.cells, (present[index] if work.class_count else index) * pitch)
            for bucket in range(buckets):
                others = part[bucket + buckets] + part[bucket + 2 * buckets]
                part[bucket] += others + part[bucket + 3 * buckets]
        task.copies = 1

    first, second = (
        longs_at(task.cells, present[0] * pitch),
        longs_at(task.cells, present[1] * pitch),
    )
    weight, is_regression = float(node.weight), work.class_count == 0
    total = float(node.total if is_regression else totals[present[0]])
    for index in range(class_count):
        running[index] = 0
    best, winner, left_weight, left_total = -1.0, -1, 0, 0
    for bucket in range(buckets):
        if class_count > 2:
            for index in range(class_count):
                found = cells[present[index] * pitch + bucket]
                running[index] += found
                left_weight += found
            square = 0.0
            for index in range(class_count):
                excess = weight * running[index] - float(left_weight) * totals[present[index]]
                square += excess * excess
        else:
            if is_regression:
                left_total += first[bucket] - second[bucket]
                left_weight += cells[2 * pitch + bucket] + cells[3 * pitch + bucket] & _ONE_ROW - 1
            else:
                left_total += first[bucket]
                left_weight += first[bucket] + second[bucket]
            excess = weight * left_total - left_weight * total
            square = excess * excess
        size = float(left_weight)
        sizes[bucket], squares[bucket] = size, square
        # An empty side gives 0 / 0, which wins nothing.
        gain = square / (size * (weight - size))
        winner = bucket if gain > best else winner
        best = gain if gain > best else best

    if winner < 0 or best < node.gain:
        return -1
    left_weight = whole(sizes[winner])
    if best == node.gain and (
        task.order > node.order or (task.order == node.order and left_weight >= node.left_weight)
    ):
        return -1
    node.gain, node.feature, node.order = best, task.feature, task.order
    node.left_weight, node.saw_missing = left_weight, task.saw_missing
    node.cut = task.low + (winner << task.shift) - 1
    return winner


@kernel
def list_contenders(work: Any, node: Any, task: Any) -> None:
    """After `sweep`, add tasks for the buckets that may hide a better split.

    As rows cross to the left, E travels a path of known length between its values at the bucket's
    ends, at a limited pace. That caps |E| by three straight pieces, on each of which the gain is
    convex, so the corners bound it.
    """
    pitch, class_count = task.pitch, work.present_count
    cells, present = longs_at(task.cells, 0), longs_at(work.present, 0)
    sizes, squares = doubles_at(work.sizes, 0), doubles_at(work.squares, 0)
    totals, paces = longs_at(node.totals, 0), doubles_at(work.running, 0)
    weight, drift, pace = float(node.weight), 0.0, 0.0
    if work.class_count == 0:
        paces[0] = paces[1] = weight
        drift = math.fabs(node.total)
        above, under = node.highest - node.mean, node.mean - node.lowest
        share = (above if above > under else under) / (node.highest - node.lowest)
        pace = weight * (share * DEVIATION_STEPS + 1) + drift
    else:
        spread = 0.0
        for index in range(class_count):
            spread += float(totals[present[index]]) * totals[present[index]]
        for index in range(class_count):
            own = float(totals[present[index]])
            others = spread - own * own if class_count > 2 else 0.0
            paces[index] = square_root((weight - own) * (weight - own) + others)
            pace = paces[index] if paces[index] > pace else pace

    floor = node.gain * MARGIN
    widest = (task.buckets - 3) // SPANS
    opened, contender = -task.buckets, task
    after = square_root(squares[0])
    for bucket in range(1, task.buckets - 1):
        before, after = after, square_root(squares[bucket])
        start, end = sizes[bucket - 1], sizes[bucket]
        near, far = (start + 1) * (weight - start - 1), (end - 1) * (weight - end + 1)
        peak = (before + after + (end - start) * pace) / 2
        if (end - start < 2) | (peak * peak < floor * (near if near < far else far)):
            continue
        path, kinds = (end - start) * drift, 0
        for index in range(class_count):
            found = cells[present[index] * pitch + bucket]
            path += found * paces[index]
            kinds += found > 0
        if work.class_count == 0:
            kinds = cells[2 * pitch + bucket] + cells[3 * pitch + bucket] >> 32
        # Among rows of one class the gain is convex throughout, and one row has no inside.
        if kinds < 2:
            continue
        peak = (before + after + path) / 2
        rise, fall = start + (peak - before) / pace, end - (peak - after) / pace
        rise = rise if rise > start + 1 else start + 1
        fall = fall if fall < end - 1 else end - 1
        near, far = rise * (weight - rise), fall * (weight - fall)
        bound = peak * peak / (near if near < far else far)
        if bound < floor:
            continue
        if bucket > opened + widest:
            opened, contender = bucket, task_at(work.tasks, work.task_count)
            work.task_count += 1
            contender.feature, contender.order, contender.bound = task.feature, task.order, bound
            contender.saw_missing = task.saw_missing
            contender.low = task.low + (bucket - 1 << task.shift)
        contender.high = smaller(task.low + (bucket << task.shift) - 1, task.high)
        contender.weight = whole(end - sizes[opened - 1])
        contender.bound = bound if bound > contender.bound else contender.bound


@kernel
def end_search(work: Any, node: Any) -> None:
    """Put the gain on a scale that all nodes share: the fall in weighted impurity."""
    node.gain /= node.weight
    if work.class_count == 0:
        step = (node.highest - node.lowest) / DEVIATION_STEPS
        node.gain *= step * step
    elif work.present_count == 2:
        node.gain *= 2
