"""A whole prediction as one graph of small blocks. Enter at `trace` once they are joined up."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass, field

from flashforest.layouts.code.threading.boxes import RowSets
from flashforest.rewrites.graph import Test

#: The stage of the front's blocks. Those of the trees count from 0, in the order of the walk.
FRONT = -1


@dataclass(eq=False)
class Block:
    #: The blocks of one stage belong together in memory. No block leads to an earlier stage.
    stage: int
    #: Where it leads, left before right; and the share of the sample that goes each way.
    after: tuple[Block, ...]
    flow: list[float] = field(default_factory=list, init=False)


@dataclass(eq=False)
class TestBlock(Block):
    test: Test
    #: Whether the training rows more often went right, for where the sample does not say.
    leans_right: bool


@dataclass(eq=False)
class GuardBlock(Block):
    """Stands on the side of `test` that NaN must not take. Numbers go first, and NaN second."""

    test: Test


@dataclass(eq=False)
class LeafBlock(Block):
    """Adds a leaf of the tree at `stage` in the order, and one of each of the next few."""

    leaves: tuple[int, ...]

    @property
    def done(self) -> int:
        """How many trees have been added once this is."""
        return self.stage + len(self.leaves)


@dataclass(eq=False)
class JoinBlock(Block):
    """Every way passes here when `stage` trees have been added. The last leads nowhere."""


@dataclass(eq=False)
class ReturnBlock(Block):
    place: int


def trace(
    blocks: list[Block], starts: list[Block], rows: RowSets, running: list[int]
) -> tuple[Block, ...]:
    """Sets each block's flow. Returns those that `starts` can lead to, in the same order.

    Parents come before their children. Rows enter at the first start, and `running` has
    those that get as far as each tree.
    """
    total = rows.weight(rows.every)
    arriving, reached = dict.fromkeys(starts, 0) | {starts[0]: rows.every}, []
    for block in blocks:
        if (here := arriving.pop(block, None)) is None:
            continue
        reached.append(block)
        leaving = rows.split(here, block.test) if isinstance(block, TestBlock) else [here]
        block.flow = [rows.weight(part) / total for part in leaving]
        if isinstance(block, LeafBlock):
            leaving = [here & running[block.done]]
        for child, part in zip(block.after, leaving, strict=False):
            arriving[child] = arriving.get(child, 0) | part
    return tuple(reached)


def with_guards(blocks: Sequence[Block], guarded: Collection[int]) -> Sequence[Block]:
    """New blocks, with a guard after each test of these features."""
    if not guarded:
        return blocks
    became: dict[Block, Block] = {}
    made: list[Block] = []
    for block in reversed(blocks):
        after = [became[child] for child in block.after]
        if isinstance(block, TestBlock) and block.test[0] in guarded:
            wrong = block.test[2]
            after[wrong] = GuardBlock(block.stage, (after[wrong], after[not wrong]), block.test)
            after[wrong].flow = [block.flow[wrong], 0]
            made.append(after[wrong])
        made.append(became.setdefault(block, copy(block)))
        made[-1].after = tuple(after)
    return made[::-1]
