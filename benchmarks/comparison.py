"""Every chosen converter on every chosen subject and board. Enter at `compare`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from benchmarks.cache import Cache, NotCached
from benchmarks.converters import CONVERTERS
from benchmarks.measure import Result, measure
from benchmarks.subjects import SUBJECTS
from flashforest.boards import find_board
from flashforest.errors import FlashforestError

BOARDS = {
    "samd21": "SAMD21",
    "samd51": "SAMD51",
    "rp2350-arm": "RP2350 Arm",
    "rp2350-riscv": "RP2350 RISC-V",
}


@dataclass(frozen=True)
class Cell:
    """One subject on one board."""

    subject: str
    board: str
    description: str
    classifies: bool
    #: By converter.
    results: dict[str, Result] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def fastest_peer(self, correct: bool = False) -> str:
        """Its name. Raises KeyError if no peer, or no correct one, has been measured."""
        peers = [
            (result.mean, name)
            for name, result in self.results.items()
            if not CONVERTERS[name].ours and not (correct and result.differing)
        ]
        if not peers:
            raise KeyError("peer")
        return min(peers)[1]


def compare(
    name: str, boards: Sequence[str], converters: Sequence[str], rows: int, cache: Cache
) -> list[Cell]:
    """A subject's cells. Peers that were not chosen are there too if the cache has them."""
    subject = SUBJECTS[name]()
    forest = subject.forest
    description = (
        f"{subject.description}; {len(forest.roots)} trees, {len(forest.feature):,} nodes, "
        f"{len(forest.feature_names)} features"
    )
    cells = [Cell(name, board, description, subject.classifies) for board in boards]
    for key, converter in CONVERTERS.items():
        if not converter.reads(subject) or (converter.ours and key not in converters):
            continue
        if key in converters:
            print(f"measuring {key} on {name}", file=sys.stderr, flush=True)
        source, port = replace(cache, may_compute=key in converters), None
        for cell in cells:
            board = find_board(cell.board)
            try:
                if converter.ours or port is None:
                    port = converter.convert(subject, board, source)
                cell.results[key] = measure(port, converter, subject, board, rows, source)
            except NotCached:
                continue
            except ImportError:
                if key in converters:
                    raise
            except FlashforestError as error:
                cell.failures[key] = str(error)
    return cells
