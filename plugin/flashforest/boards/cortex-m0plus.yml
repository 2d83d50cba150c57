# Armv6-M, as in the RP2040, SAM D21, STM32G0 and STM32L0.
core: cortex-m0plus
instruction_set: thumb1
has_fpu: false
toolchain: arm-none-eabi-
flags: [-mcpu=cortex-m0plus, -mthumb, -mfloat-abi=soft]
flash: {origin: 0x00000000}
ram: {origin: 0x20000000}
