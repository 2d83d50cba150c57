"""The choices behind a packed model, one pass for each. `PASSES` gives their order."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from flashforest.layouts.job import Job
from flashforest.layouts.packed.compact import CODES, compacted
from flashforest.layouts.packed.fronts import Fronts, fixed_bytes, with_fronts
from flashforest.layouts.packed.leaves import Leaves, ratio_leaves, row_leaves, sparse_leaves
from flashforest.layouts.packed.nodes import Operand, node_format
from flashforest.layouts.packed.trees import Form, Trees
from flashforest.layouts.sizes import Parts, code_bytes
from flashforest.rewrites.fitting import largest_fitting
from flashforest.rewrites.fronts.prune import leans_right
from flashforest.rewrites.graph import Graph
from flashforest.rewrites.ratios import as_ratios

# About the code that searches for ranks, on any 32-bit core.
_RANKING_BYTES = 150
_MOST_KEY_BYTES = 256
# Keys may replace ranks if the nodes and thresholds grow by this share of the nodes' tests.
_KEYS_GROWTH = 1 / 6
# Leaves that take longer to add must save this share of the leaves' bytes.
_WORTHWHILE = 1 / 5
# The least by which fronts may pass their allowance, unless that breaks a budget.
_LEEWAY = 256
_FRONT_TRIES = 5
_CALL_STACK = 16
# How GCC compiles the functions beyond `predict` varies this much more than the fit allows for.
_NUMBERS_CAUTION = 16
# All of a classifier's functions together should take at most this much more than `predict`.
_NUMBERS_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Draft:
    trees: Form
    #: The flash that it must fit. The passes give up speed only where it does not.
    room: float = math.inf
    fronts: Fronts | None = None
    #: Whether `predict` calls the same walk as the other functions, or has a copy of its own.
    shares_walk: bool = False

    def parts(self, numbers: bool) -> Parts:
        """The code of `predict`, and with `numbers` that of the other functions too."""
        trees, job = self.trees, self.trees.job
        walk = trees.parts + job.ending_parts(trees.sums)
        parts = walk + Parts({"shared walk": self.shares_walk})
        if self.fronts and isinstance(trees, Trees):
            parts += self.fronts.parts(trees)
        if numbers:
            parts += job.numbers_parts(trees.sums) + (Parts() if self.shares_walk else walk)
        return parts

    def flash(self, numbers: bool) -> dict[str, int]:
        job, tables = self.trees.job, self.trees.tables
        if self.fronts and not self.fronts.nan_features and not numbers:
            tables["roots"] = 0
        code = code_bytes("packed", job.request.board, self.parts(numbers), sum(tables.values()))
        return {
            "trees": sum(tables.values()) - tables["thresholds"] + job.class_tables * (1 + numbers),
            "thresholds": tables["thresholds"],
            "fronts": self.fronts.table_bytes if self.fronts else 0,
            "code": code + _NUMBERS_CAUTION * numbers,
        }

    @property
    def stack(self) -> int:
        return self.trees.stack + self.trees.job.result_stack + _CALL_STACK * self.shares_walk

    @cached_property
    def size(self) -> int:
        """Of the functions that the firmware calls."""
        return sum(self.flash(self.trees.job.calls_numbers).values())

    @property
    def fits(self) -> bool:
        return self.room == math.inf or self.size <= self.room

    @property
    def fits_stack(self) -> bool:
        budget = self.trees.job.request.stack_budget
        return budget is None or self.stack <= budget


def first_draft(job: Job, graph: Graph) -> Draft:
    """Nodes that compare the features as they are, and leaves that hold their values."""
    nodes = node_format(graph, job.request.input, Operand.FEATURE)
    leans = leans_right(graph, np.zeros(2 * len(graph)))
    return Draft(Trees(job, graph, sparse_leaves(graph, job.sums), nodes, leans))


def ratios(draft: Draft) -> Draft:
    """Store soft votes as counts of training rows."""
    trees = draft.trees
    if trees.sums.unit <= 1 or trees.sums.count == 1:
        return draft
    found = as_ratios(trees.job.forest, trees.sums, trees.job.request.tolerance)
    return _with_leaves(draft, ratio_leaves(trees.graph, found)) if found else draft


def rows(draft: Draft) -> Draft:
    """Store each distinct leaf once, in a table."""
    trees = draft.trees
    recur = 2 * len(trees.graph.used_leaves) < len(trees.graph)
    if not recur or (trees.sums.unit and trees.sums.count > 1):
        return draft
    return _with_leaves(
        draft, row_leaves(trees.graph, trees.sums, trees.job.request.board.int_bits)
    )


def ranks(draft: Draft) -> Draft:
    """Compare ranks, where the nodes shrink by more than the table of thresholds takes."""
    trees = draft.trees
    assert isinstance(trees, Trees)
    graph, before = trees.graph, trees.nodes
    nodes = node_format(graph, before.input, Operand.RANK)
    saving = len(graph) * (before.size - nodes.size) - nodes.table_bytes
    # The table of thresholds also holds the features' numbers and counts, in the input's type.
    holds = len(graph.keys) <= 256**before.input.dtype.itemsize
    tried = Draft(replace(trees, nodes=nodes), draft.room)
    return tried if saving > _RANKING_BYTES and holds and tried.fits_stack else draft


def keys(draft: Draft) -> Draft:
    """Compare keys, where preparing them is repaid.

    A test of a feature that must see to NaN by itself takes over twice as long, and halves of keys
    make shorter nodes. They also replace ranks that would save little and take long to find.
    """
    trees = draft.trees
    assert isinstance(trees, Trees)
    graph, before = trees.graph, trees.nodes
    nodes = node_format(graph, before.input, Operand.KEY)
    visited = len(graph.roots) * int(graph.heights.max(initial=0))
    if before.ranked:
        growth = len(graph) * (nodes.size - before.size) + nodes.table_bytes - before.table_bytes
        affordable = growth - _RANKING_BYTES < _KEYS_GROWTH * len(graph) * before.size
        repaid = nodes.halved and affordable and 2 * before.search_steps > visited
    else:
        repaid = (nodes.nan_varies or nodes.halved) and visited > 2 * nodes.selectors
    if not repaid or nodes.ram_bytes > _MOST_KEY_BYTES:
        return draft
    tried = Draft(replace(trees, nodes=nodes), draft.room)
    return tried if tried.fits_stack and (tried.fits or tried.size <= draft.size) else draft


def compact(draft: Draft) -> Draft:
    """Give each test and each leaf a one-byte code.

    Votes can stop early and have fronts in the other form, so they come here only to fit.
    """
    job, graph = draft.trees.job, draft.trees.graph
    if sum(map(len, graph.keys)) + len(graph.used_leaves) > CODES:
        return draft
    leaves = row_leaves(graph, job.sums, job.request.board.int_bits)
    if not leaves or ((job.sums.unit or leaves.value_bits > 16) and draft.fits):
        return draft
    trees = compacted(job, graph, leaves)
    if not trees or not Draft(trees).fits_stack:
        return draft
    return min(draft, Draft(trees, draft.room), key=_size)


def fronts(draft: Draft) -> Draft:
    """Spend a little flash on tests that run first and let `predict` skip many others."""
    trees, job = draft.trees, draft.trees.job
    if not isinstance(trees, Trees):
        return draft
    # Fronts get only what keeps the whole under half of the paper's layout, and of the board.
    needed = sum(draft.flash(numbers=False).values())
    paper = len(job.forest.feature) * (12 if job.forest.votes else 16)
    spare = min(max(paper // 2 - needed, needed // 32), needed // 4)
    room = min(draft.size + spare + max(_LEEWAY, spare // 16), job.half_of_board, draft.room)
    allowances = range(1, int(min(spare, room - draft.size)) - fixed_bytes(trees) + 1)

    def spending(allowance: int) -> Draft:
        arranged, made = with_fronts(trees, allowance)
        return Draft(arranged, draft.room, made)

    near = room - spare // 8 - _LEEWAY
    tried = largest_fitting(spending, _size, room, allowances, enough=near, tries=_FRONT_TRIES)
    return tried or draft


def shared_walk(draft: Draft) -> Draft:
    """Let a small classifier's functions call one walk, since a second would be much of it."""
    if draft.fronts or not draft.trees.job.classifies:
        return draft
    alone, together = (sum(draft.flash(numbers).values()) for numbers in (False, True))
    tried = replace(draft, shares_walk=True)
    if tried.fits and together > (1 + _NUMBERS_SHARE) * alone and tried.fits_stack:
        return tried
    return draft if draft.fits else min(draft, tried, key=_size)


def _size(draft: Draft) -> int:
    return draft.size


def _with_leaves(draft: Draft, leaves: Leaves | None) -> Draft:
    trees = draft.trees
    if leaves is None:
        return draft
    board = trees.job.request.board
    before, after = (
        each.size_in(trees.graph) + code_bytes("packed", board, each.parts)
        for each in (trees.leaves, leaves)
    )
    tried = Draft(replace(trees, leaves=leaves), draft.room)
    worthwhile = after < before * (1 - _WORTHWHILE) or (after < before and not draft.fits)
    return tried if worthwhile and tried.fits_stack else draft


#: These choose the records, and suit a graph of only some of the trees.
RECORD_PASSES = (ranks, ratios, rows, keys)
PASSES = (*RECORD_PASSES, compact, fronts, shared_walk)
