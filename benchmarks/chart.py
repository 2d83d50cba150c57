"""The chart of cycles and flash. Enter at `draw_chart`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullLocator

from benchmarks.comparison import BOARDS, Cell
from benchmarks.converters import (
    CONVERTERS,
    EMLEARN_FLOAT,
    EMLEARN_INT16,
    PAPER_LOOP,
    TL2CGEN_QUANTIZED,
)

# A colour and a marker each, so that they differ without colour too. Ours are filled.
_STYLES = {
    "code": ("#d55e00", "o"),
    "packed": ("#0072b2", "s"),
    EMLEARN_INT16: ("#009e73", "^"),
    EMLEARN_FLOAT: ("#009e73", "v"),
    PAPER_LOOP: ("#222222", "D"),
    "micromlgen": ("#cc79a7", "p"),
    "m2cgen": ("#888888", "X"),
    "tl2cgen": ("#b8860b", "<"),
    TL2CGEN_QUANTIZED: ("#b8860b", "h"),
}
_MEASURES = {"mean": "Mean zero-wait cycles, modelled", "flash": "Flash, bytes"}


def draw_chart(cells: Sequence[Cell], path: Path) -> None:
    """A panel for each board and measure, in the format that the path's suffix names."""
    subjects = list(dict.fromkeys(cell.subject for cell in cells))
    boards = list(dict.fromkeys(cell.board for cell in cells))
    figure = Figure(figsize=(11, 2 + 0.36 * len(subjects)), layout="constrained")
    panels = figure.subplots(2, len(boards), sharex="row", sharey=True, squeeze=False)
    marks = {}
    for row, (measure, label) in zip(panels, _MEASURES.items(), strict=True):
        for panel, board in zip(row, boards, strict=True):
            for name, (colour, marker) in reversed(_STYLES.items()):
                points = [
                    (getattr(cell.results[name], measure), subjects.index(cell.subject))
                    for cell in cells
                    if cell.board == board and name in cell.results
                ]
                if points:
                    fill = colour if CONVERTERS[name].ours else "none"
                    [marks[name]] = panel.plot(
                        *zip(*points, strict=True), marker, color=colour, mfc=fill
                    )
            panel.set(xscale="log", xlabel=label, title=BOARDS[board])
            panel.set_yticks(range(len(subjects)), subjects)
            panel.set_ylim(len(subjects) - 0.5, -0.5)
            panel.xaxis.set(major_formatter=EngFormatter(sep=""), minor_locator=NullLocator())
            panel.grid(color="#e4e4e4")
    shown = [name for name in _STYLES if name in marks]
    titles = [CONVERTERS[name].title.strip("`") for name in shown]
    handles = [marks[name] for name in shown]
    figure.legend(handles, titles, loc="outside upper center", ncols=5, frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "flashforest"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
