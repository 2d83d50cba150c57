"""The oracle for pickle and joblib files."""

from __future__ import annotations

from pathlib import Path

from flashforest.forest import Forest
from flashforest.readers.containers.unpickle import unpickle
from flashforest.verifying.oracles import Oracle
from flashforest.verifying.oracles.sklearn import saved_oracle


def open_oracle(path: Path, forest: Forest) -> Oracle:
    return saved_oracle(unpickle(path), forest)
