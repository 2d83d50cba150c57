"""`Trace`: a column part-way through a pipeline, before the scalers' row types are known."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from flashforest.errors import FlashforestError
from flashforest.readers.columns import Column, Lookup, Step
from flashforest.readers.containers.saved import Saved
from flashforest.readers.sklearn.scalers import RowType, Scaler


class Scaled(NamedTuple):
    scaler: Scaler
    column: int


class TextFill(NamedTuple):
    """An imputer's text, which has no number until an encoder gives it one."""

    text: Any


@dataclass(frozen=True)
class Trace:
    feature: int
    stages: tuple[Scaled | Lookup | TextFill, ...] = ()
    #: Whether the table that holds it is float32, or None where no step has said.
    is_float32: bool | None = None
    is_sparse: bool = False

    def then(self, stage: Scaled | Lookup | TextFill, **changes: Any) -> Trace:
        lists_values = isinstance(stage, Lookup) and stage.table
        if lists_values and self.scalers and not self.is_discrete:
            raise FlashforestError(
                "an encoder, or an imputer of a number, is not supported after a scaler; "
                "put it first"
            )
        return replace(self, stages=(*self.stages, stage), **changes)

    @property
    def scalers(self) -> tuple[Scaler, ...]:
        return tuple(stage.scaler for stage in self.stages if isinstance(stage, Scaled))

    @property
    def is_discrete(self) -> bool:
        return any(isinstance(each, Lookup) and each.other is not None for each in self.stages)

    def column(self, row_types: Mapping[Saved, RowType]) -> Column:
        steps: list[Step | Lookup] = []
        for stage in self.stages:
            if isinstance(stage, TextFill):
                raise FlashforestError("an imputer fills in text, and no encoder follows it")
            if isinstance(stage, Scaled):
                steps += stage.scaler.steps(stage.column, row_types[stage.scaler.saved])
            else:
                steps.append(stage)
        return Column(self.feature, steps)
