"""What every layout is given, and what it hands back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from flashforest.boards import Board
from flashforest.forest import Forest
from flashforest.forest.input_type import InputType
from flashforest.forest.window import Window
from flashforest.rewrites.passes import Passes

#: In `Request.calls`, it stands for checking a blob and for the blob twins of the other calls.
BLOB = "blob"


@dataclass(frozen=True)
class Placement:
    """Where a model lives: flash, RAM, or a section that the user's linker script places."""

    in_ram: bool = False
    section: str | None = None

    def table_section(self, symbol: str) -> str:
        # Stock linker scripts agree only on .rodata.* and .data.*.
        return self.section or f"{'.data' if self.in_ram else '.rodata'}.{symbol}"


@dataclass(frozen=True, eq=False)
class Request:
    """One model for one board. `forest` has its features in the order of the C input array."""

    name: str
    forest: Forest
    board: Board
    input: InputType = InputType.FLOAT32
    placement: Placement = Placement()
    #: Typical rows, of the input's dtype. They guide tuning and never change a result.
    rows: NDArray[Any] | None = None
    tolerance: float = 0.0
    #: Bytes that `calls` may take. A layout tries to fit them; its caller refuses if it cannot.
    flash_budget: int | None = None
    stack_budget: int | None = None
    #: The kinds of function that the firmware calls, which budgets and estimates cover.
    calls: tuple[str, ...] = ("predict",)
    #: Whether the firmware can replace the model by a blob.
    updatable: bool = False
    #: Whether it is one output of a classifier with several.
    is_output: bool = False
    #: What one count of each channel of a window is; or of each feature, which `forest` allows for.
    scales: tuple[float, ...] = ()
    passes: Passes = field(default_factory=Passes)

    @property
    def window(self) -> Window | None:
        """With one, `input` and each of `rows` describe the samples of a whole window."""
        return self.forest.window


@dataclass(frozen=True, eq=False)
class Plan:
    """What a layout knows of a model without a compiler. Each adds what its templates print."""

    #: A cautious estimate of the bytes that `Request.calls` link under GCC -Os, by what they hold.
    flash: dict[str, int]
    #: A cautious estimate of the stack that any of them takes.
    stack: int
    #: A proven bound on the tests made in one prediction.
    most_nodes_visited: int
    #: The proven bound on the error of values or probabilities, as a sentence for the header.
    error_bound: str
    #: The features that a prediction may read.
    used_features: tuple[int, ...]

    @property
    def size(self) -> int:
        return sum(self.flash.values())


@dataclass(frozen=True, eq=False)
class Generated(Plan):
    #: Named `NAME-*`. They include `NAME.h` and `flashforest.h`, which the caller writes.
    files: dict[str, str]
