"""Renders the files in each `templates` folder. Enter at `render`."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from jinja2.bccache import Bucket

from flashforest import __version__

_PACKAGE = Path(__file__).parents[1]
_LINE_WIDTH = 92


def render(template: str, /, **values: Any) -> str:
    """The text of a template, named by its path in the package.

    Pass users' text through `c_string` or `c_comment`.
    """
    return _environment().get_template(template).render(**values)


def c_float(value: float) -> str:
    """A C literal that reads back as exactly this finite float32."""
    return np.format_float_scientific(np.float32(value), unique=True, trim="0") + "f"


def c_string(text: str) -> str:
    """A C string literal of the text's UTF-8 bytes, safe from trigraphs and source encodings."""
    plain = set(range(32, 127)) - set(b'"\\?')
    encoded = text.encode(errors="backslashreplace")
    return '"' + "".join(chr(c) if c in plain else f"\\{c:03o}" for c in encoded) + '"'


def c_comment(text: str) -> str:
    """The text, made unable to end, nest or continue a C comment."""
    return ascii(text)[1:-1].replace("*/", "* /").replace("/*", "/ *").replace("??", "? ?")


def c_rows(values: Iterable[object]) -> str:
    """The lines of an array's initialiser."""
    items = [f"{value}," for value in values]
    per_line = max(1, _LINE_WIDTH // (1 + max(map(len, items), default=0)))
    starts = range(0, len(items), per_line)
    return "\n".join("    " + " ".join(items[start : start + per_line]) for start in starts)


class _Bytecode(jinja2.FileSystemBytecodeCache):
    """Compiling the templates is a quarter of a build, so they are kept as Python keeps modules."""

    def __init__(self) -> None:
        folder = Path(cache_from_source(__file__)).parent
        super().__init__(str(folder), f"%s.{__version__}.{sys.implementation.cache_tag}.jinja")

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # The folder may be read-only, or Python may have made none.
            super().dump_bytecode(bucket)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PACKAGE),
        bytecode_cache=_Bytecode(),
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["html.j2"]),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["version"] = __version__
    environment.filters.update(
        c_float=c_float, c_string=c_string, c_comment=c_comment, c_rows=c_rows
    )
    return environment
