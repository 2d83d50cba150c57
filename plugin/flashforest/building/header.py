"""A model's public header, and the names of its classes. Enter at `header_files`."""

from __future__ import annotations

from typing import NamedTuple

from flashforest.emit.c_names import distinct_words
from flashforest.emit.templating import render
from flashforest.forest import Forest, Task
from flashforest.forest.window import Window
from flashforest.layouts.contract import Generated, Request
from flashforest.layouts.functions import functions_of

_LEAST_INT_MAX = 32_767


class _Constant(NamedTuple):
    #: What follows the model's name.
    word: str
    value: int
    note: str


def header_files(
    request: Request, layout: str, generated: Generated, source: str, fingerprint: int
) -> dict[str, str]:
    """`NAME.h`, and `NAME-classes.c` where the model has one list of classes."""
    forest = request.forest
    outputs = () if forest.task is Task.REGRESSION else forest.output_forests()
    classes = [
        _classes(output, f"OUTPUT_{number}_" if forest.output_labels else "")
        for number, output in enumerate(outputs)
    ]
    levels = [] if request.window else _levels(forest)
    largest = max((abs(each.value) for group in (levels, *classes) for each in group), default=0)
    values = {
        "request": request,
        "functions": {function.kind: function for function in functions_of(request)},
        "classes": classes,
    }
    files = {
        f"{request.name}.h": render(
            "building/templates/header.h.j2",
            **values,
            layout=layout,
            generated=generated,
            source=source,
            fingerprint=fingerprint,
            inputs=_channels(request.window) if request.window else _features(request, generated),
            levels=levels,
            needs_wide_int=_LEAST_INT_MAX < largest < 2 ** (request.board.int_bits - 1),
        )
    }
    if forest.labels:
        files[f"{request.name}-classes.c"] = render("building/templates/classes.c.j2", **values)
    return files


def _features(request: Request, generated: Generated) -> list[_Constant]:
    names, used = request.forest.feature_names, set(generated.used_features)
    constants = []
    for place, (word, name) in enumerate(zip(distinct_words(names), names, strict=True)):
        units = f", in counts of {request.scales[place]!r}" if request.scales else ""
        note = f'"{name}"{units}{"" if place in used else ", unused"}'
        constants.append(_Constant(f"FEATURE_{word}", place, note))
    return constants


def _channels(window: Window) -> list[_Constant]:
    words = distinct_words(window.channels)
    return [
        _Constant(f"CHANNEL_{word}", place, f'"{name}", in counts of {window.scales[place]!r}')
        for place, (word, name) in enumerate(zip(words, window.channels, strict=True))
    ]


def _levels(forest: Forest) -> list[_Constant]:
    words = distinct_words([f"{feature}_{level}" for feature, level, _ in forest.categories])
    return [
        _Constant(f"LEVEL_{word}", code, f'"{feature}" is "{level}"')
        for word, (feature, level, code) in zip(words, forest.categories, strict=True)
    ]


def _classes(forest: Forest, prefix: str) -> list[_Constant]:
    labels = [str(label) for label in forest.labels]
    words = distinct_words([label.removesuffix(".0") for label in labels])
    return [
        _Constant(f"{prefix}CLASS_{word}", value, f'"{label}"')
        for word, value, label in zip(words, forest.class_values, labels, strict=True)
    ]
