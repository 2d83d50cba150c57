"""An ONNX file's messages, and the numbers in them, by the onnx package's own schema."""

from __future__ import annotations

import sys
from functools import cache
from importlib import import_module, util
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.errors import FlashforestError, import_extra

#: Element types.
FLOAT, INT32, INT64, DOUBLE = 1, 6, 7, 11

# By element type: how raw bytes hold it, and the field that lists it otherwise.
_STORAGE = {FLOAT: ("<f4", "float_data"), DOUBLE: ("<f8", "double_data")}
# By an attribute's type, the field that holds its value.
_VALUE_FIELDS, _LIST_FIELDS = {1: "f", 2: "i", 3: "s"}, {6: "floats", 7: "ints", 8: "strings"}


def parse_model(content: bytes) -> Any:
    """The `ModelProto` in `content`."""
    schema = _schema()
    try:
        return schema.ModelProto.FromString(content)
    except import_module("google.protobuf.message").DecodeError as error:
        raise FlashforestError("the file is cut off, damaged or not an ONNX model") from error


@cache
def _schema() -> ModuleType:
    """The schema's module, run by itself: importing all of onnx takes longer than a whole build."""
    package = None if "onnx" in sys.modules else util.find_spec("onnx")
    path = package and package.origin and Path(package.origin).with_name("onnx_ml_pb2.py")
    spec = util.spec_from_file_location("onnx_ml_pb2", path) if path else None
    if spec is None or spec.loader is None:
        return import_extra("onnx", "onnx", "reading an ONNX file")
    module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def tensor_values(tensor: Any) -> NDArray[Any]:
    """The numbers of a float or double tensor, in one row."""
    if tensor.data_location == tensor.EXTERNAL:
        raise FlashforestError(f"{tensor.name!r} is external data; save the model as one file")
    if tensor.data_type not in _STORAGE:
        raise FlashforestError(f"{tensor.name!r} does not hold float or double numbers")
    dtype, field = _STORAGE[tensor.data_type]
    if tensor.HasField("raw_data"):
        return np.frombuffer(tensor.raw_data, dtype)
    return np.array(getattr(tensor, field), dtype)


def attributes_of(node: Any) -> dict[str, Any]:
    """By name. A `*_as_tensor` attribute holds doubles, and replaces its namesake."""
    values = {}
    for each in node.attribute:
        if each.HasField("t"):
            values[each.name.removesuffix("_as_tensor")] = tensor_values(each.t)
        else:
            value = getattr(each, (_VALUE_FIELDS | _LIST_FIELDS)[each.type])
            values.setdefault(each.name, value[:] if each.type in _LIST_FIELDS else value)
    return values
