"""A report as one self-contained HTML page. Enter at `report_page`."""

from __future__ import annotations

import math
from dataclasses import dataclass

from flashforest.device.image import KINDS
from flashforest.emit.templating import render
from flashforest.reporting import table
from flashforest.reporting.figures import Cell, Latency, ModelReport, Report
from flashforest.support.sizes import format_size


@dataclass(frozen=True)
class Axis:
    """Maps values to a chart's coordinates, from `start` at the first tick to `end` at the last."""

    ticks: dict[float, str]
    start: float
    end: float
    logarithmic: bool = False

    def place(self, value: float) -> float:
        scale = math.log if self.logarithmic else float
        low, high, at = (scale(each) for each in (min(self.ticks), max(self.ticks), value))
        return round(self.start + (self.end - self.start) * (at - low) / (high - low), 1)


def report_page(report: Report) -> str:
    """The page's text. It has no script, and refers to nothing outside itself."""
    return render(
        "reporting/templates/page.html.j2",
        report=report,
        table=table,
        kinds=KINDS,
        size=format_size,
        flash_axis=_flash_axis,
        time_axis=_time_axis,
        times=_times,
    )


def _flash_axis(model: ModelReport, start: float, end: float) -> Axis:
    """One scale for all of a model's boards, in round numbers of bytes or KiB."""
    most = max([cell.flash for cell in model.results if cell.flash] or [1])
    unit, name = (1024, "KiB") if most > 2048 else (1, "bytes")
    step = next(step for step in _round_numbers() if step >= 1 and 5 * step * unit >= most)
    count = math.ceil(most / (step * unit))
    ticks = {n * step * unit: f"{n * step:,.0f}" for n in range(count + 1)}
    ticks[max(ticks)] += f" {name}"
    return Axis(ticks, start, end)


def _time_axis(model: ModelReport, start: float, end: float) -> Axis:
    """One scale for all boards. It is logarithmic, since they and the layouts differ manyfold."""
    times = [time for cell in model.results for time in _times(cell)]
    numbers = _round_numbers()[:: 3 if max(times) > 100 * min(times) else 1]
    low = max(number for number in numbers if number < min(times))
    high = min(number for number in numbers if number > max(times))
    inside = [number for number in numbers if low <= number <= high]
    return Axis({number: f"{number:,g}" for number in inside}, start, end, logarithmic=True)


def _times(cell: Cell) -> list[float]:
    """Mean microseconds with no waits, then with flash; as many of the two as are known."""
    latencies: list[Latency | None] = [cell.zero_wait, *(f.warm for f in cell.with_flash[:1])]
    return [latency.mean_us for latency in latencies if latency and latency.mean_us]


def _round_numbers() -> list[float]:
    return [digit * 10.0**power for power in range(-4, 13) for digit in (1, 2, 5)]
