"""The RaFIO paper's experiments 1, 4 and 5."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks.cache import Cache, source_digest
from benchmarks.tables import markdown_table
from benchmarks.training import data
from benchmarks.training.peers import TREES
from flashforest.forest import Task
from flashforest.support.sizes import format_size
from flashforest.training.monitor import Monitor
from flashforest.training.passes import Usage
from flashforest.training.settings import Recipe, Resources
from flashforest.training.sources import Arrays
from flashforest.training.trainer import Training

RATIOS = (1, 2, 4, 8)
#: `reorder` and `on_demand`.
BASELINE, REORDERING, ON_DEMAND, BOTH = (False, False), (True, False), (False, True), (True, True)
#: Experiment 5 keeps this many values, whatever the number of features.
_VALUES = 1 << 20
_GENERATED_TREES = 8
#: Without loading on demand, trees are slow and share nothing, so a few stand for all.
_PAGING_TREES: dict[str | int, int] = {"Adult": 2, "Wearable": 4}


@dataclass(frozen=True)
class Cost:
    usage: Usage
    trees: int

    def of(self, *scenarios: int) -> tuple[float, float]:
        """The bytes read and the seconds, for the mean tree."""
        read, seconds = (
            sum(counts[scenario] for scenario in scenarios or counts) / self.trees
            for counts in (self.usage.read, self.usage.seconds)
        )
        return read, seconds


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
                read, seconds = (TREES * each for each in base.of())
                savings = (_saving(base, other) for other in others)
                rows.append([name, str(ratio), format_size(int(read)), f"{seconds:,.1f}", *savings])
        headers = ["Data", "N/M", "Baseline reads", "Baseline seconds", "Reordering", "On demand"]
        return markdown_table([*headers, "Both"], rows, 1)

    def scenarios(self) -> str:
        rows = []
        for ratio in RATIOS:
            base, ours = (self._cost("Wearable", ratio, each) for each in (BASELINE, BOTH))
            rows.append([str(ratio), *(_saving(base, ours, scenario) for scenario in (1, 3))])
        return markdown_table(["N/M", "Nodes that fit (1)", "Larger nodes (2 and 3)"], rows, 0)

    def feature_counts(self) -> str:
        rows = []
        for features in (16, 32, 64, 128):
            pairs = (
                [self._cost(features, ratio, each) for each in (BASELINE, BOTH)] for ratio in RATIOS
            )
            rows.append([str(features), *(_saving(base, ours) for base, ours in pairs)])
        return markdown_table(["Features", *(f"N/M = {ratio}" for ratio in RATIOS)], rows, 0)

    def _cost(self, name: str | int, ratio: int, switches: tuple[bool, bool]) -> Cost:
        """`name` is a data set of the paper's, or the number of features of a generated one."""
        trees = TREES if isinstance(name, str) else _GENERATED_TREES
        if not switches[1] and not self._all_trees:
            trees = _PAGING_TREES.get(name, 1)
        measure = partial(_measure, name, ratio, switches, trees, self._folder)
        key = name, ratio, switches, trees, source_digest("training/**/*.py")
        return self._cache.get("training-paper", key, measure)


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
    return Cost(training.usage, trees)


def _clock() -> float:
    """Elapsed time, less the time spent waiting for a core, where the system tells."""
    waited = 0
    with suppress(OSError):
        waited = int(Path("/proc/thread-self/schedstat").read_bytes().split()[1])
    return time.perf_counter() - waited / 1e9


def _fewer(before: float, after: float) -> str:
    return f"{1 - after / before:.1%}" if before else "-"


def _saving(base: Cost, ours: Cost, *scenarios: int) -> str:
    """Of bytes read, then of time."""
    return " / ".join(map(_fewer, base.of(*scenarios), ours.of(*scenarios)))
