"""What a model should predict, by the library that trained it. Enter at `open_oracle`.

A format names its module here in `readers.formats.FORMATS`. That has
`open_library(path, model, reading) -> Library`.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest
from flashforest.forest.reading import Reading
from flashforest.forest.thresholds import nodes_by_feature, stands_for
from flashforest.readers import read_file
from flashforest.readers.ensemble import Ensemble
from flashforest.readers.stated import codes_of_values
from flashforest.support.wording import printable
from flashforest.verifying.oracles.library import Library, Rows


class Absence(Enum):
    """Why the training library does not answer."""

    NO_LIBRARY = "no library reads this format"
    NOT_INSTALLED = "the library is not installed"
    CANNOT_LOAD = "the installed library cannot load the file"


class OracleUnavailable(Exception):
    """The training library cannot be asked. The text says why, as in "R is not installed"."""

    def __init__(self, reason: str, absence: Absence = Absence.CANNOT_LOAD) -> None:
        super().__init__(reason)
        self.absence = absence


class Oracle(Protocol):
    """Answers as `Forest` does, for rows in the model's own feature order.

    Float32 and integer rows are the device's. Float64 rows reach the library as they are.
    """

    description: str
    #: None where the training library itself answers.
    absence: Absence | None

    def accepts(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        """Which rows the library answers for: some refuse NaN or infinities."""

    def predict(self, rows: NDArray[Any]) -> NDArray[Any]: ...

    def predict_proba(self, rows: NDArray[Any]) -> Any: ...

    def score_samples(self, rows: NDArray[Any]) -> NDArray[Any]: ...


class ForestOracle:
    """Our own reading of the file. It checks the generated code, but not the reader."""

    def __init__(self, forest: Forest, reason: str, absence: Absence) -> None:
        self.absence: Absence | None = absence
        self.description = f"flashforest's own reading of the model ({reason})"
        self._forest = forest

    def accepts(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        return np.ones(len(rows), np.bool_)

    def predict(self, rows: NDArray[Any]) -> NDArray[Any]:
        return self._for(rows).predict(rows)

    def predict_proba(self, rows: NDArray[Any]) -> Any:
        return self._for(rows).predict_proba(rows)

    def score_samples(self, rows: NDArray[Any]) -> NDArray[Any]:
        return self._for(rows).score_samples(rows)

    def _for(self, rows: NDArray[Any]) -> Forest:
        return self._forest.in_float64() if rows.dtype == np.float64 else self._forest


class LibraryOracle:
    """Puts the device's rows to a library in its own terms, and its labels into the forest's."""

    def __init__(self, library: Library, model: Ensemble, forest: Forest, reading: Reading) -> None:
        self.description = library.description
        self.absence: Absence | None = None
        self._library, self._forest, self._scaled = library, forest, model.scaled
        self._codes = codes_of_values(model) if reading.categories == "values" else {}
        self._takes_float32 = reading.fitted_on == "float32" or model.window is not None

    def accepts(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        return np.asarray(self._ask(self._library.accepts, rows))

    def predict(self, rows: NDArray[Any]) -> NDArray[Any]:
        answers = np.asarray(self._ask(self._library.predict, rows))
        if not len(self._library.classes_):
            return answers
        place = {label: at for at, label in enumerate(self._library.classes_.tolist())}
        return np.array(self._forest.labels).take([place[label] for label in answers.tolist()])

    def predict_proba(self, rows: NDArray[Any]) -> Any:
        return self._ask(self._library.predict_proba, rows)

    def score_samples(self, rows: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self._ask(self._library.score_samples, rows))

    def _ask(self, method: Callable[[Rows], Any], rows: NDArray[Any]) -> Any:
        # Probes overflow on purpose.
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            return method(self._meant(rows))

    def _meant(self, rows: NDArray[Any]) -> Rows:
        meant = (rows.astype(np.float32) if self._takes_float32 else rows).astype(np.float64)
        thresholds = self._forest.double_threshold
        if rows.dtype == np.float32 and thresholds is not None:
            tests = {
                at: thresholds[nodes]
                for at, nodes in nodes_by_feature(self._forest.feature)
                if at not in self._scaled
            }
            for feature in range(rows.shape[1]):
                meant[:, feature] = stands_for(rows[:, feature], tests.get(feature, np.empty(0)))
        for feature, lookup in self._codes.items():
            meant[:, feature] = lookup(meant[:, feature])
        return meant


def open_oracle(
    path: str | os.PathLike[str], forest: Forest, reading: Reading | None = None
) -> Oracle:
    """The best oracle at hand for the file at `path`, of which `forest` is the `reading`."""
    path, reading = Path(path), reading or Reading()
    file_format, model = read_file(path, reading)
    if file_format.oracle is None or isinstance(model, Forest):
        reason = "the same trees run in Python, since no other program reads such a file"
        return ForestOracle(forest, reason, Absence.NO_LIBRARY)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about files from other versions
            library = import_module(f"{__name__}.{file_format.oracle}").open_library(
                path, model, reading
            )
        oracle = LibraryOracle(library, model, forest, reading)
        # Some libraries look at a model only when they are asked about a row.
        row = np.ones((1, len(forest.feature_names)), np.float32)
        if oracle.accepts(row).all():
            oracle.predict(row)
    except OracleUnavailable as error:
        return ForestOracle(forest, str(error), error.absence)
    except Exception as error:  # The libraries' errors share no narrower base.
        if isinstance(error, ModuleNotFoundError) and "." not in (error.name or ""):
            return ForestOracle(forest, f"{error.name} is not installed", Absence.NOT_INSTALLED)
        cause = printable(f"{type(error).__name__}: {error}".splitlines()[0], 200)
        return ForestOracle(
            forest, f"the installed library cannot load it: {cause}", Absence.CANNOT_LOAD
        )
    return oracle
