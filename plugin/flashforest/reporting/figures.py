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


@dataclass(frozen=True)
class Scored:
    """The answers of one output against the data's `target`."""

    #: accuracy or R^2.
    name: str
    value: float
    #: The score in full, for people.
    lines: list[str]


@dataclass
class Cell:
    """One model in one layout on one board. Sizes and bounds cover `calls`, and times `predict`."""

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
    #: With every function that gives an answer linked, and any stream's.
    flash_all_functions: int | None = None
    ram: int | None = None
    stack: int | None = None
    mean_instructions: float | None = None
    #: None on a core that has no timing rules.
    zero_wait: Latency | None = None
    #: Proven, for every input. The second is given where the core has no timing rules.
    cycle_bound: int | None = None
    instruction_bound: int | None = None
    with_flash: list[FlashLatency] = field(default_factory=list)
    #: The part of the zero-wait cycles spent on loads and stores.
    memory_share: float | None = None
    most_nodes_visited: int | None = None
    error_bound: str | None = None
    unused_features: list[str] | None = None
    scores: list[Scored] = field(default_factory=list)
    #: The rows of data on which `tolerance` changes the answer.
    changed_by_tolerance: int | None = None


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
    #: The RAM of one stream, for a model with a window.
    stream_bytes: int | None
    flash_budget: int | None
    stack_budget: int | None
    cycle_budget: int | None
    min_score: float | None
    #: The functions that the manifest says are called, if it does.
    calls: list[str] | None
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
