# Armv7E-M with an FPU, as in the nRF52840, SAM D51 and STM32F4.
based_on: cortex-m3
core: cortex-m4
has_fpu: true
flags: [-mcpu=cortex-m4, -mthumb, -mfloat-abi=hard, -mfpu=fpv4-sp-d16]
