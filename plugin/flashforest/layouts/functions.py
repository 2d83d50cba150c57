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
    #: How many values it writes through its second parameter, if it has one, and their C type.
    outputs: int = 0
    writes: str = "float"

    @property
    def symbol(self) -> str:
        return f"{self.prefix}_{self.kind}"

    @property
    def signature(self) -> str:
        name = "confidence" if self.kind == "classify" else "out"
        writes = f", {self.writes} *{name}" if self.outputs else ""
        return f"{self.returns} {self.symbol}({self.reads}{writes})"

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of what it returns, or else of what it writes."""
        c_type = self.writes if self.returns == "void" else self.returns
        return np.dtype(np.float32 if c_type == "float" else np.int32)


def functions_of(request: Request) -> list[Function]:
    """`predict`, and then the functions that give the numbers behind a class."""
    forest = request.forest
    reads = f"const {request.input.c_type} *{'samples' if request.window else 'features'}"

    def function(kind: str, returns: str, outputs: int = 0, writes: str = "float") -> Function:
        return Function(kind, request.name, reads, returns, outputs, writes)

    if labels := forest.output_labels:
        predict = function("predict", "void", len(labels), class_type(request))
        return [predict, function("predict_proba", "void", sum(map(len, labels)))]
    if forest.task is Task.REGRESSION:
        if forest.score_count > 1:
            return [function("predict", "void", forest.score_count)]
        return [function("predict", "float")]
    predict = function("predict", class_type(request))
    if forest.task is Task.ANOMALY:
        return [predict, function("score", "float")]
    classify = function("classify", predict.returns, 1)
    return [predict, classify, function("predict_proba", "void", len(forest.labels))]


def class_type(request: Request) -> str:
    """The C type of a class: `int`, unless a label is too large for the board's."""
    values = (value for each in request.forest.output_forests() for value in each.class_values)
    largest = max(map(abs, values), default=0)
    return "int" if largest < 2 ** (request.board.int_bits - 1) else "int32_t"
