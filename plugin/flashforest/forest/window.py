"""`Window`: how raw samples are cut up, for a model whose features are their statistics."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Window:
    #: In the order that they have within each sample.
    channels: tuple[str, ...]
    #: Samples in a window, and from the start of one window to the start of the next.
    length: int
    step: int

    @classmethod
    def from_values(cls, values: dict[str, Any]) -> Window:
        """The window that a manifest or a `.forest` file describes."""
        length = values["length"]
        return cls(tuple(values["channels"]), length, values.get("step", length))

    def as_values(self) -> dict[str, Any]:
        """What `from_values` reads."""
        return asdict(self)
