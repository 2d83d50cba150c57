"""Model files and fitted estimators to `Forest`. Enter at `load`.

A reader is a module with `read(path, reading)` and one line in `formats.FORMATS`. It gives an
`Ensemble`, or raises `FlashforestError` with the place and the cause, and `load` puts the file's
name in front.
"""

from __future__ import annotations

import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from flashforest.errors import FlashforestError
from flashforest.forest import Forest, silent_floats
from flashforest.forest.reading import Reading
from flashforest.readers.ensemble import Ensemble
from flashforest.readers.formats import Format, format_of
from flashforest.readers.stated import as_stated
from flashforest.support.wording import printable

_LONGEST_CAUSE = 1000
# What a parser, or code that trusts the shape of its result, raises on a damaged file.
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
    struct.error,
    zlib.error,
)


def load(source: Any, reading: Reading | None = None, **keys: Any) -> Forest:
    """The `Forest` of a model file or of a fitted estimator. Nothing in a file is run.

    `keys` are fields of `Reading`, which states what a model leaves out.
    """
    reading = replace(reading or Reading(), **keys)
    with silent_floats():
        if not isinstance(source, str | os.PathLike):
            return as_stated(_fitted(source, reading), reading)
        path = Path(source)
        file_format, model = read_file(path, reading)
        with blaming(path, file_format):
            return as_stated(model, reading)


def read_file(path: Path, reading: Reading) -> tuple[Format, Ensemble | Forest]:
    """A file's format, and its model as the library has it."""
    with blaming(path):
        file_format = format_of(path)
    with silent_floats(), blaming(path, file_format):
        return file_format, import_module(file_format.module, __name__).read(path, reading)


def _fitted(estimator: Any, reading: Reading) -> Ensemble | Forest:
    from flashforest.readers.containers.bundle import read_bundle

    own = getattr(estimator, "forest_", estimator)
    return own if isinstance(own, Forest) else read_bundle(estimator, reading)


@contextmanager
def blaming(path: Path, file_format: Format | None = None) -> Iterator[None]:
    """Turn whatever goes wrong in reading `path` into one message that names it."""
    try:
        yield
    except FlashforestError as error:
        if not str(error).startswith(str(path)):
            # It may quote the file, whose text could hold line ends or a terminal's escapes.
            error.args = (f"{path}: {printable(str(error), _LONGEST_CAUSE)}",)
        raise
    except MemoryError as error:
        raise FlashforestError(f"{path}: there is not enough memory to read it") from error
    except OSError as error:
        raise FlashforestError(f"{path}: cannot be read: {error.strerror or error}") from error
    except _DAMAGE as error:
        kind = file_format.title if file_format else "a known"
        detail = printable(" ".join(f"{type(error).__name__}: {error}".split()), 160)
        raise FlashforestError(
            f"{path}: the file is cut off, damaged or not in {kind} format ({detail})"
        ) from error
