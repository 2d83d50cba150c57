"""Prints text that holds users' names. Enter at `show`."""

from __future__ import annotations

import sys


def show(text: str) -> None:
    """Print the text, with escapes for what the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))
