"""The RaFIO paper's experiments 1, 2, 4 and 5, and its similarity of trees."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import mean

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.cache import Cache, T, source_digest
from benchmarks.tables import markdown_table
from benchmarks.training import data
from benchmarks.training.peers import TREES
from flashforest import RafioClassifier
from flashforest.forest import Task
from flashforest.support.sizes import format_size
from flashforest.training.monitor import Monitor
from flashforest.training.passes import Usage
from flashforest.training.settings import Recipe, Resources
from flashforest.training.sources import Arrays
from flashforest.training.trainer import Training

RATIOS = (1, 2, 4, 8)
PAPER_SIMILARITY = {"Covertype": 0.12, "Adult": 0.26, "Wearable": 0.27}
#: `reorder` and `on_demand`.
BASELINE, REORDERING, ON_DEMAND, BOTH = (False, False), (True, False), (False, True), (True, True)
#: Experiment 5 keeps this many values, whatever the number of features.
_VALUES = 1 << 20
_GENERATED_TREES = 8
#: Without loading on demand, trees are slow and share nothing, so a few stand for all.
_PAGING_TREES: dict[str | int, int] = {"Adult": 2, "Wearable": 4}


@dataclass(frozen=True)
class Cost:
    """Seconds and bytes read: of the throw-away tree, and of the mean tree after it."""

    once: tuple[float, int]
    each: tuple[float, float]
    usage: Usage
    trees: int

    def of(self, trees: int) -> tuple[float, float]:
        return self.once[0] + trees * self.each[0], self.once[1] + trees * self.each[1]


class Experiments:
    def __init__(self, names: Sequence[str], all_trees: bool, folder: Path, cache: Cache) -> None:
        self._names, self._all_trees, self._folder = names, all_trees, folder
        self._cache = cache

    def both_optimisations(self) -> str:
        rows = []
        for name in self._names:
            for ratio in RATIOS:
                base = self._cost(name, ratio, BASELINE)
                others = (self._cost(name, ratio, each) for each in (REORDERING, ON_DEMAND, BOTH))
                seconds, read = base.of(TREES)
                savings = (_saving(base, other, TREES) for other in others)
                rows.append([name, str(ratio), format_size(int(read)), f"{seconds:,.1f}", *savings])
        headers = ["Data", "N/M", "Baseline reads", "Baseline seconds", "Reordering", "On demand"]
        return markdown_table([*headers, "Both"], rows, 1)

    def tree_counts(self) -> str:
        counts, rows = (25, 50, 100, 150), []
        for name in self._names:
            for ratio in RATIOS:
                base, ours = (self._cost(name, ratio, each) for each in (BASELINE, REORDERING))
                cells = (
                    f"{_saving(base, ours, trees)} ({ours.once[0] / ours.of(trees)[0]:.0%})"
                    for trees in counts
                )
                rows.append([name, str(ratio), *cells])
        return markdown_table(["Data", "N/M", *(f"{trees} trees" for trees in counts)], rows, 1)

    def scenarios(self) -> str:
        def cell(base: Cost, ours: Cost, scenario: int) -> str:
            if not ours.usage.nodes[scenario]:
                return "does not arise"
            before, after = (
                (each.usage.read[scenario] / each.trees, each.usage.seconds[scenario] / each.trees)
                for each in (base, ours)
            )
            shares = " / ".join(map(_fewer, before, after))
            return f"{shares} ({ours.usage.nodes[scenario] / ours.trees:.1f})"

        rows = []
        for ratio in RATIOS:
            base, ours = (self._cost("Wearable", ratio, each) for each in (BASELINE, ON_DEMAND))
            rows.append([str(ratio), *(cell(base, ours, scenario) for scenario in (1, 2, 3))])
        return markdown_table(["N/M", "1: whole subtree", "2: one node", "3: in chunks"], rows, 0)

    def feature_counts(self) -> str:
        rows = []
        for features in (16, 32, 64, 128):
            pairs = (
                [self._cost(features, ratio, each) for each in (BASELINE, ON_DEMAND)]
                for ratio in RATIOS
            )
            rows.append([str(features), *(_saving(*pair, _GENERATED_TREES) for pair in pairs)])
        return markdown_table(["Features", *(f"N/M = {ratio}" for ratio in RATIOS)], rows, 0)

    def similarity(self) -> str:
        rows = []
        for name in self._names:
            found = self._kept(name, partial(_similarities, name))
            ours = f"{mean(found):.2f} ({min(found):.2f} to {max(found):.2f})"
            rows.append([name, f"{PAPER_SIMILARITY[name]:.2f}", ours])
        return markdown_table(["Data", "The paper", "Ours"], rows, 1)

    def _kept(self, key: object, measure: Callable[[], T]) -> T:
        return self._cache.get("training-paper", (key, source_digest("training/**/*.py")), measure)

    def _cost(self, name: str | int, ratio: int, switches: tuple[bool, bool]) -> Cost:
        """`name` is a data set of the paper's, or the number of features of a generated one."""
        trees = TREES if isinstance(name, str) else _GENERATED_TREES
        if not switches[1] and not self._all_trees:
            trees = _PAGING_TREES.get(name, 1)
        measure = partial(_measure, name, ratio, switches, trees, self._folder)
        return self._kept((name, ratio, switches, trees), measure)


def _measure(
    name: str | int, ratio: int, switches: tuple[bool, bool], trees: int, folder: Path
) -> Cost:
    X, y = data.load(name) if isinstance(name, str) else data.continuous(_VALUES // name, name)
    source, recipe = Arrays(X, y, None), Recipe(trees=trees)
    # Encoded, the small sets would fit in the least budget, so they are padded to the paper's N.
    # Covertype's rows take what they do under the smallest budget, so that N is the same for all.
    row_words = 8 if name == "Covertype" else 2 * X.shape[1]
    size = 4 * row_words * len(X)
    resources = Resources(size // ratio, 1, *switches, folder, evicts=True, whole_cache=True)
    training = Training(source, Task.CLASSIFICATION, recipe, resources, Monitor(clock=_clock))
    assert training.codebook.row_words <= row_words
    training.codebook = replace(training.codebook, code_words=row_words - 1)
    training.grow()
    usage, reordering = training.usage, training.reordering_usage
    once = sum(reordering.seconds.values()), sum(reordering.read.values())
    each = sum(usage.seconds.values()) / trees, sum(usage.read.values()) / trees
    return Cost(once, each, usage, trees)


def _clock() -> float:
    """Elapsed time, less the time spent waiting for a core, where the system tells."""
    waited = 0
    with suppress(OSError):
        waited = int(Path("/proc/thread-self/schedstat").read_bytes().split()[1])
    return time.perf_counter() - waited / 1e9


def _similarities(name: str) -> list[float]:
    """The adjusted Rand index between the leaves of five pairs of trees grown on every row."""
    X, y = data.load(name)
    forest = RafioClassifier(10, bootstrap=False, random_state=0).fit(X, y).forest_
    # Leaves of one class share a row, so each gets a number of its own here.
    places = 2 * np.arange(len(forest.left), dtype=np.int32)
    left = np.where(forest.left < 0, ~places, forest.left)
    right = np.where(forest.right < 0, ~(places + 1), forest.right)
    leaves = replace(forest, left=left, right=right).leaves_reached(X).T
    return [adjusted_rand_score(*leaves[pair : pair + 2]) for pair in range(0, 10, 2)]


def _fewer(before: float, after: float) -> str:
    return f"{1 - after / before:.1%}" if before else "-"


def _saving(base: Cost, ours: Cost, trees: int) -> str:
    """Of bytes read, then of time."""
    return " / ".join(map(_fewer, base.of(trees)[::-1], ours.of(trees)[::-1]))
