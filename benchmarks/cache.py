"""Keeps slow results on disk, under a hash of everything that they depend on."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

import joblib

import flashforest
from flashforest.support.files import atomic_write, file_digest

T = TypeVar("T")
PACKAGE = Path(flashforest.__file__).parent


@dataclass(frozen=True)
class Cache:
    folder: Path

    def get(self, kind: str, key: object, compute: Callable[[], T]) -> T:
        """What `compute` gives, now or in an earlier run with the same key."""
        path = self.folder / kind / digest(key)
        if path.is_file():
            kept: T = pickle.loads(path.read_bytes())
            return kept
        value = compute()
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            pickle.dump(value, file)
        return value


def digest(value: object) -> str:
    return str(joblib.hash(value))


@cache
def source_digest(*patterns: str) -> str:
    """A hash of the package's files that match."""
    paths = {path for pattern in patterns for path in PACKAGE.glob(pattern)}
    sources = sorted(path for path in paths if path.is_file() and path.suffix != ".pyc")
    return digest([file_digest(path) for path in sources])
