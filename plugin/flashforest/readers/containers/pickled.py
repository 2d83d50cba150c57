"""Reader for models saved by pickle or joblib."""

from __future__ import annotations

from pathlib import Path

from flashforest.forest import Forest
from flashforest.forest.reading import Reading
from flashforest.readers.containers.bundle import read_bundle
from flashforest.readers.containers.unpickle import unpickle
from flashforest.readers.ensemble import Ensemble


def read(path: Path, reading: Reading) -> Ensemble | Forest:
    return read_bundle(unpickle(path), reading)
