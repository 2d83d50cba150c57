"""Model files and fitted estimators to `Forest`. Enter at `load`.

A reader is a module with `read(path) -> Forest` and one line in `FORMATS`. It raises
`FlashforestError` with the place and the cause, and `load` puts the file's name in front.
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
from typing import TYPE_CHECKING, Any, NamedTuple

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import Forest, Task, silent_floats
from flashforest.forest.reading import Reading, ReadingError
from flashforest.readers.subclasses import check_methods, library_class
from flashforest.support.wording import printable

if TYPE_CHECKING:
    from flashforest.forest.thresholds import Transform


class Format(NamedTuple):
    title: str
    #: The reader's module, relative to this package.
    module: str
    #: The module in `verifying.oracles` that asks the library; None where no library reads it.
    oracle: str | None
    suffixes: tuple[str, ...]
    #: How such a file starts, for one whose suffix says nothing.
    signatures: tuple[bytes, ...] = ()


_PICKLE_STARTS = (b"\x80", b"\x78", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x5d\x00")

FORMATS = (
    Format(
        "pickle", ".containers.pickled", "pickled", (".joblib", ".pkl", ".pickle"), _PICKLE_STARTS
    ),
    Format("skops", ".containers.skops", "skops", (".skops",)),
    Format("flashforest", "..forest.file", None, (".forest",), (b"\x89FOREST\n",)),
    Format("XGBoost", ".xgboost", "xgboost", (".json", ".ubj"), (b'{"learner"', b"{L")),
    Format("LightGBM", ".lightgbm", "lightgbm", (".txt",), (b"tree\n", b"tree\r\n")),
    Format("ONNX", ".onnx", "onnx", (".onnx",)),
    Format("R", ".r.rds", "rds", (".rds",)),
    Format("R forest CSV", ".r.csv_export", None, (".csv",)),
    Format("rforest", ".rforest", None, (".rforest",)),
)

#: By an estimator's package, the module with `from_estimator(estimator, transform) -> Forest`.
ESTIMATOR_READERS = {"sklearn": ".sklearn", "xgboost": ".xgboost", "lightgbm": ".lightgbm"}

_LONGEST_CAUSE = 1000
_LFS_POINTER = b"version https://git-lfs"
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
            return _labelled(
                source if isinstance(source, Forest) else from_estimator(source), reading
            )
        path = Path(source)
        file_format = format_of(path)
        with blaming(path, file_format):
            return _labelled(import_module(file_format.module, __name__).read(path), reading)


def _labelled(forest: Forest, reading: Reading) -> Forest:
    if reading.labels is None:
        return forest
    count = len(forest.labels) if forest.task is Task.CLASSIFICATION else 0
    if not 0 < len(set(reading.labels)) == len(reading.labels) == count:
        raise ReadingError(f"labels must name each of its {count} classes once", "labels")
    return replace(forest, labels=tuple(reading.labels))


def from_estimator(estimator: Any, transform: Transform | None = None) -> Forest:
    """The `Forest` of a fitted estimator, whose inputs first pass through `transform`."""
    own = getattr(estimator, "forest_", None)
    if isinstance(own, Forest) and transform is None:
        return own
    name, library = type(estimator).__name__, library_of(estimator)
    if library == "flashforest":
        state = "cannot follow a scaler" if own else "is not fitted; call fit() first"
        raise FlashforestError(f"{name} {state}")
    if library is None:
        raise FlashforestError(
            f"expected a fitted tree model from {', '.join(ESTIMATOR_READERS)}, but found a {name}"
        )
    library_class(estimator, library)
    check_methods(name, getattr(estimator, "__dict__", None))
    reader = import_module(ESTIMATOR_READERS[library], __name__)
    forest: Forest = reader.from_estimator(estimator, transform)
    return forest


def library_of(estimator: Any) -> str | None:
    """The known package that an estimator's class is from, or most nearly inherits from."""
    packages = (ancestor.__module__.partition(".")[0] for ancestor in type(estimator).__mro__)
    return next((each for each in packages if each in ("flashforest", *ESTIMATOR_READERS)), None)


def format_of(path: Path) -> Format:
    """The format of a model file, once it is known to be there and of a size to read."""
    with blaming(path):
        if not path.is_file():
            raise FlashforestError("not a file" if path.exists() else "no such model file")
        size = path.stat().st_size
        if size == 0:
            raise FlashforestError("the file is empty; save the model again")
        if size > limits.MAX_MODEL_BYTES:
            raise FlashforestError(
                f"the file has {size:,} bytes; the limit is {limits.MAX_MODEL_BYTES:,}"
            )
        with path.open("rb") as file:
            start = file.read(len(_LFS_POINTER))
        if start == _LFS_POINTER:
            raise FlashforestError("this is a git-lfs pointer, not the model; run `git lfs pull`")
        matches = [each for each in FORMATS if path.suffix.lower() in each.suffixes]
        matches += [each for each in FORMATS if start.startswith(each.signatures)]
        if not matches:
            suffixes = ", ".join(suffix for each in FORMATS for suffix in each.suffixes)
            raise FlashforestError(f"not a known kind of model file; expected one of {suffixes}")
        return matches[0]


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
