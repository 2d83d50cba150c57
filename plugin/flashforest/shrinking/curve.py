"""Score against flash, from trials. Enter at `Curve`."""

from __future__ import annotations

import math
from dataclasses import dataclass

from flashforest.emit.templating import render
from flashforest.errors import FlashforestError
from flashforest.forest import Forest
from flashforest.scoring.score import Score, aligned
from flashforest.shrinking.examples import Examples
from flashforest.shrinking.shrinker import Shrinker
from flashforest.shrinking.sizing import MOST_FLASH, flash_of, least_flash
from flashforest.support.sizes import format_size

_NARROWINGS = 3
#: A trial that leaves more of its flash unused would gain nothing from more.
_FULL = 0.7
_BAR_WIDTH = 40


@dataclass(frozen=True)
class Point:
    #: The size that was asked for, and the size that the forest has.
    flash: int
    size: int
    score: Score
    forest: Forest


class Curve:
    def __init__(self, shrinker: Shrinker, judged: Examples) -> None:
        """`judged` are rows that the shrinker does not learn from."""
        self._shrinker, self._judged = shrinker, judged
        self.original = judged.score(shrinker.model, shrinker.model)
        self._points: dict[int, Point] = {}

    def at(self, flash: int) -> Point:
        if flash not in self._points:
            forest = self._shrinker.trial(flash)
            score = self._judged.score(forest, self._shrinker.model)
            self._points[flash] = Point(flash, flash_of(forest), score, forest)
        return self._points[flash]

    def climb(self, most: int, enough: float = math.inf) -> list[Point]:
        """Sizes that double up to `most`, until one scores `enough` or has flash to spare."""
        most = min(most, MOST_FLASH)
        flash = 1 << math.ceil(math.log2(1.5 * least_flash(self._shrinker.model)))
        points = [self.at(min(flash, most))]
        while (last := points[-1]).flash < most and last.score.value < enough:
            if last.size < _FULL * last.flash or last.forest is self._shrinker.model:
                break
            points.append(self.at(min(2 * last.flash, most)))
        return points

    def least(self, loss: float, most: int) -> Point:
        """About the least flash that scores within `loss` of the original."""
        wanted, most = self.original.value - loss, min(most, MOST_FLASH)
        *failed, found = self.climb(most, wanted)
        if found.score.value < wanted:
            best = max([*failed, found], key=lambda point: point.score.value)
            raise FlashforestError(
                f"--max-loss: no size up to {format_size(most)} comes that near to the model's "
                f"{self.original.name} of {self.original.text}; the best was {best.score.text} "
                f"in {format_size(best.flash)}"
            )
        low = failed[-1].flash if failed else least_flash(self._shrinker.model)
        for _ in range(_NARROWINGS):
            point = self.at(math.isqrt(low * found.flash))
            low, found = (low, point) if point.score.value >= wanted else (point.flash, found)
        return found


def chart_lines(points: list[Point], original: Score | None) -> list[str]:
    """A bar for each size, and one for the original unless its score would mislead."""
    rows = [(format_size(point.flash), point.score) for point in points]
    rows += [("original", original)] if original else []
    low, high = _span([score for _, score in rows])
    table = aligned([("flash", rows[0][1].name), *((name, score.text) for name, score in rows)])
    bars = ("#" * round(_BAR_WIDTH * (score.value - low) / (high - low)) for _, score in rows)
    return [table[0], *(f"{line}  {bar}" for line, bar in zip(table[1:], bars, strict=True))]


def chart_page(title: str, points: list[Point], original: Score | None, notes: list[str]) -> str:
    """The same as a page, which has no script and refers to nothing outside itself."""
    low, high = _span([point.score for point in points] + ([original] if original else []))
    return render(
        "shrinking/templates/curve.html.j2",
        title=title,
        points=points,
        original=original,
        notes=notes,
        size=format_size,
        height=lambda score: (score.value - low) / (high - low),
    )


def _span(scores: list[Score]) -> tuple[float, float]:
    """A range that sets the scores apart, and starts a little below the lowest."""
    low, high = min(score.value for score in scores), max(score.value for score in scores)
    return low - max(high - low, 1e-4) / 10, high
