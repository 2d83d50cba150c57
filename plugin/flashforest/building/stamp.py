"""Tells whether an output folder is up to date, from content alone. Enter at `current_stamp`.

An unchanged project goes no further than this, so it uses only the standard library.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from flashforest.building.output_folder import read_record
from flashforest.support.files import file_digest

_PACKAGE = Path(__file__).parents[1]


class Stamp(NamedTuple):
    """What a folder was made from. It holds no path of this machine."""

    #: A digest of the options, the manifest, the board's profile and flashforest itself.
    key: str
    #: The digest of each model and data file, by its path from the manifest.
    inputs: dict[str, str | None]
    #: What the build printed.
    lines: list[str]


def own_files() -> Iterator[Path]:
    """flashforest's code, templates and profiles."""
    for folder, inner, names in os.walk(_PACKAGE):
        inner[:] = sorted(name for name in inner if not name.startswith((".", "__pycache__")))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def stamp_key(options: Sequence[object], files: Iterable[Path]) -> str:
    """A digest of the options and of the files' content."""
    content = [options, [file_digest(path) for path in files]]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def input_digests(home: Path, paths: Iterable[str]) -> dict[str, str | None]:
    """`Stamp.inputs` for a manifest in the folder `home`."""
    return {path: file_digest(home / path) for path in paths}


def current_stamp(folder: Path, key: str, home: Path) -> Stamp | None:
    """The folder's stamp, if its inputs are as they were and its files are intact."""
    record = read_record(folder)
    try:
        stamp = Stamp(**record["stamp"])
        current = (
            stamp.key == key
            and input_digests(home, stamp.inputs) == stamp.inputs
            and input_digests(folder, record["files"]) == record["files"]
        )
    except (OSError, ValueError, TypeError, KeyError):
        return None
    return stamp if current else None
