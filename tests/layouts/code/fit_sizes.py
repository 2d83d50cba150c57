"""Fits layouts/code/code_bytes.csv to linked sizes. Run it after a change to the C of `code`.

`python tests/layouts/code/fit_sizes.py` takes about three minutes of CPU time.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from flashforest.building.generation import model_files
from flashforest.device.toolchain import find_compiler
from flashforest.errors import FlashforestError
from flashforest.layouts import code
from flashforest.layouts.code.draft import first_draft
from flashforest.layouts.code.passes import PASSES
from flashforest.layouts.code.planning import combined
from flashforest.layouts.code.targets import target_for
from flashforest.layouts.code.walk import c_parts, lowered
from flashforest.layouts.contract import Generated
from flashforest.layouts.job import Job
from layouts.cases import CASES, number_of, random_request, request_and_rows
from layouts.fit_sizes import refit

_SLOW_PASSES = ("order_trees", "duplicate_tails", "rank_features", "add_front")
_STUBS = "void model_code_walk(void) {}\nvoid model_exact_predict(void) {}\n"


def samples(layout, case, board):
    """The parts and the bytes of the C alone, with the walk left out."""
    number = number_of(str(case))
    if case in CASES:
        request = request_and_rows(case, board, row_count=1)[0]
    else:
        request = random_request(case, board)
    job = Job(request)
    # Few small models would be ranked by choice.
    ranked = frozenset(job.graph.used_features[: (0, 0, 1, 3, 8, 40)[number % 6]])
    draft = replace(first_draft(job, target_for(request.board)), price=0.01, ranked=ranked)
    try:
        walk = lowered(draft := request.passes.without(*_SLOW_PASSES).run(draft, *PASSES))
    except FlashforestError:
        return
    made = combined(job, walk, None)
    facts = made.flash, made.stack, 0, "", (), code.emit(made)
    with tempfile.TemporaryDirectory() as scratch:
        work, compiler = Path(scratch), find_compiler(request.board)
        files = model_files(request, layout, Generated(*facts)) | {"stubs.c": _STUBS}
        for name, text in files.items():
            (work / name).write_text(text, encoding="utf-8")
        objects = [compiler.compile_file(work / c, work, work) for c in ("model-code.c", "stubs.c")]
        symbols = [function.symbol for function in job.functions.values()]
        for numbers in (False, True)[: 1 if walk.coarse else len(symbols)]:
            linked = compiler.link(objects, symbols[: None if numbers else 1], work / "a.elf").flash
            own = linked - walk.flash["thresholds"] - job.class_tables
            yield c_parts(draft, walk.operands, numbers), own, own + walk.assembly.size


if __name__ == "__main__":
    refit("code", samples)
