"""Reads and checks `forest.yml`, but not the files that it names. Enter at `read_manifest`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from flashforest import limits
from flashforest.emit.c_names import model_name_fault
from flashforest.errors import FlashforestError
from flashforest.forest.input_type import InputType
from flashforest.forest.reading import Reading
from flashforest.layouts import LAYOUTS
from flashforest.layouts.contract import Placement
from flashforest.support.sizes import format_size
from flashforest.support.wording import listing, suggestion
from flashforest.support.yaml_document import Document

VERSION = 1

#: Keys that mean nothing without another.
_NEEDS = {"target": "data", "expected": "data", "min_score": "target", "data_units": "data"}


@dataclass(frozen=True)
class Entry:
    """One model's settings. `source` and `data` are as written: relative to the manifest."""

    name: str
    source: Path
    reading: Reading
    features: tuple[str, ...] | None
    input: InputType
    #: One for all, or one for each name.
    scale: float | dict[str, float] | None
    #: Its keys as written, or False to do without the one that the source records.
    window: dict[str, Any] | Literal[False] | None
    layout: str
    placement: Placement
    data: Path | None
    data_units: str | None
    #: Columns of `data`, one for each output; empty where not given.
    target: tuple[str, ...]
    expected: tuple[str, ...]
    min_score: float | None
    updatable: bool
    calls: tuple[str, ...] | None
    tolerance: float
    flash_budget: int | None
    stack_budget: int | None
    cycle_budget: int | None
    document: Document

    def states(self, key: str) -> bool:
        return key in self.document.values["models"][self.name]

    def scales_of(self, names: Sequence[str], kind: str) -> dict[str, float]:
        """`scale` for each of the names, which are features or channels, as `kind` says."""
        assert self.scale is not None
        if not isinstance(self.scale, dict):
            return dict.fromkeys(names, self.scale)
        if unknown := [name for name in self.scale if name not in names]:
            hint = suggestion(unknown[0], names)
            raise self.error(f"{unknown[0]!r} is not a {kind}; {hint}", "scale", unknown[0])
        if missing := [name for name in names if name not in self.scale]:
            hint = f"give 1 for a {kind} that needs no scale"
            raise self.error(f"it lacks {listing(missing)}; {hint}", "scale")
        return self.scale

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
    try:
        entries = _entries(Document(path, "manifest"))
    except FlashforestError as error:
        if path.suffix.lower() in (".yml", ".yaml"):
            raise
        cure = "If it is a model, `flashforest init MODEL` writes the manifest to give instead"
        raise FlashforestError(f"{error}. {cure}") from None
    for entry in entries:
        _check_file(entry, "source", entry.source)
        if entry.data:
            _check_file(entry, "data", entry.data)
    return Manifest(path, entries)


def entry_from(name: str, settings: dict[str, Any]) -> Entry:
    """A model's settings as a program gives them. Paths are from the working folder."""
    values = {"version": VERSION, "models": {name: settings}}
    return _entries(Document.of_values(values, "manifest"))[0]


def _entries(document: Document) -> tuple[Entry, ...]:
    _check_version(document)
    _check_count(document)
    document.check()
    _check_names(document)
    return tuple(_entry(document, name) for name in document.values["models"])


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
    for key, needed in _NEEDS.items():
        if key in values and needed not in values:
            raise document.error((*keys, key), f"this needs the key '{needed}' too")
    return Entry(
        name=name,
        source=_path(values["source"]),
        reading=Reading(**{key.name: values.get(key.name) for key in fields(Reading)}),
        features=tuple(values["features"]) if "features" in values else None,
        input=InputType(values.get("input", "float32")),
        scale=values.get("scale"),
        window=values.get("window"),
        layout=values.get("layout", LAYOUTS[0]),
        placement=_placement(document, name),
        data=_path(values["data"]) if "data" in values else None,
        data_units=values.get("data_units"),
        target=_columns(values.get("target", [])),
        expected=_columns(values.get("expected", [])),
        min_score=values.get("min_score"),
        updatable=values.get("updatable", False),
        calls=tuple(values["calls"]) if "calls" in values else None,
        tolerance=float(values.get("tolerance", 0)),
        flash_budget=document.size(*keys, "budget", "flash"),
        stack_budget=document.size(*keys, "budget", "stack"),
        cycle_budget=values.get("budget", {}).get("cycles"),
        document=document,
    )


def _columns(names: str | list[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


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
