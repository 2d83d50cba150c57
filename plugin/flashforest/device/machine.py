"""A linked ELF loaded into Unicorn, and the calling convention of its core. Enter at `Machine`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from elftools.elf.constants import E_FLAGS, P_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from flashforest.architectures import bit_manipulation
from flashforest.boards import Board
from flashforest.errors import FlashforestError, import_extra

_PAGE = 0x1000
#: The model that runs each core's instructions. Unicorn has none for Armv8.1-M.
MODELS = {
    "cortex-m0": "ARM_CORTEX_M0",
    "cortex-m0plus": "ARM_CORTEX_M0",
    "cortex-m3": "ARM_CORTEX_M3",
    "cortex-m4": "ARM_CORTEX_M4",
    "cortex-m7": "ARM_CORTEX_M7",
    "cortex-m23": "ARM_CORTEX_M33",
    "cortex-m33": "ARM_CORTEX_M33",
    **dict.fromkeys(("rv32imc", "rv32imac", "hazard3"), "RISCV32_SIFIVE_E31"),
}
_IF_THEN_BITS = 0x0600FC00
_ILLEGAL_INSTRUCTION = 2
_JUNK = 0xA5A5A5A5

# The harness's own memory is far from any board's, with gaps so that an overrun faults.
_RETURN_ADDRESS = 0x3F00_0000  # Unicorn's Cortex-M4 will not fetch from the regions above.
_INPUT_END = 0x6200_0000
_OUTPUT_END = 0x6400_0000
STACK_TOP = 0x6600_0000
STACK_SIZE = 0x1_0000


class EmulationError(FlashforestError):
    """The function faulted, ran away or broke the calling convention."""


class Machine:
    """Calls `function(row, out)`, where `row` is read-only and neither may be overrun."""

    def __init__(self, elf: Path, board: Board, row_bytes: int, out_bytes: int) -> None:
        self.unicorn = unicorn = import_extra("unicorn", "report", "Running generated code")
        self._is_arm = board.architecture.name == "arm"
        if self._is_arm:
            self.cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
            self._names = (unicorn.arm_const, "UC_ARM_REG_")
            arguments, link = ("R0", "R1"), "LR"
            saved = [f"R{number}" for number in range(4, 12)]
            saved += [f"S{number}" for number in range(16, 32) if board.has_fpu]
        else:
            self.cpu = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
            self._names = (unicorn.riscv_const, "UC_RISCV_REG_")
            arguments, link = ("A0", "A1"), "RA"
            saved = ["GP", "TP", *(f"S{number}" for number in range(12))]
        self.cpu.ctl_set_cpu_model(getattr(self._names[0], f"UC_CPU_{MODELS[board.core]}"))
        self._load(elf)
        self._row, self._out = _INPUT_END - row_bytes, _OUTPUT_END - out_bytes
        self._map_harness()

        self._preserved = {name: _JUNK + index for index, name in enumerate(saved)}
        self._preserved["SP"] = STACK_TOP
        if "__global_pointer$" in self.symbols:
            self._preserved["GP"] = self.symbols["__global_pointer$"]
        for name, value in self._preserved.items():
            self.cpu.reg_write(self._register(name), value)
        self._preserved_registers = [self._register(name) for name in self._preserved]
        self._arguments = [self._register(name) for name in (*arguments, link)]
        self._pc, self._sp = self._register("PC"), self._register("SP")
        if not self._is_arm:
            self._x0 = self._register("X0")
            self._operations: dict[int, bit_manipulation.Operation] = {}
            self.cpu.hook_add(unicorn.UC_HOOK_INTR, self._on_trap)

    def call(self, function: str, row: bytes, instruction_limit: int = 0) -> None:
        """Run the function on one row until it returns."""
        if function not in self.symbols:
            raise EmulationError("there is no such function")
        self.cpu.mem_write(self._row, row)
        self.cpu.mem_write(self._out, b"\xa5" * (_OUTPUT_END - self._out))
        values = (self._row, self._out, _RETURN_ADDRESS | self._is_arm)
        for register, value in zip(self._arguments, values, strict=True):
            self.cpu.reg_write(register, value)
        try:
            self.cpu.emu_start(self.symbols[function], _RETURN_ADDRESS, count=instruction_limit)
        except self.unicorn.UcError as error:
            raise EmulationError(f"{error} near {self.cpu.reg_read(self._pc):#x}") from None
        if self.cpu.reg_read(self._pc) != _RETURN_ADDRESS:
            raise EmulationError(f"it does not return; stopped at {self.cpu.reg_read(self._pc):#x}")
        found = self.cpu.reg_read_batch(self._preserved_registers)
        for (name, value), now in zip(self._preserved.items(), found, strict=True):
            if now != value:
                raise EmulationError(f"it does not preserve {name.lower()}")

    def returned(self, dtype: np.dtype[Any]) -> bytes:
        """The value that the last call returned."""
        registers = self._arguments[:2]
        if dtype.kind == "f" and self._hard_float:
            registers = [self._register("S0"), self._register("S1")]
        words = np.array([self.cpu.reg_read(register) for register in registers], "<u4")
        return words.tobytes()[: dtype.itemsize]

    def written(self) -> bytes:
        """What the last call left in `out`."""
        return self.read(self._out, _OUTPUT_END - self._out)

    def read(self, address: int, size: int) -> bytes:
        return bytes(self.cpu.mem_read(address, size))

    def stack_pointer(self) -> int:
        return int(self.cpu.reg_read(self._sp))

    def forget_if_then(self) -> None:
        """Call from a memory hook inside an IT block.

        Unicorn 2.1 stores the IT state for the hook and never clears it, so that instructions
        after the next branch would run conditionally.
        """
        xpsr = self._register("XPSR")
        self.cpu.reg_write(xpsr, self.cpu.reg_read(xpsr) & ~_IF_THEN_BITS)

    def _register(self, name: str) -> int:
        constants, prefix = self._names
        return int(getattr(constants, prefix + name))

    def _map(self, start: int, stop: int, permissions: int) -> None:
        start -= start % _PAGE
        self.cpu.mem_map(start, stop - start + -stop % _PAGE, permissions)

    def _map_harness(self) -> None:
        unicorn = self.unicorn
        self._map(_RETURN_ADDRESS, _RETURN_ADDRESS + 4, unicorn.UC_PROT_ALL)
        self._map(self._row - 1, _INPUT_END, unicorn.UC_PROT_READ)
        writable = unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
        self._map(self._out - 1, _OUTPUT_END, writable)
        self._map(STACK_TOP - STACK_SIZE, STACK_TOP, writable)
        self.cpu.mem_write(STACK_TOP - STACK_SIZE, b"\xa5" * STACK_SIZE)

    def _load(self, elf: Path) -> None:
        """Put each segment at the address where it runs, as start-up code would."""
        with elf.open("rb") as stream:
            image = ELFFile(stream)
            flags = image["e_flags"]
            self._hard_float = self._is_arm and bool(flags & E_FLAGS.EF_ARM_ABI_FLOAT_HARD)
            self.symbols: dict[str, int] = {}
            for table in image.iter_sections("SHT_SYMTAB"):
                assert isinstance(table, SymbolTableSection)
                # Local symbols come first, and generated assembly has very many.
                for symbol in map(table.get_symbol, range(table["sh_info"], table.num_symbols())):
                    self.symbols[symbol.name] = symbol["st_value"]
            pages: dict[int, int] = {}
            for segment in image.iter_segments("PT_LOAD"):
                start, stop = segment["p_vaddr"], segment["p_vaddr"] + segment["p_memsz"]
                for page in range(start - start % _PAGE, stop, _PAGE):
                    pages[page] = pages.get(page, 0) | segment["p_flags"] & P_FLAGS.PF_W
            readable = self.unicorn.UC_PROT_READ | self.unicorn.UC_PROT_EXEC
            for first, writable in pages.items():
                if pages.get(first - _PAGE) != writable:
                    stop = first
                    while pages.get(stop) == writable:
                        stop += _PAGE
                    self._map(first, stop, self.unicorn.UC_PROT_ALL if writable else readable)
            for segment in image.iter_segments("PT_LOAD"):
                if segment["p_filesz"]:
                    self.cpu.mem_write(segment["p_vaddr"], segment.data())

    def _on_trap(self, cpu: Any, cause: int, _: object) -> None:
        address = cpu.reg_read(self._pc) - 4  # Unicorn has already stepped over the instruction.
        if address not in self._operations:
            decoded = bit_manipulation.decode(int.from_bytes(self.read(address, 4), "little"))
            if cause != _ILLEGAL_INSTRUCTION or not decoded:
                raise EmulationError(f"trap {cause} near {address:#x}")
            self._operations[address] = decoded
        compute, rd, rs1, rs2, rs2_is_register = self._operations[address]
        second = cpu.reg_read(self._x0 + rs2) if rs2_is_register else rs2
        if rd:
            result = compute(cpu.reg_read(self._x0 + rs1), second)
            cpu.reg_write(self._x0 + rd, result & bit_manipulation.WORD)
