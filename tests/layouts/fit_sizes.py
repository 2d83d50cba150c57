"""Fits a layout's code_bytes.csv to linked sizes. Run it after a change to the layout's C.

`python tests/layouts/fit_sizes.py [packed] [paper]` takes about eight minutes. A new part needs a
row of guesses first.
"""

import csv
import sys
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from scipy.optimize import linprog

sys.path.insert(0, str(Path(__file__).parents[1]))

from flashforest.boards import find_board
from flashforest.building.generation import write_folder
from flashforest.device.toolchain import find_compiler
from flashforest.errors import FlashforestError
from flashforest.layouts import plan, sizes
from flashforest.layouts.contract import BLOB
from flashforest.layouts.functions import functions_of
from flashforest.layouts.job import Job
from layouts.cases import CASES, number_of, random_request, request_and_rows

#: The boards behind each column. They take turns.
BOARDS = (
    ("samd21", "cortex-m23", "samd21"),
    ("cortex-m3",),
    ("samd51", "rp2350-arm", "cortex-m7"),
    ("rv32imc", "rp2350-riscv"),
    ("avr",),
)
_RANDOM_MODELS = {"packed": 260, "code": 60, "paper": 60}
#: One in so many of those also counts its blob functions.
_UPDATABLE = {"packed": 8, "paper": 1}
#: Every estimate of code is this far above what was measured, for the models that were not.
_MARGIN_SHARE, _MARGIN_BYTES = 1.03, 12
#: The compiler folds away much of the code of a model smaller than this.
_SMALL_MODEL = 800


def samples(layout, case, board):
    """The parts, the bytes of code and the whole size: of `predict`, then of all the functions."""
    if case in CASES:
        request = request_and_rows(case, board, number_of(case) % 2, row_count=1)[0]
    else:
        request = replace(random_request(case, board), updatable=case % _UPDATABLE[layout] == 0)
    functions = functions_of(request)
    with tempfile.TemporaryDirectory() as scratch:
        work, compiler = Path(scratch), find_compiler(request.board)
        try:
            write_folder(request, layout, work / "source")
        except FlashforestError:
            return
        for helper in ("self-test", "classes", *["blob"] * (not request.updatable)):
            (work / "source" / f"model-{helper}.c").unlink(missing_ok=True)
        objects = compiler.compile(work / "source", work)
        # Under a budget, the calls would change the code.
        counts = sorted({1, 1 if request.flash_budget else len(functions)})
        for count, loads in product(counts, {False, request.updatable}):
            calls = (*(each.kind for each in functions[:count]), *[BLOB] * loads)
            job = Job(replace(request, calls=calls))
            symbols = [each.symbol for each in functions[:count]] + job.blob_symbols * loads
            planned = plan(layout, job.request)
            linked = compiler.link(objects, symbols, work / "a.elf").flash
            yield planned.parts, linked - planned.size + planned.flash["code"], linked


def fitted(names, measured):
    """The bytes for each part that overestimate least, as a share of each model's size."""
    counts = np.array([[parts[name] for name in names] for parts, _, _ in measured], float)
    code, whole = np.array([sample[1:] for sample in measured], float).T
    whole = np.maximum(whole, _SMALL_MODEL)
    # The last unknown is the largest overestimate, as a share.
    shares = counts / whole[:, None]
    lower = np.c_[-counts, 0 * code], -(code * _MARGIN_SHARE + _MARGIN_BYTES)
    upper = np.c_[counts, -whole], code
    found = linprog(
        np.r_[shares.mean(axis=0) + 1e-7, 0.2], np.r_[lower[0], upper[0]], np.r_[lower[1], upper[1]]
    )
    each = np.ceil(found.x[:-1] - 1e-6).astype(int)
    over = (counts @ each - code) / whole
    print(f"estimates are {np.median(over):.1%} high at the median, and {over.max():.1%} at most")
    return each.tolist()


def refit(layout, measure=samples):
    cases = [*CASES, *range(_RANDOM_MODELS[layout])]
    measured = [
        [
            sample
            for turn, case in enumerate(cases)
            for sample in measure(layout, case, boards[turn % len(boards)])
        ]
        for boards in BOARDS
    ]
    names = sorted({name for own in measured for parts, _, _ in own for name in +parts})
    header = ["part", *(sizes.column_of(find_board(boards[0])) for boards in BOARDS)]
    rows = zip(names, *(fitted(names, own) for own in measured), strict=True)
    with sizes.table_of(layout).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


if __name__ == "__main__":
    for chosen in sys.argv[1:] or ("packed", "paper"):
        refit(chosen)
