"""The paper's export of an R randomForest: `getTree(labelVar=TRUE)` for every tree, as one CSV."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.data.csv_table import Table
from flashforest.errors import FlashforestError
from flashforest.forest import Label, Task
from flashforest.forest.checks import check_count
from flashforest.forest.reading import KeyNeeded, Reading, ReadingError
from flashforest.forest.thresholds import Precision, nodes_by_feature
from flashforest.readers.ensemble import Ensemble, Tree
from flashforest.readers.r.model import MOST_LEVELS, factor_split, mask_bits
from flashforest.support.wording import listing

_WHOLE = ("tree_idx", "node_idx", "left daughter", "right daughter", "status")
_THRESHOLD, _FEATURE, _PREDICTION = "split point", "split var", "prediction"
_LEAF_STATUS, _REGRESSION_SPLIT_STATUS = -1, -3
# R writes 15 digits of a split point, which hold this many bits.
_MOST_WRITTEN_LEVELS = 49


def read(path: Path, reading: Reading) -> Ensemble:
    """The forest, with its features in order of first appearance and its classes sorted."""
    table = Table(path, [*_WHOLE, _THRESHOLD, _FEATURE, _PREDICTION])
    task = _task(table)
    numbers, text = [*_WHOLE, _THRESHOLD], [_FEATURE]
    (numbers if task is Task.REGRESSION else text).append(_PREDICTION)
    rows = table.read(numbers, text, most=limits.MAX_NODES)
    order = np.lexsort((rows.numbers[:, 1], rows.numbers[:, 0]))
    cells: dict[str, NDArray[Any]] = dict(zip(numbers, rows.numbers[order].T, strict=True))
    cells.update(zip(text, np.array(rows.text, object)[:, order], strict=True))

    def require(holds: NDArray[np.bool_], column: str, cause: str) -> None:
        if not holds.all():
            raise table.error(rows.lines[order][np.argmin(holds)], column, cause)

    for column in _WHOLE:
        whole = (cells[column] == np.floor(cells[column])) & (abs(cells[column]) < 2**31)
        require(whole, column, "expected a whole number")
    tree, node, left, right, status = (cells[column].astype(np.int64) for column in _WHOLE)
    starts = np.flatnonzero(np.r_[True, np.diff(tree) != 0])
    sizes = np.diff(np.r_[starts, len(tree)])
    check_count(len(starts), limits.MAX_TREES, "trees")
    require(np.diff(tree, prepend=0) <= 1, "tree_idx", "the tree before this one is missing")
    in_turn = node == 1 + np.arange(len(node)) - np.repeat(starts, sizes)
    require(in_turn, "node_idx", "this node is there twice, or the one before it is missing")

    is_leaf = status == _LEAF_STATUS
    for column, child in (("left daughter", left), ("right daughter", right)):
        require(is_leaf == (child == 0), column, "expected 0 when, and only when, status is -1")
        inside = (child > node) & (child <= np.repeat(sizes, sizes))
        require(is_leaf | inside, column, "no such node follows; is the file cut off?")
    require(is_leaf | ~np.isnan(cells[_THRESHOLD]), _THRESHOLD, "a split needs a number here")
    require(is_leaf | (cells[_FEATURE] != ""), _FEATURE, "a split needs a feature's name here")
    features = {name: place for place, name in enumerate(dict.fromkeys(cells[_FEATURE][~is_leaf]))}
    feature = np.array([features.get(name, 0) for name in cells[_FEATURE]])

    labels: list[Label] = []
    value = cells[_PREDICTION]
    if task is Task.REGRESSION:
        require(~is_leaf | np.isfinite(value), _PREDICTION, "a leaf needs a finite number here")
    else:
        require(~is_leaf | (value != ""), _PREDICTION, "a leaf needs a class here")
        labels, value = _votes(value, is_leaf)

    columns = (feature, cells[_THRESHOLD], left - 1, right - 1, value)
    trees = [
        Tree(*parts) for parts in zip(*(np.split(c, starts[1:]) for c in columns), strict=True)
    ]
    stated = reading.levels_of(features)
    names, split_points, level_counts = list(features), cells[_THRESHOLD][~is_leaf], {}
    for at, nodes in nodes_by_feature(feature[~is_leaf]):
        points = split_points[nodes]
        is_factor = _may_be_factor(trees, at, points)
        if is_factor and (count := _level_count(names[at], stated, int(points.max()))):
            level_counts[at] = count
    return Ensemble(
        [_with_factors(tree, level_counts) for tree in trees],
        task=task,
        precision=Precision.FLOAT64,
        features=names,
        divisor=len(starts),
        labels=labels,
        class_weights=_class_weights(reading, labels),
        naming="unordered",
        levels={features[name]: listed for name, listed in stated.items() if listed},
        first_code=1,
        keys=frozenset(("levels", "cutoff")),
    )


def _may_be_factor(trees: list[Tree], feature: int, points: NDArray[np.float64]) -> bool:
    """A factor's split points are whole: each has a bit set for each level that goes left."""
    if not ((points >= 1) & (points < 2**MOST_LEVELS) & (points == np.floor(points))).all():
        return False
    for tree in trees:
        left, right, tested = (
            tree.array(name, int).tolist() for name in ("left", "right", "feature")
        )
        levels = [-1] * len(left)  # those that reach each node, as bits
        for node, point in enumerate(np.asarray(tree.threshold).tolist()):
            if left[node] >= 0:
                levels[left[node]] = levels[right[node]] = levels[node]
                if tested[node] == feature:
                    levels[left[node]] &= int(point)
                    levels[right[node]] &= ~int(point)
        # As sets of levels, these points would leave a branch that no row can take.
        if not all(levels):
            return False
    return True


def _level_count(name: str, stated: Mapping[str, list[str]], highest: int) -> int:
    """0 for a feature that the user has said is a number."""
    if name not in stated:
        raise KeyNeeded(
            f"every split point of {name} is whole, as a factor's are, and the export does not "
            "say whether it is a factor, with these levels, or a number, with none",
            "levels",
            [f"{{{name}: [FIRST, SECOND, ...]}}", f"{{{name}: []}}"],
        )
    count = len(stated[name])
    if count and not highest.bit_length() <= count <= _MOST_WRITTEN_LEVELS:
        raise ReadingError(
            f"`levels` gives {name} {count} levels; its splits need {highest.bit_length()}, and "
            f"a CSV holds no more than {_MOST_WRITTEN_LEVELS}",
            "levels",
        )
    return count


def _with_factors(tree: Tree, level_counts: Mapping[int, int]) -> Tree:
    intervals = {
        node: factor_split(mask_bits(split.edges[0], level_counts[feature]))
        for node, feature, split in tree.splits(list(level_counts))
    }
    return replace(tree, intervals=intervals)


def _class_weights(reading: Reading, labels: list[Label]) -> list[float]:
    if (cutoff := reading.cutoff) is None:
        return []
    if isinstance(cutoff, Mapping):
        by_name = {str(label): share for label, share in cutoff.items()}
        cutoff = [by_name.pop(str(label), 0) for label in labels] + list(by_name.values())
    if not labels or len(cutoff) != len(labels) or min(cutoff) <= 0:
        classes = listing(list(map(str, labels))) or "a classifier's classes"
        raise ReadingError(f"`cutoff` needs a positive number for each of {classes}", "cutoff")
    return [1 / share for share in cutoff] if len(set(cutoff)) > 1 else []


def _task(table: Table) -> Task:
    """What the comment above the header says, or else what R's status codes do."""
    stated = re.search(r"problem_type\W+(\w+)", table.title)
    if stated is None:
        status = next(table.chunks(["status"])).numbers
        return Task.REGRESSION if _REGRESSION_SPLIT_STATUS in status else Task.CLASSIFICATION
    if stated[1].lower() not in (Task.CLASSIFICATION.value, Task.REGRESSION.value):
        raise FlashforestError(
            f"problem_type is {stated[1]!r}; expected classification or regression"
        )
    return Task(stated[1].lower())


def _votes(cells: NDArray[Any], is_leaf: NDArray[np.bool_]) -> tuple[list[Label], NDArray[Any]]:
    """The sorted labels, and each node's vote as a row."""
    spelt = set(cells[is_leaf])
    check_count(len(spelt), limits.MAX_CLASSES, "classes")
    check_count(len(spelt) * len(cells), limits.MAX_LEAF_VALUES, "leaf values")
    whole = all(re.fullmatch(r"(0|-?[1-9][0-9]{0,17})(\.0+)?", cell) for cell in spelt)
    label_of = {cell: int(cell.partition(".")[0]) if whole else cell for cell in spelt}
    labels: list[Label] = sorted(set(label_of.values()))
    place = {label: index for index, label in enumerate(labels)}
    votes = np.zeros((len(cells), len(labels)), np.uint8)
    votes[is_leaf, [place[label_of[cell]] for cell in cells[is_leaf]]] = 1
    return labels, votes
