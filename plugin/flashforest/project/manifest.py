"""Reads and checks `forest.yml`, but not the files that it names. Enter at `read_manifest`."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from flashforest import limits
from flashforest.emit.c_names import model_name_fault
from flashforest.errors import FlashforestError
from flashforest.forest.input_type import InputType
from flashforest.layouts import LAYOUTS
from flashforest.layouts.contract import Placement
from flashforest.support.sizes import format_size
from flashforest.support.wording import suggestion
from flashforest.support.yaml_document import Document

VERSION = 1


@dataclass(frozen=True)
class Entry:
    """One model's settings. `source` and `data` are as written: relative to the manifest."""

    name: str
    source: Path
    features: tuple[str, ...] | None
    input: InputType
    layout: str
    placement: Placement
    data: Path | None
    tolerance: float
    flash_budget: int | None
    stack_budget: int | None
    document: Document

    def error(self, cause: str, *keys: str | int) -> FlashforestError:
        """An error that points at this model, or at one of its keys."""
        return self.document.error(("models", self.name, *keys), cause)


@dataclass(frozen=True)
class Manifest:
    path: Path
    entries: tuple[Entry, ...]

    @property
    def inputs(self) -> list[Path]:
        """The model and data files, relative to the manifest."""
        named = (path for entry in self.entries for path in (entry.source, entry.data) if path)
        return list(dict.fromkeys(named))


def read_manifest(path: str | os.PathLike[str]) -> Manifest:
    """The manifest at `path`, or one message about its first fault."""
    path = Path(path)
    if not path.is_file():
        raise FlashforestError(f"{path}: no such manifest; `flashforest init MODEL` writes one")
    document = Document(path, "manifest")
    _check_version(document)
    _check_count(document)
    document.check()
    _check_names(document)
    entries = tuple(_entry(document, name) for name in document.values["models"])
    for entry in entries:
        _check_file(entry, "source", entry.source)
        if entry.data:
            _check_file(entry, "data", entry.data)
    return Manifest(path, entries)


def _check_version(document: Document) -> None:
    """A newer manifest may have keys that the schema would call mistakes."""
    if not isinstance(document.values, dict):
        return
    version = document.values.get("version")
    if isinstance(version, int | float) and version > VERSION:
        raise document.error(
            ("version",),
            f"this flashforest reads version {VERSION}, not {version}; upgrade flashforest",
        )


def _check_count(document: Document) -> None:
    models = document.values.get("models") if isinstance(document.values, dict) else None
    if isinstance(models, dict) and len(models) > limits.MAX_MODELS:
        raise document.error(("models",), f"more than the limit of {limits.MAX_MODELS} models")


def _check_names(document: Document) -> None:
    seen: dict[str, str] = {}
    for name in document.values["models"]:
        if fault := model_name_fault(name):
            raise document.error(("models", name), f"{fault}; use a name such as my_{name}")
        other = seen.setdefault(name.lower(), name)
        if other != name:
            raise document.error(
                ("models", name),
                f"differs from '{other}' only in case, so their constants and files would collide",
            )


def _entry(document: Document, name: str) -> Entry:
    keys = ("models", name)
    values = document.values["models"][name]
    seen: set[str] = set()
    for index, feature in enumerate(values.get("features", ())):
        if feature in seen:
            raise document.error((*keys, "features", index), f"{feature!r} is listed twice")
        seen.add(feature)
    return Entry(
        name=name,
        source=_path(values["source"]),
        features=tuple(values["features"]) if "features" in values else None,
        input=InputType(values.get("input", "float32")),
        layout=values.get("layout", LAYOUTS[0]),
        placement=_placement(document, name),
        data=_path(values["data"]) if "data" in values else None,
        tolerance=float(values.get("tolerance", 0)),
        flash_budget=document.size(*keys, "budget", "flash"),
        stack_budget=document.size(*keys, "budget", "stack"),
        document=document,
    )


def _placement(document: Document, name: str) -> Placement:
    placement = document.values["models"][name].get("placement", "flash")
    if isinstance(placement, str):
        return Placement(in_ram=placement == "ram")
    section = placement["section"]
    if f"{section}.".startswith((".bss.", ".sbss.", ".tbss.", ".noinit.")):
        raise document.error(
            ("models", name, "placement", "section"),
            f"the linker keeps no content for {section}, so the model would be lost; "
            "for a model in RAM write placement: ram",
        )
    return Placement(section=section)


def _path(text: str) -> Path:
    """A manifest written on Windows must mean the same everywhere."""
    return Path(text.replace("\\", "/"))


def _check_file(entry: Entry, key: str, written: Path) -> None:
    path = entry.document.path.parent / written
    try:
        if path.is_file():
            if path.stat().st_size > limits.MAX_MODEL_BYTES:
                limit = format_size(limits.MAX_MODEL_BYTES)
                raise entry.error(f"{path} is larger than the limit of {limit}", key)
            return
        if path.exists():
            raise entry.error(f"{path} is not a file", key)
        beside = [file.name for file in path.parent.glob("*") if file.is_file()]
    except OSError as error:
        raise entry.error(f"{path}: {error.strerror}", key) from None
    hint = suggestion(path.name, sorted(set(beside) - {entry.document.path.name}))
    if not hint.startswith("did you mean"):
        hint = "paths are relative to the manifest"
    raise entry.error(f"there is no file {path}; {hint}", key)
