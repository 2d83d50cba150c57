"""The functions and instructions of a linked image, for following its paths. Enter at `Program`."""

from __future__ import annotations

from bisect import bisect_right

from flashforest.architectures import ARCHITECTURES
from flashforest.architectures.avr import switch_cases
from flashforest.architectures.instruction import Instruction
from flashforest.device.image import Image, Symbol
from flashforest.errors import FlashforestError


class Unbounded(FlashforestError):
    """The code recurses, loops with no stated bound, or works out a size or an address."""


def _starts_code(symbol: Symbol) -> bool:
    """Some of AVR's library routines have a size and no type."""
    return symbol.is_function or (symbol.section == ".library" and symbol.size > 0)


class Program:
    def __init__(self, image: Image, instruction_set: str) -> None:
        self.image = image
        self._decode = ARCHITECTURES[instruction_set].decoder
        # Of several names for one address, the longest comes first and is kept.
        named = {s.address: s for s in reversed(image.symbols) if _starts_code(s)}
        self.functions = sorted(named.values(), key=lambda symbol: symbol.address)
        stored = {section.name for section in image.sections}  # Debugging data has marks too.
        marks = [
            s for s in image.symbols if s.name[:2] in ("$d", "$t", "$x") and s.section in stored
        ]
        self._mark_addresses = [mark.address for mark in marks]
        self._marks_data = [mark.name.startswith("$d") for mark in marks]

    def instruction(self, address: int, conditional: bool = False) -> Instruction:
        return self._decode(self._read, address, conditional)

    def function_at(self, address: int) -> tuple[Symbol, range]:
        index = bisect_right(self.functions, address, key=lambda symbol: symbol.address)
        function = self.functions[max(0, index - 1)]
        end = function.address + function.size
        if not function.size:
            section = next(s for s in self.image.sections if s.holds(function.address))
            later = [each.address for each in self.functions[index : index + 1]]
            end = min([section.address + len(section.data), *later])
        return function, range(function.address, end)

    def is_data(self, address: int) -> bool:
        index = bisect_right(self._mark_addresses, address)
        return index > 0 and self._marks_data[index - 1]

    def veneer_target(self, function: Symbol) -> int | None:
        """Where a function leads that Arm's linker made in order to reach far-off code."""
        if not function.name.endswith("_veneer"):
            return None
        return self.image.symbol(function.name[2 : -len("_veneer")]).address

    def switch_cases(self, now: Instruction) -> list[int] | None:
        """If it is an AVR's jump to the helper for a switch, the cases that can be found."""
        if now.target is None or "tablejump" not in self.function_at(now.target)[0].name:
            return None
        function = self.function_at(now.address)[1]
        return None if now.target in function else switch_cases(self._read, now.address, function)

    def _read(self, address: int, size: int) -> bytes:
        for section in self.image.sections:
            if section.holds(address):
                offset = address - section.address
                return section.data[offset : offset + size].ljust(size, b"\0")
        return bytes(size)
