"""Register allocation for Thumb. Enter at `Allocation`."""

from __future__ import annotations

from collections import Counter

from flashforest.forest.input_type import InputType
from flashforest.layouts.code.steps import NEAR_WORDS, Add, Branch, Held, Lead, Pointer, Variable
from flashforest.layouts.code.targets.target import Target

LOW = [f"r{number}" for number in range(8)]
HIGH = ["r12", "r8", "r9", "r10", "r11"]
# The uses a row that repay saving and filling a high register in Thumb-1.
_WORTH_PARKING = 5


class Allocation:
    """In Thumb-2 any register does any job. In Thumb-1 a high one is only a quicker memory."""

    def __init__(self, target: Target, thumb2: bool) -> None:
        self._target, uses = target, target.schedule.uses
        self._steps = [step for stage in target.schedule.stages for step in stage]
        self._adds = Counter(
            (step.total, abs(step.amount) < 256) for step in self._steps if isinstance(step, Add)
        )
        variables = {held: count for held, count in uses.items() if isinstance(held, Variable)}
        pointers = [each for each in Pointer if each <= max(held.pointer for held in variables)]
        high = [register for register in HIGH if register not in target.board.reserved_registers]
        registers = [*LOW, "lr", *high] if thumb2 else LOW
        worthy = target.most_used()
        wanted = [each for each in worthy if thumb2 or each in variables]
        held = wanted[: len(registers) - len(pointers) - 1]
        two_at_once = thumb2 or self._needs_two_at_once(set(held))
        if two_at_once:
            held = wanted[: len(registers) - len(pointers) - 2]
        spilled = {each: count for each, count in variables.items() if each not in held}

        # The short instructions take only low registers, so the busiest roles get those.
        needs: dict[Held | str, float] = {"scratch": sum(spilled.values())}
        if two_at_once:
            needs["constant"] = sum(
                count
                for each, count in uses.items()
                if isinstance(each, int) and each not in held and not target.takes_directly(each)
            )
        for pointer in pointers:
            needs[pointer.name] = sum(n for each, n in spilled.items() if each.pointer is pointer)
        for each in held:
            needs[each] = uses[each] * self._gain_from_low(each)
        roles = sorted(needs, key=lambda role: -needs[role])
        home: dict[Held | str, str] = {
            pointer.name: LOW[pointer] for pointer in pointers if pointer.name in roles[: len(LOW)]
        }
        free = [register for register in registers if register not in home.values()]
        home |= zip([role for role in roles if role not in home], free, strict=False)
        self.held = {each: home[each] for each in held}
        self.pointers = {pointer: home[pointer.name] for pointer in pointers}
        self.scratch, self.constant = home["scratch"], home.get("constant", home["scratch"])

        busy = [each for each in worthy if each not in held and uses[each] > _WORTH_PARKING]
        self.parked = {} if thumb2 else dict(zip(busy, high, strict=False))
        #: What `push` saves; and high registers to save through the first of those.
        self.pushed = [f"r{number}" for number in range(4, 12) if f"r{number}" in home.values()]
        self.moved = [register for register in self.parked.values() if register != "r12"]
        if self.moved:
            self.pushed = LOW[4:]

    def _needs_two_at_once(self, held: set[Held]) -> bool:
        """Whether a variable in memory ever meets another, or a number that needs a register."""

        def needs(step: object) -> bool:
            match step:
                case Branch(variable, limit):
                    return variable not in held and not 0 <= limit < 256
                case Add(total, amount):
                    return total not in held and abs(amount) >= 256
            return isinstance(step, Lead)

        far = any(total.place >= NEAR_WORDS for total in self._target.totals)
        return far or any(map(needs, self._steps))

    def _gain_from_low(self, held: Held) -> float:
        """How much shorter its instructions are in a low register, for each of its uses."""
        if not isinstance(held, Variable):
            return 0.0
        if held in self._target.totals:
            short, long = self._adds[held, True], self._adds[held, False]
            return 0.5 * short / max(1, short + long)
        if held.pointer is Pointer.FRAME or self._target.input.dtype.itemsize == 1:
            return 1.0
        # Only a negative limit, by `cmn`, needs a low register.
        return 0.5 * (self._target.input is InputType.INT16)
