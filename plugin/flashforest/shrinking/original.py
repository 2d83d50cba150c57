"""Asks the model that is being shrunk. Enter at `outputs_of` or `unreached_share`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest, Task
from flashforest.shrinking.losses import Doubles, Floats, compiled


def outputs_of(model: Forest, X: Floats) -> Doubles:
    """Values, or for each class a probability, before any weights or cutoff."""
    outputs = model.linked(model.base + _walked(model, X)[0] / model.divisor)
    if model.task is Task.REGRESSION:
        return outputs
    if model.score_count < len(model.labels):
        return np.hstack([1 - outputs, outputs])
    outputs += 1e-30  # Classes that each have a link of their own may all be unlikely.
    outputs /= outputs.sum(axis=1, keepdims=True)
    return outputs


def favour_of(model: Forest) -> Doubles:
    """What the model multiplies each class's probability by before it takes the highest."""
    if model.score_count < len(model.labels):
        return np.array([1, np.exp(-model.cutoff)])
    return np.array(model.class_weights or [1.0] * len(model.labels))


def unreached_share(model: Forest, X: Floats) -> float:
    """The share of branches that no row takes. Its training rows would take them all."""
    return 1 - float(_walked(model, X)[1].mean()) if len(model.feature) else 0.0


def _walked(model: Forest, X: Floats) -> tuple[Doubles, NDArray[np.bool_]]:
    children = np.stack([model.right, model.left], axis=1)
    sums, taken = np.zeros((len(X), model.score_count)), np.zeros(children.shape, np.bool_)
    arrays = X, np.isnan(X), model.feature, model.threshold, model.nan_left, model.roots
    # numba would compile again for arrays that are read-only or in another order.
    plain: list[Any] = [
        np.require(each, requirements=["C", "W"]) for each in (*arrays, model.leaves)
    ]
    _walk(children, sums, taken, *plain)
    return sums, taken


@compiled
def _walk(
    children: NDArray[np.int32],
    sums: Doubles,
    taken: NDArray[np.bool_],
    X: Floats,
    missing: NDArray[np.bool_],
    feature: NDArray[np.int32],
    threshold: Floats,
    nan_left: NDArray[np.bool_],
    roots: NDArray[np.int32],
    leaves: Doubles,
) -> None:
    for root in roots:
        for row in range(len(X)):
            at = root
            while at >= 0:
                left = X[row, feature[at]] <= threshold[at]
                side = int(nan_left[at] if missing[row, feature[at]] else left)
                taken[at, side] = True
                at = children[at, side]
            for k in range(leaves.shape[1]):
                sums[row, k] += leaves[~at, k]
