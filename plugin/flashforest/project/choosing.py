"""Which model of a manifest a command works on, for commands that take only one."""

from __future__ import annotations

from flashforest.errors import FlashforestError
from flashforest.project.manifest import Entry, Manifest


def chosen_entry(manifest: Manifest, name: str | None) -> Entry:
    """The model that `--model` names, or else the only one."""
    matches = [entry for entry in manifest.entries if name in (None, entry.name)]
    if len(matches) != 1:
        fault = "it has several models" if matches else f"it has no model {name!r}"
        names = ", ".join(entry.name for entry in manifest.entries)
        raise FlashforestError(f"{manifest.path}: {fault}; give --model one of {names}")
    return matches[0]
