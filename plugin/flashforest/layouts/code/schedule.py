"""Block placement: the blocks as steps, with the likelier way running on. Enter at `scheduled`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from flashforest.layouts.code.draft import Draft
from flashforest.layouts.code.operands import Operands
from flashforest.layouts.code.steps import (
    Add,
    Answer,
    Branch,
    Finish,
    Held,
    Jump,
    Label,
    Lead,
    Rival,
    Schedule,
    Set,
    Step,
    TreeStart,
    Variable,
)
from flashforest.layouts.code.stops import Cutoff, Leads
from flashforest.layouts.code.threading.blocks import (
    FRONT,
    Block,
    GuardBlock,
    JoinBlock,
    LeafBlock,
    ReturnBlock,
    TestBlock,
    with_guards,
)

# The bytes that a register saves at one use, for each cycle that it saves.
_BYTES_SAVED = 2
_BUSY_SHARE = 1 / 100


def scheduled(draft: Draft, operands: Operands) -> Schedule:
    blocks = with_guards(draft.blocks, operands.guarded)
    placer = _Placer(draft, operands, blocks)
    stages = [placer.stage(list(own)) for _, own in groupby(blocks, lambda block: block.stage)]
    stages[0][:0] = placer.entry(next(each for each in blocks if isinstance(each, JoinBlock)))
    most: dict[Block, int] = {}
    for block in reversed(blocks):
        below = max((most[child] for child in block.after), default=0)
        most[block] = below + isinstance(block, TestBlock | GuardBlock)
    steps, uses = tuple(map(tuple, stages)), dict(placer.uses)
    return Schedule(steps, placer.totals, uses, max(most.values()), operands.word_bits)


def thorough_bias(draft: Draft) -> int:
    """How much lower the totals start in a walk that must not stop at a majority."""
    return draft.trees.sums.reach + 1 if draft.stops.looks else 0


class _Placer:
    def __init__(self, draft: Draft, operands: Operands, blocks: Sequence[Block]) -> None:
        self.draft, self.operands, self.limbs = draft, operands, draft.trees.limbs
        self.totals = (*self.limbs.variables, *filter(None, [operands.doubt]))
        self.uses: dict[Held, float] = defaultdict(float, dict.fromkeys(self.totals, 0.0))
        self._names = {block: f"b{number}" for number, block in enumerate(blocks)}
        self._offsets: list[int] = self.limbs.offsets[list(draft.order)].tolist()
        self._leaves: list[list[int]] = draft.trees.sums.leaves.tolist()
        self._size_worth = draft.price * _BYTES_SAVED
        #: The stage's own ways out, which a short branch can reach.
        self._exits: dict[str, list[Step]] = {}

    def entry(self, first_join: Block) -> list[Step]:
        """Sends a thorough walk past the front, and past the usual start of the totals."""
        thorough, bias = self.operands.thorough, thorough_bias(self.draft)
        if not thorough or not (bias or self.draft.front):
            return []
        target = "thorough" if bias else self._names[first_join]
        return [Branch(thorough, 0, False, True, target)]

    def stage(self, blocks: list[Block]) -> list[Step]:
        number, order = blocks[0].stage, self.draft.order
        steps: list[Step] = []
        if number < len(order):
            steps.append(TreeStart(None if number == FRONT else order[number]))
        unwritten, waiting = set(blocks), blocks[::-1]
        while waiting:
            block = waiting.pop()
            if block not in unwritten:
                continue
            unwritten.remove(block)
            flow = sum(block.flow)
            steps.append(Label(self._names[block], flow > _BUSY_SHARE))
            following = list(block.after)
            if isinstance(block, TestBlock | GuardBlock):
                second = _runs_on_to_second(block, unwritten)
                following = following if second else following[::-1]
                make = self.operands.branch if isinstance(block, TestBlock) else self.operands.guard
                branch = make(block.test, not second, self._names[following[0]])
                steps.append(branch._replace(busy=flow > _BUSY_SHARE))
                self.uses[branch.variable] += 0 if branch.guards else flow + self._size_worth
                self.uses[branch.limit] += flow + self._size_worth
            else:
                steps += self._work(block)
            if following and following[-1] not in unwritten:
                steps.append(Jump(self._names[following[-1]]))
            waiting += following
        exits, self._exits = self._exits, {}
        return steps + [step for name, own in exits.items() for step in (Label(name), *own)]

    def _work(self, block: Block) -> Iterator[Step]:
        if isinstance(block, ReturnBlock):
            yield Answer(block.place)
        elif isinstance(block, LeafBlock):
            yield from self._leaf(block)
        elif not block.stage:
            yield from self._start(0)
            if self.operands.thorough and (bias := thorough_bias(self.draft)):
                self._exits["thorough"] = [*self._start(bias), Jump(self._names[block.after[0]])]
        else:
            yield from self._checks(block)
        if isinstance(block, JoinBlock) and not block.after:
            yield Finish()

    def _start(self, bias: int) -> list[Step]:
        trees, doubt = self.draft.trees, self.operands.doubt
        start = dict(self.limbs.split((self.limbs.start - bias).tolist()))
        amounts = {total: start.get(total, 0) for total in self.limbs.variables}
        if doubt and trees.doubts is not None:
            amounts[doubt] = int(trees.doubts[~trees.graph.roots[trees.graph.roots < 0]].sum())
        alike = groupby(sorted(amounts, key=amounts.__getitem__), amounts.__getitem__)
        return [Set(tuple(totals), amount) for amount, totals in alike]

    def _leaf(self, block: LeafBlock) -> Iterator[Step]:
        trees, operands = self.draft.trees, self.operands
        amounts = self._leaves[block.leaves[0]]
        if len(block.leaves) > 1:
            amounts = list(
                map(sum, zip(*(self._leaves[leaf] for leaf in block.leaves), strict=True))
            )
        if offset := sum(self._offsets[block.stage : block.done]):
            amounts = [amounts[0] - offset]
        adds = [Add(*part) for part in self.limbs.split(amounts)]
        if adds and any(
            done + 1 in self.draft.stops.looks for done in range(block.stage, block.done)
        ):
            place = adds[-1].total.place
            self._exits[name := f"class{place}_{block.stage}"] = [Answer(place)]
            adds[-1] = adds[-1]._replace(won=name)
        doubt = 0 if trees.doubts is None else int(trees.doubts[list(block.leaves)].sum())
        if doubt and operands.doubt:
            adds.insert(0, Add(operands.doubt, doubt))
        for add in adds:
            # A total in memory takes both a load and a store.
            self.uses[add.total] += 2 * (block.flow[0] + self._size_worth)
        yield from adds

    def _checks(self, block: Block) -> Iterator[Step]:
        top = self.limbs.variables[len(self.limbs.shifts) - 1 :: len(self.limbs.shifts)]
        onward = f"on{block.stage}"
        for check in self.draft.stops.checks.get(block.stage, ()):
            if isinstance(check, Cutoff):
                won = self._leaving(int(check.above), block.stage)
                yield Branch(top[0], check.limit, True, check.above, won)
            else:
                yield from self._leads(check, top, block)
        yield Label(onward)

    def _leads(self, check: Leads, top: list[Variable], block: Block) -> Iterator[Step]:
        """A class that another leads cannot win, so the next to be tried is one that is not led."""
        classes, doubt, onward = list(check.limits), self.operands.doubt, f"on{block.stage}"
        for number, (winner, limits) in enumerate(check.limits.items()):
            later = {other: f"lead{other}_{block.stage}" for other in classes[number + 1 :]}
            rivals = tuple(
                Rival(top[other], limits[other], later.get(other, onward))
                for other in (*later, *classes[:number])
            )
            yield from (Label(f"lead{winner}_{block.stage}"), Lead(top[winner], doubt, rivals))
            yield from self._answer(winner, onward)
        for variable in filter(None, [*top, doubt]):
            self.uses[variable] += 1.5 * block.flow[0]

    def _leaving(self, place: int, stage: int) -> str:
        self._exits[name := f"class{place}_{stage}"] = self._answer(place, f"on{stage}")
        return name

    def _answer(self, place: int, onward: str) -> list[Step]:
        """The class, unless all the totals are wanted."""
        thorough = self.operands.thorough
        return (
            [Branch(thorough, 0, False, True, onward), Answer(place)]
            if thorough
            else [Answer(place)]
        )


def _runs_on_to_second(block: TestBlock | GuardBlock, unwritten: set[Block]) -> bool:
    """The likelier side that can come next. If neither can, the likelier takes the branch."""
    first, second = (side in unwritten for side in block.after)
    leans = isinstance(block, TestBlock) and block.leans_right
    likelier = (block.flow[1], leans) > (block.flow[0], not leans)
    if isinstance(block, GuardBlock):
        return not first
    return second if first != second else likelier == second
