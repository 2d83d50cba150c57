"""Seeded random forests of shapes and values that training seldom gives."""

from dataclasses import replace

import numpy as np

from flashforest.forest import WHOLE_HIGHEST, WHOLE_LOWEST, Forest, Link, Task
from flashforest.forest.checks import check_forest

_AWKWARD = np.array([0.0, -0.0, 1e-45, -1e-45, 1.0, -1.0, 3.4e38, -3.4e38, np.inf, -np.inf])


def trees(
    random, count=12, splits=14, features=5, thresholds=40, scale=50, nan=0.3, shared=0.0, cut=0
):
    """A regressor with a leaf for every ending, for `with_leaves` to fill in.

    Tests are drawn without regard to those above, so some branches are dead. With `shared`, that
    share of the edges leads to a later node of the same tree, as a categorical split's do.
    The thresholds' mantissas end in `cut` zero bits.
    """
    pool = (random.normal(size=(features, thresholds)) * scale).astype(np.float32)
    awkward = random.random(pool.shape) < 0.08
    pool[awkward] = random.choice(_AWKWARD, awkward.sum())
    pool = (pool.view(np.int32) >> cut << cut).view(np.float32)
    roots, children, leaves = [], [], 0
    for _ in range(count):
        first, open_edges = len(children), []
        size = int(random.integers(splits // 2, splits + 1)) * int(random.random() > 0.05)
        for node in range(first, first + size):
            if open_edges:
                parent, side = open_edges.pop(random.integers(len(open_edges)))
                children[parent][side] = node
            children.append([0, 0])
            open_edges += [(node, 0), (node, 1)]
        for parent, side in open_edges:
            children[parent][side], leaves = ~leaves, leaves + 1
            if parent + 1 < len(children) and random.random() < shared:
                children[parent][side] = random.integers(parent + 1, len(children))
        roots.append(first if size else ~leaves)
        leaves += not size
    left, right = np.array(children, np.int32).reshape(-1, 2).T.copy()
    feature = random.integers(features, size=len(left)).astype(np.int32)
    threshold = pool[feature, random.integers(thresholds, size=len(left))]
    whole = np.floor(threshold.astype(np.float64)).clip(WHOLE_LOWEST, WHOLE_HIGHEST)
    return Forest(
        Task.REGRESSION, tuple(f"f{n}" for n in range(features)), np.array(roots, np.int32),
        feature, threshold, whole.astype(np.int64), random.random(len(left)) < nan, left, right,
        random.random(len(left)).astype(np.float32), np.zeros((leaves, 1)), np.zeros(1),
    )  # fmt: skip


def with_leaves(forest, leaves, **fields):
    fields = {"base": np.zeros(leaves.shape[1]), "divisor": float(len(forest.roots))} | fields
    forest = replace(forest, leaves=leaves, **fields)
    check_forest(forest)
    return forest


def votes(
    random, classes=3, impure=0.0, mixed=3, rows=30, odd=0.0, weighted=False, labels=None, **shape
):
    """A voting classifier, an `impure` share of whose leaves hold up to `mixed` classes.

    A class has fewer than `rows` rows in a leaf, and an `odd` share of the counts are not whole.
    """
    forest = trees(random, **shape)
    count = len(forest.leaves)
    leaves = np.zeros((count, classes))
    for turn in range(mixed):
        share = random.integers(1, rows, count) + random.random(count) * (
            random.random(count) < odd
        )
        share = share * ((random.random(count) < impure) | (turn == 0))
        # A favoured class makes clear votes as common as close ones.
        chosen = random.integers(classes, size=count) * (random.random(count) < 0.75)
        leaves[np.arange(count), (chosen + 1) % classes] += share
    return with_leaves(
        forest,
        leaves / leaves.sum(axis=1, keepdims=True),
        task=Task.CLASSIFICATION,
        labels=labels or tuple(range(classes)),
        class_weights=tuple(random.uniform(1, 3, classes).tolist()) if weighted else (),
    )


def values(random, outputs=1, size=1.0, mean=0.0, decades=0.0, link=None, **shape):
    """A regressor whose leaves span `decades`. With a link, it sums its trees from a base."""
    forest = trees(random, **shape)
    spread = 10.0 ** random.uniform(-decades, 0, (len(forest.leaves), outputs))
    leaves = (random.normal(size=spread.shape) + mean) * spread * size
    if link is None:
        return with_leaves(forest, leaves)
    return with_leaves(forest, leaves, link=link, divisor=1.0, base=random.normal(size=outputs))


def margins(random, classes=2, size=0.5, link=None, **shape):
    """A boosted classifier. With several classes, each leaf feeds one of them."""
    forest, scores = trees(random, **shape), 1 if classes == 2 else classes
    leaves = np.zeros((len(forest.leaves), scores))
    rows = np.arange(len(leaves))
    leaves[rows, rows * scores // len(rows)] = random.normal(size=len(rows)) * size
    return with_leaves(
        forest, leaves, task=Task.CLASSIFICATION, labels=tuple(range(classes)), divisor=1.0,
        link=link or (Link.LOGISTIC if scores == 1 else Link.SOFTMAX),
        base=random.normal(size=scores),
    )  # fmt: skip


def few_bits(random, make, distinct=20, levels=16, fine_base=False, **shape):
    """What `make` gives, but with a few distinct leaves, on a grid of `levels` eighths."""
    forest = make(random, **{"count": 30, "thresholds": 8, "cut": 16, "nan": 0} | shape)
    grid = random.integers(-levels // 2, levels // 2, (distinct, forest.score_count)) / 8
    leaves = grid[random.integers(distinct, size=len(forest.leaves))]
    base = random.integers(-40, 40, forest.score_count) / 8 + fine_base / 1024
    return with_leaves(forest, leaves, base=base, divisor=1.0)


def anomalies(random, **shape):
    forest = trees(random, **shape)
    leaves = random.uniform(0.3, 1.2, (len(forest.leaves), 1))
    fields = {"task": Task.ANOMALY, "link": Link.ISOLATION, "labels": (-1, 1), "cutoff": 0.75}
    return with_leaves(forest, leaves, **fields)
