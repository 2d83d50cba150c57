"""What a stream holds between pushes. Enter at `Stream`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from flashforest.layouts.functions import Function
from flashforest.layouts.window.expressions import size_of
from flashforest.layouts.window.rounds import ROUND
from flashforest.layouts.window.sums import Sums, padded

#: In `calls`, it stands for both pushes, and for the stream's twin of each other function there.
PUSH = "push"
#: A tuned loop costs about as much to enter as ten samples, so single pushes wait for a batch.
_BATCH_SAMPLES, _BATCH_BYTES = 32, 192


def stream_symbols(functions: Sequence[Function]) -> list[str]:
    """What firmware calls in order to get these functions' answers from a stream."""
    name = functions[0].prefix
    twins = [f"{name}_stream_{function.kind}" for function in functions]
    return [f"{name}_push", f"{name}_push_block", *twins]


@dataclass(frozen=True)
class Stream:
    sums: Sums
    has_tuned_loops: bool

    @property
    def earlier(self) -> int:
        """How many whole steps a window has before the one in which it ends."""
        return (self.sums.window.length - 1) // self.sums.window.step

    @property
    def end(self) -> int:
        """How many samples of that last step it has."""
        return self.sums.window.length - self.earlier * self.sums.window.step

    @property
    def keeps_samples(self) -> bool:
        """Whether it holds a window of samples: a statistic needs them, or sums take more."""
        needed = any(group.needs_samples for group in self.sums.groups)
        return needed or self._partial_bytes > max(self._window_bytes, 2 * self.sums.size)

    @property
    def batch(self) -> int:
        """The most samples that `push` collects before it adds them; 0 if it collects none."""
        if self.keeps_samples or not self.has_tuned_loops:
            return 0
        window = self.sums.window
        fitting = _BATCH_BYTES // self._sample_bytes
        most = min(_BATCH_SAMPLES, fitting, window.step, window.length // 4)
        # A power of two, so that the device needs no division.
        return 1 << most.bit_length() - 1 if most >= ROUND else 0

    @property
    def size(self) -> int:
        """Its bytes, at most."""
        held = self._window_bytes if self.keeps_samples else self._partial_bytes
        batch = 8 + self.batch * self._sample_bytes if self.batch else 0
        return 8 + self.sums.size + padded(held) + batch

    @property
    def _partial_bytes(self) -> int:
        return (self.earlier + 1) * self.sums.size

    @property
    def _sample_bytes(self) -> int:
        return len(self.sums.window.channels) * size_of(self.sums.window.input)

    @property
    def _window_bytes(self) -> int:
        return self.sums.window.length * self._sample_bytes
