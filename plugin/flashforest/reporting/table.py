"""A report as text. Enter at `report_text`; the page shows the same `cell_texts` and `remarks`."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator, Sequence

from flashforest.reporting.figures import Cell, Latency, ModelReport, Report

#: Each column's two lines of heading.
HEADINGS = (
    ("", "board"),
    ("", "layout"),
    ("flash", "bytes"),
    ("of the", "board"),
    ("stack", "bytes"),
    ("zero-wait cycles", "mean / worst"),
    ("microseconds", "mean / worst"),
    ("with flash cycles", "mean / worst"),
    ("microseconds", "mean / worst"),
    ("memory", "share"),
    ("zero-wait", "bound"),
    ("", ""),
)
LEGEND = (
    "* marks the manifest's layout, and ~ an estimate. Flash, stack and the bound, which is proven "
    "for every input, cover the functions that the firmware calls. Cycles and microseconds are "
    'modelled, not measured on a board; "with flash" adds the waits for flash, with a warm cache, '
    'and "memory share" is the part of the zero-wait cycles spent on loads and stores.'
)
_COUNTED = "instructions are counted in place of cycles, since this core has no timing rules"
_WIDTH = 100
_TEXT_COLUMNS = (0, 1, len(HEADINGS) - 1)


def report_text(report: Report) -> str:
    """A table for each model, with its remarks."""
    parts = []
    for model in report.models:
        rows = [*zip(*HEADINGS, strict=True), *(cell_texts(model, cell) for cell in model.results)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                text.ljust(width) if place in _TEXT_COLUMNS else text.rjust(width)
                for place, (text, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in rows
        ]
        notes = [_remark(label, text) for label, text in remarks(model)]
        parts += [_wrapped(f"{model.name}: {summary(model)}"), "\n".join(lines), "\n".join(notes)]
    return "\n\n".join([*parts, textwrap.fill(LEGEND, _WIDTH)])


def summary(model: ModelReport) -> str:
    """What the model is, in a line."""
    features = (
        f"features of {model.input} samples" if model.stream_bytes else f"{model.input} features"
    )
    return (
        f"{model.task} from {model.source}; {model.trees:,} trees, {model.nodes:,} nodes, "
        f"{len(model.features):,} {features}"
    )


def cell_texts(model: ModelReport, cell: Cell) -> tuple[str, ...]:
    """A row of the table, under `HEADINGS`."""
    about = "" if cell.compiler else "~"
    return (
        cell.board,
        cell.layout + ("*" if cell.layout == model.layout else ""),
        "-" if cell.flash is None else f"{about}{cell.flash:,}",
        "-" if cell.flash_share is None else f"{cell.flash_share:.1%}",
        "-" if cell.stack is None else f"{about}{cell.stack:,}",
        *(
            _latency_texts(cell.zero_wait)
            if cell.zero_wait
            else (_counted(cell.mean_instructions), "-")
        ),
        *_latency_texts(cell.with_flash[0].warm if cell.with_flash else None),
        "-" if cell.memory_share is None else f"{cell.memory_share:.0%}",
        f"{cell.cycle_bound:,}" if cell.cycle_bound else _counted(cell.instruction_bound),
        "" if cell.status == "ok" else cell.status,
    )


def microseconds(value: float) -> str:
    """To about three figures."""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def remarks(model: ModelReport) -> Iterator[tuple[str, str]]:
    """What the table has no column for, each thing said once with the rows that it is true of."""

    def grouped(
        label: str, texts: Callable[[Cell], Sequence[str | None]]
    ) -> Iterator[tuple[str, str]]:
        cells_of: dict[str, list[Cell]] = {}
        for cell in model.results:
            for text in filter(None, texts(cell)):
                cells_of.setdefault(text, []).append(cell)
        for text, cells in cells_of.items():
            yield label + _which(model, cells), text

    yield from grouped("Note", lambda cell: cell.notes)
    budgets = (
        (model.flash_budget, "bytes of flash"),
        (model.stack_budget, "bytes of stack"),
        (model.cycle_budget, "cycles"),
    )
    if given := [f"{size:,} {unit}" for size, unit in budgets if size is not None]:
        yield "Budget", ", ".join(given)
    if model.stream_bytes:
        yield "Stream", f"{model.stream_bytes:,} bytes of RAM; the times are for a whole window"
    if model.calls:
        yield "Calls", ", ".join(model.calls)
    yield from grouped("Score", lambda cell: ["\n".join(score.lines) for score in cell.scores])
    yield from grouped("Tolerance", _changed_by_tolerance)
    yield from grouped(
        "Timing", lambda c: [_COUNTED] if c.mean_instructions and not c.zero_wait else []
    )
    yield from grouped("Error bound", lambda cell: [cell.error_bound])
    yield from grouped("Unused features", _unused_features)
    yield from grouped("Compiler", lambda cell: [cell.compiler])
    yield from grouped("Flash timing", lambda cell: [each.timing for each in cell.with_flash[:1]])
    if any(cell.zero_wait or cell.mean_instructions for cell in model.results):
        probes = f"{model.probe_rows:,} probes made from the thresholds"
        if model.data_rows:
            data = f"{model.data_rows:,} rows of the data that the layouts were tuned to"
            yield "Rows", f"means are over {data}; the worst is over those and {probes}"
        else:
            yield "Rows", f"{probes}; give the model `data` for typical figures"


def _changed_by_tolerance(cell: Cell) -> list[str]:
    count = cell.changed_by_tolerance
    return [] if count is None else [f"it changes the answer for {count:,} rows of the data"]


def _unused_features(cell: Cell) -> list[str]:
    return [] if cell.unused_features is None else [", ".join(cell.unused_features) or "none"]


def _which(model: ModelReport, cells: list[Cell]) -> str:
    """The shortest true description of some rows of the table."""
    boards = list(dict.fromkeys(cell.board for cell in cells))
    layouts = list(dict.fromkeys(cell.layout for cell in cells))
    if len(cells) < len(boards) * len(layouts):
        return f" ({', '.join(f'{cell.layout} on {cell.board}' for cell in cells)})"
    parts = []
    if len(layouts) < len({cell.layout for cell in model.results}):
        parts.append(", ".join(layouts))
    if len(boards) < len(model.boards):
        parts.append(", ".join(boards))
    return f" ({' on '.join(parts)})" if parts else ""


def _counted(instructions: float | None) -> str:
    return "-" if instructions is None else f"{instructions:,.0f} instructions"


def _latency_texts(latency: Latency | None) -> tuple[str, str]:
    if latency is None:
        return "-", "-"
    cycles = f"{latency.mean_cycles:,.0f} / {latency.worst_cycles:,}"
    if latency.mean_us is None or latency.worst_us is None:
        return cycles, "-"
    return cycles, f"{microseconds(latency.mean_us)} / {microseconds(latency.worst_us)}"


def _remark(label: str, text: str) -> str:
    """A score goes on with a table, which is printable already."""
    first, *table = text.split("\n") if label.startswith("Score") else [text]
    return "\n".join([_wrapped(f"{label}: {first}"), *table])


def _wrapped(text: str) -> str:
    # A name from a model must not be able to drive the terminal.
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    return textwrap.fill(shown, _WIDTH, subsequent_indent="    ", break_on_hyphens=False)
