"""Checks generated code against the library that trained the model. Enter at `verify_models`."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.building.generation import fingerprint, folder_files, generate_layout
from flashforest.building.output_folder import update_folder
from flashforest.building.placement import check_placement
from flashforest.device.image import Image
from flashforest.device.stack import stack_bound
from flashforest.device.toolchain import Compiler
from flashforest.device.trial import Result, Trial, execute, prepare
from flashforest.errors import FlashforestError
from flashforest.exactness.judge import Answers, Verdict, judge, predictions
from flashforest.exactness.probes import probe_rows
from flashforest.forest import Forest
from flashforest.forest.thresholds import shortest_decimal
from flashforest.layouts.window import stream_trial
from flashforest.project.grades import Grade, grade
from flashforest.project.models import Model
from flashforest.verifying import blob_trial
from flashforest.verifying.oracles import Absence, Oracle, open_oracle
from flashforest.window.probes import probe_windows
from flashforest.window.values import as_features

#: A window counts as one probe for every so many of its values.
_VALUES_IN_A_PROBE = 32
#: The other ways to an answer, and how the kinds of their functions start.
_ROUTES = {"as a stream": stream_trial.PREFIX, "from a blob": blob_trial.PREFIX}


@dataclass
class Verification:
    """What was found of one model."""

    model: Model
    data_rows: int
    result: Result
    oracle: str
    #: Each way in which less was checked than was asked.
    shortfalls: tuple[str, ...]
    #: None if the firmware did not finish.
    verdict: Verdict | None = None
    #: The same rows by each of `_ROUTES` that the model has.
    other_verdicts: dict[str, Verdict] = field(default_factory=dict)
    #: `predict` linked alone, and the most stack that it can take. None on the host.
    image: Image | None = None
    stack_bound: int | None = None
    #: Of the data rows that were held to the user's recorded predictions, those that differ.
    unexpected: NDArray[np.bool_] | None = None
    grade: Grade | None = None
    #: The data rows that get another answer when the model is given all their digits.
    changed_by_rounding: int = 0

    @property
    def outcome(self) -> str:
        """passed, FAILED, or INCOMPLETE where nothing was wrong in what could be checked."""
        unexpected = self.unexpected is not None and self.unexpected.any()
        verdicts = (self.verdict, *self.other_verdicts.values())
        wrong = any(len(each.mismatches) for each in verdicts if each)
        if self.verdict is None or wrong or unexpected:
            return "FAILED"
        return "INCOMPLETE" if self.shortfalls else "passed"


class _Asked:
    """An oracle that takes rows as the generated forest does."""

    def __init__(self, oracle: Oracle, model: Model) -> None:
        self._oracle, self._model = oracle, model

    def __getattr__(self, method: str) -> Any:
        return lambda rows: getattr(self._oracle, method)(self._model.library_rows(rows))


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
    inputs = [_rows(model, probes) for model in models]
    trials = [
        _trial(model, rows, compiler, work / model.request.name, generated)
        for model, rows in zip(models, inputs, strict=True)
    ]
    # A training library takes about as long to import as Renode does to start.
    with ThreadPoolExecutor(1) as pool:
        oracles = pool.map(lambda m: open_oracle(m.source, m.original, m.entry.reading), models)
        results = execute(compiler.board, trials, seconds)
        return list(map(_judged, models, inputs, trials, results, oracles))


def _rows(model: Model, probes: int) -> NDArray[Any]:
    request = model.request
    if request.window:
        count = min(probes, max(probes * _VALUES_IN_A_PROBE // request.window.size, 32))
        aimed = probe_windows(request.forest, count, request.rows)
    else:
        aimed = probe_rows(request.forest, request.input, probes)
    return aimed if request.rows is None else np.concatenate([request.rows, aimed])


def _data_rows(model: Model) -> int:
    return 0 if model.request.rows is None else len(model.request.rows)


def _trial(
    model: Model, rows: NDArray[Any], compiler: Compiler, work: Path, generated: Path | None
) -> Trial:
    if generated is None:
        generated = work / "source"
        made = {model.request.name: generate_layout(model)}
        check_placement([model], made)
        update_folder(generated, folder_files([model], made))
    else:
        _check_is_current(model, generated)
    try:
        extra = stream_trial.streamed(model.request) | blob_trial.from_blob(model)
        return prepare(compiler, model.request, generated, rows, work, _data_rows(model), extra)
    except FlashforestError as error:
        raise model.entry.error(str(error)) from None


def _check_is_current(model: Model, generated: Path) -> None:
    """Another model's code would be called with the wrong arguments."""
    header = generated / f"{model.request.name}.h"
    if f"0x{fingerprint(model.request):08X}".encode() not in header.read_bytes():
        raise FlashforestError(
            f"{header}: its fingerprint is not that of the manifest's model; run `build` again"
        )


def _changed_by_rounding(forest: Forest, typed: NDArray[Any], rounded: NDArray[Any]) -> int:
    if forest.double_threshold is None:  # The library rounds to float32 itself.
        return 0
    unrounded = predictions(forest.in_float64(), typed)
    changed = judge(forest, rounded, Answers(predict=unrounded)).mismatches
    # A short decimal may be just how a training row's float32 was printed.
    return int((shortest_decimal(rounded[changed]) != typed[changed]).any(axis=1).sum())


def _judged(
    model: Model, rows: NDArray[Any], trial: Trial, result: Result, oracle: Oracle
) -> Verification:
    request, shortfalls = model.request, trial.shortfalls
    if oracle.absence is Absence.CANNOT_LOAD:
        shortfalls = (*shortfalls, f"the reading of the file, because {oracle.absence.value}")
    checked = Verification(model, _data_rows(model), result, oracle.description, shortfalls)
    if result.answers is None:
        return checked
    features, asked = as_features(request.forest, rows), _Asked(oracle, model)

    def verdict(answers: Answers) -> Verdict:
        return judge(request.forest, features, answers, asked, request.tolerance)

    checked.verdict = verdict(result.answers)
    for route, prefix in _ROUTES.items():
        extra = result.extra.items()
        if found := {kind.removeprefix(prefix): got for kind, got in extra if prefix in kind}:
            checked.other_verdicts[route] = verdict(Answers(**found))
    if data := model.data:
        assert result.answers.predict is not None
        got = result.answers.predict[: len(data.rows)]
        checked.grade = grade(model, got)
        if data.typed is not None:
            checked.changed_by_rounding = _changed_by_rounding(
                request.forest, data.typed, data.rows
            )
        if recorded := data.recorded:
            differs = recorded.differing(
                request.forest, features[: len(got)], got, request.tolerance
            )
            checked.unexpected = differs[recorded.reachable]
    if image := trial.bare:
        checked.image = image
        checked.stack_bound = stack_bound(
            image, trial.calls[0].symbol, request.board.instruction_set
        )
    return checked
