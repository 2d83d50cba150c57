"""Finds what would make a model fit, by generating each candidate. Enter at `Search`.

Generating takes time in step with the nodes, so a search has an allowance of them. A large forest
is judged first by samples of its first trees.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from flashforest import layouts
from flashforest.errors import FlashforestError
from flashforest.forest import Forest, Task
from flashforest.forest.input_type import InputType
from flashforest.layouts.contract import Generated, Request

_SAMPLE_NODES = 10_000
#: For each kind of remedy.
_NODE_ALLOWANCE = 200_000
_TREE_COUNT_TRIES = 6
#: A candidate for a large forest is first tried on this many nodes, and dropped if it then looks
#: this far too large.
_SCREENED_NODES, _SCREENED_MISS = 2_500, 1.15
#: For a large forest, this share of the most trees that fit is near enough.
_NEARLY_ALL = 0.95
# A whole forest shares more than a sample does, so only a wide miss is taken as certain.
_CERTAIN_MISS = 2

Candidate = tuple[str, str, Request]


@dataclass(frozen=True)
class Need:
    """Estimated bytes of flash and stack."""

    flash: int
    stack: int

    @classmethod
    def of(cls, generated: Generated) -> Need:
        return cls(sum(generated.flash.values()), generated.stack)


class Search:
    """Ways to bring one model within `flash` and `stack` bytes. None is no limit."""

    def __init__(self, request: Request, layout: str, flash: int | None, stack: int | None) -> None:
        self._request, self._layout = request, layout
        self._flash, self._stack = flash, stack
        self._forest = request.forest
        self._tree_count = len(request.forest.roots)
        self._nodes = len(request.forest.feature)
        self._is_large = self._nodes > 4 * _SCREENED_NODES
        # A booster adds a tree for each class in a round, and half a round is no model.
        scores = self._forest.score_count
        boosted = self._forest.divisor == 1 and self._tree_count % scores == 0
        self._round = scores if boosted else 1
        self._tried: dict[int, Need | None] = {}

    def fits(self, need: Need | None) -> bool:
        """Whether a need is within the limits. None is a request that its layout refused."""
        return need is not None and all(
            limit is None or size <= limit
            for size, limit in ((need.flash, self._flash), (need.stack, self._stack))
        )

    def hopeless_need(self) -> Need | None:
        """The need of a huge forest, if two samples of it show that it is far too large."""
        few = self._trees_holding(_SAMPLE_NODES)
        if self._flash is None or 8 * few > self._tree_count or 8 * self._nodes < self._flash:
            return None
        small, large = self._least_need(few), self._least_need(2 * few)
        if small is None or large is None:
            return None
        per_tree = max(large.flash - small.flash, 0) / few
        flash = large.flash + round(per_tree * (self._tree_count - 2 * few))
        return Need(flash, 0) if flash > _CERTAIN_MISS * self._flash else None

    def remedies(self, need: Need) -> Iterator[str]:
        """A line for each change that is enough alone, given what the model needs as it is."""
        for kind in (self._layouts(), self._budgets(), self._inputs(), self._tolerances()):
            likely = (candidate for candidate in kind if self._may_fit(candidate, need))
            for change, layout, request in islice(likely, _NODE_ALLOWANCE // max(self._nodes, 1)):
                found = _need(layout, request)
                if found and self.fits(found):
                    yield f"{change} ({self._sizes(found)})"
                    break
        yield from self._fewer_trees(need)

    def _may_fit(self, candidate: Candidate, need: Need) -> bool:
        """Whether the change shrinks a sample by about as much as the whole must shrink."""
        if not self._is_large or self._flash is None:
            return True
        _, layout, request = candidate
        few = self._trees_holding(_SCREENED_NODES)
        before = self._least_need(few)
        after = _need(layout, replace(request, forest=self._cut_to(few).forest, flash_budget=1))
        if before is None or after is None:
            return after is not None
        return need.flash * after.flash / before.flash <= _SCREENED_MISS * self._flash

    def _sizes(self, need: Need) -> str:
        stack = "" if self._stack is None else f", {need.stack} of stack"
        return f"{need.flash:,} bytes{stack}"

    def _layouts(self) -> Iterable[Candidate]:
        others = (layout for layout in layouts.LAYOUTS if layout != self._layout)
        return ((f"layout: {layout}", layout, self._request) for layout in others)

    def _budgets(self) -> Iterator[Candidate]:
        """Given a budget, a layout gives up the speed that it would otherwise buy with flash."""
        if self._flash and self._request.flash_budget != self._flash:
            request = replace(self._request, flash_budget=self._flash)
            yield f"budget: {{flash: {self._flash}}}", self._layout, request

    def _inputs(self) -> Iterator[Candidate]:
        """Only types that could hold the features: any model shrinks if its inputs are crushed."""
        request, forest = self._request, self._forest
        if self._nodes > _NODE_ALLOWANCE:
            return
        finite = np.isfinite(forest.threshold)
        feature, whole = forest.feature[finite].tolist(), forest.whole_threshold[finite]
        tests = set(zip(feature, forest.threshold[finite].tolist(), strict=True))
        whole_tests = set(zip(feature, whole.tolist(), strict=True))
        values = whole if request.rows is None else np.append(request.rows, whole)
        if not tests or 2 * len(whole_tests) < len(tests) or (values != np.floor(values)).any():
            return
        for kind in sorted(set(InputType) - {InputType.FLOAT32}, key=_width_first):
            bounds = np.iinfo(kind.dtype)
            narrower = request.input.is_float or kind.dtype.itemsize < request.input.dtype.itemsize
            if narrower and bounds.min <= values.min() and values.max() <= bounds.max:
                rows = None if request.rows is None else request.rows.astype(kind.dtype)
                change = f"input: {kind.value}, if every feature is a whole number in its range"
                yield change, self._layout, replace(request, input=kind, rows=rows)
                return

    def _tolerances(self) -> Iterator[Candidate]:
        """Up to about a hundredth of the results' range."""
        scale = 1.0
        if self._forest.task is Task.REGRESSION:
            spread = float(np.ptp(self._forest.leaves, axis=0).min())
            scale = 10.0 ** round(math.log10(spread)) if spread > 0 else 0.0
        for share in (1e-4, 1e-3, 1e-2):
            if (tolerance := float(f"{share * scale:g}")) > self._request.tolerance:
                request = replace(self._request, tolerance=tolerance)
                yield f"tolerance: {tolerance:g}", self._layout, request

    def _fewer_trees(self, need: Need) -> Iterator[str]:
        """Narrow in on the most trees that fit, guessing from the sizes seen so far."""
        self._tried[self._tree_count] = need
        allowance = _NODE_ALLOWANCE * self._tree_count / max(self._nodes, 1)
        for _ in range(_TREE_COUNT_TRIES):
            guess, low = self._next_count(), self._bracket()[0]
            if self._is_large:
                if low >= _NEARLY_ALL * guess:
                    break
                guess = self._whole_rounds(math.ceil(guess * (1 + _NEARLY_ALL) / 2))
            count = min(guess, self._whole_rounds(allowance / 2))
            if count in self._tried or count <= low:
                break
            allowance -= count
            self._least_need(count)
        fitting = [count for count, least in self._tried.items() if self.fits(least)]
        for count in sorted(fitting, reverse=True):
            found = _need(self._layout, self._cut_to(count))
            if found and self.fits(found):
                line = f"{count:,} of its {self._tree_count:,} trees ({self._sizes(found)})"
                guess = self._next_count()
                yield line + (f", and probably about {guess:,}" if guess > 1.25 * count else "")
                return

    def _bracket(self) -> tuple[int, int]:
        """The most trees known to fit, or 0, and the fewest above that known not to."""
        low = max((count for count, need in self._tried.items() if self.fits(need)), default=0)
        return low, min(count for count in self._tried if count > low)

    def _next_count(self) -> int:
        low, high = self._bracket()
        if high - low <= self._round:
            return low or high
        below, above = self._tried.get(low) or Need(0, 0), self._tried[high]
        share = 0.5 if low else 0.0
        if above and self._flash is not None and above.flash > self._flash:
            share = (self._flash - below.flash) / (above.flash - below.flash)
            if not low and len(self._tried) > 2:
                share *= 0.75  # Fixed costs have made the guesses so far too high.
        count = self._whole_rounds(low + share * (high - low))
        return min(max(count, low + self._round), high - self._round)

    def _trees_holding(self, nodes: int) -> int:
        return self._whole_rounds(self._tree_count * nodes / max(self._nodes, 1))

    def _whole_rounds(self, trees: float) -> int:
        return max(int(trees // self._round), 1) * self._round

    def _least_need(self, count: int) -> Need | None:
        """With no flash to spend on speed, size follows the number of trees."""
        if count not in self._tried:
            self._tried[count] = _need(self._layout, replace(self._cut_to(count), flash_budget=1))
        return self._tried[count]

    def _cut_to(self, count: int) -> Request:
        forest = _first_trees(self._forest, count, self._first_tree_of_node)
        return replace(self._request, forest=forest)

    @cached_property
    def _first_tree_of_node(self) -> NDArray[np.intp]:
        forest = self._forest
        first = np.full(self._nodes, self._tree_count)
        nodes, trees = forest.roots, np.arange(self._tree_count)
        while len(nodes):
            nodes, trees = nodes[nodes >= 0], trees[nodes >= 0]
            before = first[nodes]
            np.minimum.at(first, nodes, trees)
            nodes = np.unique(nodes[trees < before])
            trees = np.tile(first[nodes], 2)
            nodes = np.concatenate([forest.left[nodes], forest.right[nodes]])
        return first


def _width_first(kind: InputType) -> tuple[int, bool]:
    return kind.dtype.itemsize, kind.dtype.kind == "i"


def _need(layout: str, request: Request) -> Need | None:
    try:
        return Need.of(layouts.generate(layout, request))
    except FlashforestError:
        return None


def _first_trees(forest: Forest, count: int, first_tree_of_node: NDArray[np.intp]) -> Forest:
    kept = np.flatnonzero(first_tree_of_node < count)
    references = np.concatenate([forest.roots[:count], forest.left[kept], forest.right[kept]])
    rows = np.unique(~references[references < 0])
    renumbered = np.where(
        references < 0, ~np.searchsorted(rows, ~references), np.searchsorted(kept, references)
    )
    roots, left, right = np.split(renumbered.astype(np.int32), [count, count + len(kept)])
    return replace(
        forest,
        roots=roots,
        feature=forest.feature[kept],
        threshold=forest.threshold[kept],
        whole_threshold=forest.whole_threshold[kept],
        nan_left=forest.nan_left[kept],
        left=left,
        right=right,
        left_share=forest.left_share[kept],
        leaves=forest.leaves[rows],
        divisor=1.0 if forest.divisor == 1 else forest.divisor * count / len(forest.roots),
    )
