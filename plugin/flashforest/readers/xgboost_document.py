"""XGBoost's JSON and UBJSON bytes as one checked dictionary. Enter at `learner_of`."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from flashforest.errors import FlashforestError
from flashforest.readers import ubjson

_NEWEST_MAJOR_VERSION = 3
# A UBJSON object opens with the type of its first key's length.
_UBJSON_START = re.compile(rb"\{[iUIlL]")


def learner_of(model: bytes) -> Mapping[str, Any]:
    """The `learner` entry of what `save_model` writes, or of a pickled Booster's state."""
    learner: Mapping[str, Any] = _document(model)["learner"]
    if "attributes" not in learner:
        raise FlashforestError("it holds no trees; write it with save_model(), not save_config()")
    return learner


def writer_version(model: bytes) -> tuple[int, ...]:
    """The major and minor version of the XGBoost that wrote `model`."""
    return tuple(_document(model)["version"][:2])


def _document(model: bytes) -> Mapping[str, Any]:
    document = ubjson.loads(model) if _UBJSON_START.match(model) else json.loads(model)
    if isinstance(document, dict):
        document = document.get("Model", document)
    if not isinstance(document, dict) or "version" not in document or "learner" not in document:
        raise FlashforestError(
            "not an XGBoost model; write one with save_model(), not dump_model()"
        )
    if document["version"][0] > _NEWEST_MAJOR_VERSION:
        version = ".".join(map(str, document["version"][:3]))
        raise FlashforestError(
            f"XGBoost {version} wrote it, and versions up to {_NEWEST_MAJOR_VERSION}.x "
            "are supported; upgrade flashforest"
        )
    return document
