"""`flashforest pack`: write a model as a blob that firmware loads at run time."""

from __future__ import annotations

import argparse
import math
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from flashforest.commands.options import add_manifest_argument
from flashforest.errors import FlashforestError

if TYPE_CHECKING:
    from flashforest.layouts.contract import Request
    from flashforest.project.manifest import Entry, Manifest

_LOADS = "`updatable: true` or `layout: paper`"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_manifest_argument(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="where to write")
    parser.add_argument("--model", metavar="NAME", help="which model, if the manifest has several")
    parser.add_argument(
        "--firmware",
        type=Path,
        metavar="MANIFEST",
        help="the manifest that the firmware was built from, to check that it can take the blob",
    )


def run(options: argparse.Namespace) -> int:
    from flashforest.building.generation import fingerprint
    from flashforest.project.choosing import chosen_entry
    from flashforest.project.manifest import read_manifest
    from flashforest.support.files import atomic_write, refuse_to_replace

    manifests = [read_manifest(path) for path in (options.manifest, options.firmware) if path]
    for each in manifests:
        refuse_to_replace(options.out, [each.path, *(each.path.parent / p for p in each.inputs)])
    entry = chosen_entry(manifests[0], options.model)
    loader = chosen_entry(manifests[-1], entry.name)
    loads = loader.layout == "paper" or (loader.layout == "packed" and loader.updatable)
    if options.firmware and not loads:
        raise loader.error(f"firmware built from this takes no blob; it needs {_LOADS}")
    layout = loader.layout if loads else "paper"
    request = _request(manifests[0], entry, layout, tunes=layout == "packed")
    if options.firmware:
        _check_interface(request, _request(manifests[-1], loader, layout, tunes=False), entry)
    identity = fingerprint(request)
    limited = min((entry, loader), key=lambda each: each.flash_budget or math.inf)
    try:
        blob = _blob(layout, request, identity, limited.flash_budget)
    except FlashforestError as error:
        packed_can = layout == "paper" and not request.forest.members
        hint = " This model can be a blob for firmware with `updatable: true`." * packed_can
        raise entry.error(f"{error}.{hint}") from None
    if limited.flash_budget is not None and len(blob) > limited.flash_budget:
        raise limited.error(
            f"the blob would take {len(blob):,} bytes, which is more than the budget of "
            f"{limited.flash_budget:,}; `flashforest shrink` makes a model smaller",
            *("budget", "flash"),
        )
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(options.out) as file:
        file.write(blob)
    print(f"{entry.name}: {len(blob):,} bytes, fingerprint 0x{identity:08X}, in {options.out}")
    if not loads:
        print(f"It is for firmware with `layout: paper`. Give {entry.name} {_LOADS} to say which.")
    return 0


def _request(manifest: Manifest, entry: Entry, layout: str, tunes: bool) -> Request:
    """A blob is the same for every board. Only tuning and `expected` need the data."""
    from flashforest.boards import find_board
    from flashforest.project.models import model_of

    kept = entry if tunes or entry.expected else replace(entry, data=None)
    request = model_of(kept, find_board("generic"), manifest.path.parent).request
    if layout == "paper" and request.window:
        raise entry.error("a model with a window needs `updatable: true` to be a blob")
    return replace(request, updatable=True, flash_budget=None, stack_budget=None)


def _blob(layout: str, request: Request, identity: int, budget: int | None) -> bytes:
    """The quickest, or the smallest if that is over the budget."""
    from flashforest.layouts.blobs import pack_blob

    blob = pack_blob(layout, request, identity)
    if budget is None or len(blob) <= budget:
        return blob
    return min(blob, pack_blob(layout, replace(request, flash_budget=1), identity), key=len)


def _check_interface(request: Request, firmware: Request, entry: Entry) -> None:
    from flashforest.layouts.blobs import held_forest, inputs_of, results_of

    ours, theirs = (held_forest(each)[0] for each in (request, firmware))
    for what, items_of in (("inputs", inputs_of), ("results", results_of)):
        for own, other in zip_longest(items_of(ours), items_of(theirs)):
            if own != other:
                own, other = (repr(item) if item else "nothing" for item in (own, other))
                raise entry.error(
                    f"the firmware could not take it, since their {what} differ: this model has "
                    f"{own} where the firmware has {other}"
                )
