"""What `report --check` holds each model's own layout to. Enter at `failures`."""

from __future__ import annotations

from collections.abc import Iterator

from flashforest.reporting.figures import Cell, ModelReport, Report


def failures(report: Report) -> list[str]:
    """A figure that a limit needs, and that could not be found, is a failure too."""
    return [
        f"{model.name} on {cell.board}: {fault}"
        for model in report.models
        for cell in model.results
        if cell.layout == model.layout
        for fault in ([cell.status] if cell.status != "ok" else _faults(model, cell))
    ]


def _faults(model: ModelReport, cell: Cell) -> Iterator[str]:
    has_more = model.task != "regression" or model.stream_bytes
    if model.flash_budget is not None and model.calls is None and has_more:
        example = "predict, push" if model.stream_bytes else "predict"
        cure = f"list those that the firmware uses in `calls`, such as calls: [{example}]"
        if cell.flash_all_functions is None:
            yield f"predict fits the budget, but the other functions were not measured; {cure}"
        elif cell.flash_all_functions > model.flash_budget:
            size = f"{cell.flash_all_functions:,} bytes"
            yield f"predict fits the budget, but all its functions together take {size}; {cure}"
    if model.cycle_budget is not None and cell.cycle_bound is None:
        cause = "its core has no timing rules" if cell.instruction_bound else "no bound was proven"
        yield f"budget.cycles cannot be checked, since {cause}"
    if model.min_score is not None and not cell.scores:
        yield "min_score cannot be checked, since the code was not run"
    for score in cell.scores:
        if model.min_score is not None and not score.value >= model.min_score:
            yield f"{score.name} is {score.value:.4f}, below the min_score of {model.min_score:g}"
