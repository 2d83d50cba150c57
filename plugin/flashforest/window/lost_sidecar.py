"""Notices a table of features that has lost the file with its window. Enter at `refuse_if_lost`.

A model of such a table would take statistics where the firmware is to pass samples. The names of
the columns cannot tell, since people's own tables have the same ones.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from flashforest.errors import FlashforestError
from flashforest.window.sidecar import carried_by, sidecar_of
from flashforest.window.statistics import BAND, STATISTICS, features_named

_STATISTIC = re.compile(rf"\w.*_(?:{'|'.join(STATISTICS)}|{BAND.pattern})")
_MARKED_HEADER = re.compile(rb'"[^",]+",[^"]')


def marked(header: str) -> str:
    """The header with its first name in quotes that it does not need.

    Every CSV reader takes that for the same header, and writers quote all names or none.
    """
    first, comma, rest = header.partition(",")
    return f'"{first}",{rest}' if comma and '"' not in first else header


def are_statistics(names: Sequence[str]) -> bool:
    """Whether each name is like `ax_std`."""
    return all(map(_STATISTIC.fullmatch, names))


def refuse_if_lost(table: Path, features: Sequence[str]) -> None:
    """Stop if a table without a sidecar is a copy or a part of one that `features` wrote."""
    own = sidecar_of(table)
    if own.exists() or not are_statistics(features[:1]):
        return
    if neighbour := _sidecar_nearby(table, features):
        cause = f"its columns are statistics of the window in {neighbour}; copy that to {own}"
    elif _is_marked(table):
        cause = (
            f"`flashforest features` wrote it, but {own.name}, which holds its window, is not "
            "beside it; copy that file too"
        )
    else:
        return
    raise FlashforestError(
        f"{table}: {cause}, or give --no-window if the firmware is to compute the features itself"
    )


def _sidecar_nearby(table: Path, features: Sequence[str]) -> Path | None:
    """One in the same folder whose window has the statistics among these columns."""
    ending = sidecar_of(table).name.removeprefix(table.name)
    statistics = list(filter(_STATISTIC.fullmatch, features))
    for sidecar in sorted(table.parent.glob(f"?*{ending}")):
        with suppress(FlashforestError):
            if carried := carried_by([sidecar.with_name(sidecar.name.removesuffix(ending))]):
                features_named(statistics, carried.window)
                return sidecar
    return None


def _is_marked(table: Path) -> bool:
    with table.open("rb") as file:
        return bool(_MARKED_HEADER.match(file.readline(1000)))
