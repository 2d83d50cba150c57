# Armv7-M, as in the STM32F1 and SAM3X.
based_on: cortex-m0plus
core: cortex-m3
instruction_set: thumb2
flags: [-mcpu=cortex-m3, -mthumb, -mfloat-abi=soft]
