"""A model file's bytes, decompressed as they are read and never past the size limit."""

from __future__ import annotations

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from flashforest import limits
from flashforest.errors import FlashforestError

_BLOCK_BYTES = 1 << 20
_ZLIB = (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")
_START_BYTES = 512
_LZ4 = b"\x04\x22\x4d\x18"
_MODULES = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma", b"\x5d\x00": "lzma"}


class Content:
    """A stream that knows its length, so that no size which it claims is allocated on trust."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file = file
        #: The bytes not yet read.
        self.left = size

    def read(self, size: int) -> bytes:
        self.left -= size
        if self.left < 0 or size < 0:
            raise EOFError("the data ends early")
        return self._file.read(size)

    def readline(self) -> bytes:
        line = self._file.readline()
        self.left -= len(line)
        return line


@contextmanager
def open_content(path: Path) -> Iterator[Content]:
    """The content of a plain, zlib, gzip, bzip2, xz or lzma file."""
    size = _content_size(path)
    with _open(path) as file:
        yield Content(file, size)


def content_start(path: Path) -> tuple[bytes, bool]:
    """The first bytes of a file's content, and whether it is compressed. If so, maybe none."""
    with path.open("rb") as file:
        stored = file.read(_START_BYTES)
    with _open(path) as content, suppress(ValueError):
        start = _block(content, _START_BYTES)
        return start, start != stored
    return b"", True


def check_expansion(size: int, stored_size: int) -> None:
    """Refuse content that is past the limit, unless the file is that large itself."""
    if size > max(limits.MAX_EXPANDED_BYTES, stored_size):
        raise FlashforestError(
            f"it decompresses to more than the limit of {limits.MAX_EXPANDED_BYTES:,} bytes; "
            "save a model this large without compression"
        )


def _content_size(path: Path) -> int:
    """The size of what a file decompresses to. A bomb is refused here, in constant memory."""
    size, stored_size = 0, path.stat().st_size
    with _open(path) as file:
        while count := len(_block(file)):
            size += count
            check_expansion(size, stored_size)
    return size


def _block(file: IO[bytes], size: int = _BLOCK_BYTES) -> bytes:
    try:
        return file.read(size)
    except Exception as error:  # each decompressor has its own, and lzma's is optional
        raise ValueError(str(error)) from error


@contextmanager
def _open(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file:
        start = file.peek(8)
        modules = [module for magic, module in _MODULES.items() if start.startswith(magic)]
        if start.startswith(_LZ4):
            raise FlashforestError("lz4 compression is not supported; save it with compress=3")
        if start.startswith(_ZLIB):
            yield io.BufferedReader(_ZlibReader(file))
        elif modules:
            yield io.BufferedReader(import_module(modules[0]).open(file))
        else:
            yield file


class _ZlibReader(io.RawIOBase):
    """joblib's default compression, for which the standard library has no file class."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._stream = zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data and not self._stream.eof:
            packed = self._stream.unconsumed_tail or self._file.read(io.DEFAULT_BUFFER_SIZE)
            data = self._stream.decompress(packed, len(buffer))
            if not packed and not data and not self._stream.eof:
                raise EOFError("the compressed data ends early")
        buffer[: len(data)] = data
        return len(data)
