"""The forest as a list of steps, with the likelier way falling through. Enter at `Plan`."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flashforest.layouts.code.cutoffs import cutoffs
from flashforest.layouts.code.operands import Digits, Operands
from flashforest.layouts.code.steps import (
    Add,
    Answer,
    Branch,
    Call,
    Clear,
    Finish,
    Jump,
    Label,
    Return,
    Source,
    Step,
    Value,
)
from flashforest.rewrites.fixed_point import Decision, Integers
from flashforest.rewrites.regions import Region, edge_flow, leans_right, nan_features
from flashforest.rewrites.zones import Zoning

# An ending is written again, rather than shared, once the last copy is this many steps back.
_NEAR = 60


class Block(NamedTuple):
    """Steps, then perhaps a test whose `target` is still to be filled in."""

    steps: tuple[Step, ...]
    branch: Branch | None = None
    #: The blocks for when the branch is not taken, and for when it is.
    likely: Hashable = None
    unlikely: Hashable = None
    #: Whether it is so short that a copy is better than a jump to it.
    small: bool = False


@dataclass(frozen=True)
class Routine:
    """A tree, entered at any of `entries`; or, with none, the main line that calls them."""

    steps: list[Step]
    entries: list[str]


class Plan:
    """One walk: the main line, which runs the fronts, then the trees."""

    def __init__(
        self, zoning: Zoning, fronts: list[Region], operands: Operands, digits: Digits, stops: bool
    ) -> None:
        self.zoning, self.graph, self.sums = zoning, zoning.graph, zoning.sums
        self.operands, self.digits, self.stops = operands, digits, stops
        self.totals = [Value(Source.BLOCK, word) for word in range(digits.count)]
        self.checks_nan = bool(nan_features(self.graph, fronts))
        self._labels = 0
        self._flow = edge_flow(zoning, fronts)
        self._leans_right = leans_right(self.graph, self._flow).tolist()
        self._entries: dict[int, set[int]] = {}
        main = self._main(fronts)
        trees = [self._tree(self._entries[tree]) for tree in sorted(self._entries)]
        self.routines = [*main, *trees]
        self.uses = self._uses(fronts)
        self.most_nodes_visited = max(
            sum(self._most_nodes(front) for front in fronts),
            int(self.graph.heights[self.graph.roots[self.graph.roots >= 0]].sum())
            * self.checks_nan,
        )

    def _uses(self, fronts: list[Region]) -> dict[Value, float]:
        """What a register for each value is worth, in uses per row. Size counts for a little."""
        graph, rows = self.graph, float(self.zoning.sample.weight.sum())
        uses: dict[Value, float] = dict.fromkeys(self.totals, 0.0)
        through = (self._flow[::2] + self._flow[1::2]).tolist()
        tests = list(zip(graph.tests, through, strict=True))
        tests += [((*r.split, False), r.zone.weight) for front in fronts for r in front if r.sides]
        for test, weight in tests:
            value = self.operands.branch(*test, True, "").value
            uses[value] = uses.get(value, 0.0) + weight / rows + 1 / 128
        edges, leaves = graph.leaf_edges
        reached = np.bincount(leaves, self._flow[edges] / rows + 1 / 128, len(self.sums.leaves))
        for total, value in enumerate(self.totals):
            # A total in memory takes both a load and a store.
            added = self.sums.leaves[:, total // len(self.digits.shifts)] != 0
            uses[value] = round(2 * float(reached[added].sum()), 3)
        return uses

    def _most_nodes(self, front: Region) -> int:
        most: dict[Region, int] = {}
        for region in reversed(list(front)):
            own = sum(int(self.graph.heights[entry]) for entry in region.entries if entry >= 0)
            most[region] = own + max((1 + most[side] for side in region.sides), default=0)
        return most[front]

    def _label(self) -> str:
        self._labels += 1
        return f"n{self._labels}"

    def _adds(self, amounts: Integers) -> list[Add]:
        return [Add(total, amount) for total, amount in self.digits.split(amounts)]

    def _main(self, fronts: list[Region]) -> list[Routine]:
        clear: list[Step] = [Clear(total) for total in self.totals]
        start = [*clear, *self._adds(self.sums.start)]
        # Where most rows get an answer from the front, only the others should pay to set totals.
        lazy = self.zoning.decides
        opening: list[Step] = [Call("start")] if lazy else []
        steps: list[Step] = [] if lazy else start
        if self.checks_nan:
            steps.append(Branch(self.operands.nan_flag, -1, True, False, "with_nan"))
        for number, front in enumerate(fronts):
            ending = Jump(f"front{number + 1}") if number + 1 < len(fronts) else Finish()
            steps += [Label(f"front{number}"), *self._front(front, opening, ending)]
        if self.checks_nan:
            steps += [Label("with_nan"), *opening]
            roots = self.graph.roots
            steps += self._adds(self.sums.leaves[~roots[roots < 0]].sum(axis=0))
            steps += [*map(self._call, roots[roots >= 0].tolist()), Finish()]
        if Call("start") in [step for step in steps if isinstance(step, Call)]:
            return [Routine(steps, []), Routine([Label("start"), *start, Return()], ["start"])]
        return [Routine(steps, [])]

    def _call(self, entry: int) -> Call:
        self._entries.setdefault(int(self.graph.tree[entry]), set()).add(entry)
        return Call(f"t{entry}")

    def _front(self, front: Region, opening: list[Step], ending: Step) -> list[Step]:
        # Equal parts of a front are found by number, and written once.
        numbers: dict[Hashable, int] = {}
        blocks: dict[Hashable, Block] = {}
        made: dict[Region, int] = {}
        for region in reversed(list(front)):
            if region.zone.answer is not None:
                block = Block((Answer(region.zone.answer),), small=True)
            elif not region.sides:
                block = Block((*opening, *self._work(region), ending))
            else:
                right = region.leans_right
                likely, unlikely = made[region.sides[right]], made[region.sides[not right]]
                branch = self.operands.branch(*region.split, False, not right, "")
                block = Block(tuple(self._work(region)), branch, likely, unlikely)
                if likely == unlikely and not block.steps:
                    made[region] = likely
                    continue
            kinds = tuple(type(step) for step in block.steps)
            made[region] = numbers.setdefault((block, kinds), len(numbers))
            blocks[made[region]] = block
        return self._laid_out([made[front]], blocks.__getitem__, {})

    def _work(self, region: Region) -> list[Step]:
        """What a region adds and calls."""
        steps: list[Step] = [*self._adds(self.sums.leaves[region.known].sum(axis=0))]
        if not self.zoning.decides or not len(region.calls):
            return steps + [self._call(entry) for entry in region.entries]
        if self.sums.decision is Decision.CUT:
            for entry, checks in cutoffs(self.zoning, region, self.digits.shifts[-1]):
                steps.append(self._call(entry))
                for limit, above in checks:
                    steps.append(Branch(self.totals[-1], limit, True, above, f"won{int(above)}"))
            return steps
        # Any votes may settle the matter, so the cheapest come first.
        order = np.argsort(self.zoning.tests_left(region.zone)[region.calls], kind="stable")
        return steps + [self._call(entry) for entry in np.array(region.entries)[order].tolist()]

    def _tree(self, entries: set[int]) -> Routine:
        names: dict[Hashable, str] = {entry: f"t{entry}" for entry in sorted(entries, reverse=True)}
        return Routine(self._laid_out(list(names), self._tree_block, names), list(names.values()))

    def _tree_block(self, reference: Hashable) -> Block:
        assert isinstance(reference, int)
        graph = self.graph
        if reference < 0:
            adds = self._adds(self.sums.leaves[~reference])
            if adds and self.stops:
                adds[-1] = adds[-1]._replace(won=f"won{adds[-1].total.place}")
            return Block((*adds, Return()), small=len(adds) <= 2)
        right, children = self._leans_right[reference], graph.children[2 * reference :][:2].tolist()
        branch = self.operands.branch(*graph.tests[reference], not right, "")
        return Block((), branch, children[right], children[not right])

    def _laid_out(
        self,
        roots: list[Hashable],
        block_of: Callable[[Hashable], Block],
        names: dict[Hashable, str],
    ) -> list[Step]:
        """Each block after the test that most likely leads to it. `names` gives fixed labels."""
        steps: list[Step] = []
        labels, written = dict(names), dict[Hashable, int]()
        answers: dict[str, str] = {}

        def local(won: str) -> str:
            return answers.get(won) or answers.setdefault(won, self._label())

        waiting = roots[::-1]
        while waiting:
            key = waiting.pop()
            while key not in written:
                block = block_of(key)
                written[key] = len(steps)
                steps.append(Label(labels.get(key) or labels.setdefault(key, self._label())))
                for step in block.steps:
                    if isinstance(step, Add) and step.won:
                        step = step._replace(won=local(step.won))
                    elif isinstance(step, Branch):
                        step = step._replace(target=local(step.target))
                    steps.append(step)
                if not block.branch:
                    break
                for child, reach in ((block.unlikely, _NEAR), (block.likely, 0)):
                    if (
                        len(steps) - written.get(child, len(steps)) > reach
                        and block_of(child).small
                    ):
                        del written[child], labels[child]
                if block.unlikely not in labels:
                    labels[block.unlikely] = self._label()
                steps.append(block.branch._replace(target=labels[block.unlikely]))
                waiting.append(block.unlikely)
                key = block.likely
                if key in written:
                    steps.append(Jump(labels[key]))
        for won, label in answers.items():
            steps += [Label(label), Answer(int(won.removeprefix("won")))]
        return steps
