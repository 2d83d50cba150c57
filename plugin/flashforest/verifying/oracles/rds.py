"""R's own predictions for a randomForest or ranger model.

Opening an `.rds` file in R can run code in it, so R only gets a copy of its plain data.
"""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.errors import FlashforestError
from flashforest.forest.reading import Reading
from flashforest.readers.ensemble import Ensemble
from flashforest.readers.r.rds import unwrapped
from flashforest.readers.r.rds_parser import read_rds
from flashforest.verifying.oracles import Absence, OracleUnavailable
from flashforest.verifying.oracles.library import OneCall
from flashforest.verifying.oracles.rds_copy import plain_copy

_PARTS_THAT_PREDICT = ("forest", "type", "classes", "importance", "coefs")
_FIRST_RANGER_WITH_NA = (0, 16, 4)


class R(OneCall):
    """Of caret's object, R is asked about the final model: the rest would run the file's code."""

    def __init__(self, path: Path, ensemble: Ensemble, reading: Reading, rscript: str) -> None:
        saved, model, self._inputs = unwrapped(read_rds(path), reading)
        self._model = model
        self._rscript = rscript
        # The package's name is one of our own two, never text from the file.
        asked = self._run("-e", f"cat(format(packageVersion('{model.package}')))")
        if asked.returncode:
            raise OracleUnavailable(
                f"the R package {model.package} is not installed", Absence.NOT_INSTALLED
            )
        version = asked.stdout.split()[-1]
        super().__init__(f"R {model.package} {version}", ensemble)
        installed = tuple(int(part) for part in version.split("."))
        self._takes_nan = model.takes_nan and installed >= _FIRST_RANGER_WITH_NA

        self._copy = plain_copy(saved, _PARTS_THAT_PREDICT)
        stored = saved["forest"]["covariate.levels"].items
        # A line for each feature: ranger's own number for each code, where those differ.
        self._ranks = "\n".join(
            " ".join(str(stored[at].texts.index(level) + 1) for level in model.levels[at])
            if stored and at in model.highest_codes and model.levels.get(at) != stored[at].texts
            else ""
            for at in range(model.feature_count)
        )
        self._last: tuple[bytes, NDArray[np.float64]] | None = None

    def accepts(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        rows = self._seen(rows)
        usable = np.isfinite(rows)
        if self._model.package == "ranger":
            usable |= np.isinf(rows) | self._takes_nan
        for column, highest in self._model.highest_codes.items():
            usable[:, column] = (rows[:, column] >= 1) & (rows[:, column] < highest + 1)
        return np.asarray(usable.all(axis=1))

    def chosen(self, rows: NDArray[Any]) -> NDArray[Any]:
        return self._answers(rows)[:, -1].astype(np.intp) - 1

    def outputs(self, rows: NDArray[Any]) -> NDArray[Any]:
        return self._answers(rows)[:, : max(1, len(self.classes_))]

    def _seen(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        if self._inputs is None:
            return rows
        return np.column_stack([each.seen(rows[:, each.feature]) for each in self._inputs.columns])

    def _answers(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        question = self._seen(rows).tobytes()
        if self._last is None or self._last[0] != question:
            self._last = question, self._ask(question).reshape(len(rows), -1)
        return self._last[1]

    def _ask(self, question: bytes) -> NDArray[np.float64]:
        inputs = {
            "predict.R": files(__package__).joinpath("rds_predict.R").read_bytes(),
            "model.rds": self._copy,
            "ranks.txt": f"{self._ranks}\n".encode(),
            "rows.bin": question,
        }
        with tempfile.TemporaryDirectory() as folder:
            for name, content in inputs.items():
                Path(folder, name).write_bytes(content)
            asked = self._run("predict.R", folder=folder)
            if asked.returncode:
                cause = " ".join(asked.stderr.split())[-300:]
                raise FlashforestError(f"{self.description} could not predict: {cause}")
            return np.fromfile(Path(folder, "answers.bin"))

    def _run(self, *arguments: str, folder: str | None = None) -> subprocess.CompletedProcess[str]:
        # A project's .Rprofile is code, and the other default packages take most of R's start-up.
        command = [self._rscript, "--no-init-file", "--default-packages=utils,stats", *arguments]
        return subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace", check=False
        )


def open_library(path: Path, model: Ensemble, reading: Reading) -> R:
    rscript = shutil.which("Rscript")
    if rscript is None:
        raise OracleUnavailable("R is not installed", Absence.NOT_INSTALLED)
    return R(path, model, reading, rscript)
