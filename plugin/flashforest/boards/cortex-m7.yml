# Armv7E-M with an FPU, as in the STM32F7, STM32H7 and i.MX RT.
based_on: cortex-m4
core: cortex-m7
flags: [-mcpu=cortex-m7, -mthumb, -mfloat-abi=hard, -mfpu=fpv5-sp-d16]
