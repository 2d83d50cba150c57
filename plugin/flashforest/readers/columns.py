"""Folds what happens to inputs before the trees into the trees. Enter at `rewired`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest.checks import check_count
from flashforest.forest.thresholds import Precision, Transform, untransformed, widened
from flashforest.readers.ensemble import Ensemble, Tree
from flashforest.readers.intervals import Intervals

Floats = NDArray[np.float64]


class Step(NamedTuple):
    """`operation(values, operand)` in float64. Its result never falls as a value rises."""

    operation: Callable[[Floats, Any], Floats]
    operand: float = 0.0


@dataclass(frozen=True)
class Lookup:
    """A step that replaces some values, and perhaps all."""

    table: Mapping[float, float] = field(default_factory=dict)
    nan: float = np.nan
    #: What any other number becomes, unless it stays.
    other: float | None = None

    def __call__(self, values: Floats) -> Floats:
        stay = values if self.other is None else np.full(len(values), self.other)
        found = [self.table.get(value, rest) for value, rest in zip(values, stay, strict=True)]
        return np.where(np.isnan(values), self.nan, found)


def _to_float32(values: Floats, _: Any) -> Floats:
    return values.astype(np.float32).astype(np.float64)


TO_FLOAT32 = Step(_to_float32)


@dataclass(frozen=True)
class Column:
    """One of the values that trees test, as a function of one of the model's features."""

    feature: int
    #: The first `Lookup` with a table comes before any arithmetic.
    steps: Sequence[Step | Lookup] = ()

    def seen(self, values: ArrayLike) -> Floats:
        """What the trees get for these values of the feature."""
        seen = np.asarray(values, np.float64)
        for step in self.steps:
            seen = step(seen) if isinstance(step, Lookup) else step.operation(seen, step.operand)
        return seen

    @property
    def lookups(self) -> list[Lookup]:
        return [step for step in self.steps if isinstance(step, Lookup)]

    @property
    def is_discrete(self) -> bool:
        return any(lookup.other is not None for lookup in self.lookups)

    @property
    def arithmetic(self) -> list[Step]:
        """What happens to a number that no table lists, where that depends on the number."""
        return [] if self.is_discrete else [step for step in self.steps if isinstance(step, Step)]


def check_columns(given: int, taken: int) -> None:
    """One step must give as many columns as the next takes."""
    if given != taken:
        raise FlashforestError("its steps were fitted on different numbers of features")


def rewired(ensemble: Ensemble, columns: Sequence[Column], feature_count: int) -> Ensemble:
    """The same model for trees that read `columns`, as one that reads the features themselves."""
    check_columns(len(columns), ensemble.feature_count)
    trees, precision = list(ensemble.trees), ensemble.precision
    if any(column.steps for column in columns):
        raw = _with_limits(ensemble, partial(raw_limits, columns, precision=precision))
        trees = list(map(_Lookups(columns, precision).applied, trees, raw))
        precision = Precision.FLOAT64
    source = np.array([*(column.feature for column in columns), -1])
    scaled = [at for at, each in enumerate(columns) if each.arithmetic or at in ensemble.scaled]
    plain = {at: column.feature for at, column in enumerate(columns) if not column.steps}
    return replace(
        ensemble,
        trees=[replace(tree, feature=source[_tested(tree, len(columns))]) for tree in trees],
        precision=precision,
        features=feature_count,
        is_folded=ensemble.is_folded or any(column.steps for column in columns),
        scaled=frozenset(columns[at].feature for at in scaled),
        levels={plain[at]: each for at, each in ensemble.levels.items() if at in plain},
        extents={plain[at]: each for at, each in ensemble.extents.items() if at in plain},
    )


def in_float64(ensemble: Ensemble) -> Ensemble:
    """The same model, with any cast to float32 folded into its thresholds."""
    if ensemble.precision is Precision.FLOAT64:
        return ensemble
    trees = _with_limits(ensemble, lambda _, thresholds: widened(thresholds))
    return replace(ensemble, trees=trees, precision=Precision.FLOAT64)


def transformed(ensemble: Ensemble, transform: Transform) -> Ensemble:
    """The same float64 model, for trees that see each feature through `transform`."""
    trees = _with_limits(ensemble, lambda at, thresholds: untransformed(at, thresholds, transform))
    return replace(ensemble, trees=trees, scaled=frozenset(range(ensemble.feature_count)))


def raw_limits(
    columns: Sequence[Column], at: NDArray[Any], thresholds: Floats, precision: Precision
) -> Floats:
    """For each test of the column `at`, the greatest value of its feature that goes left."""
    found = widened(thresholds) if precision is Precision.FLOAT32 else thresholds.copy()
    alike = defaultdict(list)
    for index, column in enumerate(columns):
        alike[tuple(step.operation for step in column.arithmetic)].append(index)
    alike.pop((), None)
    for operations, members in alike.items():
        operands = np.zeros((len(operations), len(columns)))
        operands[:, members] = np.transpose(
            [[step.operand for step in columns[index].arithmetic] for index in members]
        )
        steps = list(zip(operations, operands, strict=True))

        def transform(which: NDArray[Any], values: Floats, steps: Any = steps) -> Floats:
            for operation, operand in steps:
                values = operation(values, operand[which])
            return values

        chosen = np.isin(at, members)
        found[chosen] = untransformed(at[chosen], found[chosen], transform)
    return found


def _tested(tree: Tree, count: int) -> NDArray[np.int64]:
    """The column that each node tests, or -1."""
    feature = tree.array("feature", np.int64)
    return np.where((np.asarray(tree.left) >= 0) & (feature >= 0) & (feature < count), feature, -1)


def _with_limits(ensemble: Ensemble, convert: Transform) -> list[Tree]:
    """The trees, with all their thresholds and edges converted at once, each by its column."""
    at, pieces = [], []
    for tree in ensemble.trees:
        tested = _tested(tree, ensemble.feature_count)
        at += [tested, *(np.full(len(s.edges), tested[n]) for n, s in tree.intervals.items())]
        pieces += [tree.array("threshold", np.float64), *(s.edges for s in tree.intervals.values())]
    found = convert(np.concatenate(at), np.concatenate(pieces))
    parts = iter(np.split(found, np.cumsum([len(piece) for piece in pieces])))
    return [
        replace(
            tree,
            threshold=next(parts),
            intervals={
                n: Intervals.of_edges(next(parts), s.first_left) for n, s in tree.intervals.items()
            },
        )
        for tree in ensemble.trees
    ]


class _Lookups:
    """Sends NaN, and the values that the columns' tables list, where their replacements go."""

    def __init__(self, columns: Sequence[Column], precision: Precision) -> None:
        self._columns, self._precision = columns, precision
        self._listing = [
            at for at, column in enumerate(columns) if len(_listed(column)) or column.is_discrete
        ]
        nans = [
            self._seen(at, [np.nan])[0] if each.lookups else np.nan
            for at, each in enumerate(columns)
        ]
        self._nans = np.array([*nans, np.nan])
        self._splits: dict[tuple[Any, ...], Intervals] = {}
        self._weighed = 0

    def applied(self, tree: Tree, raw: Tree) -> Tree:
        """`raw` is `tree` in raw units."""
        nan_seen = self._nans[_tested(tree, len(self._columns))]
        filled_left = nan_seen <= tree.array("threshold", np.float64)
        for node, split in tree.intervals.items():
            filled_left[node] = split.goes_left(nan_seen[node])
        nan_left, intervals = tree.array("nan_left", np.bool_), dict(raw.intervals)
        pairs = zip(tree.splits(self._listing), raw.splits(self._listing), strict=True)
        for (node, at, split), (_, _, raw_split) in pairs:
            key = at, split.edges.tobytes(), split.first_left, nan_left[node]
            if key not in self._splits:
                self._splits[key] = self._split(at, split, raw_split, nan_left[node])
            intervals[node] = self._splits[key]
        nan_left = np.where(np.isnan(nan_seen), nan_left, filled_left)
        return replace(raw, nan_left=nan_left, intervals=intervals)

    def _seen(self, at: int, values: ArrayLike) -> Floats:
        return self._columns[at].seen(values).astype(self._precision.value).astype(np.float64)

    def _split(self, at: int, split: Intervals, raw_split: Intervals, nan_left: bool) -> Intervals:
        listed = _listed(self._columns[at])
        self._weighed += len(listed) + 1
        check_count(self._weighed, limits.MAX_NODES, "categories in splits")
        unlisted = np.nextafter(listed.max(initial=0), np.inf)
        seen = self._seen(at, np.append(listed, unlisted))
        sides = np.where(np.isnan(seen), nan_left, split.goes_left(seen))
        if self._columns[at].is_discrete:
            raw_split = Intervals(np.empty(0), bool(sides[-1]))
        return raw_split.redirected(listed, listed, sides[:-1])


def _listed(column: Column) -> Floats:
    """The values of its feature that a column treats apart from their neighbours."""
    listed: set[float] = set()
    for lookup in column.lookups:
        listed |= lookup.table.keys()
        if lookup.other is not None:
            break
    return np.array(sorted(listed), np.float64)
