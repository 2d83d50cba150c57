"""A packed model as a blob of version 2, after the start that all versions share. Enter at `body`.

It has the choices of the model that is built in, widened to those that `firmware.py` can walk.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum, IntFlag
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from flashforest.boards import find_board
from flashforest.errors import FlashforestError
from flashforest.forest import Link
from flashforest.layouts.contract import Request
from flashforest.layouts.packed import plan
from flashforest.layouts.packed.compact import Compact, compacted
from flashforest.layouts.packed.firmware import (
    COMPACT,
    FRONT_STEP_BYTES,
    STEP_BYTES,
    Firmware,
    Walk,
    firmware_for,
)
from flashforest.layouts.packed.fronts import Fronts, entries_of, front_nodes
from flashforest.layouts.packed.leaves import Leaves, RowLeaves, SparseLeaves, sparse_leaves
from flashforest.layouts.packed.nodes import Operand, node_format
from flashforest.layouts.packed.stream import Stream, bytes_for, headed, stream
from flashforest.layouts.packed.trees import Form, Trees
from flashforest.rewrites.fixed_point import Integers, Sums
from flashforest.rewrites.fronts.prune import Region
from flashforest.rewrites.graph import Graph

_HEADER, _TOTAL = struct.Struct("<10BH5I3q11I"), struct.Struct("<qIHh")
_LINKS = (Link.IDENTITY, Link.LOGISTIC, Link.SOFTMAX, Link.EXP, Link.ISOLATION)
# These, and the two classes below, are as in flashforest_packed.h and its checks.
_LIST, _REGION_LEAF, _MOST_SKIPPED = 2**31, 2**23, 1024
_MARKED_BYTES, _NO_MARK, _PADDING = 32, 0xFF, 3
_VECTORS_GROWTH = 1.25


class Kind(IntEnum):
    VOTE, SPARSE, ROW, VECTOR, SCALAR, WIDE_VECTOR, WIDE = range(7)


class Flags(IntFlag):
    NAN_IS_LOW, HALVES, VOTES, STOPS, KNOWN_VOTES = 1, 2, 4, 8, 16


class _Leaves(NamedTuple):
    kind: Kind
    encoded: Leaves
    #: The total that each tree of scalars adds to. Other trees count under the first.
    scalar_owners: Integers | None = None

    def owners(self, graph: Graph) -> Integers:
        return 0 * graph.roots if self.scalar_owners is None else self.scalar_owners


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
    if isinstance(trees, Compact):
        leaves = _rows(trees.leaves, lone_bits=16)
        return _joined(trees, leaves, _compact(trees, firmware), appendix)
    assert isinstance(trees, Trees)
    leaves, fronts = _leaves(trees, firmware), draft.fronts
    # Each total's trees must lie together, and so must each front's.
    if fronts and len(fronts.regions) > 1 and leaves.owners(trees.graph).any():
        fronts = None
    return _joined(trees, leaves, _records(trees, leaves, fronts, firmware), appendix)


def _leaves(trees: Trees, firmware: Firmware) -> _Leaves:
    leaves = trees.leaves
    if isinstance(leaves, RowLeaves):
        return _rows(leaves, lone_bits=32)
    assert isinstance(leaves, SparseLeaves)
    narrow = leaves.bits <= 32 and max(leaves.head_bytes, leaves.item_bytes) <= 4
    if leaves.implied and narrow:
        if not leaves.index_bytes and leaves.item_bytes == firmware.part_bytes:
            leaves = sparse_leaves(trees.graph, trees.sums, plain_bits=firmware.part_bits)
        return _Leaves(Kind.VOTE, leaves.with_vote_heads())
    quicker = None
    if not leaves.implied:
        quicker = _vectors(trees) if leaves.follow_bits else _scalars(trees.graph, trees.sums)
    return quicker or _Leaves(Kind.SPARSE if narrow else Kind.WIDE, leaves)


def _rows(leaves: RowLeaves, lone_bits: int) -> _Leaves:
    """Where a row has one value, it is widened to the bits that firmware has a quick loop for."""
    return _Leaves(Kind.ROW, leaves.unshifted(least_bits=lone_bits * (leaves.sums.count == 1)))


def _scalars(graph: Graph, sums: Sums) -> _Leaves | None:
    """None unless each tree adds to just one total, and a leaf fits a word."""
    stumps = np.flatnonzero(graph.roots < 0)
    edges, below_edges = graph.leaf_edges
    tree_of_leaf = np.concatenate([graph.tree[edges // 2], stumps])
    adding, total = np.nonzero(sums.leaves[np.concatenate([below_edges, ~graph.roots[stumps]])])
    owners = np.zeros(len(graph.roots), np.int64)
    owners[tree_of_leaf[adding]] = total
    as_one = replace(sums, leaves=sums.leaves.sum(axis=1, keepdims=True), start=sums.start[:1])
    scalars = sparse_leaves(graph, as_one)
    if (owners[tree_of_leaf[adding]] != total).any() or scalars.head_bytes > 4:
        return None
    return _Leaves(Kind.SCALAR, replace(scalars, sums=sums), owners)


def _vectors(trees: Trees) -> _Leaves | None:
    """A scalar for every total. None unless that is about as small as the sparse leaves."""
    leaves, used = trees.leaves, trees.graph.used_leaves
    assert isinstance(leaves, SparseLeaves)
    values = trees.sums.leaves[used]
    lowest = int(values.min())
    size = bytes_for(1 + (int(values.max()) - lowest).bit_length())
    if size > 4:
        return None
    mark, rows = 1 << 8 * size - 1, (values - lowest).tolist()
    records = {
        leaf: headed(row[0], size, leaf=True)
        + b"".join((mark | value).to_bytes(size, "big") for value in row[1:])
        for leaf, row in zip(used.tolist(), rows, strict=True)
    }
    vectors = replace(leaves, records=records, head_bytes=size, lowest=lowest)
    small = vectors.size_in(trees.graph) <= _VECTORS_GROWTH * leaves.size_in(trees.graph)
    kind = Kind.VECTOR if leaves.bits <= 32 else Kind.WIDE_VECTOR
    return _Leaves(kind, vectors) if small else None


def _big_endian(leaves: Leaves) -> Leaves:
    """The same, with heads that one load and a shift can read, whatever their width."""
    size = leaves.head_bytes
    records = {
        leaf: own[:1] + own[1:size][::-1] + own[size:] for leaf, own in leaves.records.items()
    }
    return replace(leaves, records=records)


def _compact(trees: Compact, firmware: Firmware) -> _Sections:
    widened = compacted(trees.job, trees.graph, trees.leaves, firmware.feature_bytes, (2,))
    assert widened
    tests = b"".join(group.data for group in widened.groups)
    records = b"".join(widened.trees) + bytes(2)
    return _Sections(COMPACT, widened.test_count, records, thresholds=tests)


def _records(trees: Trees, leaves: _Leaves, fronts: Fronts | None, firmware: Firmware) -> _Sections:
    trees, owners = replace(trees, leaves=_big_endian(leaves.encoded)), leaves.owners(trees.graph)
    codes = {walk.code for walk in firmware.walks}
    if trees.nodes.ram_bytes > firmware.operand_bytes or Walk(trees.nodes, 2).code not in codes:
        trees = replace(trees, nodes=node_format(trees.graph, trees.nodes.input, Operand.FEATURE))
    if fronts and fronts.folds and len(owners) > _MOST_SKIPPED:
        fronts = None
    regions = fronts.regions if fronts else ()
    # The trees of each front, or else those of each total, lie together.
    groups = [root.zone.trees for root in regions] or [np.arange(len(owners))]
    order = np.concatenate([own[np.argsort(owners[own], kind="stable")] for own in groups]).tolist()
    own = trees.laid_out(trees.graph.roots[order].tolist(), step_bytes=1)
    first, lists = _fronts(trees, own, order, fronts)
    streams = [own, first] if first else [own]
    if any(each.step_bytes not in STEP_BYTES for each in streams):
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
        nodes=Walk(nodes, own.step_bytes).code,
        operand_count=nodes.selectors * nodes.prepared,
        records=records + bytes(_PADDING),
        flags=Flags(flags | Flags.KNOWN_VOTES * bool(fronts and fronts.folds)),
        roots=[*roots, len(records)],
        fronts=accumulate(len(root.zone.trees) for root in regions),
        nan_features=fronts.nan_features if fronts else (),
        lists=lists,
        thresholds=np.array(nodes.table, nodes.word.dtype.newbyteorder("<")).tobytes(),
        marks=bytes(marks),
    )


def _fronts(
    trees: Trees, own: Stream, order: list[int], fronts: Fronts | None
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

    def leaf_record(region: int) -> bytes:
        return (_REGION_LEAF | region).to_bytes(3, "big")

    return stream(roots, nodes, leaf_record, trees.nodes.always, FRONT_STEP_BYTES), words


def _joined(trees: Form, chosen: _Leaves, own: _Sections, appendix: bytes) -> bytes:
    kind, leaves, owners = chosen.kind, chosen.encoded, chosen.owners(trees.graph)
    sums, sparse = trees.sums, leaves if isinstance(leaves, SparseLeaves) else None
    counts = np.bincount(owners, minlength=sums.count).tolist()
    starts, table, unit = sums.start.tolist(), leaves.table, sums.unit
    # These leaves are added as they are stored, so the totals start with what that leaves out.
    if sparse and kind is Kind.SCALAR:
        starts = [start + sparse.lowest * n for start, n in zip(starts, counts, strict=True)]
        unit -= sparse.lowest * bool(unit)
    elif sparse and kind in (Kind.VECTOR, Kind.WIDE_VECTOR):
        starts = [start + sparse.lowest * len(owners) for start in starts]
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
    # With one total for two classes, it tells the walk how many trees could settle the vote.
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
