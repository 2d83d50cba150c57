"""The choices behind a packed model, one pass for each. `PASSES` gives their order."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from flashforest.layouts.job import Job
from flashforest.layouts.packed.fronts import Fronts, code_bytes, with_fronts
from flashforest.layouts.packed.leaves import sparse_leaves
from flashforest.layouts.packed.nodes import Operand, node_format
from flashforest.layouts.packed.trees import RANKING_CODE_BYTES, Trees
from flashforest.rewrites.fronts.prune import leans_right
from flashforest.rewrites.graph import Graph

_MOST_KEY_BYTES = 256
# The least by which fronts may pass their allowance, unless that breaks a budget.
_LEEWAY = 256


@dataclass(frozen=True, eq=False)
class Draft:
    trees: Trees
    fronts: Fronts | None = None

    @property
    def size(self) -> int:
        return sum(self.trees.flash.values()) + (self.fronts.flash if self.fronts else 0)


def first_draft(job: Job, graph: Graph) -> Draft:
    """Nodes that compare the features as they are, and leaves that hold their values."""
    nodes = node_format(graph, job.request.input, Operand.FEATURE)
    leans = leans_right(graph, np.zeros(2 * len(graph)))
    return Draft(Trees(job, graph, nodes, sparse_leaves(graph, job.sums), leans))


def ranks(draft: Draft) -> Draft:
    """Compare ranks, where the nodes shrink by more than the table of thresholds takes."""
    graph, before = draft.trees.graph, draft.trees.nodes
    nodes = node_format(graph, before.input, Operand.RANK)
    saving = len(graph) * (before.size - nodes.size) - nodes.table_bytes
    # The table of thresholds also holds the features' numbers and counts, in the input's type.
    holds = len(graph.keys) <= 256**before.input.dtype.itemsize
    if saving > RANKING_CODE_BYTES and holds:
        return _within_stack(draft, replace(draft.trees, nodes=nodes))
    return draft


def keys(draft: Draft) -> Draft:
    """Compare keys, since a test that must see to NaN by itself takes over twice as long."""
    graph, before = draft.trees.graph, draft.trees.nodes
    nodes = node_format(graph, before.input, Operand.KEY)
    often = len(graph.roots) * int(graph.heights.max(initial=0)) > 2 * nodes.selectors
    if not before.prepared and nodes.nan_varies and often and nodes.ram_bytes <= _MOST_KEY_BYTES:
        return _within_stack(draft, replace(draft.trees, nodes=nodes))
    return draft


def fronts(draft: Draft) -> Draft:
    """Spend a little flash on tests that run first and let `predict` skip many others."""
    trees, job, needed = draft.trees, draft.trees.job, draft.size
    # Without a budget, fronts get only what keeps the whole under half of the paper's layout.
    paper = len(job.forest.feature) * (12 if job.forest.votes else 16)
    spare = job.allowance(needed, min(max(paper // 2 - needed, needed // 32), needed // 4))
    limit = min(needed + spare + max(_LEEWAY, spare // 16), job.room or math.inf)
    allowance = spare - code_bytes(trees) - (len(trees.roots) + 2) * trees.entry_bytes
    while True:
        tried = Draft(*with_fronts(trees, allowance))
        if tried.size <= limit or allowance <= 0:
            return tried
        allowance = int(min(allowance - (tried.size - limit), allowance * 0.9))


def _within_stack(draft: Draft, trees: Trees) -> Draft:
    budget = trees.job.request.stack_budget
    return Draft(trees) if budget is None or trees.stack <= budget else draft


PASSES = (ranks, keys, fronts)
