/* Like the boards' own scripts, this knows nothing of flashforest. The builder gives the sizes. */
MEMORY
{
    FLASH (rx) : ORIGIN = flash_origin, LENGTH = flash_size
    RAM (rwx) : ORIGIN = 0x20000000, LENGTH = ram_size
}

ENTRY(reset)

SECTIONS
{
    .text : {
        KEEP(*(.vectors))
        *(.text .text.* .rodata .rodata.* .srodata .srodata.*)
        . = ALIGN(4);
        link_constructors = .;
        KEEP(*(SORT(.init_array.*) .init_array))
        link_constructors_end = .;
    } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .data : ALIGN(4) { *(.data .data.* .sdata .sdata.*) } > RAM AT > FLASH
    .bss (NOLOAD) : { *(.bss .bss.* .sbss .sbss.* COMMON) } > RAM

    link_data = ADDR(.data);
    link_data_in_flash = LOADADDR(.data);
    link_bss = ADDR(.bss);
    end = ADDR(.bss) + SIZEOF(.bss);
    link_stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
