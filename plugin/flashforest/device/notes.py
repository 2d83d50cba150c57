"""The bounds that generated code states for its loops, as labels. Enter at `read_notes`.

`FLASHFOREST_AT_MOST` in flashforest.h makes them.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from flashforest.device.image import Image

#: Has a compiler leave the assembly that it wrote beside each object.
LISTING_FLAG = "-save-temps=obj"

_NOTE = re.compile(r"flashforest_(passes|unaligned)_(\d+)_(\w+)_\d+")
_NOT_CODE = re.compile(r"/\*.*?\*/|(?:@|//|^\s*[#;]|# |\s; ).*|^\s*\.\w+\b(?!:).*", re.MULTILINE)
_NOTE_AND_NEXT = re.compile(rf"({_NOTE.pattern}):(?=(?:[\s;]|{_NOTE.pattern}:)*([\w.$]+:)?)")


class Note(NamedTuple):
    """One call passes its copies, or makes unaligned loads, at most `most` times in all."""

    what: str
    most: int
    name: str


class Place(NamedTuple):
    note: Note
    #: Whether a jump to its address passes it too, and not only what runs on to there.
    takes_jumps: bool


def read_notes(image: Image) -> dict[int, list[Place]]:
    """By address. Compile with `LISTING_FLAG`, in the folder of the image.

    A note has no size, so only the listing shows whether a label at its address comes after it.
    """
    ahead_of_label: dict[str, bool] = {}
    for listing in image.path.parent.glob("*.s"):
        text = listing.read_text(errors="replace")
        if _NOTE.search(text):
            for found in _NOTE_AND_NEXT.finditer(_NOT_CODE.sub("", text)):
                ahead_of_label[found[1]] = ahead_of_label.get(found[1]) or bool(found.groups()[-1])
    places: dict[int, list[Place]] = {}
    for symbol in image.symbols:
        if parts := _NOTE.fullmatch(symbol.name):
            note = Note(parts[1], int(parts[2]), parts[3])
            place = Place(note, not ahead_of_label.get(symbol.name, True))
            places.setdefault(symbol.address, []).append(place)
    return places
