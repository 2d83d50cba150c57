"""XGBoost's JSON and UBJSON bytes as one checked dictionary. Enter at `read_document`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from flashforest.errors import FlashforestError
from flashforest.readers.containers.json_text import parse_json
from flashforest.readers.formats import OLD_XGBOOST
from flashforest.readers.xgboost import ubjson

_NEWEST_MAJOR_VERSION = 3
# A UBJSON object opens with the type of its first key's length.
_UBJSON_START = re.compile(rb"\{[iUIlL]")
# Before 1.0 a model starts with its base score, and then its number of features.
_OLDEST_START = re.compile(rb"[^{]...[^\0].\0\0", re.S)


class Document(NamedTuple):
    learner: Mapping[str, Any]
    #: The version of the XGBoost that wrote it.
    version: tuple[int, ...]


def read_document(model: bytes) -> Document:
    """What `save_model` writes, or a pickled Booster's state."""
    if model.startswith((b"CONFIG-offset:", b"binf")) or _OLDEST_START.match(model):
        raise FlashforestError(f"an XGBoost before 1.3 pickled it; {OLD_XGBOOST}")
    document = ubjson.loads(model) if _UBJSON_START.match(model) else parse_json(model)
    if isinstance(document, dict):
        document = document.get("Model", document)
    if not isinstance(document, dict) or "version" not in document or "learner" not in document:
        raise FlashforestError(
            "not an XGBoost model; write one with save_model(), not dump_model(). "
            "LightGBM's save_model() writes a .txt file"
        )
    version = tuple(document["version"][:3])
    if version[0] > _NEWEST_MAJOR_VERSION:
        raise FlashforestError(
            f"{written_by(version)}, and versions up to {_NEWEST_MAJOR_VERSION}.x "
            "are supported; upgrade flashforest"
        )
    if "attributes" not in document["learner"]:
        raise FlashforestError("it holds no trees; write it with save_model(), not save_config()")
    return Document(document["learner"], version)


def written_by(version: tuple[int, ...]) -> str:
    return f"XGBoost {'.'.join(map(str, version))} wrote it"
