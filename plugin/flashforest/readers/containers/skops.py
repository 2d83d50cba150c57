"""Reader for `.skops` files: a zip of `schema.json` and the arrays that it names.

The skops package is not used, because it imports scikit-learn and builds its classes, which fails
across versions. Objects become `Saved`, as they do from a pickle.
"""

from __future__ import annotations

import io
import json
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import Forest
from flashforest.forest.reading import Reading
from flashforest.readers.containers.bundle import read_bundle
from flashforest.readers.containers.compressed import check_expansion
from flashforest.readers.containers.saved import Saved, number_array, object_array
from flashforest.readers.ensemble import Ensemble

_NEWEST_PROTOCOL = 2
_BLOCK_BYTES = 1 << 20


def read(path: Path, reading: Reading) -> Ensemble | Forest:
    return read_bundle(unpack(path), reading)


def unpack(path: Path) -> Any:
    """What the file holds, in the form that `unpickle` gives."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            check_expansion(size, path.stat().st_size)
            return _Unpacker(archive).root()
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise ValueError(str(error)) from error


class _Unpacker:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        for member in archive.infolist():
            # zipfile expands the other methods without bound, whatever size a member claims.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise FlashforestError("its compression is not supported; save with ZIP_DEFLATED")
        self.archive = archive
        self.content = cache(self._content)

    def root(self) -> Any:
        values = 0
        with self.archive.open("schema.json") as file:
            while block := file.read(_BLOCK_BYTES):
                values += sum(map(block.count, (b",", b"[", b"{")))
                if values > limits.MAX_PARSE_STEPS:
                    raise FlashforestError(
                        f"its schema has more than the limit of {limits.MAX_PARSE_STEPS:,} values"
                    )
        schema = json.loads(self._content("schema.json"))
        if schema["protocol"] > _NEWEST_PROTOCOL:
            raise FlashforestError(
                f"it uses skops protocol {schema['protocol']} and we read up to "
                f"{_NEWEST_PROTOCOL}; upgrade flashforest, or save the model with joblib"
            )
        return self.value(schema)

    def _content(self, name: str) -> bytes:
        with self.archive.open(name) as file:
            return file.read(self.archive.getinfo(name).file_size)

    def value(self, node: dict[str, Any]) -> Any:
        loader, content = node["__loader__"], node.get("content")
        if loader == "JsonNode":
            # Containers have nodes of their own; one hidden in text would evade the count.
            return None if node["content"].lstrip()[0] in "[{" else json.loads(node["content"])
        if loader == "DictNode":
            return {key: self.value(item) for key, item in node["content"].items()}
        if loader in ("ListNode", "SetNode", "TupleNode"):
            items = [self.value(item) for item in node["content"]]
            return tuple(items) if loader == "TupleNode" else items
        if loader in ("BytesNode", "BytearrayNode"):
            return self.content(node["file"])
        if loader == "NdArrayNode":
            return self._array(node)
        saved = Saved(f"{node['__module__']}.{node['__class__']}")
        if "__reduce__" in node:
            saved.arguments = tuple(self.value(node["__reduce__"]["args"]))
        if content and loader in ("ObjectNode", "TreeNode"):
            saved.state = self.value(content)
        return saved

    def _array(self, node: dict[str, Any]) -> Any:
        if node["type"] == "json":
            shape = self.value(node["shape"])
            items = [self.value(item) for item in node["content"]]
            for _ in shape[1:]:
                items = [item for row in items for item in row]
            return object_array(items, shape) if shape else None
        content = self.content(node["file"])
        file = io.BytesIO(content)
        npy = np.lib.format
        first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        try:
            shape, fortran, dtype = read_header(file)
        except Exception as error:  # numpy passes on the errors of Python's tokenizer and parser
            raise ValueError("an array's header is malformed") from error
        array = number_array(memoryview(content)[file.tell() :], dtype, shape, fortran)
        return array if node["__class__"] == "ndarray" else array[()]
