"""Writes files whole or not at all, and tells whether their content has changed."""

from __future__ import annotations

import glob
import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from flashforest import limits
from flashforest.errors import FlashforestError

_DRAFT = ".flashforest-tmp"
_ABANDONED_AFTER_SECONDS = 600


def refuse_to_replace(output: Path, inputs: Iterable[Path]) -> None:
    """Stop if `output` is one of `inputs`, under any name. Call it before the work begins."""
    for path in inputs:
        if output.exists() and path.exists() and output.samefile(path):
            raise FlashforestError(
                f"{output}: this is an input, so it is left as it is; give the output another name"
            )


def prepare_output(output: Path, inputs: Iterable[Path]) -> None:
    """Make its folder, and find out now, not after a long run, if `output` cannot be written."""
    refuse_to_replace(output, inputs)
    if output.exists() and not output.is_file():
        raise FlashforestError(f"{output}: this is not a plain file; give a file's name")
    prepare_folder(output.parent)


def prepare_folder(folder: Path) -> None:
    """Make a folder, and stop if it takes no files."""
    import tempfile  # An unchanged build does not pay for it.

    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise FlashforestError(f"{folder}: cannot write there: {error.strerror}") from None


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends without an error."""
    target = Path(os.path.realpath(path))
    if target.is_symlink():
        raise FlashforestError(f"{path}: its symbolic links go round in a loop")
    prefix = f".{target.name[:48]}."
    _remove_abandoned_drafts(target.parent, prefix)
    draft = target.parent / f"{prefix}{os.urandom(4).hex()}{_DRAFT}"
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            error.filename = os.fspath(path)
        raise
    finally:
        if draft.exists():
            draft.unlink()


def _remove_abandoned_drafts(folder: Path, prefix: str) -> None:
    """A killed writer leaves its draft. A recent one may be another writer's, still in use."""
    with suppress(OSError):
        for draft in folder.glob(f"{glob.escape(prefix)}*{_DRAFT}"):
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                draft.unlink()


def file_digest(path: Path) -> str | None:
    """The SHA-256 of a file's content, or None if it is absent or too large to be an input."""
    if not path.is_file() or path.stat().st_size > limits.MAX_MODEL_BYTES:
        return None
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
