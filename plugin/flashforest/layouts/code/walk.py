"""One public function as instructions for a board. Enter at `Walk`."""

from __future__ import annotations

from functools import cached_property

from flashforest.emit.templating import render
from flashforest.errors import FlashforestError
from flashforest.layouts.code.assembly import Assembly, InstructionSet, assembled
from flashforest.layouts.code.plan import Plan
from flashforest.layouts.code.portable import parts
from flashforest.layouts.code.steps import Source
from flashforest.layouts.job import Job

# Thumb's branches reach 16 MiB either way.
_MOST_BYTES = 15 * 2**20
# How much larger a compiler's code for the portable C may be than our own Thumb-1.
_PORTABLE_GROWTH = 2


class Walk:
    def __init__(self, job: Job, function: str, plan: Plan, kind: type[InstructionSet]) -> None:
        self.job, self.function, self.plan = job, function, plan
        self.request = job.request
        self.operands, self.digits = plan.operands, plan.digits
        self.portable = job.request.board.instruction_set != kind.name
        self.total_bits = max(32, job.sums.bits)
        self.decides = job.classifies and function == "predict"
        self.printer = kind(plan, job.request)

    @cached_property
    def assembly(self) -> Assembly:
        assembly = assembled(self.printer)
        if assembly.size > _MOST_BYTES:
            raise FlashforestError("layout code holds at most 15 MiB; use layout packed")
        return assembly

    @property
    def copies(self) -> list[Source]:
        """The copies of the features that a row with a NaN needs."""
        graph, direct = self.job.graph, set(self.operands.direct)
        if not self.job.request.input.is_float or not direct:
            return []
        return [Source.NAN_RIGHT] + [Source.NAN_LEFT] * bool(direct & graph.nan_left_features)

    @property
    def flash(self) -> dict[str, int]:
        rankings, element = self.operands.rankings.values(), self.job.request.input.dtype.itemsize
        searches = sum(44 + 18 * len(r.halves) + 20 * len(r.offsets) for r in rankings)
        nan = bool(self.copies) * (130 + 18 * len(self.operands.direct))
        totals = len(self.digits.values) * (4 if len(self.digits.shifts) == 1 else 40)
        return {
            "trees": self.assembly.size * (_PORTABLE_GROWTH if self.portable else 1),
            "thresholds": element * sum(len(ranking.keys) for ranking in rankings),
            "code": 100 + searches + nan + totals + self.job.result_flash,
        }

    @property
    def size(self) -> int:
        return sum(self.flash.values())

    @property
    def stack(self) -> int:
        sums = self.job.sums
        copies = len(self.copies) * 4 * (max(self.operands.direct, default=0) + 1)
        copies += 32 * bool(self.copies)
        joined = self.total_bits // 8 * sums.count * (len(self.digits.shifts) > 1)
        walk = self.printer.stack + 64 * self.portable
        return 4 * self.operands.words + joined + 56 + max(copies + walk, self.job.result_stack)

    def files(self) -> dict[str, str]:
        stem = f"{self.job.name}-{self.function}"
        values = {"job": self.job, "walk": self, "symbol": f"{self.job.name}_{self.function}_walk"}
        files = {
            f"{stem}.c": render("layouts/code/templates/function.c.j2", **values),
            f"{stem}-portable.c": render(
                "layouts/code/templates/portable.c.j2", **values, parts=parts(self.plan)
            ),
        }
        if not self.portable:
            files[f"{stem}-walk.S"] = render("layouts/code/templates/walk.S.j2", **values)
        return files
