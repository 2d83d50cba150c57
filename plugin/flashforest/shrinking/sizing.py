"""The form of a shrunk model, and the flash that it takes. It needs only numpy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from flashforest import layouts
from flashforest.boards import find_board
from flashforest.errors import FlashforestError
from flashforest.forest import WHOLE_HIGHEST, WHOLE_LOWEST, Forest, Link, Task
from flashforest.forest.input_type import InputType
from flashforest.layouts.contract import Request
from flashforest.window.statistics import features_named
from flashforest.window.values import feature_rows

#: The mixed rows cannot teach a larger model more.
MOST_FLASH = 48 << 10


def forest_like(
    model: Forest,
    *,
    roots: Sequence[int],
    tests: Sequence[tuple[int, float, bool]],
    children: Sequence[Sequence[int]],
    left_share: Sequence[float],
    leaves: NDArray[np.float64],
    base: NDArray[np.float64],
    cutoff: float = 0.0,
) -> Forest:
    """A sum of trees for the model's task. A test is a feature, a threshold and NaN's side."""
    feature, threshold, nan_left = np.array(tests, np.float64).reshape(-1, 3).T
    left, right = np.array(children, np.int32).reshape(-1, 2).T.copy()
    link = model.link
    if model.labels:
        link = Link.LOGISTIC if len(model.labels) == 2 else Link.SOFTMAX
    return Forest(
        task=model.task,
        feature_names=model.feature_names,
        roots=np.array(roots, np.int32),
        feature=feature.astype(np.int32),
        threshold=threshold.astype(np.float32),
        whole_threshold=np.floor(threshold).clip(WHOLE_LOWEST, WHOLE_HIGHEST).astype(np.int64),
        nan_left=nan_left.astype(np.bool_),
        left=left,
        right=right,
        left_share=np.array(left_share, np.float32),
        leaves=leaves,
        base=base,
        link=link,
        labels=model.labels,
        cutoff=cutoff,
        naming=model.naming,
        categories=model.categories,
        window=model.window,
    )


def flash_of(forest: Forest) -> int:
    """The most that a default build estimates, on any 32-bit board, for floats or integers."""
    inputs = (
        [InputType(forest.window.input)] if forest.window else [InputType.FLOAT32, InputType.INT32]
    )
    request = Request("model", forest, find_board("generic"))
    return max(layouts.plan("packed", replace(request, input=each)).size for each in inputs)


def fits_as_it_is(model: Forest, flash: int) -> bool:
    # A split takes a byte at the very least, and `fine_features` rule out a default build.
    if not 0 < len(model.feature) < flash or model.fine_features:
        return False
    try:
        return flash_of(model) <= flash
    except FlashforestError:
        return False


@dataclass(frozen=True, eq=False)
class Costs:
    """About what a distinct test, a feature and each statistic add to a model, in bytes."""

    test: float
    feature: float
    statistics: list[int]
    statistic_of: NDArray[np.intp]
    #: The flash of the cheapest single split, which is nearly all code.
    least: int


def costs_of(model: Forest) -> Costs:
    """With a window, each feature and each kind of statistic brings code of its own."""
    count = len(model.feature_names)
    if model.window is None:
        return Costs(1.2, 4.3, [0], np.zeros(count, np.intp), _split_flash(model, 0, 0.5))
    features = features_named(model.feature_names, model.window)
    kinds = [(feature.statistic, len(feature.signal.channels)) for feature in features]
    distinct = list(dict.fromkeys(kinds))
    sizes = []
    for number in map(kinds.index, distinct):
        # A threshold that no window reaches would be cut out, and its code with it.
        samples = np.random.default_rng(0).integers(0, 100, (1, model.window.size))
        reached = feature_rows(samples, [features[number]], model.window)[0, 0]
        sizes.append(_split_flash(model, number, float(reached)))
    extra = [size - min(sizes) for size in sizes]
    return Costs(7, 55, extra, np.array(list(map(distinct.index, kinds))), min(sizes))


def least_flash(model: Forest) -> int:
    return costs_of(model).least


def _split_flash(model: Forest, feature: int, threshold: float) -> int:
    width = 1 if len(model.labels) == 2 else len(model.labels) or model.score_count
    leaves = np.stack([np.arange(width) % 2, np.arange(1, width + 1) % 3]).astype(np.float64)
    stump = forest_like(
        model,
        roots=[0],
        tests=[(feature, threshold, False)],
        children=[(~0, ~1)],
        left_share=[0.5],
        leaves=leaves,
        base=leaves[0] - 1,
    )
    return flash_of(stump)


def check_flash(model: Forest, flash: int) -> None:
    """Refuse at once a model that cannot be shrunk, or a size that nothing fits."""
    if model.task is Task.ANOMALY:
        raise FlashforestError(
            "an anomaly detector cannot be shrunk, since its job is the rows that are unlike any "
            "in the data; train it with fewer trees or a smaller max_samples"
        )
    if model.output_labels:
        raise FlashforestError(
            "a classifier with several outputs cannot be shrunk as one; train or shrink a "
            "classifier for each output, and list them all in the manifest"
        )
    if flash < (least := least_flash(model)):
        raise FlashforestError(
            f"nothing fits in {flash:,} bytes of flash, since a single split takes {least:,} with "
            f"its code; try {2 * least:,} or more"
        )
