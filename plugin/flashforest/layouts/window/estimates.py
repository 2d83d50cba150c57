"""Cautious sizes of the front end's code and stack, without a compiler. Enter at `code_bytes`."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from flashforest.layouts.contract import BLOB
from flashforest.layouts.window.expressions import size_of
from flashforest.layouts.window.rounds import ROUND
from flashforest.layouts.window.stream import PUSH
from flashforest.window import spectrum

if TYPE_CHECKING:
    from flashforest.layouts.window import FrontEnd

_INSTRUCTION_SETS = ("thumb1", "thumb2", "rv32", "avr")
#: Each part's bytes on those. They are fitted, as the least that leave every estimate above what
#: GCC -Os links for random sets of features, so one may stand in for another.
_BYTES = {
    "band": (0, 0, 32, 0),
    "call": (19, 3, 17, 0),
    "front end": (19, 19, 3, 56),
    "function": (32, 32, 32, 80),
    "group": (36, 0, 15, 0),
    "key": (8, 5, 8, 35),
    "long multiplication": (93, 19, 62, 424),
    "odd transform": (28, 39, 63, 369),
    "plain loop": (18, 11, 31, 135),
    "plain total": (14, 21, 18, 53),
    "product": (41, 10, 27, 82),
    "ranked key": (11, 11, 13, 0),
    "search": (35, 19, 24, 21),
    "second loop": (0, 0, 6, 0),
    "second pass": (92, 34, 21, 239),
    "signal": (4, 16, 15, 0),
    "signal's total": (7, 3, 8, 21),
    "square in a magnitude": (0, 6, 2, 13),
    "square in a wide magnitude": (9, 7, 13, 80),
    "square root": (0, 21, 14, 0),
    "step": (6, 9, 11, 32),
    "stream batch": (304, 265, 315, 0),
    "stream function": (48, 48, 56, 128),
    "stream of samples": (112, 112, 136, 320),
    "stream of several steps": (0, 0, 0, 265),
    "stream of sums": (128, 117, 222, 541),
    "stream signal": (48, 77, 67, 23),
    "stream square": (0, 0, 0, 194),
    "stream word": (23, 18, 24, 35),
    "stream word added singly": (2, 0, 0, 67),
    "transform": (609, 324, 380, 1056),
    "tuned extreme": (84, 64, 61, 0),
    "tuned loop": (30, 78, 38, 0),
    "tuned squares": (35, 0, 59, 0),
    "tuned sum": (13, 31, 26, 0),
    "tuned unsigned squares": (1, 0, 32, 0),
    "tuned wide squares": (1, 19, 18, 0),
    "wide key": (3, 12, 4, 43),
    "wide step": (17, 14, 19, 83),
}
#: For sets of features unlike those.
_MARGIN = 1.1
_FRAMES_STACK, _TRANSFORM_STACK = 136, 64


def code_bytes(front: FrontEnd) -> int:
    parts = _parts(front)
    sizes = {
        name: sum(count * _BYTES[part][column] for part, count in parts.items())
        for column, name in enumerate(_INSTRUCTION_SETS)
    }
    code = sizes.get(front.request.board.instruction_set, max(sizes["thumb1"], sizes["rv32"]))
    length = front.window.length
    tables = spectrum.turns(length).size + spectrum.odd_part(length) if front.transforms else 0
    return round(_MARGIN * code) + 2 * tables


def stack_bytes(front: FrontEnd) -> int:
    """What it adds to the inner forest's stack. The sums and keys stay while the forest runs."""
    keys = len(front.keys.keys) * front.keys.input.dtype.itemsize
    transform = 4 * front.window.length + _TRANSFORM_STACK if front.transforms else 0
    return front.sums.size + keys + _FRAMES_STACK + transform


def _parts(front: FrontEnd) -> Counter[str]:
    parts = _sums_parts(front) + _keys_parts(front)
    parts.update({"front end": 1, "function": len(front.calls)})
    if PUSH in front.request.calls:
        parts += _stream_parts(front)
    if BLOB in front.request.calls:
        # The blob's functions work out the keys again, with the blob's cuts.
        parts += _keys_parts(front) + Counter({"front end": 1, "function": 2 * len(front.calls)})
    parts["long multiplication"] = any(
        parts[part] for part in ("product", "transform", "square in a wide magnitude")
    )
    return parts


def _sums_parts(front: FrontEnd) -> Counter[str]:
    parts: Counter[str] = Counter()
    for group in front.sums.groups:
        parts["group"] += 1
        parts["signal"] += len(group.users)
        parts["signal's total"] += len(group.users) * len(group.members)
        loop = front.tuned.get(group)
        tuned = loop.totals if loop else {}
        parts["tuned loop"] += bool(tuned)
        parts["second loop"] += bool(loop and loop.others)
        parts["call"] += len(group.users) * bool(loop and loop.others)
        if group.running and (not tuned or front.window.length % ROUND):
            parts["plain loop"] += 1
            parts["plain total"] += len(group.running)
            parts["call"] += len(group.users) * bool(tuned)
        for member in (*group.running, *group.later):
            if member.name not in tuned:
                parts["plain total"] += bool(tuned) or member in group.later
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


def _stream_parts(front: FrontEnd) -> Counter[str]:
    stream = front.stream
    parts = Counter({"stream function": len(front.calls)})
    if stream.keeps_samples:
        return parts + Counter(["stream of samples"])
    parts["stream of sums"] = 1
    parts["stream of several steps"] = stream.earlier > 1
    parts["stream batch"] = bool(stream.batch)
    for group in front.sums.groups:
        words = sum(max(size_of(member.type) // 4, 1) for member in group.members)
        parts["stream signal"] += len(group.users)
        parts["stream word"] += words * (2 if stream.earlier else 1)
        parts["stream word added singly"] += words * (1 if stream.batch else len(group.users))
        if not group.signal.is_channel:
            parts["stream square"] += len(group.signal.channels)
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
