"""What caret's `train` does to a row before its `finalModel` sees it. Enter at `inputs_of`."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flashforest.errors import FlashforestError
from flashforest.readers.columns import Column, Lookup, Step
from flashforest.readers.r.rds_values import RValue

_ARITHMETIC = {"center": (np.subtract, "mean"), "scale": (np.divide, "std")}
_ONLY_DROP_COLUMNS = ("ignore", "remove")


class Inputs(NamedTuple):
    features: list[str]
    #: By feature, the levels of a factor that a formula has spread over columns of 0 and 1.
    levels: dict[int, list[str]]
    #: What the final model reads.
    columns: list[Column]


def inputs_of(train: RValue, names: list[str]) -> Inputs:
    """`names` are the final model's features."""
    if train["recipe"]:
        raise FlashforestError(
            "caret's recipes are not supported; save model$finalModel, and compute the recipe's "
            "columns in the firmware"
        )
    features = names
    levels: dict[int, list[str]] = {}
    columns = {name: Column(at) for at, name in enumerate(names)}
    if train["terms"]:
        features, levels, columns = _model_matrix(train)
    steps = _pre_processing(train["preProcess"])
    for name in names:
        if name not in columns:
            raise FlashforestError(
                f"the formula computes the column {name}; make it a column of the data, and "
                "compute it in the firmware"
            )
        columns[name] = replace(columns[name], steps=[*columns[name].steps, *steps.get(name, ())])
    return Inputs(features, levels, [columns[name] for name in names])


def _model_matrix(train: RValue) -> tuple[list[str], dict[int, list[str]], dict[str, Column]]:
    """R names a factor's column by the factor and a level. An ordered factor's have other names."""
    terms = train["terms"]
    symbols = {value.symbol for _, value in terms.attribute("variables").pairs}
    labels = [each for each in terms.attribute("term.labels").texts if each.strip("`") in symbols]
    classes = terms.attribute("dataClasses")
    kinds = dict(zip(classes.attribute("names").texts, classes.texts, strict=True))
    levels = {}
    columns: dict[str, Column] = {}
    for at, label in enumerate(labels):
        name = label.strip("`")
        if listed := train["xlevels"][name].texts:
            levels[at] = listed
            if train["contrasts"][name].texts == ["contr.treatment"]:
                columns |= {
                    label + level: Column(at, [Lookup({code: 1.0}, other=0.0)])
                    for code, level in enumerate(listed, 1)
                }
        else:
            columns[label + "TRUE" * (kinds.get(name) == "logical")] = Column(at)
    return [label.strip("`") for label in labels], levels, columns


def _pre_processing(settings: RValue) -> dict[str, list[Step]]:
    methods = {name: each.texts for name, each in settings["method"].members.items() if each.texts}
    for method in sorted(methods.keys() - {*_ARITHMETIC, *_ONLY_DROP_COLUMNS}):
        raise FlashforestError(
            f"caret's preProcess method {method} is not supported, but center and scale are; "
            "trees need none, so train without it"
        )
    steps: dict[str, list[Step]] = {}
    for method, (operation, key) in _ARITHMETIC.items():
        if method in methods:
            operands = dict(
                zip(settings[key].attribute("names").texts, settings[key].numbers, strict=True)
            )
            for name in methods[method]:
                if not np.isfinite(operands[name]) or (method == "scale" and operands[name] <= 0):
                    raise FlashforestError(f"caret's {key} of {name} is {operands[name]}")
                steps.setdefault(name, []).append(Step(operation, operands[name]))
    return steps
