"""Cautious sizes of the front end's code and stack, without a compiler. Enter at `code_bytes`."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from flashforest.layouts.window.expressions import size_of
from flashforest.window import spectrum

if TYPE_CHECKING:
    from flashforest.layouts.window import FrontEnd

_INSTRUCTION_SETS = ("thumb1", "thumb2", "rv32", "avr")
#: For each of those, a fit from above to what GCC -Os links for a hundred random sets of features.
_BYTES = {
    "band": (8, 0, 0, 0),
    "front end": (23, 10, 0, 163),
    "function": (32, 32, 32, 80),
    "group": (39, 33, 2, 128),
    "key": (10, 5, 8, 49),
    "long multiplication": (98, 33, 42, 397),
    "odd transform": (82, 77, 124, 812),
    "plain total": (19, 8, 24, 28),
    "product": (38, 16, 4, 81),
    "ranked key": (12, 13, 12, 0),
    "search": (28, 10, 23, 50),
    "second pass": (68, 2, 0, 221),
    "signal": (21, 24, 42, 15),
    "signal's total": (0, 0, 4, 0),
    "square in a magnitude": (3, 12, 0, 33),
    "square in a wide magnitude": (10, 0, 0, 58),
    "square root": (0, 24, 87, 0),
    "step": (6, 10, 10, 26),
    "transform": (551, 288, 415, 629),
    "tuned extreme": (105, 88, 100, 0),
    "tuned loop": (45, 63, 70, 0),
    "tuned squares": (57, 52, 44, 0),
    "tuned sum": (21, 26, 48, 0),
    "tuned unsigned squares": (2, 28, 44, 0),
    "tuned wide squares": (14, 44, 54, 0),
    "wide key": (0, 5, 12, 45),
    "wide step": (18, 14, 18, 78),
}
#: For sets of features unlike those.
_MARGIN = 1.08
_FRAMES_STACK, _TRANSFORM_STACK = 128, 64


def code_bytes(front: FrontEnd) -> int:
    parts = _sums_parts(front) + _keys_parts(front)
    parts.update({"front end": 1, "function": len(front.request.calls)})
    parts["long multiplication"] = any(
        parts[part] for part in ("product", "transform", "square in a wide magnitude")
    )
    sizes = {
        name: sum(count * _BYTES[part][column] for part, count in parts.items())
        for column, name in enumerate(_INSTRUCTION_SETS)
    }
    code = sizes.get(front.request.board.instruction_set, max(sizes["thumb1"], sizes["rv32"]))
    length = front.window.length
    tables = spectrum.turns(length).size + spectrum.odd_part(length) if front.transforms else 0
    return round(_MARGIN * code) + 2 * tables


def stack_bytes(front: FrontEnd) -> int:
    """Beyond the inner forest's, under whose frames the sums and keys lie."""
    keys = len(front.keys.keys) * front.keys.input.dtype.itemsize
    transform = 4 * front.window.length + _TRANSFORM_STACK if front.transforms else 0
    return front.sums.size + keys + _FRAMES_STACK + transform


def _sums_parts(front: FrontEnd) -> Counter[str]:
    parts: Counter[str] = Counter()
    for group in front.sums.groups:
        parts["group"] += 1
        parts["signal"] += len(group.users)
        parts["signal's total"] += len(group.users) * len(group.members)
        tuned = group.quick if front.is_tuned(group) else {}
        parts["tuned loop"] += bool(tuned)
        for member in (*group.running, *group.later):
            if member.name not in tuned:
                parts["plain total"] += 1 + bool(tuned)
            elif member.name == "squares":
                parts["tuned squares"] += 1
                parts["tuned wide squares"] += size_of(member.type) == 8
                parts["tuned unsigned squares"] += front.window.input == "uint16"
            else:
                parts["tuned sum" if member.name == "sum" else "tuned extreme"] += 1
        parts["second pass"] += group.needs_samples
        parts["band"] += len(group.bands)
        if not group.signal.is_channel:
            squares = 2 * (bool(group.running) + group.needs_samples) * len(group.signal.channels)
            words = size_of(group.operands.square.type) // 4
            parts["square in a magnitude"] += squares
            parts["square in a wide magnitude"] += squares * (words - 1)
            parts["square root"] = max(parts["square root"], 0 if group.signal.squared else words)
    if front.transforms:
        parts["transform"] = 1
        parts["odd transform"] = spectrum.odd_part(front.window.length) > 1
    return parts


def _keys_parts(front: FrontEnd) -> Counter[str]:
    parts: Counter[str] = Counter()
    for key in front.keys.keys:
        wide = size_of(key.expression.type) == 8
        parts["key"] += 1
        parts["ranked key"] += key.cuts is not None
        parts["wide key"] += wide
        parts["product"] += wide and "*" in key.expression.text
    for c_type, table in front.tables.items():
        steps = table.least_span.bit_length() + 2 * bool(table.loops)
        parts["search"] += 1
        parts["wide step" if size_of(c_type) == 8 else "step"] += steps
    return parts
