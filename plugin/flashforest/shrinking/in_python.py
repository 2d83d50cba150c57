"""`shrink` for callers in Python."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.errors import FlashforestError
from flashforest.forest import Forest, silent_floats
from flashforest.readers import load
from flashforest.shrinking.examples import Examples
from flashforest.shrinking.shrinker import Shrinker
from flashforest.shrinking.sizing import check_flash
from flashforest.support.sizes import parse_size
from flashforest.support.wording import suggestion


def shrink(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    flash: int | str,
    sample_weight: Any = None,
    groups: Any = None,
    seed: int = 0,
) -> Forest:
    """The most accurate model found that builds within `flash`, such as `4096` or `"4KiB"`.

    `model` is anything that `load` takes. It learns from every row, or without `y` imitates the
    model on them. `groups` names the person or machine of each row.
    """
    forest, size = load(model), parse_size(flash, "flash")
    check_flash(forest, size)
    rows = _feature_rows(forest, X)
    examples = Examples(
        rows,
        None if y is None else _truth(forest, _column("y", y, len(rows))),
        None
        if sample_weight is None
        else _weights(_column("sample_weight", sample_weight, len(rows))),
        None if groups is None else _column("groups", groups, len(rows)).astype(str),
    )
    return Shrinker(forest, examples, seed).within(size)


def _feature_rows(forest: Forest, X: Any) -> NDArray[np.float32]:
    """A model with a window also takes windows of samples, as its Pipeline does."""
    window, names, shape = forest.window, forest.feature_names, np.shape(X)[1:]
    has_features = shape == (len(names),) or set(names) <= set(getattr(X, "columns", ()))
    if window and not has_features and (len(shape) == 2 or shape == (window.size,)):
        from flashforest.window.transformer import WindowFeatures

        settings: dict[str, Any] = {
            "input": window.input,
            "scale": window.scales,
            "features": names,
        }
        X = WindowFeatures(window.channels, window.length, **settings).fit_transform(X)
    with silent_floats():
        return forest.inputs(X).astype(np.float32)


def _column(name: str, values: Any, count: int) -> NDArray[Any]:
    array = np.asarray(values)
    if array.shape[:1] != (count,):
        raise FlashforestError(f"{name} has shape {array.shape}, but X has {count:,} rows")
    return array[:, 0] if array.shape[1:] == (1,) else array


def _truth(forest: Forest, y: NDArray[Any]) -> NDArray[Any]:
    outputs = 1 if forest.labels else forest.score_count
    if y[:1].size != outputs:
        raise FlashforestError(f"y has shape {y.shape}, but the model gives {outputs} for a row")
    if not forest.labels:
        return _numbers("y", y).reshape(len(y), outputs)
    places = {label: place for place, label in enumerate(forest.labels)}
    for row, label in enumerate(y.tolist()):
        if label not in places:
            hint = suggestion(repr(label), map(repr, places))
            raise FlashforestError(f"y[{row}]: {label!r} is not a label of the model; {hint}")
    return np.array([places[label] for label in y.tolist()], np.intp)


def _weights(values: NDArray[Any]) -> NDArray[np.float64]:
    weights = _numbers("sample_weight", values)
    if weights.ndim != 1 or weights.min() < 0 or not weights.any():
        raise FlashforestError(
            "sample_weight must be one number for each row, 0 or more, not all 0"
        )
    return weights


def _numbers(name: str, values: NDArray[Any]) -> NDArray[np.float64]:
    try:
        numbers = values.astype(np.float64)
    except (TypeError, ValueError):
        raise FlashforestError(f"{name} must hold numbers") from None
    for row, *_ in np.argwhere(~np.isfinite(numbers))[:1]:
        raise FlashforestError(f"{name}[{row}] is missing or infinite")
    return numbers
