"""Reader for models saved by pickle or joblib."""

from __future__ import annotations

from pathlib import Path

from flashforest.forest import Forest
from flashforest.readers.containers.unpickle import unpickle
from flashforest.readers.sklearn import from_saved


def read(path: Path) -> Forest:
    return from_saved(unpickle(path))
