"""From a library's own arrays for each `Tree` to a checked `Forest`. Enter at `assemble`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import WHOLE_HIGHEST, Forest, Link, Task
from flashforest.forest.checks import check_count, check_forest
from flashforest.forest.resolution import is_finer_than_float32, nodes_by_feature
from flashforest.forest.thresholds import Precision, Transform, find_cuts
from flashforest.readers.intervals import Intervals


@dataclass(frozen=True)
class Tree:
    """One entry for each node, leaves included, in any order. Unreachable nodes are ignored."""

    feature: ArrayLike
    #: `x <= threshold` goes left; NaN means that no number does. `below` converts a strict `<`.
    threshold: ArrayLike
    #: Negative at a leaf.
    left: ArrayLike
    right: ArrayLike
    #: A row of scores for each node, or one number for each node, which adds to `score` alone.
    value: ArrayLike
    nan_left: ArrayLike = False
    #: The training rows, or their weight, at each node.
    count: ArrayLike = 1.0
    score: int = 0
    root: int = 0
    #: By node, the splits that these replace `threshold` for. NaN still follows `nan_left`.
    intervals: Mapping[int, Intervals] = field(default_factory=dict)


#: The whole of a voting classifier that has only ever seen one class.
CERTAIN = Tree(feature=0, threshold=0.0, left=[-1], right=-1, value=[1.0])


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


def assemble(
    trees: Sequence[Tree],
    *,
    task: Task,
    precision: Precision,
    features: int | Iterable[Any],
    base: ArrayLike | None = None,
    divisor: float = 1.0,
    link: Link = Link.IDENTITY,
    labels: Iterable[Any] = (),
    class_weights: Iterable[float] = (),
    cutoff: float = 0.0,
    naming: str = "model",
    levels: Mapping[int, Sequence[Any]] | None = None,
    first_code: int = 0,
    transform: Transform | None = None,
    thresholds_from_data: bool = False,
) -> Forest:
    """The `Forest` of `trees`, whose other fields are as given.

    `features` is the names, or their number where the model has none. `base` has an entry for
    each score; without it, the trees' values say how many scores there are. `levels` names
    the categories of some features, each list in the order of its codes from `first_code`.
    """
    if isinstance(features, int | np.integer):
        check_count(int(features), limits.MAX_FEATURES, "features")
        features, naming = [f"f{index}" for index in range(features)], "position"
    names = tuple(str(name) for name in features)

    nodes = _joined(trees)
    reachable = _parents_first(nodes)
    splits, ends = reachable[~nodes.is_leaf[reachable]], reachable[nodes.is_leaf[reachable]]
    unknown = (nodes.feature[splits] < 0) | (nodes.feature[splits] >= len(names))
    nodes.refuse(splits[unknown], f"it tests a feature that is not among the model's {len(names)}")

    offsets = None if base is None else np.array(base, np.float64).reshape(-1)
    leaves, rows = _distinct_leaves(trees, nodes, ends, None if offsets is None else len(offsets))
    reference = np.zeros(len(nodes.tree), np.int64)
    reference[ends] = ~rows
    feature, threshold, nan_left, children, left_share = _tests(trees, nodes, splits, reference)

    cut, whole, double = find_cuts(feature, threshold, precision, transform)
    # "No number goes left" has no float32 threshold; "every number does" has.
    never = np.isnan(cut)
    cut[never], whole[never] = np.inf, WHOLE_HIGHEST
    if double is not None:
        double[never] = np.inf
    children[never] = children[never, ::-1]
    left_share[never] = 1 - left_share[never]

    forest = Forest(
        task=task,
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
        divisor=float(divisor),
        link=link,
        labels=tuple(label.item() if isinstance(label, np.generic) else label for label in labels),
        class_weights=tuple(float(weight) for weight in class_weights),
        cutoff=float(cutoff),
        naming=naming,
        categories=_categories(names, levels or {}, first_code),
        double_threshold=double,
        fine_features=()
        if double is None
        else tuple(
            at for at, tests in nodes_by_feature(feature) if is_finer_than_float32(double[tests])
        ),
        thresholds_from_data=thresholds_from_data,
    )
    check_forest(forest)
    return forest


def _categories(
    names: Sequence[str], levels: Mapping[int, Sequence[Any]], first_code: int
) -> tuple[tuple[str, str, int], ...]:
    if count := sum(map(len, levels.values())):
        check_count(count, limits.MAX_CATEGORIES, "categories")
    return tuple(
        (names[feature], str(level), code)
        for feature, listed in sorted(levels.items())
        for code, level in enumerate(listed, first_code)
    )


def _joined(trees: Sequence[Tree]) -> _Nodes:
    check_count(len(trees), limits.MAX_TREES, "trees")
    sizes = np.array([np.size(tree.left) for tree in trees])
    starts = np.r_[0, np.cumsum(sizes)]
    check_count(int(starts[-1]), limits.MAX_NODES, "nodes")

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


def _parents_first(nodes: _Nodes) -> NDArray[Any]:
    """The reachable nodes, tree by tree and level by level."""
    first, end = nodes.starts[nodes.tree, None], nodes.starts[nodes.tree + 1, None]
    strays = np.asarray(((nodes.children < first) | (nodes.children >= end)).any(axis=1))
    visit = np.full(len(nodes.tree), -1)
    levels: list[NDArray[Any]] = []
    level, visited = nodes.roots, 0
    while len(level):
        if len(levels) > limits.MAX_DEPTH:
            nodes.refuse(level, f"the tree is deeper than the limit of {limits.MAX_DEPTH:,} levels")
        numbers = np.arange(visited, visited + len(level))
        seen_before = visit[level] >= 0
        visit[level] = numbers
        twice = level[seen_before | (visit[level] != numbers)]
        nodes.refuse(twice, "it is reached twice, so the tree has a cycle or is damaged")
        levels.append(level)
        visited += len(level)
        parents = level[~nodes.is_leaf[level]]
        nodes.refuse(parents[strays[parents]], "its child is not in the tree")
        level = nodes.children[parents].ravel()
    order = np.concatenate(levels)
    return order[np.argsort(nodes.tree[order], kind="stable")]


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
    if len(splits):
        check_count(int(sizes.sum()), limits.MAX_NODES, "nodes")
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
