"""A finished draft as instructions, with its sizes. Enter at `lowered`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from flashforest.layouts.code.costs import KERNEL, RECORD_TEST, RECORD_VALUE
from flashforest.layouts.code.draft import Draft
from flashforest.layouts.code.operands import Operands, operands_of
from flashforest.layouts.code.passes import connected
from flashforest.layouts.code.schedule import scheduled, thorough_bias
from flashforest.layouts.code.steps import NEAR_WORDS, Held, Schedule
from flashforest.layouts.code.targets import Target
from flashforest.layouts.code.targets.assembler import Assembly, assembled
from flashforest.layouts.code.threading.blocks import LeafBlock, TestBlock
from flashforest.layouts.packed.trees import Trees as Records
from flashforest.layouts.sizes import Parts, check_tables, code_bytes
from flashforest.rewrites.fixed_point import Sums

# What GCC -Os was seen to take besides arrays: in a public function, and in one that it calls.
_FRAME_STACK, _CALL_STACK = 56, 32


@dataclass(frozen=True, eq=False)
class Walk:
    """All that the templates print."""

    operands: Operands
    #: What each of a total's limbs is worth, as a power of two; and the bits of a whole total.
    shifts: tuple[int, ...]
    total_bits: int
    #: How much lower a thorough walk's totals are.
    bias: int
    coarse: bool
    #: Whether the walk's last step is to answer if it can, so that its totals tell no more.
    decides: bool
    #: Whether `predict` copies the totals out of the frame, as they are not plain words there.
    gathers: bool
    #: The exact arithmetic, and any cold trees.
    sums: Sums
    records: Records | None
    schedule: Schedule
    target: type[Target]
    registers: Mapping[Held, str]
    assembly: Assembly
    flash: dict[str, int]
    #: The stack of the public function itself, and the most that anything takes below it.
    frame_stack: int
    call_stack: int
    most_nodes_visited: int
    #: The share of the sample that gets past the front.
    asked_share: float
    #: A rough mean, only for choosing between two walks.
    cycles: float

    @property
    def word_names(self) -> list[str]:
        """Each word of the frame, by the constants of walk.h.j2."""
        operands = self.operands
        starts = {each.word: f"RANK_{each.feature}" for each in operands.rankings.values()}
        own = {"DOUBT": operands.doubt, "THOROUGH": operands.thorough}
        starts |= {word.place: name for name, word in own.items() if word} | {0: "TOTALS"}
        firsts = accumulate((word * (word in starts) for word in range(operands.word_count)), max)
        return [
            starts.get(word) or f"{starts[first]} + {word - first}"
            for word, first in enumerate(firsts)
        ]


def lowered(draft: Draft) -> Walk:
    draft = connected(draft)
    job, trees, operands = draft.job, draft.trees, operands_of(draft)
    schedule, records = scheduled(draft, operands), draft.records
    target = draft.target(schedule, job.request)
    assembly = assembled(target)
    tables = [size for each in operands.rankings.values() for size in each.search.table_bytes]
    check_tables(job.request, 0, *tables)
    sums = job.sums if trees.coarse else trees.sums
    parts = c_parts(draft, operands, job.calls_numbers)
    flash = {
        "trees": assembly.size + job.class_tables,
        "thresholds": sum(tables),
        "code": code_bytes("code", job.request.board, parts, assembly.size),
    }
    total_bits = records.leaves.bits if records else max(32, sums.bits)
    frame = _FRAME_STACK + 4 * operands.word_count
    if _gathers(draft, operands) or job.calls_numbers:
        frame += total_bits // 8 * (sums.count + 1) + _CALL_STACK * job.calls_numbers
    views = bool(operands.views) * (4 * operands.views * operands.direct_count + _CALL_STACK)
    calls, nodes = [target.stack + views, job.result_stack], schedule.most_nodes_visited
    if records:
        flash["records"] = sum(records.flash.values())
        flash["records"] += max(4, total_bits // 8) * sums.count * any(records.excess)
        calls.append(records.stack)
        nodes += records.most_nodes_visited
    return Walk(
        operands, tuple(trees.limbs.shifts), total_bits, thorough_bias(draft), trees.coarse,
        _decides(draft), _gathers(draft, operands), sums, records, schedule, draft.target,
        target.registers, assembly, flash, frame, max(calls), nodes, draft.asked_share,
        _cycles(draft, operands),
    )  # fmt: skip


def _gathers(draft: Draft, operands: Operands) -> bool:
    split = len(draft.trees.limbs.shifts) > 1 or operands.word_bits < 32
    return bool(draft.records or split) and not draft.trees.coarse


def _decides(draft: Draft) -> bool:
    return draft.trees.coarse and len(draft.order) in draft.stops.checks


def _cycles(draft: Draft, operands: Operands) -> float:
    costs, rows = draft.costs, draft.trees.paths.sample
    cycles = costs.scan.cycles * len(operands.scanned) + draft.trees.exact_cycles
    cycles += sum(each.search.cost(costs).cycles for each in operands.rankings.values())
    leaf_cycles = draft.leaf_costs(draft.trees.sums.leaves)[0]
    for block in draft.blocks:
        if isinstance(block, TestBlock):
            test = costs.small_test if block.test[0] in draft.ranked else draft.direct_test
            cycles += sum(block.flow) * test.cycles
        elif isinstance(block, LeafBlock):
            cycles += block.flow[0] * leaf_cycles[block.leaves[0]]
    if draft.cold:
        tests = rows.weight @ rows.length[:, draft.cold].sum(axis=1) / rows.weight.sum()
        values = np.count_nonzero(draft.trees.sums.leaves[rows.reached[:, draft.cold]], axis=2)
        records = KERNEL.cycles + tests * RECORD_TEST.cycles
        records += values.sum(axis=1).mean() * RECORD_VALUE.cycles
        run = len(draft.order) + 1 if draft.stops.trees_run is None else draft.stops.trees_run
        unsettled = draft.asked & (run > len(draft.order))
        cycles += costs.record_slowness * records * rows.weight[unsettled].sum() / rows.weight.sum()
    return float(cycles)


def c_parts(draft: Draft, operands: Operands, numbers: bool) -> Parts:
    """What the C of `predict` holds, and with `numbers` that of the other functions too."""
    job, rankings, limbs = draft.job, operands.rankings.values(), len(draft.trees.limbs.shifts)
    sums, kind = draft.trees.sums, "float" if operands.is_float else "integer"
    searches = [ranking.search for ranking in rankings]
    indexes = [search.index for search in searches if search.index]
    scans = len(operands.scanned)
    if not operands.scans_in_pairs:
        scans += sum(feature >= NEAR_WORDS for feature in operands.scanned) // 2
    inputs = Parts({
        "call": 1, f"{kind} search": sum(bool(search.span) for search in searches),
        f"{kind} index": len(indexes), "index by sign": sum(index.by_sign for index in indexes),
        "scan in pairs" if operands.scans_in_pairs else "scan": scans,
        "flags of the FPU": operands.scans_in_pairs,
        "search of both signs": operands.is_float * sum(each.keys[0] < 0 for each in searches),
        f"{kind} search step": sum(search.step_count for search in searches),
        "long search step": sum(max(0, search.step_count - 6) for search in searches),
        "further rank": sum(len(ranking.offsets) - 1 for ranking in rankings),
        "far rank": sum(ranking.word >= NEAR_WORDS for ranking in rankings),
    })  # fmt: skip
    if draft.trees.coarse:
        table = not job.classes_count_up
        return inputs + Parts(
            {"clear winner": sums.count * (not _decides(draft)), "class table": table}
        )
    gather = Parts(
        {"gather": 1, "limb": limbs - 1, "limb of 64 bits": (limbs - 1) * (sums.bits == 64)}
    )
    predict = inputs + job.ending_parts(sums) + (gather if _gathers(draft, operands) else Parts())
    # Cold trees bring their own kernel, and a function to call it.
    once = Parts({"view": operands.views, "call": 2 * bool(draft.records)})
    if numbers:
        predict += inputs + gather + job.ending_parts(sums) + job.numbers_parts(sums)
    return predict + once
