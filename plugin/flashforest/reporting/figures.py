"""What a report holds. `--json` prints these classes field for field."""

from __future__ import annotations

from dataclasses import dataclass, field

#: Raised when a field of the JSON goes or changes its meaning.
FORMAT = 1


@dataclass(frozen=True)
class Latency:
    """Modelled, over the rows that were run. Microseconds need the board's clock."""

    mean_cycles: float
    worst_cycles: int
    mean_us: float | None
    worst_us: float | None


@dataclass(frozen=True)
class FlashLatency:
    """With the waits for flash, under one of the board's flash timings."""

    timing: str
    #: With the cache as earlier predictions left it.
    warm: Latency
    #: With the cache emptied before each prediction.
    cold: Latency


@dataclass
class Cell:
    """`predict` of one model in one layout on one board."""

    board: str
    layout: str
    #: ok, over budget, does not fit or refused.
    status: str = "ok"
    #: Why the status is not ok, and why any figure is missing.
    notes: list[str] = field(default_factory=list)
    #: None where flash and stack are the layout's estimates, and not from linked code.
    compiler: str | None = None
    flash: int | None = None
    flash_share: float | None = None
    flash_by_kind: dict[str, int] = field(default_factory=dict)
    flash_by_symbol: dict[str, int] = field(default_factory=dict)
    #: With `predict_proba` or `score` linked too.
    flash_all_functions: int | None = None
    ram: int | None = None
    stack: int | None = None
    mean_instructions: float | None = None
    zero_wait: Latency | None = None
    with_flash: list[FlashLatency] = field(default_factory=list)
    #: The part of the zero-wait cycles spent on loads and stores.
    memory_share: float | None = None
    most_nodes_visited: int | None = None
    error_bound: str | None = None
    unused_features: list[str] | None = None


@dataclass(frozen=True)
class ModelReport:
    name: str
    source: str
    task: str
    input: str
    #: The one that the manifest chooses.
    layout: str
    trees: int
    nodes: int
    features: list[str]
    flash_budget: int | None
    stack_budget: int | None
    #: Means are over the rows of data if there are any, and the worst is over both kinds.
    data_rows: int
    probe_rows: int
    results: list[Cell]

    @property
    def boards(self) -> dict[str, list[Cell]]:
        names = dict.fromkeys(cell.board for cell in self.results)
        return {name: [cell for cell in self.results if cell.board == name] for name in names}


@dataclass(frozen=True)
class Report:
    format: int
    flashforest: str
    models: list[ModelReport]
