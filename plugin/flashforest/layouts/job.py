"""What the layouts need to know about a request. Enter at `Job`."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

from flashforest.forest import Forest, Link, Task
from flashforest.layouts.contract import BLOB, Request
from flashforest.layouts.functions import Function, functions_of
from flashforest.layouts.sizes import Parts
from flashforest.rewrites.fixed_point import Decision, Sums, fixed_point, signed_bits
from flashforest.rewrites.graph import Graph, simplified

# The deepest chain of calls in flashforest_math.h, on Cortex-M0+.
_ROUTINE_STACK = 80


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
    def blob_functions(self) -> list[Function]:
        """The same functions, for a model that is loaded at run time."""
        handle = f"{self.name}_blob"
        return [
            replace(each, prefix=handle, reads=f"const {handle} *model, {each.reads}")
            for each in self.functions.values()
        ]

    @property
    def calls_blob(self) -> bool:
        return BLOB in self.request.calls

    @property
    def blob_symbols(self) -> list[str]:
        """What `BLOB` in the calls stands for."""
        twins = [each.symbol for each in self.blob_functions if each.kind in self.request.calls]
        return [f"{self.name}_blob_use_built_in", f"{self.name}_blob_check", *twins]

    @property
    def classes_count_up(self) -> bool:
        values = self.forest.class_values
        return values == tuple(range(values[0], values[0] + len(values)))

    @property
    def class_bytes(self) -> int:
        return signed_bits(max(map(abs, self.forest.class_values))) // 8

    @property
    def calls_numbers(self) -> bool:
        """Whether the firmware asks for the numbers behind a class."""
        return self.classifies and bool(set(self.request.calls) - {"predict", BLOB})

    def ending_parts(self, sums: Sums) -> Parts:
        """The code that turns totals into what `predict` returns."""
        if self.classifies:
            highest = sums.decision is not Decision.CUT
            return Parts({
                "class": 1, "class table": not self.classes_count_up, "highest": highest,
                "highest of 64 bits": highest and sums.bits == 64,
                "class weights": bool(sums.multipliers),
            })  # fmt: skip
        return Parts({
            "value": 1, "value of 64 bits": sums.bits == 64, "further value": sums.count - 1,
            "several values": sums.count > 1,
            "sum of values": sums.count > self.forest.score_count,
            "tiny value": min(sums.exponent) < -126 or sums.bits == 64 or sums.count > 1,
            f"value by {self.forest.link.value}": self.forest.link is not Link.IDENTITY,
        })  # fmt: skip

    def numbers_parts(self, sums: Sums) -> Parts:
        """The code that gives the probabilities, or an anomaly detector's score."""
        link = self.forest.link
        wide = (sums.gap_bits if link is Link.SOFTMAX else sums.bits) == 64
        return Parts({f"numbers by {link.value}": 1, "numbers of 64 bits": wide})

    @property
    def class_table(self) -> int:
        """The bytes of the table of the classes' values."""
        listed = self.classifies and not self.classes_count_up
        return self.class_bytes * len(self.forest.labels) if listed else 0

    @property
    def class_tables(self) -> int:
        """The same with their weights. Each source file that chooses a class has its own."""
        return self.class_table + 8 * len(self.sums.multipliers)

    @property
    def result_stack(self) -> int:
        """Of the routines that the ending calls."""
        sums = self.sums
        plain = self.forest.link is Link.IDENTITY and sums.count == 1
        calls = self.calls_numbers or sums.multipliers or not (self.classifies or plain)
        return _ROUTINE_STACK if calls else 0

    @property
    def half_of_board(self) -> float:
        board = self.request.board
        ram = board.ram_size if self.request.placement.in_ram else None
        return min(board.flash_size or math.inf, ram or math.inf) / 2
