"""The C functions that a model has, and how each is called. Enter at `calls_of`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from flashforest.forest import Task
from flashforest.layouts.contract import Request


@dataclass(frozen=True)
class Call:
    function: str
    #: predict, predict_proba or score.
    kind: str
    c_type: str
    #: How many floats it writes through its second argument; 0 if it returns its result.
    outputs: int = 0

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.int32 if self.c_type == "int" else np.float32)


def calls_of(request: Request) -> list[Call]:
    """`predict`, then `predict_proba` or `score` if the model has one."""
    forest = request.forest

    def call(kind: str, c_type: str, outputs: int = 0) -> Call:
        return Call(f"{request.name}_{kind}", kind, c_type, outputs)

    if forest.task is Task.REGRESSION:
        return [call("predict", "float", forest.score_count if forest.score_count > 1 else 0)]
    if forest.task is Task.ANOMALY:
        return [call("predict", "int"), call("score", "float")]
    return [call("predict", "int"), call("predict_proba", "float", len(forest.labels))]
