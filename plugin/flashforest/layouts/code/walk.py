"""One public function as instructions, tuned to a board and a flash allowance. Enter at `Walk`."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from flashforest.errors import FlashforestError
from flashforest.layouts.code.assembly import Assembly, InstructionSet, assembled
from flashforest.layouts.code.operands import Digits, Operands, features_to_rank
from flashforest.layouts.code.plan import Plan
from flashforest.layouts.code.portable import statements
from flashforest.layouts.code.rv32 import RV32
from flashforest.layouts.code.steps import Source
from flashforest.layouts.code.thumb import Thumb1, Thumb2
from flashforest.layouts.job import Job
from flashforest.rewrites.fixed_point import Decision
from flashforest.rewrites.regions import Prices, fronts
from flashforest.rewrites.sample import walk
from flashforest.rewrites.zones import Zoning
from flashforest.templating import render

INSTRUCTION_SETS: dict[str, type[InstructionSet]] = {
    "thumb1": Thumb1,
    "thumb2": Thumb2,
    "rv32": RV32,
}

_GROUP_SIZE = 17
_MOST_SPLITS = 2500
# Thumb's calls reach 16 MiB either way.
_MOST_BYTES = 15 * 2**20
# How much larger a compiler's code for the portable C may be than our own Thumb-1.
_PORTABLE_GROWTH = 2


class Walk:
    def __init__(
        self, job: Job, function: str, zoning: Zoning, allowance: int, byte_price: float
    ) -> None:
        self.job, self.function, self.sums = job, function, zoning.sums
        graph, sample, input_type = zoning.graph, zoning.sample, job.request.input
        self.portable = job.request.board.instruction_set not in INSTRUCTION_SETS
        kind = INSTRUCTION_SETS.get(job.request.board.instruction_set, Thumb1)
        self.total_bits = max(32, self.sums.bits)
        self.decides = job.classifies and function == "predict"

        roots = np.tile(graph.roots, (len(sample.weight), 1))
        flow = walk(graph, sample.ranks, sample.weight, roots)[2] / sample.weight.sum()
        # Regions and early stops will spare most of the tests.
        visits = (flow[::2] + flow[1::2]) * (0.25 if zoning.decides else 0.6)
        ranked = features_to_rank(graph, input_type, kind.window, visits, byte_price)
        self.digits = Digits(self.sums, len(graph.roots), kind.digit_bits)
        self.operands = Operands(graph, input_type, ranked, kind.window, self.digits.count)

        rank_test, float_test, call = kind.sizes
        direct = bool(self.operands.direct)
        prices = Prices(
            test=3 + direct, call=6, test_bytes=1 + (float_test if direct else rank_test),
            call_bytes=call, region_bytes=10 + 6 * zoning.decides, answer_bytes=3,
            folds=True, hoists=True,
        )  # fmt: skip
        splits = min(_MOST_SPLITS, allowance // (12 if zoning.decides else 24))
        regions = fronts(zoning, prices, allowance, splits, _GROUP_SIZE)
        stops = self.decides and self.sums.decision is Decision.MAJORITY
        self.plan = Plan(zoning, regions, self.operands, self.digits, stops)
        self.printer = kind(self.plan, input_type)

    @cached_property
    def assembly(self) -> Assembly:
        assembly = assembled(self.printer)
        if assembly.size > _MOST_BYTES:
            raise FlashforestError("layout code holds at most 15 MiB; use layout packed")
        return assembly

    @property
    def copies(self) -> list[Source]:
        """The copies of the features that a row with a NaN needs."""
        graph, direct = self.plan.graph, set(self.operands.direct)
        if not self.job.request.input.is_float or not direct:
            return []
        return [Source.NAN_RIGHT] + [Source.NAN_LEFT] * bool(direct & graph.nan_left_features)

    @property
    def flash(self) -> dict[str, int]:
        rankings, element = self.operands.rankings.values(), self.job.request.input.dtype.itemsize
        searches = sum(44 + 18 * len(r.halves) + 20 * len(r.offsets) for r in rankings)
        nan = bool(self.copies) * (130 + 18 * len(self.operands.direct))
        totals = self.digits.count * (4 if len(self.digits.shifts) == 1 else 40)
        return {
            "trees": self.assembly.size * (_PORTABLE_GROWTH if self.portable else 1),
            "thresholds": element * sum(len(ranking.keys) for ranking in rankings),
            "code": 100 + searches + nan + totals + 160 * self.sums.screens + self.job.result_flash,
        }

    @property
    def stack(self) -> int:
        copies = len(self.copies) * 4 * len(self.job.forest.feature_names) + 48 * bool(self.copies)
        wide = 8 * self.sums.count * (self.sums.bits == 64)
        walk = self.printer.stack + 64 * self.portable
        return 4 * self.operands.words + wide + 56 + max(copies + walk, self.job.result_stack)

    def files(self) -> dict[str, str]:
        stem = f"{self.job.name}-{self.function}"
        values = {"job": self.job, "walk": self, "symbol": f"{self.job.name}_{self.function}_walk"}
        files = {
            f"{stem}.c": render("code/function.c.j2", **values),
            f"{stem}-portable.c": render(
                "code/portable.c.j2", **values, bodies=statements(self.plan)
            ),
        }
        if not self.portable:
            files[f"{stem}-walk.S"] = render("code/walk.S.j2", **values)
        return files
