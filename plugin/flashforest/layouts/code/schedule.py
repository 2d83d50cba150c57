"""The blocks as a list of steps, with the likelier way running on. Enter at `Schedule`."""

from __future__ import annotations

from collections import defaultdict
from itertools import groupby
from typing import TYPE_CHECKING

from flashforest.layouts.code.steps import (
    Add,
    Answer,
    Branch,
    Finish,
    Jump,
    Label,
    Set,
    Step,
    Variable,
)
from flashforest.layouts.code.threading.blocks import (
    Block,
    JoinBlock,
    LeafBlock,
    ReturnBlock,
    TestBlock,
)

if TYPE_CHECKING:
    from flashforest.layouts.code.passes import Draft

# What a register saves in bytes at one use, counted as this many uses a row.
_SIZE_WORTH = 1 / 128
_BUSY_SHARE = 1 / 100


class Schedule:
    """`stages` are lists of steps that run on into nothing, and jump only to later stages."""

    def __init__(self, draft: Draft, blocks: list[Block]) -> None:
        operands = self.operands = draft.operands
        self.draft, self.limbs = draft, draft.limbs
        self._offsets: list[int] = draft.limbs.offsets[draft.order].tolist()
        self._looks, self._checks = draft.stops[1:] if draft.stops else ((), {})
        #: What a register for each value is worth, in uses a row.
        self.uses: dict[Variable, float] = defaultdict(float, dict.fromkeys(self.limbs.values, 0.0))
        self._names = {block: f"b{number}" for number, block in enumerate(blocks)}
        self.stages = [self._stage(list(own)) for _, own in groupby(blocks, lambda b: b.stage)]
        if draft.checks_nan:
            start = next(self._names[block] for block in blocks if isinstance(block, JoinBlock))
            self.stages[0].insert(0, Branch(operands.nan_flag, 0, False, True, start))
        most: dict[Block, int] = {}
        for block in reversed(blocks):
            below = max((most[child] for child in block.after), default=0)
            most[block] = below + isinstance(block, TestBlock)
        self.most_nodes_visited = max(most.values())

    def _stage(self, blocks: list[Block]) -> list[Step]:
        steps: list[Step] = []
        exits: dict[str, Step] = {}
        unwritten, waiting = set(blocks), blocks[::-1]
        while waiting:
            block = waiting.pop()
            if block not in unwritten:
                continue
            unwritten.remove(block)
            busy = sum(block.flow) > _BUSY_SHARE
            steps.append(Label(self._names[block], busy))
            following = list(block.after)
            if isinstance(block, TestBlock):
                right = _runs_on_right(block, unwritten)
                following = following if right else following[::-1]
                branch = self.operands.branch(*block.test, not right, self._names[following[0]])
                steps.append(branch._replace(busy=busy))
                self.uses[branch.value] += sum(block.flow) + _SIZE_WORTH
            else:
                steps += self._work(block, exits)
            if following and following[-1] not in unwritten:
                steps.append(Jump(self._names[following[-1]]))
            waiting += following
        # A stage has its own ways out, which a short branch can reach.
        return steps + [step for name, last in exits.items() for step in (Label(name), last)]

    def _work(self, block: Block, exits: dict[str, Step]) -> list[Step]:
        limbs = self.limbs

        def leaving(place: int) -> str:
            exits[name := f"class{place}_{block.stage}"] = Answer(place)
            return name

        if isinstance(block, ReturnBlock):
            return [Answer(block.place)]
        if isinstance(block, LeafBlock):
            offset = sum(self._offsets[block.stage : block.done])
            rows = [self.draft.job.sums.leaves[leaf].tolist() for leaf in block.leaves]
            amounts = [sum(column) - offset for column in zip(*rows, strict=True)]
            adds = [Add(*part) for part in limbs.split(amounts)]
            for add in adds:
                # A total in memory takes both a load and a store.
                self.uses[add.total] += 2 * (block.flow[0] + _SIZE_WORTH)
            looks = any(done + 1 in self._looks for done in range(block.stage, block.done))
            if adds and looks:
                adds[-1] = adds[-1]._replace(won=leaving(adds[-1].total.place))
            return [*adds]
        steps: list[Step] = []
        if block.stage == 0:
            start = dict(limbs.split(limbs.start.tolist()))
            steps += [Set(total, start.get(total, 0)) for total in limbs.values]
        for limit, above in self._checks.get(block.stage, []):
            steps.append(Branch(limbs.values[-1], limit, True, above, leaving(int(above))))
        return steps if block.after else [*steps, Finish()]


def _runs_on_right(fork: TestBlock, unwritten: set[Block]) -> bool:
    """The likelier side that can come next. If neither can, the likelier takes the branch."""
    left, right = (side in unwritten for side in fork.after)
    likelier = (fork.flow[1], fork.leans_right) > (fork.flow[0], not fork.leans_right)
    return right if left != right else likelier == right
