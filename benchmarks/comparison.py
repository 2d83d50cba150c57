"""Every chosen converter on every chosen subject and board. Enter at `compare`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

from benchmarks.cache import Cache
from benchmarks.converters import CONVERTERS
from benchmarks.measure import measure
from benchmarks.results import Kept, Result
from benchmarks.subjects import SUBJECTS, Group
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
    #: `Subject.key`.
    model: str
    #: By converter.
    results: dict[str, Result] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def group(self) -> Group:
        return SUBJECTS[self.subject].group

    @property
    def peers(self) -> dict[str, Result]:
        return {name: got for name, got in self.results.items() if not CONVERTERS[name].ours}

    def fastest_peer(self, correct: bool = False) -> str:
        """Its name. Raises KeyError if no peer, or no correct one, has been measured."""
        peers = [(got.mean, n) for n, got in self.peers.items() if not (correct and got.differing)]
        if not peers:
            raise KeyError("peer")
        return min(peers)[1]


def compare(
    name: str, boards: Sequence[str], chosen: Sequence[str] | None, kept: Kept, cache: Cache
) -> list[Cell]:
    """A subject's cells. The `chosen` converters are measured; other peers are taken from `kept`.

    With none chosen, our layouts are measured, and any peer that `kept` lacks for this very model.
    """
    subject = SUBJECTS[name].make()
    cells = [Cell(name, board, subject.key) for board in boards]
    for key, converter in CONVERTERS.items():
        if not converter.reads(subject):
            continue
        usual = converter.everywhere or SUBJECTS[name].group in (Group.VARIED, Group.PAPER)
        port = None
        for cell in cells:
            before = kept.get((name, cell.board, cell.model), {})
            if key in before and not converter.ours and key not in (chosen or ()):
                cell.results[key] = before[key]
            elif key in chosen if chosen else usual:
                print(f"measuring {key} on {name}, {cell.board}", file=sys.stderr, flush=True)
                board = find_board(cell.board)
                try:
                    if converter.ours or port is None:
                        port = converter.convert(subject, board, cache)
                    cell.results[key] = measure(port, converter, subject, board, cache)
                except FlashforestError as error:
                    cell.failures[key] = str(error)
    return cells
