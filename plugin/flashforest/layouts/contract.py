"""What every layout is given, and what it hands back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from flashforest.boards import Board
from flashforest.forest import Forest
from flashforest.forest.input_type import InputType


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
    #: Bytes that `predict` may take. A layout tries to fit them; its caller refuses if it cannot.
    flash_budget: int | None = None
    stack_budget: int | None = None


@dataclass(frozen=True)
class Generated:
    """A layout's files, named `NAME-*`, and what it knows about them without a compiler.

    The files include `NAME.h` and `flashforest.h`, which the caller writes.
    """

    files: dict[str, str]
    #: A cautious estimate of the bytes that `predict` links under GCC -Os, by what they hold.
    flash: dict[str, int]
    #: A cautious estimate of the stack that `predict` takes.
    stack: int
    #: A proven bound on the tests made in one prediction.
    most_nodes_visited: int
    #: The proven bound on the error of values or probabilities, as a sentence for the header.
    error_bound: str
    #: The features that a prediction may read.
    used_features: tuple[int, ...]
