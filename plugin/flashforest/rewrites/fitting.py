"""The one search for what fits a size. Enter at `largest_fitting`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def largest_fitting(
    make: Callable[[int], T],
    size_of: Callable[[T], float],
    room: float,
    settings: range,
    first: int | None = None,
    enough: float = math.inf,
    tries: int = 64,
) -> T | None:
    """What `make` gives for the highest setting found to take at most `room`, if any does.

    Size should grow with the setting, but need not do so smoothly. The search starts at `first`,
    or else at the highest setting, and ends early at a result whose size is `enough`.
    """
    fitting, too_large = settings.start - 1, settings.stop
    setting = too_large - 1 if first is None else first
    best, last, gaps = None, None, [math.inf, math.inf]
    for _ in range(tries):
        if too_large - fitting < 2:
            break
        setting = min(max(setting, fitting + 1), too_large - 1)
        made = make(setting)
        size = size_of(made)
        if size > room:
            too_large = setting
        elif size >= enough:
            return made
        else:
            fitting, best = setting, made
        # Aim along the line through the last two sizes. Halve where that has not closed in.
        guess = (fitting + too_large) / 2
        slope = (size - last[1]) / (setting - last[0]) if last else size / max(setting, 1)
        gaps.append(too_large - fitting)
        if 0 < slope < math.inf and (2 * gaps[-1] <= gaps[-3] or too_large == settings.stop):
            aimed = setting + ((room + min(room, enough)) / 2 - size) / slope
            guess = aimed if fitting <= aimed else guess
        last, setting = (setting, size), int(min(guess, too_large))
    return best
