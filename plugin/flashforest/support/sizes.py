"""Sizes in bytes, as people write and read them."""

from __future__ import annotations

import re

from flashforest.errors import FlashforestError

_SIZE = re.compile(r"(\d{1,20}(?:\.\d{1,20})?) ?(?:([kmgt])(i?b)?|b|bytes?)?", re.ASCII)


def parse_size(size: str | int, option: str = "") -> int:
    """The bytes in `4096`, `0x1000`, `32KiB` or `1.5M`. K and KiB are 1024; kB and KB are 1000.

    A refusal names the `option` that gave the size.
    """
    text = str(size).strip().lower()
    if re.fullmatch(r"0x[0-9a-f]{1,16}", text):
        return int(text, 16)
    match = _SIZE.fullmatch(text)
    if not match or ("." in text and not match[2]):
        cause = f"{size!r} is not a size; write a number of bytes, or one such as 32KiB or 1.5MiB"
        raise FlashforestError(f"{option}: {cause}" if option else cause)
    number, prefix, unit = match.groups()
    power = "kmgt".index(prefix) + 1 if prefix else 0
    whole, _, fraction = number.partition(".")
    scale: int = (1000 if unit == "b" else 1024) ** power
    divisor: int = 10 ** len(fraction)
    return int(whole + fraction) * scale // divisor


def format_size(size: int) -> str:
    """A size to a tenth of its unit, such as `812 B` or `29.4 KiB`."""
    for power, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >= 1 << power:
            return f"{size / (1 << power):.1f}".removesuffix(".0") + f" {unit}"
    return f"{size} B"
