"""`placement`, read from ELFs that were linked under the toolchains' stock scripts."""

from itertools import product

import pytest
from elftools.elf.elffile import ELFFile

from flashforest.boards import find_board
from support import cli
from verifying.projects import BOARDS, LAYOUTS, classifier, stock_link, tool, write_manifest

PLACEMENTS = {"flash": "flash", "ram": "ram", "own": {"section": ".my_section"}}


def memory_options(board):
    """Only the chip's addresses: the script is picolibc's on RISC-V, and ld's own on Arm."""
    flash, ram = hex(board.flash_origin), hex(board.ram_origin)
    if board.instruction_set != "rv32":
        return [f"-Wl,-Ttext={flash},-Tdata={ram}"]
    sizes = f"--defsym=__flash_size={board.flash_size},--defsym=__ram_size={board.ram_size}"
    return ["--specs=picolibc.specs", f"-Wl,--defsym=__flash={flash},--defsym=__ram={ram},{sizes}"]


def largest_symbol(path, prefix):
    """The address and section of what holds the forest, which outweighs the rest."""
    with path.open("rb") as file:
        elf = ELFFile(file)
        symbols = elf.get_section_by_name(".symtab").iter_symbols()
        own = (symbol for symbol in symbols if symbol.name.startswith(prefix))
        largest = max(own, key=lambda symbol: symbol["st_size"])
        return largest["st_value"], elf.get_section(largest["st_shndx"]).name


@pytest.mark.parametrize("board", [*map(find_board, BOARDS)], ids=BOARDS)
def test_the_forest_lands_where_the_manifest_says(board, tmp_path):
    source = classifier(trees=12, leaves=20)
    models = {
        f"{layout}_{key}": {"source": source, "layout": layout, "placement": placement}
        for layout, (key, placement) in product(LAYOUTS, PLACEMENTS.items())
    }
    out = tmp_path / "out"
    cli.succeed("build", write_manifest(tmp_path, **models), "--board", board.name, "--out", out)
    # GCC 12 crashes on Zbs.
    flags = ["-march=rv32imac", "-mabi=ilp32"] if board.instruction_set == "rv32" else board.flags
    objects = []
    for file in sorted(out.glob("*.[cS]")):
        if not file.stem.endswith(("self-test", "classes", "blob", "predict_proba")):
            objects.append(file.with_suffix(".o"))
            options = ("-Os", "-ffreestanding", "-ffunction-sections", "-fdata-sections")
            tool(board, "gcc", *flags, *options, "-c", file, "-o", objects[-1])
    roots = [f"-Wl,--undefined={name}_predict" for name in models]
    elf = stock_link(
        board, objects, "packed_flash_predict", out / "all.elf", *roots, *memory_options(board)
    )

    for name, settings in models.items():
        address, section = largest_symbol(elf, f"{name}_")
        if settings["placement"] == "ram":
            assert 0 <= address - board.ram_origin < board.ram_size and section == ".data", name
        else:
            assert 0 <= address - board.flash_origin < board.flash_size, name
            assert (section == ".my_section") == (settings["placement"] != "flash"), name
