"""What `packed` and `code` both need to know about a request. Enter at `Job`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from flashforest.forest import Forest, Link, Task
from flashforest.layouts.contract import Request
from flashforest.layouts.functions import Function, functions_of
from flashforest.rewrites.fixed_point import Sums, fixed_point
from flashforest.rewrites.graph import Graph, simplified

# The compiler's float routines, where a link or several totals need them.
_SOFT_FLOAT_BYTES, _SOFT_FLOAT_STACK = 4600, 80


@dataclass(frozen=True, eq=False)
class Job:
    request: Request

    @property
    def name(self) -> str:
        return self.request.name

    @property
    def forest(self) -> Forest:
        return self.request.forest

    @cached_property
    def sums(self) -> Sums:
        return fixed_point(self.forest, self.request.tolerance)

    @cached_property
    def graph(self) -> Graph:
        return simplified(self.forest, self.request.input, self.sums.leaf_of)

    @property
    def classifies(self) -> bool:
        """Whether `predict` gives a class, and a second function the numbers behind it."""
        return self.forest.task is not Task.REGRESSION

    @cached_property
    def functions(self) -> dict[str, Function]:
        return {function.kind: function for function in functions_of(self.request)}

    @property
    def classes_count_up(self) -> bool:
        values = self.forest.class_values
        return values == tuple(range(values[0], values[0] + len(values)))

    @property
    def class_type(self) -> str:
        return f"int{8 * self._class_bytes}_t"

    @property
    def _class_bytes(self) -> int:
        largest = max(map(abs, self.forest.class_values))
        return 1 if largest < 2**7 else 2 if largest < 2**15 else 4

    @property
    def result_flash(self) -> int:
        """A cautious size for the end of `predict`, with the library routines that it calls."""
        if self.classifies:
            table = 0 if self.classes_count_up else len(self.forest.labels) * self._class_bytes + 16
            return table + 64 + (8 * self.sums.count + 260 if self.sums.multipliers else 0)
        size = self.sums.count * (160 if self.sums.bits == 64 else 90)
        if self._computes_in_float:
            size += 600 + (0 if self.request.board.has_fpu else _SOFT_FLOAT_BYTES)
        return size

    @property
    def result_stack(self) -> int:
        return _SOFT_FLOAT_STACK if self._computes_in_float or self.sums.multipliers else 0

    @property
    def _computes_in_float(self) -> bool:
        linked = self.forest.link is not Link.IDENTITY
        return not self.classifies and (linked or self.sums.count > self.forest.score_count)

    @property
    def room(self) -> int | None:
        """The bytes that the user's budget, or else half of the board, leaves for `predict`."""
        board = self.request.board
        sizes = [board.flash_size, board.ram_size if self.request.placement.in_ram else None]
        if self.request.flash_budget is not None:
            return min([self.request.flash_budget, *(size for size in sizes if size)])
        return min((size // 2 for size in sizes if size), default=None)

    def allowance(self, needed: int, usual: int) -> int:
        """Bytes to spend on speed beyond those `needed`: all of a budget, or else the `usual`."""
        if self.room is None:
            return usual
        spare = self.room - needed
        return spare if self.request.flash_budget is not None else min(usual, spare)
