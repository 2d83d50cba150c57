"""What a model should predict, by the library that trained it. Enter at `open_oracle`.

An oracle module is named in `readers.FORMATS`, and has
`open_oracle(path, forest) -> Oracle`. It raises
`ImportError` or `OracleUnavailable` where the library cannot answer on this machine.
"""

from __future__ import annotations

import os
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest
from flashforest.forest.reading import Reading
from flashforest.readers import blaming, format_of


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


def open_oracle(
    path: str | os.PathLike[str], forest: Forest, reading: Reading | None = None
) -> Oracle:
    """The best oracle at hand for the file at `path`, of which `forest` is the `reading`."""
    path = Path(path)
    file_format = format_of(path)
    if file_format.oracle is None:
        reason = f"no library predicts from {file_format.title} files"
        return ForestOracle(forest, reason, Absence.NO_LIBRARY)
    module = f"{__name__}.{file_format.oracle}"
    try:
        with blaming(path, file_format):
            oracle: Oracle = import_module(module).open_oracle(path, forest)
    except ImportError as error:
        if isinstance(error, ModuleNotFoundError) and "." not in (error.name or ""):
            return ForestOracle(forest, f"{error.name} is not installed", Absence.NOT_INSTALLED)
        return ForestOracle(forest, f"its library does not import: {error}", Absence.CANNOT_LOAD)
    except OracleUnavailable as error:
        return ForestOracle(forest, str(error), error.absence)
    return oracle
