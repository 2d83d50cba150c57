"""Checks generated code against the library that trained the model. Enter at `verify_models`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.device.stack import stack_bound
from flashforest.device.toolchain import Compiler
from flashforest.device.trial import Result, Trial, execute, prepare
from flashforest.errors import FlashforestError
from flashforest.exactness import Verdict, judge
from flashforest.generation import generate_files
from flashforest.oracles import open_oracle
from flashforest.output_folder import update_folder
from flashforest.probes import probe_rows
from flashforest.project import Model


@dataclass(frozen=True)
class Verification:
    model: Model
    data_rows: int
    result: Result
    #: These two are set if the firmware finished.
    oracle: str = ""
    verdict: Verdict | None = None
    #: Of `predict` linked alone; None on the host.
    flash: int | None = None
    stack_bound: int | None = None

    @property
    def passed(self) -> bool:
        return self.verdict is not None and not len(self.verdict.mismatches)


def verify_models(
    models: Sequence[Model],
    compiler: Compiler,
    work: Path,
    probes: int,
    seconds: float,
    generated: Path | None = None,
) -> list[Verification]:
    """Run each model on its typical rows and on probes, and judge what it answers.

    The code is generated afresh, unless `generated` is a folder that `build` wrote.
    """
    inputs, trials = [], []
    for number, model in enumerate(models):
        request = model.request
        typical = [] if request.rows is None else [request.rows]
        rows = np.concatenate([*typical, probe_rows(request.forest, request.input, probes)])
        folder = generated or work / f"{number}-source"
        if generated is None:
            update_folder(folder, generate_files([model]).files)
        try:
            timed = sum(map(len, typical))
            trials.append(prepare(compiler, request, folder, rows, work / str(number), timed))
        except FlashforestError as error:
            raise model.entry.error(str(error)) from None
        inputs.append(rows)
    results = execute(compiler.board, trials, seconds)
    return list(map(_judged, models, inputs, trials, results))


def _judged(model: Model, rows: NDArray[Any], trial: Trial, result: Result) -> Verification:
    request = model.request
    data_rows = 0 if request.rows is None else len(request.rows)
    if result.answers is None:
        return Verification(model, data_rows, result)
    oracle = open_oracle(model.source, model.original)
    in_source_order = rows[:, model.source_order]
    verdict = judge(model.original, in_source_order, result.answers, oracle, request.tolerance)
    flash = stack = None
    if trial.bare:
        flash = trial.bare.flash
        stack = stack_bound(trial.bare, trial.calls[0].function, request.board.instruction_set)
    verdict = replace(verdict, rows=rows)
    return Verification(model, data_rows, result, oracle.description, verdict, flash, stack)
