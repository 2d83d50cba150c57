"""`placement`, read from ELFs that were linked under the toolchains' stock scripts."""

import math
from itertools import product

import pytest
from elftools.elf.elffile import ELFFile

from flashforest.boards import find_board
from flashforest.device.toolchain import find_compiler
from flashforest.errors import FlashforestError
from support import cli
from verifying.projects import (
    BOARDS,
    LAYOUTS,
    classifier,
    numbers,
    stock_link,
    tool,
    write_manifest,
)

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


ZEPHYR = "__ZEPHYR__ CONFIG_ARCH CONFIG_XIP"


@pytest.mark.parametrize(
    ("board", "macros", "placement", "section"),
    [
        ("cortex-m4", f"{ZEPHYR} CONFIG_ARCH_HAS_RAMFUNC_SUPPORT", "ram", ".ramfunc."),
        ("cortex-m4", "__ZEPHYR__", "ram", None),
        ("cortex-m4", "__MBED__", "ram", None),
        ("cortex-m7", "__IMXRT1062__", "ram", ".text."),
        ("cortex-m7", "__IMXRT1062__", "flash", ".flashmem."),
        ("rv32imc", "ESP_PLATFORM", "ram", ".iram1."),
        ("rv32imc", ZEPHYR, "ram", ".data."),
        ("rv32imc", f"{ZEPHYR} CONFIG_USERSPACE", "ram", None),
        ("rv32imc", "CONFIG_SOC_FAMILY_ESPRESSIF_ESP32", {"section": ".flashforest"}, None),
    ],
)
def test_code_goes_where_the_platform_can_run_it_or_does_not_compile(
    board, macros, placement, section, tmp_path
):
    door = {"source": classifier(trees=12, leaves=20), "layout": "code", "placement": placement}
    cli.succeed("build", write_manifest(tmp_path, door=door), "--board", board, "--out", tmp_path)
    for plain in ([], ["FLASHFOREST_NO_ASSEMBLY"]):
        flags = [f"-D{macro}" for macro in (*macros.split(), *plain)]
        compiler = find_compiler(find_board(board), level="-O0", extra=flags)
        if section is None:
            with pytest.raises(FlashforestError, match="use placement: flash"):
                compiler.compile(tmp_path, tmp_path)
        else:
            assert largest_function_section(compiler.compile(tmp_path, tmp_path)).startswith(
                section
            )


def largest_function_section(objects):
    found = []
    for path in objects:
        with path.open("rb") as file:
            elf = ELFFile(file)
            for symbol in elf.get_section_by_name(".symtab").iter_symbols():
                if symbol["st_info"]["type"] == "STT_FUNC":
                    found.append((symbol["st_size"], elf.get_section(symbol["st_shndx"]).name))
    return max(found)[1]


def test_tables_stay_out_of_a_teensys_ram(tmp_path):
    manifest = write_manifest(tmp_path, door={"source": classifier()})
    cli.succeed("build", manifest, "--board", "cortex-m7", "--out", tmp_path)
    compiler = find_compiler(find_board("cortex-m7"), extra=["-D__IMXRT1062__"])
    image = compiler.build(tmp_path, ["door_predict"], tmp_path)
    assert [s.name[:8] for s in image.sections if s.kind == "tables"][:1] == [".progmem"]


def test_the_padding_of_an_mpu_is_shown_and_must_fit(tmp_path):
    door = {"source": classifier(), "layout": "code", "placement": "ram"}
    words = ("build", write_manifest(tmp_path, door=door), "--board=cortex-m4", "--out", tmp_path)
    size, padded = (numbers(line)[0] for line in cli.succeed(*words, "--mpu-padding").splitlines())
    assert padded / 2 < size <= padded and math.log2(padded).is_integer()
    door["budget"] = {"flash": int(size)}
    write_manifest(tmp_path, door=door)
    assert "the MPU pads" in cli.refusal(*words, "--mpu-padding", "--ram-size", int(padded) - 1)
