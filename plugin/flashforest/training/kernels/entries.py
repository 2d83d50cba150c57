"""The kernels that Python calls. Each takes and returns whole numbers, most of them addresses."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from flashforest.training.kernels import coding, growth, passes, pieces, ranges, search
from flashforest.training.kernels.native import (
    field_at,
    node_at,
    pass_at,
    smaller,
    task_at,
    words_at,
    work_at,
)
from flashforest.training.kernels.structs import BATCH_ROWS


def grow(work: int, most: int) -> int:
    return growth.grow(work_at(work, 0), most)


def serve(work: int, scan: int, chunk: int, count: int, blocks: int) -> int:
    passes.serve(work_at(work, 0), pass_at(scan, 0), chunk, count, blocks)
    return 0


def bag_size(address: int, seed: int) -> int:
    """The rows that a tree draws. Where rows have weights, it is a bound: all of them."""
    work, drawn = work_at(address, 0), 0
    if work.heaviest_row >= 0:
        return work.row_count  # type: ignore[no-any-return]
    weights = words_at(work.weights, 0)
    for start in range(0, work.row_count, BATCH_ROWS):
        count = smaller(work.row_count - start, BATCH_ROWS)
        for row in range(count):
            weights[row] = start + row
        passes.draw(work, seed, count)
        for row in range(count):
            drawn += weights[row] > 0
    return drawn


def begin_search(work: int, node: int, depth: int) -> int:
    """List a surveyed node's tasks in `work.tasks`, and return how many."""
    search.begin_search(work_at(work, 0), node_at(node, 0), depth, 0, 0)
    return work_at(work, 0).task_count  # type: ignore[no-any-return]


def allot(work: int, node: int, tasks: int, count: int, share: int, place: int) -> int:
    for task in range(count):
        place = ranges.allot(work_at(work, 0), node_at(node, 0), task_at(tasks, task), share, place)
    return place


def sweep(work: int, node: int, task: int) -> int:
    """Try a counted task's buckets. Returns how many ranges in `work.tasks` may yet win."""
    work_at(work, 0).task_count = 0
    search.list_classes(work_at(work, 0), node_at(node, 0))
    search.sweep(work_at(work, 0), node_at(node, 0), task_at(task, 0))
    if task_at(task, 0).shift:
        search.list_contenders(work_at(work, 0), node_at(node, 0), task_at(task, 0))
    return work_at(work, 0).task_count  # type: ignore[no-any-return]


def search_range(work: int, node: int, task: int) -> int:
    ranges.search_range(work_at(work, 0), node_at(node, 0), task_at(task, 0))
    return 0


def end_search(work: int, node: int) -> int:
    search.list_classes(work_at(work, 0), node_at(node, 0))
    search.end_search(work_at(work, 0), node_at(node, 0))
    return 0


def pack(
    fields: int,
    field_count: int,
    dictionary: int,
    keys: int,
    pitch: int,
    count: int,
    rows: int,
    width: int,
) -> int:
    unknown = 0
    for index in range(field_count):
        column = keys + index * pitch
        unknown += coding.pack(field_at(fields, index), dictionary, column, count, rows, width)
    return unknown


ENTRIES: tuple[Callable[..., Any], ...] = (
    grow,
    serve,
    bag_size,
    begin_search,
    allot,
    sweep,
    search_range,
    end_search,
    pack,
    coding.pass_over_bag,
    coding.walk,
    pieces.write_piece,
)
