"""Writes the plain data of a saved R list again, without any call or promise that R could run."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from rdata.conversion import convert_python_to_r_data, convert_python_to_r_object
from rdata.conversion.to_r import build_r_char, build_r_list, build_r_object
from rdata.parser import RObject, RObjectType
from rdata.unparser import unparse_data

from flashforest.readers.rds_values import RValue

_ATTRIBUTES = ("names", "dim", "dimnames")


def plain_copy(saved: RValue, names: Collection[str]) -> bytes:
    """An `.rds` file of a list that has only the entries `names` of `saved`."""
    entries = [_plain(saved[name]) for name in names]
    copy = _object("VEC", entries, {"names": _texts(names)})
    return unparse_data(replace(convert_python_to_r_data(None), object=copy))


def _plain(value: RValue) -> RObject:
    content: Any
    if value.kind == "VEC":
        content = [_plain(item) for item in value.items]
    elif value.kind == "STR":
        content = _texts(value.texts).value
    elif value.kind in ("LGL", "INT", "REAL"):
        content = value.node.value
    else:
        return convert_python_to_r_object(None)
    attributes = {name: _plain(each) for name, each in value.attributes() if name in _ATTRIBUTES}
    return _object(value.kind, content, attributes)


def _texts(texts: Collection[str]) -> RObject:
    return _object("STR", [build_r_char(text, encoding="utf-8") for text in texts], {})


def _object(kind: str, content: Any, attributes: dict[Any, RObject]) -> RObject:
    pairs = [
        (_object("SYM", build_r_char(name, encoding="utf-8"), {}), value)
        for name, value in attributes.items()
    ]
    listed = build_r_list(pairs) if pairs else None
    return build_r_object(RObjectType[kind], value=content, attributes=listed)
