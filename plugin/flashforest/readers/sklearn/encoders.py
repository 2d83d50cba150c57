"""OrdinalEncoder and OneHotEncoder as pipeline steps. Enter at `encoded`."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest.checks import check_count, check_limit
from flashforest.readers.columns import Lookup
from flashforest.readers.containers.saved import Saved, plain_values
from flashforest.readers.sklearn.categories import is_text
from flashforest.readers.sklearn.traces import TextFill, Trace

ENCODERS = ("OrdinalEncoder", "OneHotEncoder")


class Encoding(NamedTuple):
    """One column's part of an encoder."""

    #: NaN comes last where it occurs.
    categories: list[Any]
    #: The places of those that share the last code.
    infrequent: list[int]
    #: The place of the category whose column OneHotEncoder leaves out.
    dropped: int | None

    @property
    def levels(self) -> list[Any]:
        return [each for each in self.categories if each == each]

    @property
    def codes(self) -> list[int]:
        frequent = ~np.isin(np.arange(len(self.categories)), self.infrequent)
        codes: list[int] = np.where(frequent, np.cumsum(frequent) - 1, frequent.sum()).tolist()
        return codes


def encodings(encoder: Saved) -> list[Encoding]:
    listed = encoder.field("categories_", list)
    check_count(sum(map(len, listed)), limits.MAX_CATEGORIES, "categories")
    grouped = encoder.get("_infrequent_indices") if encoder.get("_infrequent_enabled") else None
    drops = encoder.get("drop_idx_")
    return [
        Encoding(
            plain_values(categories, "category name"),
            [] if rare is None else [int(at) for at in rare[: len(categories)]],
            drop,
        )
        for categories, rare, drop in zip(
            listed,
            grouped or [None] * len(listed),
            [None] * len(listed) if drops is None else plain_values(drops, "dropped category"),
            strict=True,
        )
    ]


def gives_sparse(encoder: Saved) -> bool:
    old = encoder.get("sparse")  # its name before 1.2
    return old if isinstance(old, bool) else encoder.get("sparse_output") is True


def takes_unknown_as_rare(encoder: Saved) -> bool:
    return encoder.field("handle_unknown", str) in ("infrequent_if_exist", "warn")


def encoded(encoder: Saved, traces: list[Trace], levels: dict[int, list[Any]]) -> list[Trace]:
    """The encoder's columns. The features that are text go into `levels`.

    An unknown category that the encoder would refuse is NaN, or has no one-hot column.
    """
    kind = encoder.get("dtype")  # a class or a dtype
    is_float32 = getattr(kind, "name", getattr(kind, "__name__", "")) == "float32"
    is_sparse = gives_sparse(encoder)
    lookups_of = _one_hot if encoder.name == "OneHotEncoder" else _ordinal
    columns = []
    for trace, encoding in zip(traces, encodings(encoder), strict=True):
        inputs = encoding.categories
        if is_text(encoding.levels):
            trace = _coded(trace, encoding.levels, levels)
            inputs = [at if each == each else math.nan for at, each in enumerate(inputs)]
        columns += [
            trace.then(lookup, is_float32=is_float32, is_sparse=is_sparse)
            for lookup in lookups_of(encoder, encoding, inputs)
        ]
        check_limit(len(columns), limits.MAX_FEATURES, "columns")
    return columns


def _coded(trace: Trace, names: list[Any], levels: dict[int, list[Any]]) -> Trace:
    """A column of text, for which the firmware passes places in `names`."""
    if levels.setdefault(trace.feature, names) != names:
        raise FlashforestError("two encoders have different categories for the same column")
    fills = [stage.text for stage in trace.stages if isinstance(stage, TextFill)]
    if len(fills) != len(trace.stages):
        raise FlashforestError("an encoder of text follows a step that gives numbers")
    if not fills:
        return trace
    code = names.index(fills[0]) if fills[0] in names else -1
    return replace(trace, stages=(Lookup(nan=code),))


def _lookup(outputs: dict[Any, float], other: float) -> Lookup:
    nan = next((output for value, output in outputs.items() if value != value), other)
    listed = {float(key): out for key, out in outputs.items() if key == key and out != other}
    return Lookup(listed, nan, other)


def _ordinal(encoder: Saved, encoding: Encoding, inputs: list[Any]) -> list[Lookup]:
    def setting(key: str) -> float:
        return math.nan if encoder.get(key) is None else encoder.field(key, float)

    outputs = {
        value: float(code) if value == value else setting("encoded_missing_value")
        for value, code in zip(inputs, encoding.codes, strict=True)
    }
    if encoding.infrequent and len(encoding.levels) < len(inputs):
        # NaN has no code of its own, so that of the rare categories follows the others'.
        outputs |= {inputs[at]: outputs[inputs[at]] - 1 for at in encoding.infrequent}
    return [_lookup(outputs, setting("unknown_value"))]


def _one_hot(encoder: Saved, encoding: Encoding, inputs: list[Any]) -> list[Lookup]:
    codes = encoding.codes
    members: list[dict[Any, float]] = [{} for _ in range(max(codes) + 1)]
    for value, code in zip(inputs, codes, strict=True):
        members[code][value] = 1.0
    lookups = [_lookup(each, 0.0) for each in members]
    if encoding.infrequent and takes_unknown_as_rare(encoder):
        lookups[-1] = _lookup(dict.fromkeys(inputs, 0.0) | members[-1], 1.0)
    if encoding.dropped is not None:
        del lookups[codes[encoding.dropped]]
    return lookups
