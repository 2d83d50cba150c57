"""The records that Python and the kernels share. Fields of type ADDRESS point into arrays.

Rows in memory are stored by column, each `stride` words long: the words that hold the features'
codes, then two for a regression target, and last a tag, `label << TAG_SHIFT | weight in the bag`.

A missing value has the highest code, so it goes right. To try it on the left, codes are *turned*:
1 is added within the field's mask, which takes that code round to 0.
"""

from __future__ import annotations

from typing import Any

import numpy as np

ADDRESS = "i8"
TAG_SHIFT = 18
WEIGHT_MASK = (1 << TAG_SHIFT) - 1
#: A stored row's own weight has this many bits after the point.
WEIGHT_POINT = 32 - TAG_SHIFT
#: The most times that the bootstrap draws one row.
MOST_DRAWS = 11
#: Words that vector loads may read, and vector stores write, beyond the end of any array.
PADDING = 64
#: Nodes of at most this many rows are ranked outright.
RANKED_ROWS = 128
#: Rows whose histogram cells are worked out at once.
BATCH_ROWS = 256
FEWEST_BUCKETS = 16
#: A sweep leaves at most this many ranges to look at more closely.
SPANS = 8
#: Deep enough for any tree, because the lighter child is always grown first.
STACK_DEPTH = 64

#: A range is dropped only if its bound is below this share of the best gain, whatever the rounding.
MARGIN = 1 - 1e-6
MISSING_KEY = 0xFFFFFFFF

#: What a pass does for a node. It counts the node's tasks as well, if it has any.
SURVEY, SUM, COUNT, LOAD = range(4)
#: The states of a route. A small node's rows fit in memory, and no tree has a dropped one.
UNSEEN, SEARCHED, LARGE, SMALL, SPLIT, LEAF, DROPPED = range(7)


def _struct(**fields: str) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


#: Where a column's code lies in a row. A missing value has the code `mask`.
FIELD = _struct(
    word="i4",
    shift="i4",
    mask="u4",
    has_missing="i4",
    plain_bits="i4",  # the low bits of a key, which the code keeps as they are
    first="i4",  # its part of the dictionary, which ranks the other bits
    size="i4",
)

#: What is known of a node. Kernels hand these back as the tree.
NODE = _struct(
    seed="i8",
    left_seed="i8",
    right_seed="i8",
    slot="i8",  # twice the parent's number among the splits, plus 1 on the right; -1 for a root
    rows="i8",
    weight="i8",
    totals=ADDRESS,  # the weight of each class
    ranges=ADDRESS,  # each feature's lowest and highest code, if they were surveyed
    lowest="f8",  # of a regression target
    highest="f8",
    mean="f8",
    total="i8",  # of the targets in fixed point, and later of their deviations from the mean
    gain="f8",
    left_weight="i8",
    label="i4",  # the only class present, or -1
    feature="i4",  # -1 at a leaf
    order="i4",  # twice the feature's place in the draw, plus 1 if missing values go left
    cut="u4",  # the highest code that may go left, after a turn if `order` is odd
    low="u4",  # the highest turned code that goes left
    high="u4",  # the lowest that goes right
    saw_missing="i4",
    edge="u4",  # the parent's `low` or `high`, as a survey of this child finds it
)

#: A range of one feature's codes in which the best split may lie.
TASK = _struct(
    feature="i4",
    order="i4",
    saw_missing="i8",
    low="i8",
    high="i8",
    weight="i8",
    bound="f8",  # on the gain of any split in the range
    shift="i8",  # each bucket spans 1 << shift codes
    buckets="i8",  # with one more at each end, for the rows outside the range
    copies="i8",
    pitch="i8",  # cells for each class
    cells=ADDRESS,
    columns=ADDRESS,  # where a pass loads the rows in the range, if it has `room` for them
    room="u4",
    loaded="u4",
)

#: A range of rows that waits to become a node, or, with `middle` and `gain`, to become two.
PENDING = _struct(
    start="i8",
    middle="i8",
    end="i8",
    depth="i8",
    seed="i8",
    slot="i8",
    gain="f8",
)

#: What stays in memory of a node at the top of a tree: enough to send rows to it and on from it.
ROUTE = _struct(
    parent="i4",  # -1 for a root
    left="i4",  # the right child is the next route
    tree="i4",
    rows="u4",  # a guess, until the node is surveyed
    rank="f4",  # the least gain on the way to its children, which orders the best splits
    cut="u4",
    feature="u2",
    turn="u1",
    state="u1",
    need="i4",  # its place among the needs of the pass
    start="i4",  # its part of the chunk's `items`, which a split divides at `middle`
    middle="i4",
    end="i4",
)

#: What one node wants of a pass.
NEED = _struct(
    kind="i8",
    node=ADDRESS,
    place=ADDRESS,  # an array of TASK, or the columns to load
    count="i8",  # tasks, or rows loaded so far
    marks=ADDRESS,  # a bit for each block, which a survey sets; or 0
)

#: One pass over a stored table.
PASS = _struct(
    routes=ADDRESS,
    order=ADDRESS,  # the routes to follow, tree by tree, with parents first
    order_count="i8",
    root="i8",  # the route whose rows the table holds, or -1 if it holds every row
    seeds=ADDRESS,  # of the trees
    needs=ADDRESS,  # or 0, only to sort the `items` by route
    stride="i8",  # of the columns to load
)

#: A run of a tree's nodes, as it is stored.
PIECE = _struct(
    fields=ADDRESS,
    dictionary=ADDRESS,
    class_count="i8",
    first_split="i8",
    first_leaf="i8",
    columns=ADDRESS,
    leaves=ADDRESS,
    earlier=ADDRESS,  # the slot and the reference of each node whose parent is not in the piece
    split_count="i8",
    leaf_count="i8",
    earlier_count="i8",
)

#: One job's settings and scratch arrays.
WORK = _struct(
    feature_count="i8",
    class_count="i8",  # 0 for regression
    tried="i8",
    skip_constants="i8",
    bootstrap="i8",
    max_depth="i8",
    row_count="i8",
    row_words="i8",
    heaviest_row="i8",  # its number, or -1 where rows have no weights of their own
    block_shift="i8",
    fields=ADDRESS,
    dictionary=ADDRESS,
    words=ADDRESS,
    stride="i8",
    columns="i8",
    amounts=ADDRESS,
    most_buckets="i8",
    loads_ranges="i8",
    cells=ADDRESS,
    sizes=ADDRESS,
    squares=ADDRESS,
    codes=ADDRESS,
    places=ADDRESS,
    present=ADDRESS,  # the classes in the node
    present_count="i8",
    running=ADDRESS,
    deck=ADDRESS,
    draws=ADDRESS,
    varying=ADDRESS,
    tasks=ADDRESS,
    task_count="i8",
    stack=ADDRESS,
    stack_count="i8",
    heap=ADDRESS,  # 0 unless the best splits are made first
    heap_count="i8",
    splits_left="i8",
    split_count="i8",
    nodes=ADDRESS,
    totals=ADDRESS,
    items=ADDRESS,  # places of rows in a chunk
    weights=ADDRESS,  # in the bag, by place
)
