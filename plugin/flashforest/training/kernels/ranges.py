"""Loads the rows in a task's range, where they are few, and ends its search in memory.

Such a task is counted too, in a single bucket, for the totals below its range.
"""

from __future__ import annotations

from typing import Any

from flashforest.training.kernels.native import (
    LANES,
    below,
    counting,
    field_at,
    kernel,
    load,
    longs_at,
    mask_bits,
    smaller,
    task_at,
    trailing_zeros,
    whole,
    words_at,
)
from flashforest.training.kernels.search import (
    choose_buckets,
    copy_range,
    count_buckets,
    list_contenders,
    sweep,
)
from flashforest.training.kernels.structs import MARGIN

#: A load spares a node at least one pass, so it may take several shares of the room.
_SHARES = 4


@kernel
def allot(work: Any, node: Any, task: Any, share: int, place: int) -> int:
    """Give a task about `share` buckets, or room for its rows, from `place`. Returns their end."""
    most = smaller(share, work.most_buckets)
    choose_buckets(node, task, most, most)
    bucket_bytes = 8 * (work.class_count if work.class_count else 4)
    rows = smaller(task.weight, node.rows) * work.loads_ranges
    size = (rows + 1 >> 1) * (16 if work.class_count else 24)
    task.room, task.loaded = 0, 0
    if task.shift and 0 < size <= _SHARES * share * bucket_bytes:
        task.shift, task.buckets, task.copies, task.pitch = 0, 3, 4, 12
        task.room, task.columns = rows, place
        place += size
    task.cells = place
    return place + task.pitch * bucket_bytes  # type: ignore[no-any-return]


@kernel
def load_range(work: Any, task: Any, count: int) -> None:
    """Keep the word, the tag and any amount of each of the work's rows that is in the range."""
    field = field_at(work.fields, task.feature)
    column = words_at(work.words, field.word * work.stride)
    tags = words_at(work.words, (work.columns - 1) * work.stride)
    amounts, kept = words_at(work.amounts, 0), words_at(task.columns, 0)
    shift, mask, turn = field.shift, field.mask, task.order & 1
    for start in range(0, count, LANES):
        codes = (load(column, start) >> shift) + turn & mask
        outside = below(task.high - task.low, codes - task.low)
        bits = mask_bits(below(counting(start), count)) & ~mask_bits(outside)
        while bits:
            row, bits = start + trailing_zeros(bits), bits & bits - 1
            kept[task.loaded], kept[task.room + task.loaded] = column[row], tags[row]
            if work.class_count == 0:
                kept[2 * task.room + task.loaded] = amounts[row]
            task.loaded += 1


@kernel
def search_range(work: Any, node: Any, loaded: Any) -> None:
    """Search a swept task's loaded rows to the end. It leaves the work facing those rows.

    Rows above the range are not counted. That misplaces only the cut at the range's end, which an
    earlier sweep has tried, and a tie goes to the earlier.
    """
    word = whole(field_at(work.fields, loaded.feature).word)
    work.stride, work.columns = loaded.room, word + 2
    work.words = loaded.columns - 4 * word * loaded.room
    work.amounts = loaded.columns + 8 * loaded.room
    task, cells = task_at(work.tasks, 0), longs_at(work.cells, 0)
    channels = work.class_count if work.class_count else 4
    copy_range(loaded, task_at(work.tasks, 1))
    work.task_count = 2
    while work.task_count > 1:
        work.task_count -= 1
        copy_range(task_at(work.tasks, work.task_count), task)
        if task.bound < node.gain * MARGIN:
            continue
        choose_buckets(node, task, work.most_buckets, smaller(task.weight, loaded.loaded))
        task.cells = work.cells
        for cell in range(channels * task.pitch):
            cells[cell] = 0
        for channel in range(channels):
            cells[channel * task.pitch] = longs_at(loaded.cells, channel * loaded.pitch)[0]
        count_buckets(work, task, 0, loaded.loaded)
        sweep(work, node, task)
        if task.shift:
            list_contenders(work, node, task)
