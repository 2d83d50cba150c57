"""Joins a manifest to the models and rows that it names. Enter at `load_models`."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from flashforest.boards import Board
from flashforest.forest import Forest
from flashforest.forest.input_type import InputType
from flashforest.forest.reading import ReadingError
from flashforest.forest.resolution import fractional_features, with_scale
from flashforest.layouts.contract import BLOB, Request
from flashforest.layouts.functions import functions_of
from flashforest.project.manifest import Entry, Manifest, read_manifest
from flashforest.project.windows import feature_precision, with_settled_window
from flashforest.readers import load
from flashforest.support.wording import listing, suggestion
from flashforest.window.precision import as_fitted

if TYPE_CHECKING:
    from flashforest.project.data_file import Data


@dataclass(frozen=True, eq=False)
class Model:
    """A request for a layout, and where it came from."""

    request: Request
    layout: str
    source: Path
    #: The forest as the file has it, before `features` renamed or reordered its inputs.
    original: Forest
    #: `rows[:, source_order]` puts rows for the C function into the original's order.
    source_order: tuple[int, ...]
    entry: Entry
    data: Data | None

    def library_rows(self, rows: NDArray[Any]) -> NDArray[Any]:
        """The forest's rows as the training library takes them."""
        scales = self.request.scales
        if self.request.window and (precision := feature_precision(self.original, self.entry)):
            rows = as_fitted(self.request.forest, rows, precision)
        return (rows * np.array(scales) if scales else rows)[:, self.source_order]


def load_models(manifest_path: str | os.PathLike[str], board: Board) -> list[Model]:
    """Every model in a manifest, read and checked."""
    return models_of(read_manifest(manifest_path), board)


def models_of(manifest: Manifest, board: Board) -> list[Model]:
    """`load_models` for a manifest that is already read."""
    return [model_of(entry, board, manifest.path.parent) for entry in manifest.entries]


def model_of(entry: Entry, board: Board, folder: Path, given: object = None) -> Model:
    """The model of one entry, from its `source` unless a program has `given` it."""
    source = folder / entry.source
    try:
        original = load(source if given is None else given, entry.reading)
    except ReadingError as error:
        raise entry.error(str(error), error.key) from None
    forest = _with_features(original, entry)
    place = {name: index for index, name in enumerate(forest.feature_names)}
    renamed = entry.features is None or original.naming == "position"
    order = range(len(place)) if renamed else [place[name] for name in original.feature_names]
    forest = with_settled_window(forest, entry)
    scales, input_type = None, entry.input
    if forest.window:
        input_type = InputType(forest.window.input)
    else:
        scales = _scales(forest, entry)
        _check_resolution(forest, entry)
    if scales is not None:
        forest = with_scale(forest, scales)
    data = None
    if entry.data:
        from flashforest.project.data_file import read_data

        data = read_data(folder / entry.data, entry, forest, scales)
    request = Request(
        entry.name,
        forest,
        board,
        input_type,
        entry.placement,
        data.rows if data else None,
        entry.tolerance,
        entry.flash_budget,
        entry.stack_budget,
        calls=entry.calls or ("predict",),
        updatable=entry.updatable,
        scales=() if scales is None else tuple(scales.tolist()),
    )
    _check_calls(request, entry)
    return Model(request, entry.layout, source, original, tuple(order), entry, data)


def _scales(forest: Forest, entry: Entry) -> NDArray[np.float64] | None:
    """One for each feature. A level's code is no measurement, so it is never scaled."""
    if entry.scale is None:
        return None
    if entry.input.is_float:
        raise entry.error(
            "this says what one count is, so it needs an input such as int16", "scale"
        )
    coded = {feature for feature, _, _ in forest.categories}
    if isinstance(entry.scale, dict) and (named := sorted(coded & entry.scale.keys())):
        raise entry.error(f"{named[0]!r} is a category, which has no scale", "scale", named[0])
    given = entry.scales_of([name for name in forest.feature_names if name not in coded], "feature")
    return np.array([given.get(name, 1) for name in forest.feature_names], np.float64)


def _check_resolution(forest: Forest, entry: Entry) -> None:
    """Refuse an input type that cannot tell apart the values that the model does."""
    if entry.input.is_float and forest.fine_features:
        names = listing([forest.feature_names[feature] for feature in forest.fine_features])
        raise entry.error(
            f"the values of {names} are finer than float32, so answers would differ from the "
            "library's; use input: int32, with a `scale` such as 1e-7 for any decimals, or "
            "subtract an offset and train again. fitted_on: float32 accepts the rounding",
            "input",
        )
    if not entry.input.is_float and entry.scale is None and (coarse := fractional_features(forest)):
        raise entry.error(
            f"{entry.source.name} was trained on fractions in {listing(coarse)}, which "
            f"{entry.input.value} cannot hold; say what one count is with `scale`, such as "
            "scale: 0.001, or use input: float32",
            "input",
        )


def _check_calls(request: Request, entry: Entry) -> None:
    kinds = [function.kind for function in functions_of(request)]
    if request.window:
        from flashforest.layouts.window.stream import PUSH

        kinds.append(PUSH)
    if entry.updatable or entry.layout == "paper":
        kinds.append(BLOB)
    for index, kind in enumerate(request.calls):
        if kind not in kinds:
            raise entry.error(f"this model has no {kind}; it has {listing(kinds)}", "calls", index)


def _with_features(forest: Forest, entry: Entry) -> Forest:
    own, listed = forest.feature_names, entry.features
    if listed is None:
        if forest.naming == "unordered":
            raise entry.error(
                f"{entry.source.name} records no order for its features, so list them in the "
                f"order of your input array: features: [{listing(list(own), most=64)}]"
            )
        return forest
    if forest.naming == "position":
        if len(listed) != len(own):
            raise entry.error(
                f"lists {len(listed)} names, but {entry.source.name} takes {len(own)} features",
                "features",
            )
        if listed != own and set(listed) == set(own):
            raise entry.error(
                f"{entry.source.name} has no feature names, so this list can name its inputs by "
                "position but cannot reorder them",
                "features",
            )
        renamed = dict(zip(own, listed, strict=True))
        categories = tuple((renamed[name], level, code) for name, level, code in forest.categories)
        return replace(forest, feature_names=listed, naming="model", categories=categories)

    known, given = set(own), set(listed)
    missing = [name for name in own if name not in given]
    extra = [name for name in listed if name not in known]
    # An unordered file names only the features that its trees test, so there may be more.
    if extra and (missing or forest.naming != "unordered"):
        hint = suggestion(extra[0], missing or own)
        raise entry.error(
            f"{extra[0]!r} is not a feature of {entry.source.name}; {hint}",
            "features",
            listed.index(extra[0]),
        )
    if missing:
        raise entry.error(
            f"must list every feature of {entry.source.name}; it lacks {listing(missing)}",
            "features",
        )
    return forest.with_feature_order(listed)
