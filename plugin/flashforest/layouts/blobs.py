"""Models as bytes that firmware loads at run time. Enter at `pack_blob`.

docs/blob-format.md specifies them.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module

from flashforest.errors import FlashforestError
from flashforest.forest import Task
from flashforest.layouts.composite import check_blob_can_hold
from flashforest.layouts.contract import Request

#: The version of the format that each layout's firmware reads.
VERSIONS = {"paper": 1, "packed": 2}

_MAGIC = b"FFOR"
_START, _FIELDS = struct.Struct("<4sII"), struct.Struct("<4I")


def pack_blob(layout: str, request: Request, fingerprint: int) -> bytes:
    check_blob_can_hold(request)
    request, appendix = held_forest(request)
    if not request.forest.output_labels:
        return _one_blob(layout, request, fingerprint, appendix)
    if layout == "paper":
        raise FlashforestError("layout paper cannot hold several outputs")
    # Each output's blob lies in the appendix of the one before, which first counts those after it.
    for after, forest in enumerate(reversed(request.forest.output_forests())):
        own = replace(request, forest=forest, is_output=True)
        appendix = _one_blob(layout, own, fingerprint, struct.pack("<I", after) + appendix)
    return appendix


def _one_blob(layout: str, request: Request, fingerprint: int, appendix: bytes) -> bytes:
    body: bytes = import_module(f"flashforest.layouts.{layout}.blob").body(request, appendix)
    size = _START.size + _FIELDS.size + len(body)
    checked = _FIELDS.pack(size, features_id(request), classes_id(request), fingerprint) + body
    return _START.pack(_MAGIC, VERSIONS[layout], zlib.crc32(checked)) + checked


def held_forest(request: Request) -> tuple[Request, bytes]:
    """The forest that a blob holds, and what a window's front end needs besides."""
    if request.window:
        inner, cuts = import_module("flashforest.layouts.window").for_blob(request)
        return inner, cuts
    return request, b""


def features_id(request: Request) -> int:
    return _names_id(inputs_of(request))


def classes_id(request: Request) -> int:
    return _names_id([*results_of(request), *["one of several"] * request.is_output])


def inputs_of(request: Request) -> list[str]:
    """What a blob and a firmware must agree on to pass inputs: type, order, codes and scales."""
    levels = [str(part) for level in request.forest.categories for part in level]
    scales = [f"scale {scale!r}" for scale in request.scales if set(request.scales) != {1}]
    return [request.input.value, *request.forest.feature_names, *levels, *scales]


def results_of(request: Request) -> list[str]:
    """What they must agree on to pass results. Labels 3 and 3.0 are one class in C."""
    forest = request.forest
    if forest.output_labels:
        outputs = (replace(request, forest=each) for each in forest.output_forests())
        return [item for output in outputs for item in results_of(output)]
    labels = [
        str(int(label) if isinstance(label, float) and label.is_integer() else label)
        for label in forest.labels
    ]
    several = forest.task is Task.REGRESSION and forest.score_count > 1
    return [forest.task.value, *labels, *[f"{forest.score_count} outputs"] * several]


def _names_id(names: Iterable[str]) -> int:
    return zlib.crc32("".join(f"{name}\0" for name in names).encode(errors="backslashreplace"))
