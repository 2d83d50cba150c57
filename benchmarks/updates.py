"""What a blob costs, beside the same model built in and beside a blob of layout `paper`.

`python -m benchmarks.updates [SUBJECT...]` prints the table in docs/updates.md.
"""

from __future__ import annotations

import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.subjects import SUBJECTS, Subject
from flashforest.boards import find_board
from flashforest.building.generation import write_folder
from flashforest.device import emulator
from flashforest.device.toolchain import find_compiler
from flashforest.errors import FlashforestError
from flashforest.exactness.judge import Answers, judge
from flashforest.layouts.blobs import pack_blob
from flashforest.layouts.contract import Request

_BOARDS = ("samd21", "samd51", "rp2350-arm", "rp2350-riscv")
_ROWS = 40
_LOADER = """
#include "model-blob.h"
static const uint32_t words[] = {{{words}}};
static model_blob model;
void load(void) {{ model_blob_check(&model, words, sizeof words); }}
{result} loaded(const {input} *row) {{ return model_blob_predict(&model, row); }}
"""


def measured(layout: str, subject: Subject, board: str, blob: bytes) -> tuple[int, float, float]:
    """The flash and mean cycles of the model built in, and the mean cycles from its blob."""
    request = Request("model", subject.forest, find_board(board), subject.input)
    request = replace(request, rows=subject.tuning_rows, updatable=True)
    rows, returns = subject.rows[:_ROWS], np.int32 if subject.classifies else np.float32
    loader = _LOADER.format(
        words=", ".join(f"{word}u" for word in np.frombuffer(blob, "<u4")),
        result="int" if subject.classifies else "float",
        input=subject.input.c_type,
    )
    with tempfile.TemporaryDirectory() as scratch:
        work, compiler = Path(scratch), find_compiler(request.board)
        write_folder(request, layout, work / "source")
        (work / "source" / "model-self-test.c").unlink()
        (work / "source" / "loader.c").write_text(loader, encoding="utf-8")
        objects = compiler.compile(work / "source", work)
        alone = compiler.link(objects, ["model_predict"], work / "alone.elf")
        both = compiler.link(objects, ["load", "loaded"], work / "both.elf")
        built_in = emulator.measure(alone.path, request.board, "model_predict", rows, returns)
        loaded = emulator.measure(both.path, request.board, "loaded", rows, returns, setup="load")
    verdict = judge(subject.forest, rows, Answers(loaded.results), subject.oracle)
    assert not len(verdict.mismatches), str(verdict)
    return alone.flash, float(built_in.cycles.mean()), float(loaded.cycles.mean())


def table_row(name: str) -> str:
    subject = SUBJECTS[name].make()
    request = Request("model", subject.forest, find_board("generic"), subject.input)
    blob = pack_blob("packed", replace(request, rows=subject.tuning_rows), 1)
    flash, built_in, loaded = np.array([measured("packed", subject, b, blob) for b in _BOARDS]).T
    ratios = [len(blob) / flash, loaded / built_in]
    with suppress(FlashforestError):  # Layout paper cannot hold every model.
        old = pack_blob("paper", request, 1)
        ratios.append(loaded / [measured("paper", subject, board, old)[2] for board in _BOARDS])
    cells = [f"{each.min():.2f} to {each.max():.2f}" for each in ratios]
    return f"| {name} | {' | '.join(cells)} |{' |' * (3 - len(cells))}"


if __name__ == "__main__":
    print("| Model | Flash | Cycles | Cycles over a `paper` blob's |\n|---|--:|--:|--:|")
    for chosen in sys.argv[1:] or SUBJECTS:
        print(table_row(chosen), flush=True)
