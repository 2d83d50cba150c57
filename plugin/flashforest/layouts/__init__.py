"""Layouts turn a `Forest` into C and assembly. Enter at `plan` for sizes, `generate` for files."""

from __future__ import annotations

from dataclasses import fields
from functools import partial
from importlib import import_module
from types import ModuleType

from flashforest.errors import FlashforestError
from flashforest.layouts import composite
from flashforest.layouts.contract import Generated, Plan, Request
from flashforest.support.gc_tuning import collecting_rarely

#: Each is a module here with `plan(request)` and `emit(plan) -> files`. The first is the default.
LAYOUTS = ("packed", "code", "paper")


@collecting_rarely()
def plan(layout: str, request: Request) -> Plan:
    """Every choice and size, with no text."""
    several = bool(request.forest.output_labels)
    if request.updatable and (layout == "code" or (layout == "paper" and several)):
        raise FlashforestError(f"layout {layout} cannot make this model updatable; packed can")
    if request.window:
        behind_window: Plan = _module("window").generate(layout, request)
        return behind_window
    if several or request.forest.members:
        return composite.generate(partial(generate, layout), request)
    planned: Plan = _module(layout).plan(request)
    return planned


@collecting_rarely()
def generate(layout: str, request: Request) -> Generated:
    """The files that define a model's public functions."""
    planned = plan(layout, request)
    if isinstance(planned, Generated):
        return planned
    facts = {field.name: getattr(planned, field.name) for field in fields(Plan)}
    return Generated(**facts, files=_module(layout).emit(planned))


def _module(layout: str) -> ModuleType:
    return import_module(f"flashforest.layouts.{layout}")
