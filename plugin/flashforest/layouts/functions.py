"""The one description of a model's public C functions. Enter at `functions_of`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from flashforest.forest import Task
from flashforest.layouts.contract import Request


@dataclass(frozen=True)
class Function:
    #: predict, classify, predict_proba or score.
    kind: str
    #: The model's name.
    prefix: str
    #: The first parameter, as C declares it.
    reads: str
    #: The C type of its result, or void.
    returns: str
    #: How many floats it writes through its second parameter; 0 if it has none.
    outputs: int = 0

    @property
    def symbol(self) -> str:
        return f"{self.prefix}_{self.kind}"

    @property
    def signature(self) -> str:
        name = "confidence" if self.kind == "classify" else "out"
        writes = f", float *{name}" if self.outputs else ""
        return f"{self.returns} {self.symbol}({self.reads}{writes})"

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of what it returns, or else of what it writes."""
        return np.dtype(np.int32 if self.returns.startswith("int") else np.float32)


def functions_of(request: Request) -> list[Function]:
    """`predict`, and then the functions that give the numbers behind a class."""
    forest = request.forest
    reads = f"const {request.input.c_type} *{'samples' if request.window else 'features'}"

    def function(kind: str, returns: str, outputs: int = 0) -> Function:
        return Function(kind, request.name, reads, returns, outputs)

    if forest.task is Task.REGRESSION:
        if forest.score_count > 1:
            return [function("predict", "void", forest.score_count)]
        return [function("predict", "float")]
    predict = function("predict", class_type(request))
    if forest.task is Task.ANOMALY:
        return [predict, function("score", "float")]
    return [predict, function("predict_proba", "void", len(forest.labels))]


def class_type(request: Request) -> str:
    """The C type of a class: `int`, unless a label is too large for the board's."""
    largest = max(map(abs, request.forest.class_values))
    return "int" if largest < 2 ** (request.board.int_bits - 1) else "int32_t"
