"""The library for pickle and joblib files."""

from __future__ import annotations

from pathlib import Path

from flashforest.forest.reading import Reading
from flashforest.readers.containers.unpickle import unpickle
from flashforest.readers.ensemble import Ensemble
from flashforest.verifying.oracles.library import Library
from flashforest.verifying.oracles.sklearn import saved_library


def open_library(path: Path, model: Ensemble, reading: Reading) -> Library:
    return saved_library(unpickle(path), reading)
