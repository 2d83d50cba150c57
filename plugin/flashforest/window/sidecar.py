"""The file beside a table of features that says which window they are of. Enter at `carried_by`.

A line or a column in the table itself would trip other programs that read it.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import Forest
from flashforest.forest.window import Window
from flashforest.support.files import atomic_write
from flashforest.window.statistics import features_named

_VERSION = 1


@dataclass(frozen=True)
class Carried:
    window: Window
    #: The table's columns that are not features: its targets and groups.
    others: tuple[str, ...]


def sidecar_of(table: Path) -> Path:
    return table.with_name(f"{table.name}.window.json")


def write_sidecar(table: Path, carried: Carried) -> None:
    values = {"version": _VERSION, "window": carried.window.as_values(), "others": carried.others}
    with atomic_write(sidecar_of(table)) as file:
        file.write(json.dumps(values).encode() + b"\n")


def carried_by(tables: Sequence[Path]) -> Carried | None:
    """What `flashforest features` recorded of the tables, which must agree. None if nothing."""
    found = {table: carried for table in tables if (carried := _read(sidecar_of(table)))}
    if not found:
        return None
    first, carried = next(iter(found.items()))
    for table in tables:
        if table not in found:
            raise FlashforestError(
                f"{first} is a table of windows, but {table} has no {sidecar_of(table).name} "
                "beside it; if it is a recording, run `flashforest features` on it with the "
                "same options"
            )
        if found[table].window != carried.window:
            raise FlashforestError(
                f"{sidecar_of(table)} gives windows of {found[table].window}, but "
                f"{sidecar_of(first)} gives windows of {carried.window}; make the tables with the "
                "same options of `flashforest features`"
            )
    return carried


def with_window(forest: Forest, tables: Sequence[Path]) -> Forest:
    """The forest, with the window of the tables that it learns from, if they have one."""
    carried = carried_by(tables)
    if carried is None:
        return forest
    if forest.window:
        check_same_features(forest.window, carried.window, f"{sidecar_of(tables[0])}: the table")
        return forest
    try:
        features_named(forest.feature_names, carried.window)
    except FlashforestError as error:
        raise FlashforestError(
            f"{sidecar_of(tables[0])}: {error}; leave that column out, or delete this file if the "
            "firmware is to compute the features itself"
        ) from None
    return replace(forest, window=carried.window)


def check_same_features(own: Window, other: Window, subject: str) -> None:
    """Stop unless features of the `other` window mean what those of the model's `own` do."""
    units = [dict(zip(each.channels, each.scales, strict=True)) for each in (own, other)]
    rescaled = any(units[1].get(channel, scale) != scale for channel, scale in units[0].items())
    if own.length != other.length or rescaled:
        raise FlashforestError(
            f"{subject} has windows of {other}. The model was trained on windows of {own}. "
            "Their lengths and scales must be the same"
        )


def _read(path: Path) -> Carried | None:
    if not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            values = json.loads(file.read(limits.MAX_YAML_BYTES))
        if values["version"] != _VERSION:
            raise FlashforestError("it is from a newer flashforest; upgrade")
        return Carried(Window.from_values(values["window"]), tuple(map(str, values["others"])))
    except FlashforestError as error:
        raise FlashforestError(f"{path}: {error}") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise FlashforestError(f"{path}: it is damaged; run `flashforest features` again") from None
