"""Functions that `verify` adds, which answer for a window by streaming it. Enter at `streamed`."""

from __future__ import annotations

from dataclasses import replace

from flashforest.emit.templating import render
from flashforest.layouts.contract import Request
from flashforest.layouts.functions import Function, functions_of

PREFIX = "streamed_"
#: A longer step is not run through, so that the window is the stream's first.
_LONGEST_LEAD = 20_000


def streamed(request: Request) -> dict[Function, str]:
    """For each public function, its twin and the C that defines it. None without a window."""
    if request.window is None:
        return {}
    step = request.window.step
    twins = {each: replace(each, kind=PREFIX + each.kind) for each in functions_of(request)}
    return {
        twin: render(
            "layouts/window/templates/stream_trial.c.j2",
            request=request,
            function=function,
            twin=twin,
            lead=step if step <= _LONGEST_LEAD else 0,
            singly=function.kind == "predict",
        )
        for function, twin in twins.items()
    }
