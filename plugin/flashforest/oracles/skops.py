"""The oracle for `.skops` files."""

from __future__ import annotations

from pathlib import Path

from flashforest.forest import Forest
from flashforest.oracles import Oracle
from flashforest.oracles.sklearn import saved_oracle
from flashforest.readers.skops import unpack


def open_oracle(path: Path, forest: Forest) -> Oracle:
    return saved_oracle(unpack(path), forest)
