"""Flash and cycles on an ATmega2560, against emlearn's inline float form.

`python -m benchmarks.avr [SUBJECT...]` prints the table in docs/boards.md.
"""

from __future__ import annotations

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.cache import Cache
from benchmarks.converters import CONVERTERS, EMLEARN_FLOAT, FUNCTION
from benchmarks.subjects import SUBJECTS, Subject
from flashforest.boards import find_board
from flashforest.device import emulator
from flashforest.device.toolchain import find_compiler
from flashforest.exactness.judge import Answers, judge

#: The random forests that the chip's flash holds in every form.
_SUBJECTS = ("pure", "letters", "wide", "friedman", "integers", "gestures", "progress")
_ROWS = 100


def measured(converter: str, subject: Subject, cache: Cache) -> tuple[int, float]:
    """Flash and mean cycles. A peer gets the better of -Os and -O2 for each."""
    board, ours = find_board("atmega2560"), CONVERTERS[converter].ours
    port, figures = CONVERTERS[converter].convert(subject, board, cache), []
    for level in ("-Os",) if ours else ("-Os", "-O2"):
        compiler = find_compiler(board, level=level)
        compiler = replace(compiler, compile_command=(*compiler.compile_command, *port.flags))
        with tempfile.TemporaryDirectory() as scratch:
            work = Path(scratch)
            for name, text in port.files.items():
                (work / name).write_text(text, encoding="utf-8")
            image = compiler.build(work, [FUNCTION], work)
            returns = np.int16 if subject.classifies else np.float32
            run = emulator.measure(image.path, board, FUNCTION, port.rows[:_ROWS], returns)
        if ours:
            verdict = judge(subject.forest, port.rows[:_ROWS], Answers(run.results), subject.oracle)
            assert not len(verdict.mismatches) and not image.ram, str(verdict)
        figures.append((image.flash, float(run.cycles.mean())))
    return min(flash for flash, _ in figures), min(cycles for _, cycles in figures)


def main(names: list[str]) -> None:
    print("| Forest | emlearn bytes | `packed` bytes | emlearn cycles | `code` cycles |")
    print("|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name in names or _SUBJECTS:
            subject, cache = SUBJECTS[name].make(), Cache(Path(folder))
            flash, cycles = measured(EMLEARN_FLOAT, subject, cache)
            small, fast = measured("packed", subject, cache)[0], measured("code", subject, cache)[1]
            print(
                f"| {SUBJECTS[name].description} | {flash:,} | {small:,} ({small / flash:.0%}) "
                f"| {cycles:,.0f} | {fast:,.0f} ({fast / cycles:.0%}) |",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
