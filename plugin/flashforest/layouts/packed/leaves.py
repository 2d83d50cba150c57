"""The bytes of leaves. Enter at `sparse_leaves`, `ratio_leaves` or `row_leaves`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from flashforest.layouts.packed.stream import bytes_for, head_of, headed
from flashforest.layouts.sizes import Parts
from flashforest.rewrites.fixed_point import Integers, Sums, distinct, signed_bits
from flashforest.rewrites.graph import Graph
from flashforest.rewrites.ratios import Ratios

#: A head says whether no item follows, one, or several.
_SEVERAL = 2


@dataclass(frozen=True, eq=False)
class Leaves:
    """Each leaf of `sums` that the graph reaches, as a record."""

    sums: Sums
    records: dict[int, bytes]
    head_bytes: int
    #: What each leaf adds to each total beyond its value. The totals start lower to allow for it.
    excess: tuple[int, ...]
    #: The width of a total.
    bits: int
    #: What the records refer to, and the bytes in each of its words.
    table: tuple[int, ...]
    word_bytes: int
    value_bits: int
    #: A row's values are shifted up this far, and a count times its reciprocal down.
    shift: int

    kind: ClassVar[str]

    @property
    def table_bytes(self) -> int:
        return len(self.table) * self.word_bytes

    @property
    def parts(self) -> Parts:
        raise NotImplementedError

    def size_in(self, graph: Graph) -> int:
        """The bytes that they take if no records are shared."""
        uses = np.bincount(graph.leaf_edges[1], minlength=len(self.sums.leaves)).tolist()
        return self.table_bytes + sum(len(self.records[leaf]) * uses[leaf] for leaf in self.records)


@dataclass(frozen=True, eq=False)
class SparseLeaves(Leaves):
    """A head holds, from the top: a total's number, how many items follow, and a value.

    Each item holds a total's number and a value. Items ascend, but the lowest comes last and so
    marks the end. Fields that never vary take no bits. A vote's head has no value, since it gets
    whatever its items leave of the unit.
    """

    total_bits: int
    follow_bits: int
    head_value_bits: int
    item_bytes: int
    #: The value that is stored as 0.
    lowest: int
    most_items: int
    #: With ratios, an item's value is a count. The place in `table` of the reciprocal that it is
    #: multiplied by comes after the head.
    index_bytes: int = 0
    #: The bytes of the longest count that is too large for its item, and so follows it.
    long_count_bytes: int = 0

    kind: ClassVar[str] = "sparse"

    @property
    def implied(self) -> bool:
        return bool(self.sums.unit) and self.sums.count > 1

    @property
    def adds_whole_heads(self) -> bool:
        return self.sums.count == 1 and not self.sums.unit

    @property
    def value_type(self) -> str:
        """The quickest C type for one value."""
        wide = self.bits == 64 or self.value_bits > 31
        return "int64_t" if wide else f"int_fast{max(self.bits, 16)}_t"

    @property
    def parts(self) -> Parts:
        items, wide = bool(self.follow_bits), self.bits == 64
        return Parts({
            "head byte": self.head_bytes, "numbered head": self.total_bits > 0,
            "head value": self.head_value_bits > 0 and not self.adds_whole_heads,
            "item": items, "item byte": items * self.item_bytes, "items": self.follow_bits > 1,
            "items of 64 bits": items and wide, "reciprocal byte": self.index_bytes,
            "long count": self.long_count_bytes > 0, "wide head": self.head_bytes > 4,
        })  # fmt: skip

    def with_vote_heads(self) -> SparseLeaves:
        """The same votes, with the heads that `vote_head_bytes` describes."""
        bits, old, new = self.follow_bits, self.head_bytes, vote_head_bytes(self.sums.count)

        def widened(record: bytes) -> bytes:
            total, follow = divmod(head_of(record[:old]), 2**bits)
            return headed(total << _SEVERAL | follow, new, leaf=True) + record[old:]

        records = {leaf: widened(record) for leaf, record in self.records.items()}
        return replace(self, records=records, head_bytes=new, follow_bits=_SEVERAL)


@dataclass(frozen=True, eq=False)
class RowLeaves(Leaves):
    """A head holds the number of a row of `table`, which has a value for every total.

    Values of four bits take the low halves of the row's bytes first, and then the high halves.
    """

    row_words: int
    #: The row of each leaf.
    numbers: dict[int, int]

    kind: ClassVar[str] = "rows"

    @property
    def parts(self) -> Parts:
        return Parts({
            "head byte": self.head_bytes, "row": 1, "row loop": self.row_words > 1,
            "row of nibbles": self.value_bits == 4, "row shift": self.shift > 0,
        })  # fmt: skip

    def unshifted(self, least_bits: int = 4) -> RowLeaves:
        used = np.array(list(self.numbers))
        return _rows(self.sums, used, self.excess, self.bits, shifts=False, least_bits=least_bits)


def vote_head_bytes(classes: int) -> int:
    """Of a head that can say that any number of items follow."""
    return bytes_for(1 + (classes - 1).bit_length() + _SEVERAL)


def count_bits(classes: int) -> int:
    """What a class's number leaves of an item, which is at least two bits."""
    total_bits = (classes - 1).bit_length()
    return 8 * bytes_for(total_bits + 2) - total_bits


def sparse_leaves(graph: Graph, sums: Sums, plain_bits: int = 0) -> SparseLeaves:
    """Values take at least `plain_bits` and no offset, if that makes no record longer."""
    implied, used = bool(sums.unit) and sums.count > 1, graph.used_leaves
    values = sums.leaves[used]
    head = np.arange(len(values)), np.abs(values).argmax(axis=1)
    head_values = values[head]
    values[head] = 0
    stored = values[values != 0] if implied else np.append(values[values != 0], head_values)
    lowest, highest = (int(stored.min()), int(stored.max())) if len(stored) else (0, 0)
    value_bits = (highest - lowest).bit_length()
    form = _form(sums, values, value_bits, 0 if implied else value_bits, lowest)
    if lowest > 0:
        # Values that need no offset are quicker to add.
        bits = max(highest.bit_length(), plain_bits)
        plain = _form(sums, values, bits, 0 if implied else bits, 0)
        if (plain.head_bytes, plain.item_bytes) == (form.head_bytes, form.item_bytes):
            form, value_bits, lowest = plain, bits, 0
    if form.adds_whole_heads:
        form = replace(form, excess=(2 ** (8 * form.head_bytes - 1) - lowest,))

    def item(total: int, value: int) -> bytes:
        return (total << value_bits | value - lowest).to_bytes(form.item_bytes, "little")

    heads = (head_values - lowest) * (not implied)
    return replace(form, records=_records(form, used, head[1], heads, values, item))


def ratio_leaves(graph: Graph, ratios: Ratios) -> SparseLeaves:
    used, sums = graph.used_leaves, ratios.sums
    counts, reciprocals = ratios.counts[used], ratios.reciprocals[used]
    table = distinct(reciprocals[counts.any(axis=1)])
    bits, most = count_bits(sums.count), int(counts.max())
    form = replace(
        _form(sums, counts, bits, 0, 0),
        table=tuple(table.tolist()), word_bytes=4, shift=ratios.shift,
        index_bytes=bytes_for((len(table) - 1).bit_length()),
        long_count_bytes=len(varint(most)) if most >> bits else 0,
    )  # fmt: skip

    def item(total: int, count: int) -> bytes:
        long = count >> bits
        word = total << bits | (0 if long else count)
        return word.to_bytes(form.item_bytes, "little") + (varint(count) if long else b"")

    records = _records(form, used, ratios.largest[used], 0 * used, counts, item)
    for leaf, index in zip(
        used.tolist(), np.searchsorted(table, reciprocals).tolist(), strict=True
    ):
        head, items = records[leaf][: form.head_bytes], records[leaf][form.head_bytes :]
        records[leaf] = head + index.to_bytes(form.index_bytes, "little") + items if items else head
    return replace(form, records=records)


def row_leaves(graph: Graph, sums: Sums, int_bits: int) -> RowLeaves | None:
    """None where a total could pass 32 bits."""
    # A vote's total must be right after every tree, for the walk to stop early.
    excess = -sums.leaves[graph.used_leaves].min(axis=0) * (not sums.unit)
    reach = sums.reach + len(graph.roots) * int(np.abs(excess).max())
    if reach >= 2**31:
        return None
    bits = max(signed_bits(reach), int_bits)
    return _rows(sums, graph.used_leaves, tuple(excess.tolist()), bits, shifts=True)


def _rows(
    sums: Sums,
    used: Integers,
    excess: tuple[int, ...],
    bits: int,
    shifts: bool,
    least_bits: int = 4,
) -> RowLeaves:
    values = sums.leaves[used] + excess
    any_bits = int(np.bitwise_or.reduce(values, axis=None))
    shift = max(0, (any_bits & -any_bits).bit_length() - 1) if shifts else 0
    needed = max((any_bits >> shift).bit_length(), least_bits, 8 * (sums.count == 1))
    value_bits = next(width for width in (4, 8, 16, 32) if width >= needed)
    words = values >> shift
    if value_bits == 4:
        low, high = np.hsplit(np.pad(words, ((0, 0), (0, sums.count % 2))), 2)
        words = low | high << 4
    numbers = {leaf: row for row, leaf in enumerate(used.tolist())}
    head_bytes = bytes_for(1 + (len(used) - 1).bit_length())
    records = {leaf: headed(row, head_bytes, leaf=True) for leaf, row in numbers.items()}
    return RowLeaves(
        sums, records, head_bytes, excess, bits, tuple(words.ravel().tolist()),
        bytes_for(value_bits), value_bits, shift, words.shape[1], numbers,
    )  # fmt: skip


def varint(number: int) -> bytes:
    """Seven bits in each byte, the highest first. A byte's lowest bit says that another follows."""
    shifts = range((max(1, number.bit_length()) - 1) // 7 * 7, -1, -7)
    return bytes((number >> shift & 0x7F) << 1 | (shift > 0) for shift in shifts)


def _form(
    sums: Sums, items: Integers, value_bits: int, head_value_bits: int, lowest: int
) -> SparseLeaves:
    most_items = int(np.count_nonzero(items, axis=1).max())
    total_bits, follow_bits = (sums.count - 1).bit_length(), min(most_items, _SEVERAL)
    return SparseLeaves(
        sums, {}, bytes_for(1 + total_bits + follow_bits + head_value_bits), (0,) * sums.count,
        sums.bits, (), 0, value_bits, 0, total_bits, follow_bits, head_value_bits,
        bytes_for(total_bits + value_bits), lowest, most_items,
    )  # fmt: skip


def _records(
    form: SparseLeaves,
    leaves: Integers,
    head_totals: Integers,
    head_values: Integers,
    values: Integers,
    item: Callable[[int, int], bytes],
) -> dict[int, bytes]:
    owners, totals = np.nonzero(values)
    items = list(map(item, totals.tolist(), values[owners, totals].tolist()))
    first = np.searchsorted(owners, np.arange(len(leaves) + 1))
    heads = head_totals << form.follow_bits | np.minimum(np.diff(first), _SEVERAL)
    columns = (column.tolist() for column in (leaves, heads, head_values, first[:-1], first[1:]))
    return {
        leaf: headed(head << form.head_value_bits | value, form.head_bytes, leaf=True)
        + b"".join(items[start:end][1:] + items[start:end][:1])
        for leaf, head, value, start, end in zip(*columns, strict=True)
    }
