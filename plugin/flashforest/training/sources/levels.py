"""The names in a column of text, and the codes that stand for them."""

from __future__ import annotations

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from flashforest.errors import FlashforestError
from flashforest.training.sources.source import is_gap, is_word

MOST_LEVELS = 1000
_FEW_LEVELS = 32
_WAY_ON = "leave the column out, with --ignore on the command line"


class Levels:
    """Codes follow the order of the names, so they depend on no target and no order of rows."""

    def __init__(self, place: str) -> None:
        self._place = place
        self._counts: Counter[str] = Counter()
        self.codes: dict[str, int] = {}

    def add(self, cells: Iterable[str]) -> None:
        self._counts.update(cells)
        if len(self._counts) > MOST_LEVELS:
            raise FlashforestError(
                f"{self._place} has more than the limit of {MOST_LEVELS:,} names; {_WAY_ON}"
            )

    def settle(self) -> None:
        names = sorted(name for name in self._counts if not is_gap(name))
        refuse_lookalikes(names, self._place)
        cells = sum(self._counts[name] for name in names)
        if len(names) == cells > 1 or (len(names) > _FEW_LEVELS and 2 * len(names) > cells):
            raise FlashforestError(
                f"{self._place} is text that hardly ever repeats, so it is no category; {_WAY_ON}"
            )
        words = list(filter(is_word, names))
        if words and 2 * sum(self._counts[word] for word in words) < cells:
            raise FlashforestError(
                f"{self._place} is mostly numbers, but also has {words[0][:80]!r}; "
                f"mend those cells, or {_WAY_ON}"
            )
        self.codes = {name: code for code, name in enumerate(names)}

    def coded(self, cells: Sequence[str]) -> list[float]:
        """A name that it has not seen is a missing value."""
        return [self.codes.get(cell, math.nan) for cell in cells]


def refuse_lookalikes(names: Iterable[str], place: str) -> None:
    """Stop if two names differ only in case, spaces or a full stop: they may be one or two."""
    seen: dict[str, str] = {}
    for name in names:
        plain = unicodedata.normalize("NFKC", name).casefold().removesuffix(".")
        other = seen.setdefault(" ".join(plain.split()), name)
        if other != name:
            raise FlashforestError(
                f"{place} has both {other[:80]!r} and {name[:80]!r}; spell them alike, or rename "
                "one if they are different things"
            )
