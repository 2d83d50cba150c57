"""The `.forest` file, specified in docs/forest-file.md. Enter at `write_forest` and `read`."""

from __future__ import annotations

import hashlib
import json
import math
import mmap
import os
import struct
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import Forest, Link, Member, Task
from flashforest.forest.checks import check_count, check_forest
from flashforest.forest.reading import Reading
from flashforest.forest.resolution import fractional_features
from flashforest.forest.window import Window
from flashforest.support.files import atomic_write

MAGIC = b"\x89FOREST\n"
NEWEST_VERSION = 2
#: With more nodes and leaf values, a forest's thresholds show by themselves where they came from.
SMALL_FOREST_VALUES = 100_000

_PREFIX = struct.Struct("<8sII")  # magic, version, bytes of header
_ALIGNMENT = 8
_DIGEST_BYTES = hashlib.sha256().digest_size
_CHUNK_VALUES = 1 << 14

#: In file order: the field of `Forest`, its stored type, and the counts that give its shape.
_ARRAYS = (
    ("roots", "<i4", ("trees",)),
    ("feature", "<i4", ("nodes",)),
    ("threshold", "<f4", ("nodes",)),
    ("whole_threshold", "<i8", ("nodes",)),
    ("nan_left", "u1", ("nodes",)),
    ("left", "<i4", ("nodes",)),
    ("right", "<i4", ("nodes",)),
    ("left_share", "<f4", ("nodes",)),
    ("leaves", "<f8", ("leaves", "scores")),
    ("base", "<f8", ("scores",)),
    ("double_threshold", "<f8", ("doubles",)),
)
_HEADER_TYPES = {
    **dict.fromkeys(("trees", "nodes", "leaves", "scores"), int),
    **dict.fromkeys(("task", "link", "naming"), str),
    **dict.fromkeys(("feature_names", "labels", "class_weights", "categories"), list),
    **dict.fromkeys(("divisor", "cutoff"), float),
}
#: The keys that version 2 adds, with the values that they have in a version 1 file.
_ADDED: dict[str, Any] = {
    "doubles": 0,
    "fine_features": [],
    "output_labels": [],
    "members": [],
    "from_data": False,
    "window": {},
}


class Streamed(NamedTuple):
    """An array that is never whole in memory: its length, and its consecutive slices."""

    length: int
    chunks: Iterable[NDArray[Any]]


def write_forest(
    forest: Forest, path: str | os.PathLike[str], streamed: Mapping[str, Streamed] | None = None
) -> None:
    """Write `forest` whole or not at all, in little memory even if its arrays are mapped files.

    `streamed` takes the place of the arrays that it names, which `forest` may leave empty.
    """
    arrays = {name: _sliced(getattr(forest, name)) for name, _, _ in _ARRAYS}
    digest = hashlib.sha256()
    with atomic_write(Path(path)) as file:
        for piece in _pieces(forest, {**arrays, **(streamed or {})}):
            digest.update(piece)
            file.write(piece)
        file.write(digest.digest())


def read(path: Path, reading: Reading) -> Forest:
    """The checked forest in a `.forest` file."""
    content = memoryview(path.read_bytes())
    if not MAGIC.startswith(content[: len(MAGIC)]):
        raise FlashforestError("not a .forest file; `flashforest train` and Forest.save write them")
    _, version, header_bytes = _PREFIX.unpack_from(content)
    if not 1 <= version <= NEWEST_VERSION:
        raise FlashforestError(
            f"this is a version {version} .forest file and we read up to {NEWEST_VERSION}; "
            "upgrade flashforest"
        )
    body = content[:-_DIGEST_BYTES]
    if hashlib.sha256(body).digest() != content[-_DIGEST_BYTES:]:
        raise FlashforestError("the checksum does not match: the file is cut off or damaged")

    offset = _PREFIX.size + header_bytes
    header = _checked_header(json.loads(bytes(body[_PREFIX.size : offset])), version)
    arrays: dict[str, Any] = {}
    for name, stored, counts in _ARRAYS:
        shape = [header[count] for count in counts]
        array = np.frombuffer(body, stored, math.prod(shape), offset).reshape(shape)
        arrays[name] = array.astype(np.bool_ if stored == "u1" else stored.lstrip("<"))
        offset += array.nbytes + -array.nbytes % _ALIGNMENT
    if offset != len(body):
        raise FlashforestError("the header's counts do not match the size of the file")
    if not header["doubles"]:
        del arrays["double_threshold"]

    forest = Forest(
        task=Task(header["task"]),
        link=Link(header["link"]),
        naming=header["naming"],
        feature_names=tuple(str(name) for name in header["feature_names"]),
        labels=tuple(header["labels"]),
        class_weights=tuple(float(weight) for weight in header["class_weights"]),
        categories=tuple(tuple(entry) for entry in header["categories"]),
        divisor=header["divisor"],
        cutoff=header["cutoff"],
        window=Window.from_values(header["window"]) if header["window"] else None,
        fine_features=tuple(int(feature) for feature in header["fine_features"]),
        output_labels=tuple(tuple(labels) for labels in header["output_labels"]),
        members=tuple(
            Member(Link(link), int(count), float(weight))
            for link, count, weight in header["members"]
        ),
        thresholds_from_data=header["from_data"],
        **arrays,
    )
    check_forest(forest)
    return forest


def _checked_header(header: dict[str, Any], version: int) -> dict[str, Any]:
    expected = _HEADER_TYPES | {key: type(value) for key, value in _ADDED.items() if version > 1}
    found = {key: type(value) for key, value in header.items()}
    for key in sorted(found.keys() | expected.keys()):
        if found.get(key) is not expected.get(key):
            raise FlashforestError(f"the header's {key!r} is missing, unknown or of the wrong type")
    if header["nodes"]:  # Trees may be single leaves.
        check_count(header["nodes"], limits.MAX_NODES, "nodes")
    for count in ("trees", "leaves", "scores"):
        check_count(header[count], limits.MAX_LEAF_VALUES, count)
    return _ADDED | header


def _pieces(forest: Forest, arrays: Mapping[str, Streamed]) -> Iterator[bytes]:
    header: dict[str, Any] = {
        "trees": arrays["roots"].length,
        "nodes": arrays["feature"].length,
        "leaves": arrays["leaves"].length,
        "scores": forest.score_count,
        "task": forest.task.value,
        "link": forest.link.value,
        "naming": forest.naming,
        "feature_names": forest.feature_names,
        "labels": forest.labels,
        "class_weights": [float(weight) for weight in forest.class_weights],
        "categories": forest.categories,
        "divisor": float(forest.divisor),
        "cutoff": float(forest.cutoff),
        "doubles": arrays["double_threshold"].length,
        "fine_features": forest.fine_features,
        "output_labels": forest.output_labels,
        "members": [(link.value, count, weight) for link, count, weight in forest.members],
        "from_data": _needs_from_data(forest),
        "window": forest.window.as_values() if forest.window else {},
    }
    shares = forest.task is Task.CLASSIFICATION and forest.link is Link.IDENTITY
    unequal_votes = shares and forest.divisor != header["trees"]
    version = 2 if unequal_votes or any(header[key] for key in _ADDED) else 1
    written = {key: value for key, value in header.items() if version > 1 or key not in _ADDED}
    text = json.dumps(written, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()
    text += b" " * (-len(text) % _ALIGNMENT)
    yield _PREFIX.pack(MAGIC, version, len(text)) + text
    for name, stored, counts in _ARRAYS:
        size = 0
        for chunk in arrays[name].chunks:
            size += chunk.size
            yield np.asarray(chunk, stored).tobytes()
        assert size == math.prod(header[count] for count in counts), f"{name} has the wrong size"
        yield bytes(-size * np.dtype(stored).itemsize % _ALIGNMENT)


def _needs_from_data(forest: Forest) -> bool:
    """Whether its features' fractions show only to a reader that knows `thresholds_from_data`."""
    is_small = len(forest.feature) + forest.leaves.size <= SMALL_FOREST_VALUES
    if not (is_small and forest.thresholds_from_data):
        return False
    untold = replace(forest, thresholds_from_data=False)
    return fractional_features(untold) != fractional_features(forest)


def _sliced(array: NDArray[Any] | None) -> Streamed:
    if array is None:
        return Streamed(0, ())

    def chunks() -> Iterator[NDArray[Any]]:
        step = max(1, _CHUNK_VALUES // math.prod(array.shape[1:]))
        for start in range(0, len(array), step):
            yield array[start : start + step]
            _release_pages(array)

    return Streamed(len(array), chunks())


def _release_pages(array: NDArray[Any]) -> None:
    """Drop a mapped array's pages, which would otherwise add up as the process's memory."""
    owner: Any = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    # A copy-on-write map would lose its changes; Windows trims mapped pages by itself.
    shared = isinstance(owner, np.memmap) and owner.mode != "c"
    if shared and isinstance(owner.base, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        owner.base.madvise(mmap.MADV_DONTNEED)
