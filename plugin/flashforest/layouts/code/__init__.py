"""Layout `code`: the forest as instructions, for the lowest latency. Enter at `plan`.

    predict:  rank some features, and look for NaN in others                     (C)
    walk:     a front may return the class at once                               (assembly)
              for each tree:
                  branch down to a leaf, and add it to the totals
                  return the class, if the trees that are left cannot change it
                  jump into the next tree, past the tests that this leaf has decided
    predict:  add any trees that are records, and turn the totals into a result  (C)
              or, after coarse votes that are too close, ask layout `packed`

docs/layout-code.md explains each step.
"""

from __future__ import annotations

import numpy as np

from flashforest.emit.templating import c_comment, render
from flashforest.layouts import packed
from flashforest.layouts.code.planning import CodePlan, plan
from flashforest.layouts.code.steps import NEAR_WORDS
from flashforest.layouts.code.targets.portable import parts
from flashforest.layouts.job import Job

__all__ = ["emit", "plan"]


def emit(planned: CodePlan) -> dict[str, str]:
    job, walk = planned.job, planned.walk
    files: dict[str, str] = {}
    if planned.exact:
        files |= packed.emit(planned.exact, f"{job.name}_exact_predict" if walk else "")
    if walk is None:
        return files
    if walk.records:
        files |= packed.emit_trees(walk.records)
    values = {
        "job": job,
        "walk": walk,
        "near_words": NEAR_WORDS,
        "parts": parts(walk.schedule.stages),
        "feature_names": [c_comment(name) for name in job.forest.feature_names],
        "thresholds": _thresholds(job),
    }
    for part in ("code.c", "walk.h", "walk-portable.c", *["walk.S"] * bool(walk.target.condition)):
        files[f"{job.name}-{part}"] = render(f"layouts/code/templates/{part}.j2", **values)
    return files


def _thresholds(job: Job) -> list[list[str]]:
    """For each feature and rank, the number that a reader knows the threshold by."""
    keys = [own.astype(np.int32) for own in job.graph.keys]
    if job.request.input.is_float:
        keys = [np.where(own < 0, own ^ 0x7FFFFFFF, own).view(np.float32) for own in keys]
    return [list(map(str, own)) for own in keys]
