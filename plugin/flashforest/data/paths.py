"""The files that a word on the command line stands for."""

from __future__ import annotations

import glob
from collections.abc import Sequence
from pathlib import Path

from flashforest.errors import FlashforestError

_OTHER_KINDS = (".npy", ".npz", ".gz", ".zip", ".xlsx", ".parquet")


def expanded(pattern: str, suffixes: Sequence[str] = (".csv",)) -> list[Path]:
    """A file itself, or the files of a folder or a pattern, in the order of their names."""
    path, kinds = Path(pattern), " or ".join(suffixes)
    if path.is_dir():
        paths = [file for file in path.iterdir() if file.suffix.lower() in suffixes]
    else:
        # The Windows shell leaves patterns to the program.
        paths = [path] if path.exists() else list(map(Path, glob.glob(pattern)))  # noqa: PTH207
    if not paths:
        lack = f"the folder has no {kinds} files" if path.is_dir() else "there is no such file"
        raise FlashforestError(f"{pattern}: {lack}")
    for file in paths:
        if not file.is_file():
            raise FlashforestError(f"{file}: this is not a plain file, which can be read twice")
        if file.suffix.lower() in set(_OTHER_KINDS).difference(suffixes):
            raise FlashforestError(f"{file}: this kind of file is not read; save it as {kinds}")
    return sorted(paths)
