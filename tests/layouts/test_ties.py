"""Fractional votes that tie exactly give the first class, however the shares are rounded."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from flashforest.boards import find_board
from flashforest.forest import Forest, Task
from flashforest.layouts import LAYOUTS
from flashforest.layouts.contract import Request
from support.host import build_on_host

_TREES, _LEAVES = 4, 6


def chains(counts):
    """Tree t gives its leaf number x[t]."""
    splits = _LEAVES - 1
    tree, place = np.divmod(np.arange(_TREES * splits, dtype=np.int32), splits)
    left = ~(tree * _LEAVES + place)
    right = np.where(place == splits - 1, left - 1, tree * splits + place + 1).astype(np.int32)
    shares = counts / counts.sum(axis=2, keepdims=True)
    return Forest(
        Task.CLASSIFICATION, tuple("abcd"), np.arange(_TREES, dtype=np.int32) * splits, tree,
        place.astype(np.float32), place.astype(np.int64), place < 0, left, right,
        np.full(len(tree), 0.5, np.float32), shares.reshape(_TREES * _LEAVES, -1),
        np.zeros(counts.shape[2]), float(_TREES), labels=tuple(range(counts.shape[2])),
    )  # fmt: skip


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("classes", [2, 3, 5])
def test_the_first_of_equal_classes_wins(layout, classes, tmp_path):
    random = np.random.default_rng(classes)
    sizes = random.choice([3, 6, 6, 7], (_TREES, _LEAVES))
    counts = random.multinomial(sizes, [1 / classes] * classes)
    rows = list(product(range(_LEAVES), repeat=_TREES))
    votes = [
        [
            sum(Fraction(counts[t, leaf, c], sizes[t, leaf]) for t, leaf in enumerate(row))
            for c in range(classes)
        ]
        for row in rows
    ]
    assert sum(own.count(max(own)) > 1 for own in votes) > 20
    request = Request("model", chains(counts), find_board("generic"))
    got = build_on_host(request, layout, tmp_path / "generated").predict(rows)
    assert got.tolist() == [own.index(max(own)) for own in votes]
