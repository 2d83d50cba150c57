"""Pieces that messages share."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST_NAME = 100


def suggestion(word: str, choices: Iterable[str]) -> str:
    """`did you mean x?` if a choice is near the word, and otherwise the choices."""
    known = list(choices)
    folded = {choice.casefold(): choice for choice in reversed(known)}
    if near := get_close_matches(word[:200].casefold(), folded, n=1):
        return f"did you mean {folded[near[0]]}?"
    return f"expected one of {listing(known)}"


def listing(names: list[str], most: int = 14) -> str:
    """The names with commas between, cut short if there are many."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def printable(text: str, longest: int = _LONGEST_NAME) -> str:
    """Text from a file, made fit for a one-line message."""
    return "".join(each if each.isprintable() else "?" for each in text[:longest])
