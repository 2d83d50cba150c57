"""`flashforest pack`: write a model as a blob that firmware loads at run time."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from flashforest.commands.options import add_manifest_argument
from flashforest.errors import FlashforestError

if TYPE_CHECKING:
    from flashforest.project.manifest import Entry, Manifest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_manifest_argument(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="where to write")
    parser.add_argument("--model", metavar="NAME", help="which model, if the manifest has several")


def run(options: argparse.Namespace) -> int:
    from flashforest.boards import find_board
    from flashforest.building.generation import fingerprint
    from flashforest.layouts.paper.blob import pack_blob
    from flashforest.project.manifest import read_manifest
    from flashforest.project.models import models_of
    from flashforest.support.files import atomic_write

    manifest = read_manifest(options.manifest)
    entry = _chosen(manifest, options.model)
    inputs = [manifest.path, *(manifest.path.parent / path for path in manifest.inputs)]
    if options.out.exists() and any(map(options.out.samefile, inputs)):
        raise FlashforestError(f"{options.out}: this is an input; give --out another name")

    alone = replace(manifest, entries=(replace(entry, data=None),))
    request = models_of(alone, find_board("generic"))[0].request
    identity = fingerprint(request)
    try:
        blob = pack_blob(request.forest, request.input, identity)
    except FlashforestError as error:
        raise entry.error(f"a blob is in layout paper, and {error}") from None
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(options.out) as file:
        file.write(blob)
    print(f"{entry.name}: {len(blob):,} bytes, fingerprint 0x{identity:08X}, in {options.out}")
    if entry.layout != "paper":
        print(f"To load it, the firmware needs `layout: paper` for {entry.name}.")
    return 0


def _chosen(manifest: Manifest, name: str | None) -> Entry:
    matches = [entry for entry in manifest.entries if name in (None, entry.name)]
    if len(matches) != 1:
        fault = "it has several models" if matches else f"it has no model {name!r}"
        names = ", ".join(entry.name for entry in manifest.entries)
        raise FlashforestError(f"{manifest.path}: {fault}; give --model one of {names}")
    return matches[0]
