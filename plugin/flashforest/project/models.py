"""Joins a manifest to the models and rows that it names. Enter at `load_models`."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

from flashforest.boards import Board
from flashforest.forest import Forest
from flashforest.layouts.contract import Request
from flashforest.project.manifest import Entry, Manifest, read_manifest
from flashforest.support.wording import listing, suggestion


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


def load_models(manifest_path: str | os.PathLike[str], board: Board) -> list[Model]:
    """Every model in a manifest, read and checked."""
    return models_of(read_manifest(manifest_path), board)


def models_of(manifest: Manifest, board: Board) -> list[Model]:
    """`load_models` for a manifest that is already read."""
    return [_model(entry, manifest.path.parent, board) for entry in manifest.entries]


def _model(entry: Entry, folder: Path, board: Board) -> Model:
    from flashforest.readers import load

    source = folder / entry.source
    original = load(source)
    forest = _with_features(original, entry)
    place = {name: index for index, name in enumerate(forest.feature_names)}
    renamed = entry.features is None or original.naming == "position"
    order = range(len(place)) if renamed else [place[name] for name in original.feature_names]
    rows = None
    if entry.data:
        from flashforest.project.counts import as_input
        from flashforest.project.typical_rows import read_features

        rows = as_input(read_features(folder / entry.data, forest), entry.input)
    request = Request(
        entry.name,
        forest,
        board,
        entry.input,
        entry.placement,
        rows,
        entry.tolerance,
        entry.flash_budget,
        entry.stack_budget,
    )
    return Model(request, entry.layout, source, original, tuple(order), entry)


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
