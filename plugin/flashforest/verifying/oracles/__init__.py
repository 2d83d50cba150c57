"""What a model should predict, by the library that trained it. Enter at `open_oracle`.

An oracle module is named in `readers.FORMATS`, and has
`open_oracle(path, forest) -> Oracle`. It raises
`ImportError` or `OracleUnavailable` where the library cannot answer on this machine.
"""

from __future__ import annotations

import os
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Forest
from flashforest.readers import blaming, format_of


class OracleUnavailable(Exception):
    """The training library cannot be asked. The text says why, as in "R is not installed"."""


class Oracle(Protocol):
    """Answers as `Forest` does, for float32 or integer rows in the model's own feature order."""

    description: str

    def accepts(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        """Which rows the library answers for: some refuse NaN or infinities."""

    def predict(self, rows: NDArray[Any]) -> NDArray[Any]: ...

    def predict_proba(self, rows: NDArray[Any]) -> NDArray[Any]: ...

    def score_samples(self, rows: NDArray[Any]) -> NDArray[Any]: ...


class ForestOracle:
    """Our own reading of the file. It checks the generated code, but not the reader."""

    def __init__(self, forest: Forest, reason: str) -> None:
        self.description = f"flashforest's own reading of the model ({reason})"
        self._forest = forest

    def accepts(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        return np.ones(len(rows), np.bool_)

    def predict(self, rows: NDArray[Any]) -> NDArray[Any]:
        return self._forest.predict(rows)

    def predict_proba(self, rows: NDArray[Any]) -> NDArray[Any]:
        return self._forest.predict_proba(rows)

    def score_samples(self, rows: NDArray[Any]) -> NDArray[Any]:
        return self._forest.score_samples(rows)


def open_oracle(path: str | os.PathLike[str], forest: Forest) -> Oracle:
    """The best oracle at hand for the file at `path`, of which `forest` is `load(path)`."""
    path = Path(path)
    file_format = format_of(path)
    if file_format.oracle is None:
        return ForestOracle(forest, f"no library predicts from {file_format.title} files")
    module = f"{__name__}.{file_format.oracle}"
    try:
        with blaming(path, file_format):
            oracle: Oracle = import_module(module).open_oracle(path, forest)
    except ImportError as error:
        return ForestOracle(forest, f"{error.name or 'its library'} is not installed")
    except OracleUnavailable as error:
        return ForestOracle(forest, str(error))
    return oracle
