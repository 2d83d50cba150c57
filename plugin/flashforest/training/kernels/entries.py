"""The kernels that Python calls. Every argument is a whole number, and most are addresses."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from flashforest.training.kernels import coding, growth, passes, search
from flashforest.training.kernels.native import (
    field_at,
    node_at,
    smaller,
    task_at,
    words_at,
    work_at,
)
from flashforest.training.kernels.structs import BATCH_ROWS


def grow(work: int, most: int) -> int:
    return growth.grow(work_at(work, 0), most)


def serve(work: int, steps: int, step_count: int, chunk: int, count: int, blocks: int) -> None:
    passes.serve(work_at(work, 0), steps, step_count, chunk, count, blocks)


def bag_size(address: int, seed: int) -> int:
    work, drawn = work_at(address, 0), 0
    for start in range(0, work.row_count, BATCH_ROWS):
        items = words_at(work.items, 0)
        for row in range(BATCH_ROWS):
            items[row] = start + row
        drawn += passes.draw_bag(work, seed, smaller(work.row_count - start, BATCH_ROWS))
    return drawn


def begin_search(work: int, node: int, depth: int) -> None:
    search.begin_search(work_at(work, 0), node_at(node, 0), depth, 0, 0)


def choose_buckets(node: int, tasks: int, count: int, most: int) -> None:
    for task in range(count):
        search.choose_buckets(node_at(node, 0), task_at(tasks, task), most, most)


def sweep(work: int, node: int, task: int) -> None:
    """Try a counted task's buckets, and leave in `work.tasks` the ranges that may yet win."""
    work_at(work, 0).task_count = 0
    search.list_classes(work_at(work, 0), node_at(node, 0))
    search.sweep(work_at(work, 0), node_at(node, 0), task_at(task, 0))
    if task_at(task, 0).shift:
        search.list_contenders(work_at(work, 0), node_at(node, 0), task_at(task, 0))


def end_search(work: int, node: int) -> None:
    search.list_classes(work_at(work, 0), node_at(node, 0))
    search.end_search(work_at(work, 0), node_at(node, 0))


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
    choose_buckets,
    sweep,
    end_search,
    pack,
    coding.place_left_out,
    coding.walk,
)
