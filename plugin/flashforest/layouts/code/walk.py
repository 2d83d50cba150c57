"""One public function as instructions for a board, with its sizes. Enter at `lowered`."""

from __future__ import annotations

from dataclasses import dataclass

from flashforest.errors import FlashforestError
from flashforest.layouts.code.limbs import Limbs
from flashforest.layouts.code.operands import Operands
from flashforest.layouts.code.passes import Draft, basic_blocks
from flashforest.layouts.code.schedule import Schedule
from flashforest.layouts.code.steps import Pointer, Step, Variable
from flashforest.layouts.code.targets.assembler import Assembly, InstructionSet, assembled
from flashforest.layouts.contract import Request

# Thumb's branches reach 16 MiB either way.
_MOST_BYTES = 15 * 2**20
# How much larger a compiler's code for the portable C may be than our own Thumb-1.
_PORTABLE_GROWTH = 2


@dataclass(frozen=True, eq=False)
class Walk:
    request: Request
    function: str
    decides: bool
    total_bits: int
    operands: Operands
    limbs: Limbs
    checks_nan: bool
    #: The copies of the features that a row with a NaN needs.
    copies: list[Pointer]
    stages: list[list[Step]]
    target: type[InstructionSet]
    portable: bool
    registers: dict[Variable, str]
    assembly: Assembly
    flash: dict[str, int]
    stack: int
    most_nodes_visited: int

    @property
    def size(self) -> int:
        return sum(self.flash.values())


def lowered(draft: Draft, function: str) -> Walk:
    job, operands, limbs = draft.job, draft.operands, draft.limbs
    request, total_bits = job.request, max(32, job.sums.bits)
    schedule = Schedule(draft, basic_blocks(draft))
    printer = draft.target(schedule, request)
    assembly = assembled(printer)
    if assembly.size > _MOST_BYTES:
        raise FlashforestError("layout code holds at most 15 MiB; use layout packed")
    portable = request.board.instruction_set != draft.target.name
    direct, copies = set(operands.direct), []
    if request.input.is_float and direct:
        copies = [Pointer.NAN_RIGHT] + [Pointer.NAN_LEFT] * bool(
            direct & job.graph.nan_left_features
        )

    searches = operands.searches.values()
    code = 100 + sum(44 + 18 * len(each.halves) + 20 * len(each.offsets) for each in searches)
    code += bool(copies) * (130 + 18 * len(direct))
    code += len(limbs.values) * (4 if len(limbs.shifts) == 1 else 40)
    flash = {
        "trees": assembly.size * (_PORTABLE_GROWTH if portable else 1),
        "thresholds": request.input.dtype.itemsize * sum(len(each.keys) for each in searches),
        "code": code + job.result_flash,
    }
    calls = len(copies) * 4 * (max(direct, default=0) + 1) + 32 * bool(copies)
    calls += printer.stack + 64 * portable
    joined = total_bits // 8 * job.sums.count * (len(limbs.shifts) > 1)
    stack = 4 * operands.words + joined + 56 + max(calls, job.result_stack)
    return Walk(
        request, function, job.classifies and function == "predict", total_bits, operands, limbs,
        draft.checks_nan, copies, schedule.stages, draft.target, portable, printer.registers,
        assembly, flash, stack, schedule.most_nodes_visited,
    )  # fmt: skip
