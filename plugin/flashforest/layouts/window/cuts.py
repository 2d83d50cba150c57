"""The tables in which the device finds each key's rank. Enter at `cut_tables`."""

from __future__ import annotations

from collections.abc import Sequence

from flashforest.layouts.window.expressions import size_of
from flashforest.layouts.window.keys import Key

#: Short lists of cuts are padded, so that more of every search is unrolled, by at most this share.
_PADDING = 1 / 8


class CutTable:
    """The cuts of the keys of one type, end to end."""

    def __init__(self, c_type: str, lists: dict[Key, list[int]]) -> None:
        counts = [len(cuts) for cuts in lists.values()]
        #: Each search ends by halving so many answers, without a loop.
        self.least_span = 1
        while sum(max(2 * self.least_span - n, 0) for n in counts) <= _PADDING * sum(counts):
            self.least_span *= 2
        self.cuts: list[int] = []
        #: For each key: where its cuts start, and their count as an extra and a power of two.
        self.places: dict[Key, tuple[int, int, int]] = {}
        #: The passes through the search's loop in one prediction.
        self.loops = 0
        for key, cuts in lists.items():
            padded = cuts + [key.expression.high] * (self.least_span - len(cuts))
            span = 1 << len(padded).bit_length() - 1
            self.places[key] = len(self.cuts), len(padded) - span, span
            self.cuts += padded
            self.loops += span.bit_length() - self.least_span.bit_length()
        self.size = len(self.cuts) * size_of(c_type)


def cut_tables(keys: Sequence[Key]) -> dict[str, CutTable]:
    """By C type."""
    lists: dict[str, dict[Key, list[int]]] = {}
    for key in keys:
        if key.cuts is not None:
            lists.setdefault(key.cut_type, {})[key] = key.cuts.tolist()
    return {c_type: CutTable(c_type, each) for c_type, each in lists.items()}
