"""Functions that `verify` adds, which answer from the model's own blob. Enter at `from_blob`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from flashforest.boards import find_board
from flashforest.building.generation import fingerprint
from flashforest.emit.templating import render
from flashforest.layouts.blobs import pack_blob
from flashforest.layouts.functions import Function, functions_of
from flashforest.project.models import Model

PREFIX = "loaded_"


def from_blob(model: Model) -> dict[Function, str]:
    """For each public function, its twin and the C that defines it. None unless `updatable`."""
    request = model.request
    if not request.updatable:
        return {}
    packed = replace(request, board=find_board("generic"), flash_budget=None, stack_budget=None)
    words = np.frombuffer(pack_blob(model.layout, packed, fingerprint(request)), "<u4")
    twins = {each: replace(each, kind=PREFIX + each.kind) for each in functions_of(request)}
    return {
        twin: render(
            "verifying/templates/blob_trial.c.j2",
            name=request.name,
            input=request.input.c_type,
            function=function,
            twin=twin,
            words=[f"{word}u" for word in words.tolist()] if function.kind == "predict" else [],
        )
        for function, twin in twins.items()
    }
