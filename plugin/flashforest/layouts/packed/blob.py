"""A packed model as a blob of version 2, after the start that all versions share. Enter at `body`.

It has the choices of the model that is built in, widened to those that `firmware.py` can walk.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum, IntFlag
from itertools import accumulate

import numpy as np

from flashforest.boards import find_board
from flashforest.errors import FlashforestError
from flashforest.forest import Link
from flashforest.layouts.contract import Request
from flashforest.layouts.packed import plan
from flashforest.layouts.packed.compact import Compact, compacted
from flashforest.layouts.packed.firmware import COMPACT, STEP_BYTES, Firmware, Walk, firmware_for
from flashforest.layouts.packed.fronts import Fronts, entries_of, front_nodes
from flashforest.layouts.packed.leaves import Leaves, RowLeaves, SparseLeaves, sparse_leaves
from flashforest.layouts.packed.nodes import Operand, node_format
from flashforest.layouts.packed.stream import Stream, stream
from flashforest.layouts.packed.trees import Form, Trees
from flashforest.rewrites.fixed_point import Integers
from flashforest.rewrites.fronts.prune import Region

_HEADER, _TOTAL = struct.Struct("<10BH5I3q11I"), struct.Struct("<qIHh")
_LINKS = (Link.IDENTITY, Link.LOGISTIC, Link.SOFTMAX, Link.EXP, Link.ISOLATION)
# These, and the two classes below, are as in flashforest_packed.h and its checks.
_LIST, _REGION_LEAF, _MOST_SKIPPED = 2**31, 2**23, 1024
_MARKED_BYTES, _NO_MARK, _PADDING = 32, 0xFF, 3


class Kind(IntEnum):
    VOTE, SPARSE, ROW, SCALAR, WIDE = range(5)


class Flags(IntFlag):
    NAN_IS_LOW, HALVES, VOTES, STOPS, KNOWN_VOTES = 1, 2, 4, 8, 16


@dataclass
class _Sections:
    """The trees, and the header's fields that describe them."""

    nodes: int
    operand_count: int
    records: bytes
    flags: Flags = field(default_factory=lambda: Flags(0))
    roots: Iterable[int] = ()
    fronts: Iterable[int] = ()
    nan_features: Iterable[int] = ()
    lists: Iterable[int] = ()
    thresholds: bytes = b""
    marks: bytes = b""


def body(request: Request, appendix: bytes) -> bytes:
    # Fronts get what the kernel leaves of an allowance, and this core's is about the smallest.
    draft = plan(replace(request, board=find_board("cortex-m4"), updatable=False)).draft
    firmware = firmware_for(request)
    trees, sums = draft.trees, draft.trees.sums
    if sums.count > firmware.most_totals:
        raise FlashforestError(
            f"its leaves span so many magnitudes that they take {sums.count} totals, and updatable "
            f"firmware has {firmware.most_totals}; set a tolerance"
        )
    owners = np.zeros(len(trees.graph.roots), np.int64)
    leaves: Leaves
    if isinstance(trees, Compact):
        # Firmware has a quick loop for rows of this width, and below for rows of one word.
        leaves = trees.leaves.unshifted(least_bits=16 * (sums.count == 1))
        kind, own = Kind.ROW, _compact(trees, firmware)
    else:
        assert isinstance(trees, Trees)
        kind, leaves, owners = _leaves(trees)
        several = draft.fronts and len(draft.fronts.regions) > 1
        fronts = None if several and owners.any() else draft.fronts
        records = {
            leaf: _big_endian(own, leaves.head_bytes) for leaf, own in leaves.records.items()
        }
        own = _records(
            replace(trees, leaves=replace(leaves, records=records)), fronts, owners, firmware
        )
    return _joined(trees, kind, leaves, owners, own, appendix)


def _leaves(trees: Trees) -> tuple[Kind, Leaves, Integers]:
    """Their kind, their records, and the total that each tree adds to where it has just one."""
    leaves, sums, graph = trees.leaves, trees.sums, trees.graph
    owners = np.zeros(len(graph.roots), np.int64)
    if isinstance(leaves, RowLeaves):
        return Kind.ROW, leaves.unshifted(least_bits=32 * (sums.count == 1)), owners
    assert isinstance(leaves, SparseLeaves)
    narrow = leaves.bits <= 32 and max(leaves.head_bytes, leaves.item_bytes) <= 4
    if leaves.implied and narrow:
        return Kind.VOTE, leaves.with_vote_heads(), owners
    if not leaves.implied and not leaves.follow_bits:
        single = np.flatnonzero(graph.roots < 0)
        tree = np.concatenate([graph.tree[graph.leaf_edges[0] // 2], single])
        values = sums.leaves[np.concatenate([graph.leaf_edges[1], ~graph.roots[single]])]
        adding, total = np.nonzero(values)
        owners[tree[adding]] = total
        one = replace(sums, leaves=sums.leaves.sum(axis=1, keepdims=True), start=sums.start[:1])
        scalars = sparse_leaves(graph, one)
        if (owners[tree[adding]] == total).all() and scalars.head_bytes <= 4:
            return Kind.SCALAR, replace(scalars, sums=sums), owners
    return Kind.SPARSE if narrow else Kind.WIDE, leaves, 0 * owners


def _big_endian(record: bytes, head_bytes: int) -> bytes:
    """The same leaf with a head that one load and a shift can read, whatever its width."""
    return record[:1] + record[1:head_bytes][::-1] + record[head_bytes:]


def _compact(trees: Compact, firmware: Firmware) -> _Sections:
    widened = compacted(trees.job, trees.graph, trees.leaves, firmware.feature_bytes, (2,))
    assert widened
    tests = b"".join(group.data for group in widened.groups)
    records = b"".join(widened.trees) + bytes(2)
    return _Sections(COMPACT, widened.test_count, records, thresholds=tests)


def _records(
    trees: Trees, fronts: Fronts | None, owners: Integers, firmware: Firmware
) -> _Sections:
    codes = {walk.code for walk in firmware.walks}
    if trees.nodes.ram_bytes > firmware.operand_bytes or Walk(trees.nodes, 2).code not in codes:
        trees = replace(trees, nodes=node_format(trees.graph, trees.nodes.input, Operand.FEATURE))
    if fronts and fronts.folds and len(owners) > _MOST_SKIPPED:
        fronts = None
    regions = fronts.regions if fronts else ()
    # The trees of each front, or else those of each total, lie together.
    groups = [root.zone.trees for root in regions] or [np.arange(len(owners))]
    order = np.concatenate([own[np.argsort(owners[own], kind="stable")] for own in groups]).tolist()
    for step_bytes in STEP_BYTES:
        own = trees.laid_out(trees.graph.roots[order].tolist(), step_bytes)
        first, lists = _fronts(trees, own, order, fronts, step_bytes)
        streams = [own, first] if first else [own]
        if all(each.step_bytes == step_bytes for each in streams):
            break
    else:
        raise FlashforestError("a blob holds trees of up to 64 KiB each; train smaller trees")

    records, roots, starts = b"", list[int](), list[int]()
    for each in streams:
        roots += [len(records) + root - 1 for root in each.roots]
        starts += [len(records) + start - 1 for start in each.starts]
        records += each.data[1:]
    marks = bytearray([_NO_MARK]) * (len(records) // _MARKED_BYTES + 1)
    for start in sorted(starts, reverse=True):
        marks[start // _MARKED_BYTES] = start % _MARKED_BYTES
    nodes = trees.nodes
    flags = Flags.NAN_IS_LOW * nodes.nan_varies | Flags.HALVES * nodes.halved
    return _Sections(
        Walk(nodes, step_bytes).code, nodes.selectors * nodes.prepared, records + bytes(_PADDING),
        Flags(flags | Flags.KNOWN_VOTES * bool(fronts and fronts.folds)), [*roots, len(records)],
        accumulate(len(root.zone.trees) for root in regions), fronts.nan_features if fronts else (),
        lists, np.array(nodes.table, nodes.word.dtype.newbyteorder("<")).tobytes(), bytes(marks),
    )  # fmt: skip


def _fronts(
    trees: Trees, own: Stream, order: list[int], fronts: Fronts | None, step_bytes: int
) -> tuple[Stream | None, list[int]]:
    """Their records, and the words of their lists."""
    if not fronts:
        return None, []
    places = dict(zip(order, own.places, strict=True))
    words: list[int] = []
    lists: dict[tuple[int, ...], int] = {}

    def leaf(number: int, region: Region) -> int:
        votes, entries = entries_of(trees, region, places, fronts.folds)
        listed = (_LIST | number, len(entries), *votes, *sorted(entry - 1 for entry in entries))
        if lists.setdefault(listed, len(words)) == len(words):
            words.extend(listed)
        return fronts.answers + lists[listed]

    roots, nodes = front_nodes(trees, fronts.regions, leaf)
    records = stream(
        roots, nodes, lambda region: (_REGION_LEAF | region).to_bytes(3, "big"), trees.nodes.always,
        step_bytes,
    )  # fmt: skip
    return records, words


def _joined(
    trees: Form, kind: Kind, leaves: Leaves, owners: Integers, own: _Sections, appendix: bytes
) -> bytes:
    sums, sparse = trees.sums, leaves if isinstance(leaves, SparseLeaves) else None
    counts = np.bincount(owners, minlength=sums.count).tolist()
    starts, table, unit = sums.start.tolist(), leaves.table, sums.unit
    # A scalar or a row is added as it is stored, so the totals start with what that leaves out.
    if sparse and kind is Kind.SCALAR:
        starts = [start + sparse.lowest * n for start, n in zip(starts, counts, strict=True)]
        unit -= sparse.lowest * bool(unit)
    elif not sparse:
        starts = [s - excess * len(owners) for s, excess in zip(starts, leaves.excess, strict=True)]
    stops = trees.stops and leaves.bits <= 32 and kind is not Kind.WIDE
    flags = own.flags | Flags.VOTES * bool(sums.unit) | Flags.STOPS * stops
    sections = [
        b"".join(map(_TOTAL.pack, starts, counts, sums.score, sums.exponent)),
        np.array(sums.multipliers, "<i8").tobytes(),
        *(_words(each) for each in (own.roots, own.fronts, own.nan_features, own.lists)),
        _words(table, leaves.word_bytes or 4), own.thresholds, own.records, own.marks, appendix,
    ]  # fmt: skip
    sections = [section + bytes(-len(section) % 4) for section in sections]
    widths = (sparse.item_bytes, sparse.index_bytes, sparse.follow_bits) if sparse else (0, 0, 0)
    shift = sums.unit.bit_length() - 1 if stops and sums.count == 1 else leaves.shift
    header = _HEADER.pack(
        own.nodes, kind, _LINKS.index(trees.job.forest.link), flags, leaves.head_bytes, *widths,
        leaves.value_bits, shift, own.operand_count, sums.count, len(owners),
        len(table) if sparse else len(leaves.records), unit, sums.margin,
        sparse.lowest if sparse else 0, sums.cut, sums.mass, *(len(each) // 4 for each in sections),
    )  # fmt: skip
    return header + b"".join(sections)


def _words(values: Iterable[int], size: int = 4) -> bytes:
    return np.fromiter(values, f"<u{size}").tobytes()
