"""Finds the settings that would make a model fit, by planning each. Enter at `Search`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from flashforest import layouts
from flashforest.errors import FlashforestError
from flashforest.forest import Task
from flashforest.forest.edits import sample_of_trees
from flashforest.forest.input_type import InputType
from flashforest.layouts.contract import Plan, Request

_SAMPLE_NODES = 10_000
#: Planning takes time in step with the nodes, so each kind of remedy has an allowance of them.
_NODE_ALLOWANCE = 100_000
# A whole forest shares more than a sample does, so only a wide miss is taken as certain.
_CERTAIN_MISS = 2

Candidate = tuple[str, str, Request]


@dataclass(frozen=True)
class Need:
    """Estimated bytes of flash and stack."""

    flash: int
    stack: int

    @classmethod
    def of(cls, plan: Plan) -> Need:
        return cls(plan.size, plan.stack)


class Search:
    """Ways to bring one model within `flash` and `stack` bytes. None is no limit."""

    def __init__(self, request: Request, layout: str, flash: int | None, stack: int | None) -> None:
        self._request, self._layout = request, layout
        self._flash, self._stack = flash, stack
        self._forest = request.forest
        self._nodes = max(len(request.forest.feature), 1)

    def fits(self, need: Need) -> bool:
        return all(
            limit is None or size <= limit
            for size, limit in ((need.flash, self._flash), (need.stack, self._stack))
        )

    def hopeless_need(self) -> Need | None:
        """The need of a huge forest, if two samples of it show that it is far too large."""
        trees = len(self._forest.roots)
        few = max(trees * _SAMPLE_NODES // self._nodes, 1)
        if self._flash is None or 8 * few > trees or 8 * self._nodes < self._flash:
            return None
        # With no flash to spend on speed, size follows the number of trees.
        samples = (sample_of_trees(self._forest, count) for count in (few, 2 * few))
        small, large = (
            _need(self._layout, replace(self._request, forest=each, flash_budget=1))
            for each in samples
        )
        if small is None or large is None:
            return None
        flash = large.flash + round(max(large.flash - small.flash, 0) / few * (trees - 2 * few))
        return Need(flash, 0) if flash > _CERTAIN_MISS * self._flash else None

    def remedies(self) -> Iterator[str]:
        """A line for each change of a setting that is enough alone."""
        if self._flash is not None and self._nodes > self._flash:
            return  # No setting gets a node into less than a byte.
        for kind in (self._layouts(), self._budgets(), self._inputs(), self._tolerances()):
            for change, layout, request in islice(kind, _NODE_ALLOWANCE // self._nodes):
                if (found := _need(layout, request)) and self.fits(found):
                    stack = "" if self._stack is None else f", {found.stack} of stack"
                    yield f"{change} ({found.flash:,} bytes{stack})"
                    break

    def _layouts(self) -> Iterator[Candidate]:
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
        if forest.window or request.scales:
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


def _width_first(kind: InputType) -> tuple[int, bool]:
    return kind.dtype.itemsize, kind.dtype.kind == "i"


def _need(layout: str, request: Request) -> Need | None:
    try:
        return Need.of(layouts.plan(layout, request))
    except FlashforestError:
        return None
