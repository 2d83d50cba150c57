"""The oracle for pickle and joblib files."""

from __future__ import annotations

from pathlib import Path

from flashforest.forest import Forest
from flashforest.oracles.sklearn import SklearnOracle
from flashforest.readers.unpickle import unpickle


def open_oracle(path: Path, forest: Forest) -> SklearnOracle:
    return SklearnOracle(unpickle(path))
