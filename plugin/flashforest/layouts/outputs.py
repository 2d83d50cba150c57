"""A classifier with several outputs, as one ordinary forest for each. Enter at `generate`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate

from flashforest.emit.templating import render
from flashforest.layouts.contract import Generated, Request
from flashforest.layouts.functions import functions_of
from flashforest.layouts.inner import nested
from flashforest.layouts.job import Job

# Above what GCC -Os makes of outputs.c.j2 on any core: a function's frame, and each call in it.
_FRAME_BYTES, _CALL_BYTES, _FRAME_STACK = 24, 20, 16


def generate(layout: Callable[[Request], Generated], request: Request) -> Generated:
    forests = request.forest.output_forests()
    own = len(request.calls) * (_FRAME_BYTES + _CALL_BYTES * len(forests))
    weights = [len(forest.feature) + 1 for forest in forests]
    room, flash = request.flash_budget, Counter({"outputs": own})
    inners, parts = [], []
    for number, forest in enumerate(forests):
        name = f"{request.name}_output{number}"
        inner = replace(request, name=name, forest=forest, is_output=True)
        if room is not None:
            share = weights[number] / sum(weights[number:])
            inner = replace(inner, flash_budget=max(int(share * (room - flash.total())), 0))
        if request.stack_budget is not None:
            inner = replace(inner, stack_budget=max(request.stack_budget - _FRAME_STACK, 0))
        inners.append(inner)
        parts.append(nested(request, inner, layout(inner)))
        flash.update(parts[-1].flash)
    source = render(
        "layouts/templates/outputs.c.j2",
        request=request,
        functions=functions_of(request),
        outputs=list(
            zip(inners, accumulate((len(f.labels) for f in forests), initial=0), strict=False)
        ),
    )
    files = {name: text for part in parts for name, text in part.files.items()}
    if request.updatable:
        values = {"layout": "outputs", "request": request, "job": Job(request), "inners": inners}
        for part, template in (("blob.h", "blob.h"), ("blob.c", "outputs-blob.c")):
            files[f"{request.name}-{part}"] = render(f"layouts/templates/{template}.j2", **values)
    return Generated(
        files={**files, f"{request.name}-outputs.c": source},
        flash=dict(flash),
        stack=_FRAME_STACK + max(part.stack for part in parts),
        most_nodes_visited=sum(part.most_nodes_visited for part in parts),
        error_bound=" ".join(f"Output {n}: {part.error_bound}" for n, part in enumerate(parts)),
        used_features=tuple(sorted({each for part in parts for each in part.used_features})),
    )
