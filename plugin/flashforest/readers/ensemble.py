"""`Ensemble`: a model as its library has it. Readers make one; `assemble` makes the `Forest`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flashforest import limits
from flashforest.forest import Link, Member, Task
from flashforest.forest.checks import check_count
from flashforest.forest.thresholds import Precision
from flashforest.forest.window import Window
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

    def array(self, name: str, dtype: type) -> NDArray[Any]:
        """A copy of a field, with an entry for each node even where one number stands for all."""
        return np.broadcast_to(getattr(self, name), np.size(self.left)).astype(dtype)

    def splits(self, features: ArrayLike) -> Iterator[tuple[int, int, Intervals]]:
        """The node, the feature and the split of each test of one of `features`."""
        feature, threshold = self.array("feature", np.int64), self.array("threshold", np.float64)
        chosen = (np.asarray(self.left) >= 0) & np.isin(feature, features)
        for node in np.flatnonzero(chosen).tolist():
            split = self.intervals.get(node) or Intervals.up_to(threshold[node])
            yield node, int(feature[node]), split


#: The whole of a voting classifier that has only ever seen one class.
CERTAIN = Tree(feature=0, threshold=0.0, left=[-1], right=-1, value=[1.0])


@dataclass(frozen=True)
class Ensemble:
    """Fields that have no comment mean what they do in `Forest`."""

    trees: Sequence[Tree]
    task: Task
    precision: Precision
    #: The names, or their number where the model has none.
    features: int | Sequence[Any]
    #: An entry for each score. Without it, the trees' values say how many scores there are.
    base: ArrayLike | None = None
    divisor: float = 1.0
    link: Link = Link.IDENTITY
    labels: Sequence[Any] = ()
    output_labels: Sequence[Sequence[Any]] = ()
    members: Sequence[Member] = ()
    class_weights: Sequence[float] = ()
    cutoff: float = 0.0
    naming: str = "model"
    #: The categories of some features, each list in the order of its codes from `first_code`.
    levels: Mapping[int, Sequence[Any]] = field(default_factory=dict)
    first_code: int = 0
    #: Whether a cast or another step has been folded into the thresholds.
    is_folded: bool = False
    #: The features whose thresholds have been taken back through a scaler.
    scaled: frozenset[int] = frozenset()
    #: About how wide some features' ranges were in training.
    extents: Mapping[int, float] = field(default_factory=dict)
    window: Window | None = None
    thresholds_from_data: bool = True
    #: Whether the format lets a node have several parents.
    shares_nodes: bool = False
    #: The fields of `Reading` that this kind of model takes, beside those that all take.
    keys: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        check_count(self.feature_count, limits.MAX_FEATURES, "features")
        check_count(len(self.trees), limits.MAX_TREES, "trees")
        check_count(self.node_count, limits.MAX_NODES, "nodes")

    @property
    def feature_count(self) -> int:
        return self.features if isinstance(self.features, int) else len(self.features)

    @property
    def feature_names(self) -> tuple[str, ...]:
        if isinstance(self.features, int):
            return tuple(f"f{index}" for index in range(self.features))
        return tuple(map(str, self.features))

    @property
    def node_count(self) -> int:
        return sum(np.size(tree.left) for tree in self.trees)


def named_features(names: Sequence[str], placeholder: str) -> int | Sequence[str]:
    """The names, or their number where the library made them up as `placeholder` 0, 1, ..."""
    made_up = all(name == f"{placeholder}{index}" for index, name in enumerate(names))
    return len(names) if made_up else names
