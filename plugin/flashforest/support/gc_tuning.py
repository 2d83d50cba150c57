"""Keeps Python's cycle collector out of the way of the layouts."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Layouts make many small objects and few cycles, so collecting would take up to a fifth."""
    usual = gc.get_threshold()
    gc.set_threshold(2_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
