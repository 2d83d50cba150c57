"""Turns users' names into C names that collide with nothing."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

_LONGEST = 64

# DIR is on the include path, so NAME.h would hide these from every file in the firmware.
_HEADERS = """
    assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal stdalign
    stdarg stdatomic stdbit stdbool stdckdint stddef stdint stdio stdlib stdnoreturn string tgmath
    threads time uchar wchar wctype
    alloca endian fcntl features malloc memory newlib picolibc pthread reent sched strings unistd
    arduino autoconf pico sam soc spi unity variant wire
"""
_WINDOWS_DEVICES = r"con|prn|aux|nul|(com|lpt)[0-9]"


def model_name_fault(name: str) -> str | None:
    """Why a valid C name cannot be a model's, or None if it can."""
    folded = name.lower()
    if folded in _HEADERS.split():
        return f"{name}.h would hide the system header of that name"
    if re.fullmatch(_WINDOWS_DEVICES, folded):
        return f"Windows cannot hold a file named {name}.h"
    if folded == "flashforest" or folded.startswith("flashforest_"):
        return "names that start with flashforest are the runtime's"
    return None


def c_word(text: str) -> str:
    """The text in capitals, digits and single underscores. Other scripts become code points."""
    letters = []
    for letter in unicodedata.normalize("NFKD", re.sub(r"^-(?=[0-9.])", "minus_", text)).upper():
        if letter.isalnum():
            letters.append(letter if letter.isascii() else f"_U{ord(letter):04X}_")
        elif not unicodedata.combining(letter):
            letters.append("_")
    return re.sub("_+", "_", "".join(letters)).strip("_")[:_LONGEST].rstrip("_") or "UNNAMED"


def distinct_words(texts: Sequence[str]) -> list[str]:
    """A different `c_word` for each text. A text keeps its word however the list is ordered."""
    words = [c_word(text) for text in texts]
    taken = set(words)
    last_suffix: dict[str, int] = {}
    # A text that is already a C name has the first claim, since users will type it from memory.
    claims = sorted((text.upper() != words[i], text, i) for i, text in enumerate(texts))
    for _, _, index in claims:
        word = words[index]
        if word not in last_suffix:
            last_suffix[word] = 1
            continue
        while words[index] in taken:
            last_suffix[word] += 1
            words[index] = f"{word}_{last_suffix[word]}"
        taken.add(words[index])
    return words
