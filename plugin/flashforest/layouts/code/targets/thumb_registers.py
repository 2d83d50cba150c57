"""Gives a schedule's values and roles their Arm registers. Enter at `Allocation`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from flashforest.forest.input_type import InputType
from flashforest.layouts.code.steps import Add, Branch, Pointer, Set, Variable
from flashforest.layouts.code.targets.assembler import InstructionSet

LOW = [f"r{number}" for number in range(8)]
_HIGH = ["r12", "r8", "r9", "r10", "r11"]
# The uses a row that repay saving and filling a high register in Thumb-1.
_WORTH_PARKING = 5


class Allocation:
    """In Thumb-2 any register does any job. In Thumb-1 a high one is only a quicker memory."""

    def __init__(self, printer: InstructionSet, thumb2: bool) -> None:
        self._printer, uses = printer, printer.schedule.uses
        sources = [source for source in Pointer if source <= max(value.pointer for value in uses)]
        registers = [*LOW, "lr", *_HIGH] if thumb2 else LOW
        held = printer.held(len(registers) - len(sources) - 1)
        two_at_once = thumb2 or self._needs_two_at_once(set(held))
        if two_at_once:
            held = printer.held(len(registers) - len(sources) - 2)
        spilled = {value: count for value, count in uses.items() if value not in held}

        # The short instructions take only low registers, so the busiest roles get those.
        needs: dict[Variable | Pointer | str, float] = {"scratch": sum(spilled.values())}
        if two_at_once:
            needs["constant"] = self._wide_constants()
        for source in sources:
            needs[source] = sum(
                count for value, count in spilled.items() if value.pointer is source
            )
        for value in held:
            needs[value] = uses[value] * self._gain_from_low(value)
        roles = sorted(needs, key=lambda role: -needs[role])
        home: dict[Variable | Pointer | str, str] = {
            role: LOW[role] for role in roles[: len(LOW)] if isinstance(role, Pointer)
        }
        free = [register for register in registers if register not in home.values()]
        home |= zip([role for role in roles if role not in home], free, strict=False)
        self.values = {value: home[value] for value in held}
        self.pointers = {source: home[source] for source in sources}
        self.scratch, self.constant = home["scratch"], home.get("constant", home["scratch"])

        busy = [v for v in printer.held(len(uses)) if v in spilled and uses[v] > _WORTH_PARKING]
        self.parked = {} if thumb2 else dict(zip(busy, _HIGH, strict=False))
        #: What `push` saves; and high registers to save through the first of those.
        self.pushed = [f"r{number}" for number in range(4, 12) if f"r{number}" in home.values()]
        self.moved = list(self.parked.values())[1:]
        if self.moved:
            self.pushed = LOW[4:]

    def _operands(self) -> Iterator[tuple[Variable, int]]:
        """Each value that is compared or changed, and by what."""
        for stage in self._printer.schedule.stages:
            for step in stage:
                if isinstance(step, Branch | Add | Set):
                    yield step[0], step[1] if isinstance(step, Branch) else abs(step[1])

    def _needs_two_at_once(self, held: set[Variable]) -> bool:
        """Whether a value in memory ever meets a constant or an offset that needs a register."""
        return any(value.place >= 32 for value in self._printer.totals) or any(
            value not in held and not 0 <= number < 256 for value, number in self._operands()
        )

    def _wide_constants(self) -> float:
        """About how many limits a row loads into a register."""
        counts = Counter((value, abs(number) >= 256) for value, number in self._operands())
        return sum(
            self._printer.schedule.uses.get(value, 0) * count / (count + counts[value, False])
            for (value, wide), count in counts.items()
            if wide and value not in self._printer.totals
        )

    def _gain_from_low(self, value: Variable) -> float:
        """How much shorter its instructions are in a low register, for each of `Schedule.uses`."""
        if value in self._printer.totals:
            shifts = self._printer.schedule.limbs.shifts
            limb = value.place % len(shifts)
            return 0.0 if limb + 1 < len(shifts) and shifts[limb + 1] - shifts[limb] > 9 else 0.5
        if value.pointer is Pointer.FRAME or self._printer.input.dtype.itemsize == 1:
            return 1.0
        # Only a negative limit, by `cmn`, needs a low register.
        return 0.5 * (self._printer.input is InputType.INT16)
