"""Turns values into the codes of stored rows, and walks stored rows through finished trees."""

from __future__ import annotations

from typing import Any

from flashforest.training.kernels.native import (
    doubles_at,
    field_at,
    ints_at,
    kernel,
    smaller,
    whole,
    words_at,
    work_at,
)
from flashforest.training.kernels.passes import draw_bag
from flashforest.training.kernels.structs import BATCH_ROWS, MISSING_KEY

#: The cursor of a row that is in the tree's bag, or has had its vote.
_DONE = (1 << 31) - 1


@kernel
def pack(field: Any, dictionary: int, keys: int, count: int, rows: int, width: int) -> int:
    """Put one column's codes into stored rows. Returns how many keys the dictionary lacks."""
    known, target = words_at(dictionary, field.first), words_at(rows, field.word)
    plain, size, shift, mask = field.plain_bits, whole(field.size), field.shift, whole(field.mask)
    column, unknown = words_at(keys, 0), 0
    for row in range(count):
        key = whole(column[row])
        if key == MISSING_KEY:
            code = mask
            unknown += field.has_missing == 0
        else:
            rank, rest = 0, size
            while rest > 1:
                half = rest >> 1
                rank += half & (whole(known[rank + half]) - (key >> plain) - 1 >> 63)
                rest -= half
            unknown += size == 0 or known[rank] != key >> plain
            code = rank << plain | key & (1 << plain) - 1
        target[row * width] |= code << shift
    return unknown


@kernel
def key_of(field: Any, dictionary: int, code: int) -> int:
    """The key of a code that is not the missing one."""
    rank, plain = code >> field.plain_bits, code & (1 << field.plain_bits) - 1
    return whole(words_at(dictionary, field.first)[rank]) << field.plain_bits | plain  # type: ignore[no-any-return]


def pass_over_bag(address: int, seed: int, rows: int, count: int, cursors: int) -> int:
    """Keep the rows that a tree has seen out of its vote."""
    work = work_at(address, 0)
    items = words_at(work.items, 0)
    for start in range(0, count, BATCH_ROWS):
        some = smaller(count - start, BATCH_ROWS)
        at = ints_at(cursors, start)
        for drawn in range(draw_bag(work, seed, rows + 4 * start * work.row_words, some)):
            at[items[drawn]] = _DONE
    return 0


def walk(
    address: int,
    rows: int,
    count: int,
    cursors: int,
    votes: int,
    splits: int,
    first_split: int,
    split_end: int,
    leaves: int,
    first_leaf: int,
    leaf_end: int,
) -> int:
    """Move rows through a run of a tree's splits, and count the votes of that run's leaves.

    A split is five words: the feature, the threshold's key, whether NaN goes left, the children.
    `votes` has a score for each class or the one target, and then the number of votes.
    """
    work = work_at(address, 0)
    width, scores = work.row_words, work.class_count + (work.class_count == 0)
    moving = ints_at(work.items, 0)
    for start in range(0, count, BATCH_ROWS):
        some, at = smaller(count - start, BATCH_ROWS), ints_at(cursors, start)
        words, active = words_at(rows, start * width), 0
        for row in range(some):
            moving[active] = row
            active += (at[row] >= 0) & (at[row] < split_end)
        # All rows take one step at a time, so that their loads overlap.
        while active:
            still = 0
            for index in range(active):
                row = moving[index]
                split = ints_at(splits, 5 * (at[row] - first_split))
                field = field_at(work.fields, split[0])
                code = whole(words[row * width + field.word]) >> field.shift & field.mask
                if field.has_missing and code == field.mask:
                    side = 1 - split[2]
                else:
                    side = key_of(field, work.dictionary, code) > split[1] & MISSING_KEY
                child = split[3 + side]
                at[row], moving[still] = child, row
                still += (child >= 0) & (child < split_end)
            active = still
        for row in range(some):
            leaf = ~at[row]
            if 0 <= leaf < leaf_end:
                at[row] = _DONE
                tally = doubles_at(votes, (start + row) * (scores + 1))
                tally[scores] += 1
                if leaf < work.class_count:
                    tally[leaf] += 1
                else:
                    values = doubles_at(leaves, (leaf - first_leaf) * scores)
                    for score in range(scores):
                        tally[score] += values[score]
    return 0
