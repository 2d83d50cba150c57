"""The node array as bytes that firmware loads at run time. docs/updates.md specifies them."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterable

from flashforest.forest import Forest
from flashforest.forest.input_type import InputType
from flashforest.layouts.paper.nodes import node_array

MAGIC = b"FFOR"
VERSION = 1

_START = struct.Struct("<4sII")
_FIELDS = struct.Struct("<8If")


def pack_blob(forest: Forest, input_type: InputType, fingerprint: int) -> bytes:
    """The blob of a forest whose features are in the order of the C input array."""
    array = node_array(forest, input_type)
    tables = array.nodes.tobytes() + array.shares.tobytes()
    fields = _FIELDS.pack(
        _START.size + _FIELDS.size + len(tables),
        features_id(forest, input_type),
        classes_id(forest),
        fingerprint,
        array.flags,
        array.tree_count,
        len(array.nodes),
        len(array.shares),
        array.divisor,
    )
    return _START.pack(MAGIC, VERSION, zlib.crc32(fields + tables)) + fields + tables


def features_id(forest: Forest, input_type: InputType) -> int:
    """What a blob and a firmware must agree on to pass inputs: type, order and factors' codes."""
    levels = [str(part) for level in forest.categories for part in level]
    return _names_id([input_type.value, *forest.feature_names, *levels])


def classes_id(forest: Forest) -> int:
    """What they must agree on to pass results. Labels 3 and 3.0 are one class in C."""
    labels = (
        str(int(label) if isinstance(label, float) and label.is_integer() else label)
        for label in forest.labels
    )
    return _names_id([forest.task.value, *labels])


def _names_id(names: Iterable[str]) -> int:
    return zlib.crc32("".join(f"{name}\0" for name in names).encode(errors="backslashreplace"))
