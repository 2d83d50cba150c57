"""Runs named passes in one visible sequence. Enter at `Passes.run`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Passes:
    """A pass is a function from a draft to a better one, so any of them can be left out."""

    #: The names of the functions to leave out.
    off: frozenset[str] = frozenset()
    #: Is given the name and the result of each pass that runs. `print` will do.
    dump: Callable[[str, Any], object] | None = None

    def run(self, draft: T, *sequence: Callable[[T], T]) -> T:
        for step in sequence:
            if step.__name__ not in self.off:
                draft = step(draft)
                if self.dump:
                    self.dump(step.__name__, draft)
        return draft

    def without(self, *names: str) -> Passes:
        return replace(self, off=self.off.union(names))
