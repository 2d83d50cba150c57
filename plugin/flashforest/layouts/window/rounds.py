"""The tuned loops, which gather a channel's usual totals a round of samples at a time.

Enter at `tuned_loops`. `rounds.j2` prints each in C, and in the assembly of its core.
"""

from __future__ import annotations

from dataclasses import dataclass

from flashforest.boards import Board
from flashforest.forest.window import Window
from flashforest.layouts.window.expressions import size_of
from flashforest.layouts.window.sums import Group, Member, Sums

ROUND = 8
_TUNED_TOTALS = ("sum", "squares", "least", "greatest")
#: The assembly names no register among these, so a platform may reserve them.
_SPARE_REGISTERS = {"r9", "r10", "r11"}


@dataclass(frozen=True)
class TunedLoop:
    group: Group
    window: Window
    #: The totals that it gathers, by name.
    totals: dict[str, Member]

    @property
    def others(self) -> list[Member]:
        """The running totals that it leaves to a second loop."""
        return [member for member in self.group.running if member.name not in self.totals]

    @property
    def extremes(self) -> list[str]:
        return [name for name in ("least", "greatest") if name in self.totals]

    @property
    def has_wide_squares(self) -> bool:
        return "squares" in self.totals and size_of(self.totals["squares"].type) == 8

    @property
    def squares_per_word(self) -> int:
        """So many add up within 32 bits, and need only one carry between them."""
        largest = max(-self.group.x.low, self.group.x.high)
        return min((2**32 - 1) // largest**2, 4)

    @property
    def stride(self) -> int:
        """The bytes from one sample to the next."""
        return len(self.window.channels) * size_of(self.window.input)

    @property
    def passes(self) -> int:
        """Its rounds in one window, over all of the group's channels."""
        return len(self.group.users) * (self.window.length // ROUND)


def tuned_loops(sums: Sums, board: Board) -> dict[Group, TunedLoop]:
    """An 8-bit core has too few registers to gain from any."""
    if board.int_bits <= 16 or sums.window.length < ROUND:
        return {}
    loops = {}
    for group in sums.groups:
        totals = {member.name: member for member in group.running if member.name in _TUNED_TOTALS}
        if totals and group.signal.is_channel:
            loops[group] = TunedLoop(group, sums.window, totals)
    return loops


def assembly_for(board: Board) -> str | None:
    """thumb1 or thumb2, if the loops have assembly that the board can use."""
    printer = board.architecture.printer
    usable = printer in ("thumb1", "thumb2") and set(board.reserved_registers) <= _SPARE_REGISTERS
    return printer if usable else None
