"""The node array as a blob of version 1, after the start that all versions share."""

from __future__ import annotations

import struct

from flashforest.layouts.contract import Request
from flashforest.layouts.paper.nodes import node_array

_FIELDS = struct.Struct("<4If")


def body(request: Request, appendix: bytes) -> bytes:
    assert not appendix
    array = node_array(request.forest, request.input)
    counts = array.tree_count, len(array.nodes), len(array.shares)
    fields = _FIELDS.pack(array.flags, *counts, array.divisor)
    return fields + array.nodes.tobytes() + array.shares.tobytes()
