"""The oracle for `.skops` files."""

from __future__ import annotations

from pathlib import Path

from flashforest.forest import Forest
from flashforest.oracles.sklearn import SklearnOracle
from flashforest.readers.skops import unpack


def open_oracle(path: Path, forest: Forest) -> SklearnOracle:
    return SklearnOracle(unpack(path))
