"""Layout `code`: the forest as instructions, for the lowest latency. Enter at `plan`."""

from __future__ import annotations

from flashforest.emit.templating import render
from flashforest.layouts.code.planning import CodePlan, plan
from flashforest.layouts.code.portable import parts

__all__ = ["emit", "plan"]


def emit(planned: CodePlan) -> dict[str, str]:
    job, files = planned.job, {}
    for walk in planned.walks:
        stem = f"{job.name}-{walk.function}"
        values = {"job": job, "walk": walk, "symbol": f"{job.name}_{walk.function}_walk"}
        files[f"{stem}.c"] = render("layouts/code/templates/function.c.j2", **values)
        files[f"{stem}-portable.c"] = render(
            "layouts/code/templates/portable.c.j2", **values, parts=parts(walk.stages)
        )
        if not walk.portable:
            files[f"{stem}-walk.S"] = render("layouts/code/templates/walk.S.j2", **values)
    return files
