"""The paper's export of an R randomForest: `getTree(labelVar=TRUE)` for every tree, as one CSV."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.data.csv_table import Table
from flashforest.errors import FlashforestError
from flashforest.forest import Forest, Label, Task
from flashforest.forest.checks import check_count
from flashforest.forest.thresholds import Precision
from flashforest.readers.assemble import Tree, assemble

_WHOLE = ("tree_idx", "node_idx", "left daughter", "right daughter", "status")
_THRESHOLD, _FEATURE, _PREDICTION = "split point", "split var", "prediction"
_LEAF_STATUS, _REGRESSION_SPLIT_STATUS = -1, -3


def read(path: Path) -> Forest:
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
    return assemble(
        [Tree(*parts) for parts in zip(*(np.split(c, starts[1:]) for c in columns), strict=True)],
        task=task,
        precision=Precision.FLOAT64,
        features=features,
        divisor=len(starts),
        labels=labels,
        naming="unordered",
    )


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
