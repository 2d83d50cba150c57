"""Grows a subtree from rows in memory: depth first, or the best splits first."""

from __future__ import annotations

import math
from typing import Any

from flashforest.training.kernels.native import (
    LANES,
    kernel,
    larger,
    longs_at,
    node_at,
    pending_at,
    smaller,
    square_root,
    store,
    task_at,
    whole,
    words_at,
)
from flashforest.training.kernels.rows import partition, sum_targets, tally, weigh_deviations
from flashforest.training.kernels.search import (
    begin_search,
    choose_buckets,
    copy_range,
    count_buckets,
    count_ranks,
    end_search,
    list_contenders,
    mix,
    sweep,
)
from flashforest.training.kernels.structs import MARGIN, RANKED_ROWS, TAG_SHIFT


@kernel
def grow(work: Any, most: int) -> int:
    """Turn up to `most` pending ranges into nodes, and return how many. Call again for the rest."""
    made = 0
    while made < most:
        if work.stack_count == 0:
            if work.heap_count == 0 or work.splits_left == 0:
                break
            work.splits_left -= 1
            best = pending_at(work.heap, 0)
            _push_children(work, best, True)
            _pop_heap(work)
        work.stack_count -= 1
        pending = pending_at(work.stack, work.stack_count)
        start, end = pending.start, pending.end
        node = node_at(work.nodes, made)
        node.seed, node.slot, node.ranges = pending.seed, pending.slot, 0
        node.totals = work.totals + 8 * made * work.class_count
        node.rows, node.weight, node.total = 0, 0, 0
        node.lowest, node.highest = math.inf, -math.inf
        totals = longs_at(node.totals, 0)
        for label in range(work.class_count):
            totals[label] = 0
        made += 1

        tally(work, node, start, end)
        if node.highest > node.lowest:
            sum_targets(work, node, start, end)
        begin_search(work, node, pending.depth, start, end)
        if work.task_count == 0:
            continue
        if work.class_count == 0:
            node.total = weigh_deviations(work, node, start, end)
        _run_tasks(work, node, start, end)
        end_search(work, node)

        pending.middle, pending.gain = partition(work, node, start, end), node.gain
        if work.heap:
            _push_heap(work, pending)
        else:
            _push_children(work, pending, 2 * node.left_weight <= node.weight)
    return made


@kernel
def _run_tasks(work: Any, node: Any, start: int, end: int) -> None:
    """Sweep every feature once, and then only the ranges that can still win."""
    rows, first_count, begun = end - start, work.task_count, 0
    usual = whole(4 * square_root(rows))
    present = longs_at(work.present, 0)
    while begun < first_count or work.task_count > first_count:
        if begun < first_count:
            task = task_at(work.tasks, begun)
            begun += 1
        else:
            work.task_count -= 1
            last, task = task_at(work.tasks, work.task_count), task_at(work.tasks, 0)
            if last.bound < node.gain * MARGIN:
                continue
            copy_range(last, task)
        span = task.high - task.low
        by_rank = rows <= smaller(RANKED_ROWS, work.most_buckets) and span >= rows
        if by_rank:
            task.shift, task.copies, task.buckets, task.pitch = 0, 1, rows, rows
        else:
            wanted = smaller(usual, larger(2 * task.weight, 32))
            exact = span < 2 * wanted + rows // 4 or rows <= RANKED_ROWS
            choose_buckets(node, task, work.most_buckets, span + 1 if exact else wanted)
        task.cells = work.cells
        for index in range(work.present_count if work.class_count else 4):
            label = present[index] if work.class_count else index
            cells = words_at(task.cells, 2 * label * task.pitch)
            place = 0
            while place < 2 * task.pitch:
                store(cells, place, 0)
                place += LANES

        if by_rank:
            count_ranks(work, task, start, end)
        else:
            count_buckets(work, task, start, end)
        winner = sweep(work, node, task)
        if task.shift:
            list_contenders(work, node, task)
        elif by_rank and winner >= 0:
            codes, places = words_at(work.codes, 0), words_at(work.places, 0)
            tags = words_at(work.words, (work.columns - 1) * work.stride + start)
            row = 0
            while whole(places[row]) != (whole(tags[row]) >> TAG_SHIFT) * rows + winner:
                row += 1
            node.cut = codes[row]


@kernel
def _push_children(work: Any, parent: Any, left_first: bool) -> None:
    start, middle, end = parent.start, parent.middle, parent.end
    depth, seed = parent.depth + 1, parent.seed
    for side in range(2):
        child = pending_at(work.stack, work.stack_count + (side ^ left_first))
        child.start, child.end = (middle if side else start), (end if side else middle)
        child.depth, child.seed = depth, mix(seed - 1 - side)
        child.slot = 2 * work.split_count + side
    work.stack_count += 2
    work.split_count += 1


@kernel
def _precedes(one: Any, other: Any) -> bool:
    return one.gain > other.gain or (one.gain == other.gain and one.seed < other.seed)  # type: ignore[no-any-return]


@kernel
def _copy(source: Any, target: Any) -> None:
    target.start, target.middle, target.end = source.start, source.middle, source.end
    target.depth, target.seed, target.gain = source.depth, source.seed, source.gain


@kernel
def _push_heap(work: Any, entry: Any) -> None:
    place = work.heap_count
    work.heap_count += 1
    while place and _precedes(entry, pending_at(work.heap, place - 1 >> 1)):
        _copy(pending_at(work.heap, place - 1 >> 1), pending_at(work.heap, place))
        place = place - 1 >> 1
    _copy(entry, pending_at(work.heap, place))


@kernel
def _pop_heap(work: Any) -> None:
    work.heap_count -= 1
    entry, place = pending_at(work.heap, work.heap_count), 0
    while 2 * place + 1 < work.heap_count:
        child = 2 * place + 1
        if child + 1 < work.heap_count:
            child += _precedes(pending_at(work.heap, child + 1), pending_at(work.heap, child))
        if not _precedes(pending_at(work.heap, child), entry):
            break
        _copy(pending_at(work.heap, child), pending_at(work.heap, place))
        place = child
    _copy(entry, pending_at(work.heap, place))
