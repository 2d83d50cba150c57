"""A classifier that is made of several, as C around an ordinary forest for each.

Enter at `generate`. The forests are its outputs, or members whose probabilities it averages.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from flashforest.emit.templating import render
from flashforest.errors import FlashforestError
from flashforest.forest.model import spans
from flashforest.layouts.contract import Generated, Request
from flashforest.layouts.functions import functions_of
from flashforest.layouts.inner import nested
from flashforest.layouts.job import Job
from flashforest.rewrites.fixed_point import rounded_up

Layout = Callable[[Request], Generated]

# Above what GCC -Os makes of the templates on any core. Of outputs.c.j2: a function's frame, and
# each call in it. Of members.c.j2: the mean, each member in it, and turning totals into floats.
_FRAME_BYTES, _CALL_BYTES, _FRAME_STACK = 24, 20, 16
_MEAN_BYTES, _MEMBER_BYTES, _NUMBERS_BYTES, _MEAN_STACK = 140, 28, 100, 64
#: An 8-bit core takes about this many times as much.
_AVR_FACTOR = 3

# A member's probabilities are within 8.5e-7 of the library's, or else its tolerance. The mean
# drops about a step for each of them, and is then rounded to a float.
_MEMBER_ERROR, _STEP, _ROUNDING = 8.5e-7, 2.0**-30, 4e-8


def generate(layout: Layout, request: Request) -> Generated:
    return (_mean if request.forest.members else _outputs)(layout, request)


def check_blob_can_hold(request: Request) -> None:
    if request.forest.members:
        raise FlashforestError(
            "a blob cannot hold a mean of boosted classifiers; make one model of them with "
            "`flashforest shrink`, which a blob can hold"
        )


def _outputs(layout: Layout, request: Request) -> Generated:
    forests = request.forest.output_forests()
    inners = [
        replace(request, name=f"{request.name}_output{number}", forest=forest, is_output=True)
        for number, forest in enumerate(forests)
    ]
    firsts = [span.start for span in spans(len(forest.labels) for forest in forests)]
    source = render(
        "layouts/templates/outputs.c.j2",
        request=request,
        functions=functions_of(request),
        outputs=list(zip(inners, firsts, strict=True)),
    )
    files = {f"{request.name}-outputs.c": source}
    if request.updatable:
        values = {"layout": "outputs", "request": request, "job": Job(request), "inners": inners}
        for part, template in (("blob.h", "blob.h"), ("blob.c", "outputs-blob.c")):
            files[f"{request.name}-{part}"] = render(f"layouts/templates/{template}.j2", **values)
    flash = {"outputs": len(request.calls) * (_FRAME_BYTES + _CALL_BYTES * len(forests))}
    own = Generated(
        flash, _FRAME_STACK, most_nodes_visited=0, error_bound="", used_features=(), files=files
    )
    parts = _generated_within(layout, request, inners, own)
    bound = " ".join(f"Output {n}: {part.error_bound}" for n, part in enumerate(parts))
    return _joined(replace(own, error_bound=bound), parts)


def _mean(layout: Layout, request: Request) -> Generated:
    if request.updatable:
        check_blob_can_hold(request)
    forest, job = request.forest, Job(request)
    error = _ROUNDING + _STEP * (len(forest.members) + 2)
    inners = [
        replace(
            request,
            name=f"{request.name}_member{number}",
            forest=member,
            calls=("predict_proba",),
            tolerance=max(request.tolerance - error, 0),
        )
        for number, member in enumerate(forest.member_forests())
    ]
    weights = [min(round(member.weight * 2**32), 2**32 - 1) for member in forest.members]
    source = render(
        "layouts/templates/members.c.j2",
        request=request,
        job=job,
        members=list(zip(inners, weights, strict=True)),
    )
    code = _MEAN_BYTES + _MEMBER_BYTES * len(inners) + _NUMBERS_BYTES * job.calls_numbers
    code += _FRAME_BYTES * len(request.calls)
    code *= 1 if request.board.int_bits > 16 else _AVR_FACTOR
    bound = max(request.tolerance, _MEMBER_ERROR + error)
    own = Generated(
        flash={"mean": code + job.class_table},
        stack=_MEAN_STACK + 8 * len(forest.labels),
        most_nodes_visited=0,
        error_bound=f"Probabilities are within {rounded_up(bound)} of the model's.",
        used_features=(),
        files={f"{request.name}-members.c": source},
    )
    return _joined(own, _generated_within(layout, request, inners, own))


def _generated_within(
    layout: Layout, request: Request, inners: Sequence[Request], own: Generated
) -> list[Generated]:
    """The inner forests, which share what `own` leaves of the budgets, by their nodes."""
    nodes = [len(inner.forest.feature) + 1 for inner in inners]
    taken, parts = own.size, []
    for number, inner in enumerate(inners):
        if request.flash_budget is not None:
            share = nodes[number] / sum(nodes[number:])
            inner = replace(inner, flash_budget=max(int(share * (request.flash_budget - taken)), 0))
        if request.stack_budget is not None:
            inner = replace(inner, stack_budget=max(request.stack_budget - own.stack, 0))
        parts.append(nested(request, inner, layout(inner)))
        taken += parts[-1].size
    return parts


def _joined(own: Generated, parts: Sequence[Generated]) -> Generated:
    """`own` is the C that calls `parts`, one after another."""
    flash = Counter(own.flash)
    for part in parts:
        flash.update(part.flash)
    return replace(
        own,
        files={name: text for part in (*parts, own) for name, text in part.files.items()},
        flash=dict(flash),
        stack=own.stack + max(part.stack for part in parts),
        most_nodes_visited=sum(part.most_nodes_visited for part in parts),
        used_features=tuple(sorted({each for part in parts for each in part.used_features})),
    )
