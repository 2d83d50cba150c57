"""From a library's own arrays for each `Tree` to a checked `Forest`. Enter at `assemble`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import WHOLE_HIGHEST, Forest
from flashforest.forest.checks import check_count, check_forest, check_limit
from flashforest.forest.resolution import is_finer_than_float32
from flashforest.forest.thresholds import find_cuts, nodes_by_feature
from flashforest.readers.ensemble import Ensemble, Tree


@dataclass
class _Nodes:
    """The nodes of all trees, end to end, with children renumbered to match."""

    tree: NDArray[Any]
    feature: NDArray[Any]
    threshold: NDArray[Any]
    nan_left: NDArray[Any]
    count: NDArray[Any]
    children: NDArray[Any]
    is_leaf: NDArray[Any]
    #: Where each tree starts, and where the last ends.
    starts: NDArray[Any]
    roots: NDArray[Any]

    def refuse(self, nodes: NDArray[Any], fault: str) -> None:
        if len(nodes):
            tree = self.tree[nodes[0]]
            raise FlashforestError(f"tree {tree}, node {nodes[0] - self.starts[tree]}: {fault}")


def assemble(ensemble: Ensemble) -> Forest:
    trees, names, base = ensemble.trees, ensemble.feature_names, ensemble.base
    nodes = _joined(trees)
    reachable = _parents_first(nodes, ensemble.shares_nodes)
    splits, ends = reachable[~nodes.is_leaf[reachable]], reachable[nodes.is_leaf[reachable]]
    unknown = (nodes.feature[splits] < 0) | (nodes.feature[splits] >= len(names))
    nodes.refuse(splits[unknown], f"it tests a feature that is not among the model's {len(names)}")

    offsets = None if base is None else np.array(base, np.float64).reshape(-1)
    leaves, rows = _distinct_leaves(trees, nodes, ends, None if offsets is None else len(offsets))
    reference = np.zeros(len(nodes.tree), np.int64)
    reference[ends] = ~rows
    feature, threshold, nan_left, children, left_share = _tests(trees, nodes, splits, reference)

    cut, whole, double = find_cuts(feature, threshold, ensemble.precision, ensemble.scaled)
    # "No number goes left" has no float32 threshold; "every number does" has.
    never = np.isnan(cut)
    cut[never], whole[never] = np.inf, WHOLE_HIGHEST
    if double is not None:
        double[never] = np.inf
    children[never] = children[never, ::-1]
    left_share[never] = 1 - left_share[never]

    forest = Forest(
        task=ensemble.task,
        feature_names=names,
        roots=reference[nodes.roots].astype(np.int32),
        feature=feature.astype(np.int32),
        threshold=cut,
        whole_threshold=whole,
        nan_left=nan_left ^ never,
        left=children[:, 0].astype(np.int32),
        right=children[:, 1].astype(np.int32),
        left_share=left_share.astype(np.float32),
        leaves=leaves,
        base=np.zeros(leaves.shape[1]) if offsets is None else offsets,
        divisor=float(ensemble.divisor),
        link=ensemble.link,
        labels=_plain(ensemble.labels),
        output_labels=tuple(map(_plain, ensemble.output_labels)),
        members=tuple(ensemble.members),
        class_weights=tuple(map(float, ensemble.class_weights)),
        cutoff=float(ensemble.cutoff),
        naming="position" if isinstance(ensemble.features, int) else ensemble.naming,
        categories=_categories(ensemble),
        window=ensemble.window,
        double_threshold=double,
        fine_features=() if double is None else _fine_features(ensemble, feature, double),
        thresholds_from_data=ensemble.thresholds_from_data,
    )
    check_forest(forest)
    return forest


def _plain(labels: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(label.item() if isinstance(label, np.generic) else label for label in labels)


def _fine_features(
    ensemble: Ensemble, feature: NDArray[Any], thresholds: NDArray[np.float64]
) -> tuple[int, ...]:
    return tuple(
        at
        for at, tests in nodes_by_feature(feature)
        if is_finer_than_float32(thresholds[tests], ensemble.extents.get(at, 0.0))
    )


def _categories(ensemble: Ensemble) -> tuple[tuple[str, str, int], ...]:
    check_limit(sum(map(len, ensemble.levels.values())), limits.MAX_CATEGORIES, "categories")
    names = ensemble.feature_names
    return tuple(
        (names[feature], str(level), code)
        for feature, listed in sorted(ensemble.levels.items())
        for code, level in enumerate(listed, ensemble.first_code)
    )


def _joined(trees: Sequence[Tree]) -> _Nodes:
    sizes = np.array([np.size(tree.left) for tree in trees])
    starts = np.r_[0, np.cumsum(sizes)]

    def column(name: str, dtype: type) -> NDArray[Any]:
        joined: NDArray[Any] = np.empty(starts[-1], dtype)
        for index, tree in enumerate(trees):
            values = np.asarray(getattr(tree, name))
            if values.shape not in ((), (sizes[index],)):
                raise FlashforestError(f"tree {index}: its arrays differ in length")
            with np.errstate(invalid="ignore"):
                joined[starts[index] : starts[index + 1]] = values
        return joined

    for index, each in enumerate(trees):
        if not 0 <= each.root < sizes[index]:
            raise FlashforestError(f"tree {index} has no root")
    owner = np.repeat(np.arange(len(trees)), sizes)
    children = np.column_stack([column("left", np.int64), column("right", np.int64)])
    return _Nodes(
        tree=owner,
        feature=column("feature", np.int64),
        threshold=column("threshold", np.float64),
        nan_left=column("nan_left", np.bool_),
        count=column("count", np.float64),
        children=children + starts[owner, None],
        is_leaf=children[:, 0] < 0,
        starts=starts,
        roots=starts[:-1] + [tree.root for tree in trees],
    )


def _parents_first(nodes: _Nodes, shares_nodes: bool) -> NDArray[Any]:
    """The reachable nodes, tree by tree and level by level. A shared node is at its deepest."""
    first, end = nodes.starts[nodes.tree, None], nodes.starts[nodes.tree + 1, None]
    strays = np.asarray(((nodes.children < first) | (nodes.children >= end)).any(axis=1))
    depth = np.full(len(nodes.tree), -1)
    levels: list[NDArray[Any]] = []
    level, visits = nodes.roots, 0
    while len(level):
        visits += len(level)
        if len(levels) > limits.MAX_DEPTH or visits > limits.MAX_NODES:
            fault = f"the tree is deeper than the limit of {limits.MAX_DEPTH:,} levels"
            nodes.refuse(level, f"{fault}, or has a cycle" if shares_nodes else fault)
        if shares_nodes:
            level = np.unique(level)
        else:
            ordered = np.sort(level)
            twice = np.r_[level[depth[level] >= 0], ordered[1:][ordered[1:] == ordered[:-1]]]
            nodes.refuse(twice, "it is reached twice, so the tree has a cycle or is damaged")
        depth[level] = len(levels)
        levels.append(level)
        parents = level[~nodes.is_leaf[level]]
        nodes.refuse(parents[strays[parents]], "its child is not in the tree")
        level = nodes.children[parents].ravel()
    order = np.concatenate([level[depth[level] == at] for at, level in enumerate(levels)])
    return np.asarray(order[np.argsort(nodes.tree[order], kind="stable")])


def _distinct_leaves(
    trees: Sequence[Tree], nodes: _Nodes, ends: NDArray[Any], score_count: int | None
) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """The table of leaves, and the row in it of each of `ends`."""
    values = [np.asarray(tree.value) for tree in trees]
    values = [value[:, None] if value.ndim == 1 else value for value in values]
    for index, (value, size) in enumerate(zip(values, np.diff(nodes.starts), strict=True)):
        if value.ndim != 2 or value.shape != (size, values[0].shape[-1]):
            raise FlashforestError(f"tree {index}: its values do not match its nodes and outputs")
    width = values[0].shape[1]
    scores = np.array([tree.score for tree in trees], np.int64)
    score_count = int(scores.max()) + width if score_count is None else score_count
    check_count(score_count, limits.MAX_CLASSES, "classes or outputs")
    if width not in (1, score_count) or scores.min() < 0 or scores.max() + width > score_count:
        raise FlashforestError(f"its trees do not match its {score_count} classes or outputs")

    check_count(len(ends) * width, limits.MAX_LEAF_VALUES, "leaf values")
    # The last column is the first score that a leaf feeds, so boosters' rows stay narrow.
    keyed = np.empty((len(ends), width + 1))
    owner = nodes.tree[ends]
    within, bounds = ends - nodes.starts[owner], np.searchsorted(owner, np.arange(len(trees) + 1))
    for value, start, stop in zip(values, bounds[:-1], bounds[1:], strict=True):
        keyed[start:stop, :-1] = value[within[start:stop]]
    keyed[:, -1] = np.where(keyed[:, 0] == 0, 0, scores[owner])
    nodes.refuse(ends[~np.isfinite(keyed).all(axis=1)], "the leaf's value is not a finite number")
    keyed += 0.0  # -0.0 is no different leaf
    as_bytes = keyed.view(f"V{keyed.strides[0]}").ravel()
    _, firsts, rows = np.unique(as_bytes, return_index=True, return_inverse=True)
    distinct = keyed[np.sort(firsts)]
    check_count(len(distinct) * score_count, limits.MAX_LEAF_VALUES, "leaf values")
    if width == score_count:
        leaves = distinct[:, :-1].copy()
    else:
        leaves = np.zeros((len(distinct), score_count))
        leaves[np.arange(len(distinct)), distinct[:, 1].astype(np.intp)] = distinct[:, 0]
    return leaves, np.argsort(np.argsort(firsts))[rows]


def _tests(
    trees: Sequence[Tree], nodes: _Nodes, splits: NDArray[Any], reference: NDArray[Any]
) -> tuple[NDArray[Any], ...]:
    """Feature, threshold, nan_left, children and left share of each test, `Intervals` spelt out.

    Fills in `reference` for `splits`.
    """
    is_split = np.zeros(len(nodes.tree), np.bool_)
    is_split[splits] = True
    searches = {
        int(start) + node: intervals
        for start, tree in zip(nodes.starts, trees, strict=False)
        for node, intervals in tree.intervals.items()
        if 0 <= node < np.size(tree.left) and is_split[start + node]
    }
    sizes = is_split.astype(np.int64)
    sizes[list(searches)] = [max(1, len(intervals.edges)) for intervals in searches.values()]
    sizes = sizes[splits]
    check_limit(int(sizes.sum()), limits.MAX_NODES, "nodes")
    reference[splits] = np.cumsum(sizes) - sizes

    source = np.repeat(splits, sizes)
    threshold, nan_left = nodes.threshold[source], nodes.nan_left[source]
    children, counts = reference[nodes.children[source]], nodes.count[nodes.children[source]]
    with np.errstate(all="ignore"):
        share = counts[:, 0] / counts.sum(axis=1)
    share = np.where((share >= 0) & (share <= 1), share, 0.5)
    for node, intervals in searches.items():
        first = int(reference[node])
        left, right = children[first].tolist()
        tests = intervals.tests(bool(nodes.nan_left[node]))
        targets = [*range(first, first + len(tests)), right, left]  # RIGHT is -2, LEFT is -1
        span = slice(first, first + len(tests))
        threshold[span] = [test.threshold for test in tests]
        nan_left[span] = [test.nan_left for test in tests]
        children[span] = [(targets[test.left], targets[test.right]) for test in tests]
        share[span] = 0.5
    return nodes.feature[source], threshold, nan_left, children, share
