"""Runs passes over the stored table, each serving as many waiting nodes as memory allows.

The work on a node is a generator. It yields a `Need`, and resumes once a pass has met it. It may
also yield other generators, which then run alongside it. Enter at `Scheduler.run`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from flashforest.training.budget import Plan
from flashforest.training.encoding import Codebook
from flashforest.training.kernels.structs import COUNT, LOAD, NODE, PADDING, STEP, SURVEY
from flashforest.training.monitor import Monitor
from flashforest.training.storage import BlockReader, Blocks, Scratch, address, mapped_zeros
from flashforest.training.workspace import Workspace


class Node:
    """A node whose rows are on disk: those of its tree's bag that its ancestors send to it."""

    __slots__ = ("address", "blocks", "depth", "parent", "record", "root", "side", "survey")

    def __init__(self, seed: int, parent: Node | None = None, side: int = 0) -> None:
        self.parent, self.side = parent, side
        self.depth: int = parent.depth + 1 if parent else 0
        self.root: int = parent.root if parent else seed
        self.record = np.zeros(1, NODE)
        self.record[["seed", "slot", "lowest", "highest"]] = (seed, -1, np.inf, -np.inf)
        self.address = address(self.record)
        #: The blocks that hold any of its rows, which is all the index that it needs.
        self.blocks: Blocks = None
        #: Its class totals and its features' ranges.
        self.survey: tuple[NDArray[np.int64], NDArray[np.uint32]] | None = None

    def __getitem__(self, name: str) -> Any:
        return self.record[name].item()


@dataclass
class Need:
    kind: int
    nodes: list[Node]
    blocks: Blocks
    #: The paper's scenario for the node at work, from 1 to 3.
    scenario: int
    #: Bytes of room. The pass leaves them in `memory`, which lasts until the next need.
    size: int = 0
    #: To COUNT: tasks whose `cells` count from the start of the memory.
    tasks: Any = None
    #: The stored words to take, if not all of them.
    sources: Any = None
    #: To LOAD: the length of a column.
    stride: int = 0
    memory: Any = None
    loaded: int = 0

    @property
    def ends_a_node(self) -> bool:
        return self.kind == LOAD and self.scenario == 1


Work: TypeAlias = Generator["Need | Work", None, None]


@dataclass
class Usage:
    """By the paper's scenario. A pass counts towards the first node that it serves."""

    nodes: Counter[int] = field(default_factory=Counter)
    read: Counter[int] = field(default_factory=Counter)
    seconds: dict[int, float] = field(default_factory=lambda: dict.fromkeys((1, 2, 3), 0.0))

    def add(self, other: Usage) -> None:
        for name, counts in vars(other).items():
            for scenario, count in counts.items():
                getattr(self, name)[scenario] += count


class Scheduler:
    def __init__(
        self,
        reader: BlockReader,
        workspace: Workspace,
        codebook: Codebook,
        plan: Plan,
        scratch: Scratch,
        monitor: Monitor,
    ) -> None:
        self._reader, self._workspace, self._plan = reader, workspace, plan
        self._scratch, self._monitor = scratch, monitor
        self._memory = mapped_zeros(plan.room + 4 * PADDING, np.uint8)
        self._sources = np.arange(codebook.row_words - 1, dtype=np.int64)
        self._waiting: list[tuple[Work, Need]] = []
        self._served = 0
        self.usage = Usage()

    @property
    def fair_share(self) -> int:
        """The room that a node may take and still leave some for the others in its pass."""
        return self._plan.room // max(1, self._served + len(self._waiting))

    def run(self, works: Iterable[Work]) -> None:
        for work in works:
            self._resume(work)
        while self._waiting:
            self._monitor.advance(0)
            began, read = self._monitor.clock(), self._scratch.read
            served = self._admit()
            self._serve([need for _, need in served])
            self._served = len(served)
            for work, _ in served:
                self._resume(work)
                self._served -= 1
            scenario = served[0][1].scenario
            self.usage.read[scenario] += self._scratch.read - read
            self.usage.seconds[scenario] += self._monitor.clock() - began

    def _resume(self, work: Work) -> None:
        works = [work]
        while works:
            wanted = next(works[-1], None)
            if wanted is None:
                works.pop()
            elif isinstance(wanted, Need):
                self._waiting.append((works.pop(), wanted))
            else:
                works.append(wanted)

    def _admit(self) -> list[tuple[Work, Need]]:
        """Take the needs for one pass.

        Subtrees go first, to free their memory, and so that the others gather for a shared pass.
        Surveys start nodes, so the deepest go first when few more may wait.
        """
        if self._plan.cache:
            return [self._waiting.pop()]
        loads = any(need.ends_a_node for _, need in self._waiting)
        room, surveys = (
            self._plan.room,
            max(1, (self._plan.waiting_nodes - len(self._waiting)) // 2),
        )
        admitted, left = [], []
        for entry in sorted(self._waiting, key=lambda entry: -entry[1].nodes[0].depth):
            need = entry[1]
            if need.ends_a_node == loads and need.size <= room and surveys:
                room -= need.size
                surveys -= need.kind == SURVEY
                admitted.append(entry)
            else:
                left.append(entry)
        self._waiting = left
        return admitted

    def _serve(self, needs: list[Need]) -> None:
        steps: list[tuple[int, ...]] = []
        places: dict[int, int] = {}

        def add_step(node: Node, *service: int) -> int:
            parent = places[id(node.parent)] if node.parent else -1
            steps.append((parent, node.side, node.address, *service, 0, 0, 0))
            return len(steps) - 1

        used, served_at = 0, []
        # The steps of one tree share its list of rows, so they stay together.
        for need in sorted(needs, key=lambda need: need.nodes[0].root):
            need.memory, used = self._memory[used : used + need.size], used + need.size
            way, ancestor = [], need.nodes[0].parent
            while ancestor and id(ancestor) not in places:
                way.append(ancestor)
                ancestor = ancestor.parent
            for ancestor in reversed(way):
                places[id(ancestor)] = add_step(ancestor, 0, 0, 0, 0, 0, 0)
            sources = self._sources if need.sources is None else need.sources
            for node in need.nodes:
                place, count = address(need.memory), 0
                if need.kind == SURVEY and node.blocks is not None:
                    place = address(node.blocks)
                elif need.kind == COUNT:
                    need.memory.fill(0)
                    need.tasks["cells"] += place
                    place, count = address(need.tasks), len(need.tasks)
                columns = address(sources), len(sources) + 1
                step = add_step(node, need.kind, place, count, need.stride, *columns)
                served_at.append((need, step))

        marked = [need.blocks for need in needs if need.blocks is not None]
        blocks = reduce(np.bitwise_or, marked) if len(marked) == len(needs) else None
        program = np.array(steps, STEP)
        serve, work, start = (
            self._workspace.kernels.serve,
            self._workspace.address,
            address(program),
        )
        for chunk in self._reader.chunks(blocks):
            serve(work, start, len(program), *chunk)
        for need, step in served_at:
            need.loaded = int(program["count"][step])
