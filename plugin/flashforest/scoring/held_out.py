"""Chooses the rows that a model is scored on and does not learn from."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from flashforest.errors import FlashforestError
from flashforest.support.wording import listing, printable

#: The share of the rows to hold out.
SHARE = 0.2


def held_out_groups(row_counts: Mapping[str, int], seed: int) -> frozenset[str]:
    """Whole groups with about `SHARE` of the rows: one at least, and never all.

    The choice does not depend on the order of the rows, so commands that are given the same table
    and seed hold out the same groups.
    """
    if len(row_counts) < 2:
        raise FlashforestError(
            f"--group: every row is in the group {printable(''.join(row_counts))!r}, so none can "
            "be held out; name a column with several groups, or give --test"
        )
    order = sorted(row_counts, key=lambda name: hashlib.sha256(f"{seed} {name}".encode()).digest())
    lacking, chosen = SHARE * sum(row_counts.values()), []
    for name in order:
        if row_counts[name] < 2 * lacking:
            chosen.append(name)
            lacking -= row_counts[name]
    return frozenset(chosen or [min(order, key=row_counts.__getitem__)])


def held_out_rows(count: int, groups: Sequence[str] | None, seed: int) -> NDArray[np.bool_]:
    """Which of `count` rows to hold out: whole groups, or without them single rows at random."""
    if groups is None:
        return np.random.default_rng(seed).permutation(count) < int(SHARE * count)
    chosen = held_out_groups(Counter(groups), seed)
    return np.array([group in chosen for group in groups])


def refuse_shared_groups(learnt: Collection[str], tested: Collection[str], test: Path) -> None:
    """With both options, the file of `--test` must hold other groups."""
    if shared := sorted(set(learnt) & set(tested)):
        raise FlashforestError(
            f"{test}: the groups {listing([printable(name) for name in shared])} are also among "
            "the rows to learn from, so the score would flatter; keep each group in one file"
        )
