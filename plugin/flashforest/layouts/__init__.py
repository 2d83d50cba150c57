"""Layouts turn a `Forest` into C and assembly. Enter at `generate`."""

from __future__ import annotations

from importlib import import_module

from flashforest.layouts.contract import Generated, Request

#: Each is a module here with `generate(request) -> Generated`. The first is the default.
LAYOUTS = ("packed", "code", "paper")


def generate(layout: str, request: Request) -> Generated:
    """The files that define a model's `predict`, and its `predict_proba` or `score`."""
    generated: Generated = import_module(f"flashforest.layouts.{layout}").generate(request)
    return generated
