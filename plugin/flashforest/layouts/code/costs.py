"""What each piece of a walk usually costs, for choosing between them.

Cycles are counted from the instructions that a target selects, by the cycle model's rules, with a
third of the branches taken. Bytes include a share of the longer branches. No size that a plan
states comes from here.
"""

from __future__ import annotations

from typing import NamedTuple, TypeVar

from flashforest.rewrites.fixed_point import Floats

Flow = TypeVar("Flow", float, Floats)


class Cost(NamedTuple):
    cycles: float
    size: float

    def at(self, flow: Flow, price: float) -> Flow:
        """In cycles, if a prediction passes it `flow` times and a byte is worth `price` cycles."""
        return flow * self.cycles + price * self.size


class Costs(NamedTuple):
    #: A test of a rank or another small number, of a 16-bit feature, and of a 32-bit feature.
    small_test: Cost
    short_test: Cost
    long_test: Cost
    #: Adding a short constant to a total in a register, and what a total in memory adds to that.
    add: Cost
    spill: Cost
    #: Ranking one feature, but for its tables: any search, each of its steps, and any bucket.
    search: Cost
    search_step: Cost
    bucket: Cost
    #: Looking for NaN in one feature before the walk, or else after one test.
    scan: Cost
    guard: Cost
    #: How many totals stay in registers.
    held_totals: int
    #: How many times the cycles below a walk of records takes.
    record_slowness: float = 1.0

    def total_add(self, totals: int) -> Cost:
        """Adding a short constant to one of so many totals."""
        share = max(0.0, 1 - self.held_totals / totals)
        return Cost(*(add + share * spill for add, spill in zip(self.add, self.spill, strict=True)))


JUMP = Cost(2, 2.5)
#: What an amount adds that is too long for one instruction.
LONG_AMOUNT = Cost(1.5, 5)
#: What a scan needs besides: a second view of the features, and the code that makes the views.
VIEWS = Cost(10, 180)
#: The kernel of layout `packed`; then a node, less its threshold, and a leaf's value in it.
KERNEL = Cost(80, 800)
RECORD_TEST = Cost(22, 3.5)
RECORD_VALUE = Cost(16, 1.3)
