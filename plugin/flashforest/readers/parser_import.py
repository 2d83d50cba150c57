"""Imports a package's parser without the rest of the package. Enter at `parser_only`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec

from flashforest.errors import import_extra


@contextmanager
def parser_only(package: str, extra: str, purpose: str) -> Iterator[None]:
    """Within the block, a module of `package` imports without the package's `__init__`.

    Those of onnx and rdata import ml_dtypes and pandas, which takes longer than a whole build.
    Afterwards the package is forgotten, so that whoever imports it next gets all of it.
    """
    spec = None if package in sys.modules else find_spec(package)
    if spec is None:
        import_extra(package, extra, purpose)
        yield
        return
    sys.modules[package] = module_from_spec(spec)
    try:
        yield
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]
