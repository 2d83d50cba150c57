"""What a linked ELF holds, and where. Enter at `read_image`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from flashforest.boards import Board
from flashforest.errors import FlashforestError

#: What flash is spent on. "ram" is the copy in flash of what start-up code moves to RAM.
KINDS = ("code", "tables", "ram", "library")
#: An AVR's image starts with this much room for simavr's driver, which is no part of it.
DRIVER_ROOM = 0x400
_AVRS_OVER_128_KIB = (6, 106, 107)


@dataclass(frozen=True)
class Section:
    name: str
    address: int
    #: Where its bytes are stored, which is not `address` for what is copied to RAM.
    load_address: int
    data: bytes
    #: One of `KINDS`.
    kind: str

    def holds(self, address: int) -> bool:
        return self.address <= address < self.address + len(self.data)


@dataclass(frozen=True)
class Symbol:
    name: str
    #: Without the Thumb bit.
    address: int
    size: int
    is_function: bool
    section: str


@dataclass(frozen=True)
class Image:
    path: Path
    entry: int
    #: Those that take flash.
    sections: tuple[Section, ...]
    #: By address, with the assembler's marks of code and data ($t, $x, $d).
    symbols: tuple[Symbol, ...]
    ram: int
    #: What a call itself puts on the stack.
    return_address_bytes: int

    def symbol(self, name: str) -> Symbol:
        return {symbol.name: symbol for symbol in self.symbols}[name]

    @property
    def flash(self) -> int:
        """Bytes from the first in flash to the last, padding included."""
        end = max(section.load_address + len(section.data) for section in self.sections)
        return end - min(section.load_address for section in self.sections)

    @property
    def flash_by_kind(self) -> dict[str, int]:
        """`flash` split among `KINDS`. Padding between sections counts as code."""
        sizes = {k: sum(len(s.data) for s in self.sections if s.kind == k) for k in KINDS}
        sizes["code"] += self.flash - sum(sizes.values())
        return sizes

    @property
    def flash_by_symbol(self) -> dict[str, int]:
        """`flash` split by name, largest first. Bytes with several names count once."""
        stored = {section.name for section in self.sections}
        sizes: dict[str, int] = {}
        counted_to = 0
        for symbol in self.symbols:
            end = symbol.address + symbol.size
            size = end - max(symbol.address, counted_to)
            if symbol.section in stored and size > 0:
                sizes[symbol.name] = sizes.get(symbol.name, 0) + size
                counted_to = end
        if rest := self.flash - sum(sizes.values()):
            sizes["(unnamed and padding)"] = rest
        return dict(sorted(sizes.items(), key=lambda item: -item[1]))

    def check_fits(self, board: Board) -> None:
        memories = (("flash", self.flash, board.flash_size), ("RAM", self.ram, board.ram_size))
        if shortfall := "; ".join(
            f"{used:,} bytes of {memory}, {used - size:,} more than the board has"
            for memory, used, size in memories
            if size is not None and used > size
        ):
            raise FlashforestError(f"the firmware does not fit {board.name}: {shortfall}")


def read_image(path: Path) -> Image:
    """Read an ELF that `toolchain` linked."""
    with path.open("rb") as file:
        elf = ELFFile(file)
        segments = list(elf.iter_segments("PT_LOAD"))
        every = list(elf.iter_sections())
        sections, symbols, ram = [], [], 0
        for section in every:
            if isinstance(section, SymbolTableSection):
                symbols = _symbols(section, [each.name for each in every])
            if not section["sh_flags"] & SH_FLAGS.SHF_ALLOC or not section["sh_size"]:
                continue
            if section["sh_type"] == "SHT_NOBITS":
                ram += section["sh_size"]
                continue
            segment = next(each for each in segments if each.section_in_segment(section))
            address = section["sh_addr"]
            load_address = address - segment["p_vaddr"] + segment["p_paddr"]
            if section.name == ".progmem" and address == 0:
                if tables := section.data()[DRIVER_ROOM:]:
                    sections.append(Section(".progmem", DRIVER_ROOM, DRIVER_ROOM, tables, "tables"))
                continue
            if load_address != address:
                kind = "ram"
                ram += section["sh_size"]
            elif section.name in (".library", ".ARM.exidx"):
                kind = "library"
            else:
                kind = "code" if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR else "tables"
            sections.append(Section(section.name, address, load_address, section.data(), kind))
        pushed = 0
        if elf["e_machine"] == "EM_AVR":
            pushed = 3 if elf["e_flags"] & 0x7F in _AVRS_OVER_128_KIB else 2
        return Image(path, elf["e_entry"] & ~1, tuple(sections), tuple(symbols), ram, pushed)


def is_empty(object_file: Path) -> bool:
    """Whether it has nothing for a firmware's memory."""
    with object_file.open("rb") as file:
        sections = ELFFile(file).iter_sections()
        return not any(s["sh_flags"] & SH_FLAGS.SHF_ALLOC and s["sh_size"] for s in sections)


def _symbols(table: SymbolTableSection, section_names: list[str]) -> list[Symbol]:
    symbols = []
    for symbol in table.iter_symbols():
        if symbol.name and isinstance(symbol["st_shndx"], int):
            is_function = symbol["st_info"]["type"] == "STT_FUNC"
            address = symbol["st_value"] & ~int(is_function)
            section = section_names[symbol["st_shndx"]]
            symbols.append(Symbol(symbol.name, address, symbol["st_size"], is_function, section))
    return sorted(symbols, key=lambda symbol: (symbol.address, -symbol.size, symbol.name))
